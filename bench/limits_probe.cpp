// What two cores can do with no library in the way, for limits.py.
//
//     limits_probe PROBE BYTES
//
// copy          each core copies BYTES of its own
// tcp-trip      BYTES go there and back over loopback, and the time is half of that
// tcp-exchange  each core sends BYTES to the other while it receives as many
//
// It prints `result PROBE NANOSECONDS`, the median over turns of the slower core's time. Sockets
// are polled, never waited on. Every word that arrives is checked.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <functional>

#include "trial.hpp"

namespace {

using Words = std::vector<std::uint64_t>;
using Bytes = std::span<std::byte>;
using Turn = std::function<void(int side, Bytes input, Bytes output)>;

constexpr int kTurns = 15;
constexpr int kTrips = 500;
constexpr std::size_t kChunk = 256 << 10;

std::array<int, 2> connect_over_loopback() {
  sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* address = reinterpret_cast<sockaddr*>(&place);
  socklen_t length = sizeof place;
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
  const int client = ::socket(AF_INET, SOCK_STREAM, 0);
  trial::require(::bind(listener, address, length) == 0 && ::listen(listener, 1) == 0 &&
                     ::getsockname(listener, address, &length) == 0 &&
                     ::connect(client, address, length) == 0,
                 "cannot connect over loopback");
  const std::array ends{client, ::accept(listener, nullptr, nullptr)};
  const int on = 1;
  for (const int end : ends) {
    trial::require(::setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0,
                   "cannot set a socket up");
  }
  return ends;
}

/// Takes off `rest` what a call to send or receive has moved.
void advance(Bytes& rest, ssize_t moved) {
  trial::require(moved > 0 || (moved < 0 && errno == EAGAIN), "the connection broke");
  if (moved > 0) rest = rest.subspan(moved);
}

/// Sending keeps at most two chunks ahead of receiving, so that the kernel's copy stays in cache.
void exchange(int socket, Bytes out, Bytes in) {
  while (!out.empty() || !in.empty()) {
    if (!out.empty() && (in.empty() || in.size() <= out.size() + kChunk))
      advance(out, ::send(socket, out.data(), std::min(out.size(), kChunk), MSG_DONTWAIT));
    if (!in.empty()) advance(in, ::recv(socket, in.data(), in.size(), MSG_DONTWAIT));
  }
}

double time_on_two_cores(std::size_t words, const Turn& turn) {
  std::array<std::vector<double>, 2> times;
  std::atomic<int> arrivals = 0;
  const auto play = [&](int side) {
    trial::take_core(side);
    Words input(words);
    Words output(words);
    int meetings = 0;
    const auto meet = [&] {
      ++meetings;
      for (++arrivals; arrivals < 2 * meetings;) std::this_thread::yield();
    };
    for (std::uint64_t number = 0; number < kTurns; ++number) {
      trial::fill(input, number);
      input[0] = number;
      meet();
      const double began = trial::now();
      turn(side, std::as_writable_bytes(std::span(input)),
           std::as_writable_bytes(std::span(output)));
      times[side].push_back(trial::now() - began);
      meet();
      trial::check(output, number, number);
    }
  };
  std::thread other(play, 1);
  std::thread(play, 0).join();
  other.join();
  std::ranges::transform(times[0], times[1], times[0].begin(), std::ranges::max);
  return trial::median(times[0]);
}

double probe(const std::string& name, std::size_t words) {
  if (name == "copy") {
    return time_on_two_cores(words, [](int /*side*/, Bytes input, Bytes output) {
      std::memcpy(output.data(), input.data(), input.size());
    });
  }
  const std::array<int, 2> ends = connect_over_loopback();
  if (name == "tcp-exchange") {
    return time_on_two_cores(
        words, [&](int side, Bytes input, Bytes output) { exchange(ends[side], input, output); });
  }
  trial::require(name == "tcp-trip", "no such probe");
  const auto rally = [&](int side, Bytes input, Bytes output) {
    for (int trip = 0; trip < kTrips; ++trip)
      trip % 2 == side ? exchange(ends[side], input, {}) : exchange(ends[side], {}, output);
  };
  return time_on_two_cores(words, rally) / kTrips;
}

}  // namespace

int main(int count, char** command) {
  trial::require(count == 3, "usage: limits_probe copy|tcp-trip|tcp-exchange BYTES");
  trial::require(trial::core_count() >= 2, "the probes need two cores");
  const std::size_t words = std::max<std::size_t>(std::stoull(command[2]) / 8, 1);
  trial::print_result(command[1], probe(command[1], words));
}
