// The messages of a link over libfabric. They are put into an endpoint's buffers, and none is sent.

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <map>

#include "parser.hpp"
#include "script.hpp"
#include "transport/fabric/stream.hpp"

namespace standfast::fuzz {
namespace {

using transport::fabric::Buffer;
using transport::fabric::Endpoint;
using transport::fabric::Key;
using transport::fabric::Provider;
using transport::fabric::Stream;

struct Header {
  Key to{};
  std::uint32_t number = 0;
  std::uint32_t read = 0;
};

/// It has few buffers to spare, so one that a stream does not give back is soon missed.
std::shared_ptr<Endpoint> the_endpoint() {
  static const auto* const endpoint = [] {
    ::setenv("FI_PROVIDER", "tcp", 1);
    static const Provider provider = Provider::choose(transport::fabric::library().value(),
                                                      std::array<std::string, 1>{"127.0.0.1"})
                                         .value();
    return new auto(Endpoint::open(provider, std::size_t{2} * Stream::kWindow).value());
  }();
  return *endpoint;
}

/// What is read must be the messages' bytes in the order of their numbers, up to the first gap.
bool read_stream(std::string_view input) {
  Stream stream(the_endpoint(), Key{1});
  std::map<std::uint32_t, std::string> unread;
  std::uint32_t next = 0;
  for (Script script(input); !script.rest().empty();) {
    const std::string_view bytes = script.take(script.next<std::uint8_t>());
    Buffer* const message = stream.endpoint().take();
    SF_CHECK(message != nullptr);
    message->size = std::ranges::copy(bytes_of(bytes), message->start).out - message->start;
    if (!Stream::addressee(*message)) {
      stream.endpoint().give_back(message);
      return false;
    }
    if (!stream.receive(message).ok()) return false;
    Script parts(bytes);
    const std::uint32_t number = parts.next<Header>().number;
    if (!parts.rest().empty()) SF_CHECK(unread.emplace(number, parts.rest()).second);

    std::string due;
    for (; unread.contains(next); ++next) due += unread.extract(next).mapped();
    std::string got;
    std::array<std::byte, 7> piece{};
    while (const std::size_t size = stream.read(piece))
      got += text_of(std::span(piece).first(size));
    SF_CHECK(got == due && stream.writable());
  }
  return next > 0;
}

Seeds sow_streams() {
  const auto message = [](std::uint32_t number, const std::string& bytes) {
    return script_of(static_cast<std::uint8_t>(sizeof(Header) + bytes.size()),
                     Header{Key{1}, number}) +
           bytes;
  };
  return {message(1, "overtakes") + message(0, "") + message(0, "the first") + message(63, "far")};
}

const Parser kStreams{"fabric-stream", read_stream, sow_streams};

}  // namespace
}  // namespace standfast::fuzz
