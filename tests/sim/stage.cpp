#include "sim/stage.hpp"

#include <stdexcept>
#include <string>

namespace standfast::sim {
namespace {

constexpr Duration kLongestRun = 20 * kTimeout;
constexpr std::size_t kMostSteps = 100'000'000;

}  // namespace

bool Stage::step() {
  if (ended()) return false;
  ++steps_;
  actions_.clear();
  gather();
  if (actions_.empty()) {
    now_ += kBeat;
    tick();
    return true;
  }
  std::uint64_t total = 0;
  for (const Choice& action : actions_) total += action.weight;
  std::uint64_t lot = random_() % total;
  auto chosen = actions_.begin();
  while (lot >= chosen->weight) lot -= chosen++->weight;
  chosen->run();
  return true;
}

bool Stage::run(std::size_t steps) {
  while (steps > 0 && step()) --steps;
  return steps == 0;
}

bool Stage::run_until(const std::function<bool()>& condition) {
  while (!condition()) {
    if (!step()) return false;
    if (elapsed() > kLongestRun || steps_ > kMostSteps)
      throw std::runtime_error("the job hangs, with seed " + std::to_string(seed_));
  }
  return true;
}

void Stage::settle() {
  run_until([] { return false; });
}

void Stage::offer_delivery(Network::Link& link, Process* reader) {
  link.reader = reader;  // A closure of two words needs no allocation.
  offer(true, link.speed, [this, &link] {
    for (auto frames = 1 + (random_() % burst_); frames > 0 && !link.frames.empty(); --frames)
      link.deliver();
    if (link.reader != nullptr) link.reader->stir();
  });
}

void Stage::offer_chores(Process& process) {
  offer(!process.orders.empty(), kSlow, [&process] { process.take_order(); });
  offer(!process.callbacks.empty(), kUsual, [&process] { process.call_back(); });
  for (End& group : process.ends) {
    offer(group.stirred && group.engine.busy(), kUsual,
          [&group] { group.stirred = group.engine.poll(); });
  }
}

}  // namespace standfast::sim
