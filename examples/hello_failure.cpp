// Two ranks, of which one dies. The other names it, however it was waiting.
//
//   standfast run -n 2 build/examples/hello_failure --wait fd --dies receiver
//
// --wait is poll, block or fd. --dies is sender (before it sends), receiver (before it receives)
// or idle (the peer of a rank that has nothing pending).

#include <poll.h>

#include <csignal>
#include <iostream>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <standfast/standfast.hpp>
#include <string>
#include <vector>

namespace {

using standfast::Counter;
using standfast::Group;
using standfast::Status;

constexpr int kSender = 0;
constexpr int kReceiver = 1;

/// Waits until the counter has counted one operation, or its error.
Status wait_for_one(const Counter& counter, const std::string& way) {
  if (way == "poll") {
    while (!counter.test(1)) {
    }
  } else if (way == "fd") {
    const standfast::Wakeup wakeup = standfast::Wakeup::open().value();
    wakeup.watch(counter, 1);
    pollfd watched{wakeup.fd(), POLLIN, 0};
    while (::poll(&watched, 1, -1) != 1) {
    }
  }
  return counter.wait(1);
}

Status exchange(const Group& world, const std::string& way) {
  // So large a message stays with its sender until a receive takes it.
  std::vector<char> message(1 << 20);
  const Counter finished;
  const Group counted = world.endpoint({.local = finished});
  const standfast::Work work = world.rank() == kSender ? counted.start_send(message, kReceiver)
                                                       : counted.start_recv(message, {kSender});
  world.inject({}, 1 - world.rank(), 1).value();  // Lets the other go on to its end.
  return wait_for_one(finished, way);
}

Status idle(const Group& world, const std::string& way) {
  const Counter told;
  const auto loss = std::make_shared<Status>();
  const auto handler = [told, loss](const standfast::Error& error) {
    *loss = error;
    told.add();
  };
  world.on_failure(handler).value();
  world.inject({}, 1 - world.rank(), 1).value();
  wait_for_one(told, way).value();
  return *loss;
}

std::optional<std::map<std::string, std::string>> parse(std::span<char*> words) {
  const std::map<std::string, std::set<std::string>> choices{
      {"--wait", {"poll", "block", "fd"}}, {"--dies", {"sender", "receiver", "idle"}}};
  std::map<std::string, std::string> flags{{"--wait", "block"}, {"--dies", "sender"}};
  for (; !words.empty(); words = words.subspan(2)) {
    const auto flag = choices.find(words[0]);
    if (words.size() < 2 || flag == choices.end() || !flag->second.contains(words[1])) return {};
    flags[words[0]] = words[1];
  }
  return flags;
}

}  // namespace

int main(int argc, char** argv) {
  const auto flags = parse(std::span(argv, argc).subspan(1));
  standfast::Job job = standfast::init().value();
  const Group& world = job.world();
  if (!flags || world.size() != 2) {
    std::cerr << "usage: standfast run -n 2 hello_failure [--wait poll|block|fd] "
                 "[--dies sender|receiver|idle]\n";
    return 2;
  }
  const std::string& way = flags->at("--wait");
  const std::string& dies = flags->at("--dies");

  if (world.rank() == (dies == "sender" ? kSender : kReceiver)) {
    static_cast<void>(world.recv({}, {1 - world.rank(), 1}));
    static_cast<void>(std::raise(SIGKILL));
  }
  const Status outcome = dies == "idle" ? idle(world, way) : exchange(world, way);
  if (outcome.ok()) return 1;
  std::cout << "rank " << world.rank() << " survives rank " << outcome.error().ranks().at(0) << ": "
            << outcome.error().message() << '\n';
}
