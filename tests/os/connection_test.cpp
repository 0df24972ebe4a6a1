#include "os/connection.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "os/memory.hpp"

namespace standfast::os {
namespace {

std::pair<Connection, Connection> connected_pair() {
  std::array<int, 2> ends{};
  EXPECT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  return {Connection(Fd(ends[0])), Connection(Fd(ends[1]))};
}

Bytes pattern(std::size_t size) {
  Bytes bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>((i + size) % 251);
  return bytes;
}

/// Files are told apart by their sizes.
struct Shape {
  std::size_t bytes = 0;
  std::vector<std::size_t> files;

  [[nodiscard]] Packet make() const {
    Packet packet{pattern(bytes), {}};
    for (const std::size_t size : files) {
      packet.files.push_back(make_memory_file("test", size).value());
    }
    return packet;
  }
};

std::vector<std::size_t> sizes_of(const std::vector<Fd>& files) {
  std::vector<std::size_t> sizes;
  for (const Fd& file : files) {
    struct stat facts{};
    EXPECT_EQ(::fstat(file.get(), &facts), 0);
    sizes.push_back(facts.st_size);
  }
  return sizes;
}

void write_raw(const Connection& connection, std::span<const std::byte> bytes) {
  ASSERT_EQ(send_with_files(connection.fd(), bytes, {}), std::ssize(bytes));
}

TEST(Connection, PacketsKeepTheirOrderAndTheirFilesThroughABacklog) {
  auto [sender, receiver] = connected_pair();
  const std::vector<Shape> shapes{{5, {}}, {0, {1}},     {3 * limits::kMiB, {2, 3}},
                                  {1, {}}, {70'000, {}}, {9, {4, 5, 6, 7}}};
  for (const Shape& shape : shapes) sender.send(shape.make());
  EXPECT_TRUE(sender.backlogged());

  for (const Shape& shape : shapes) {
    std::optional<Packet> packet = receiver.receive();
    while (!packet) {
      ASSERT_TRUE(sender.backlogged());
      sender.flush();
      packet = receiver.receive();
    }
    EXPECT_TRUE(packet->bytes == pattern(shape.bytes)) << shape.bytes;
    EXPECT_EQ(sizes_of(packet->files), shape.files);
  }
  EXPECT_FALSE(sender.backlogged());
  EXPECT_FALSE(receiver.receive());
  EXPECT_FALSE(receiver.ended());
}

TEST(Connection, APacketMayArriveAByteAtATime) {
  auto [sender, receiver] = connected_pair();
  const std::array<std::uint32_t, 2> frame{4, 0x01010101};
  for (const std::byte& byte : std::as_bytes(std::span(frame))) {
    EXPECT_FALSE(receiver.receive());
    write_raw(sender, {&byte, 1});
  }
  EXPECT_EQ(receiver.receive().value().bytes, Bytes(4, std::byte{1}));
}

TEST(Connection, WholePacketsOutliveTheirSenderAndHalfOfOneDoesNot) {
  auto [sender, receiver] = connected_pair();
  sender.send({pattern(3), {}});
  const std::array<std::uint32_t, 2> half{8, 0};
  write_raw(sender, std::as_bytes(std::span(half)));
  sender.shut_down();

  EXPECT_EQ(receiver.receive().value().bytes, pattern(3));
  EXPECT_FALSE(receiver.receive());
  EXPECT_TRUE(receiver.ended());
}

TEST(Connection, ALengthPastTheLimitEndsIt) {
  auto [sender, receiver] = connected_pair();
  const std::array<std::uint32_t, 1> length{limits::kMessageBytes + 1};
  write_raw(sender, std::as_bytes(std::span(length)));
  EXPECT_FALSE(receiver.receive());
  EXPECT_TRUE(receiver.ended());
}

TEST(Connection, ABacklogForAPeerThatHasGoneIsDropped) {
  auto [sender, receiver] = connected_pair();
  sender.send({pattern(3 * limits::kMiB), {}});
  sender.send({pattern(1), {}});
  ASSERT_TRUE(sender.backlogged());
  receiver.shut_down();
  sender.flush();
  EXPECT_FALSE(sender.backlogged());
}

TEST(Connection, APacketThatCannotBeSentEndsIt) {
  auto [sender, receiver] = connected_pair();
  Packet packet{pattern(1), {}};
  packet.files.emplace_back();
  sender.send(std::move(packet));
  EXPECT_FALSE(receiver.receive());
  EXPECT_TRUE(receiver.ended());
}

}  // namespace
}  // namespace standfast::os
