#include "transport/lane.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <vector>

namespace standfast::transport {
namespace {

TEST(Lane, DataThatLooksLikeAFrameOfTheNextLapIsNotTakenForOne) {
  const auto lane = std::make_unique<Lane>();
  os::Doorbell bell{};
  Outlet outlet(*lane, bell);
  Inlet inlet(*lane, bell);
  const auto pass = [&](std::span<const std::byte> payload) {
    ASSERT_TRUE(outlet.write({.payload = static_cast<std::uint32_t>(payload.size())}, payload));
    const Frame frame = inlet.peek().value();
    ASSERT_EQ(frame.payload, payload.size());
    inlet.pop(frame, {});
    ASSERT_FALSE(inlet.peek()) << "at " << inlet.position();
  };
  const std::vector decoys(1000, Lane::stamp(Lane::kRingBytes));
  while (outlet.position() < Lane::kRingBytes) pass(std::as_bytes(std::span(decoys)));
  while (outlet.position() < 3 * Lane::kRingBytes && !HasFailure()) pass({});
}

}  // namespace
}  // namespace standfast::transport
