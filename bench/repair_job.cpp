// A protected loop with a large state, which repair.py runs under `standfast run`.
//
//     repair_job TRIAL BYTES LOG EVENTS
//
// shrink, replace  a rank with replicated state is killed
// sharded          a rank with sharded state is killed
// snapshot         one rank times its snapshots and a memcpy, and is then restored from one
// transfer         a rank loses its state in place, again and again; then it gets it as a message

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <standfast/standfast.hpp>
#include <vector>

#include "trial.hpp"

namespace {

using standfast::Loop;
using standfast::Status;
using trial::bytes_of;

constexpr std::uint64_t kRepeats = 5;

/// A spare allocates its state while the ranks run, and a kill in the first second would wait for
/// it.
void await_spare(const char* events) {
  for (const double deadline = trial::now() + 60;;) {
    std::ifstream file(events);
    for (std::string line; std::getline(file, line);) {
      if (line.find("spare_ready") != std::string::npos) return;
    }
    trial::require(trial::now() < deadline, "no spare became ready");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

/// The kernel's own peak would count the snapshots, so this samples the memory that is not shared.
class PrivatePeak {
 public:
  [[nodiscard]] double bytes() const { return peak_; }

 private:
  std::atomic<double> peak_ = 0;
  std::jthread sampler_{[this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1)))
      peak_ = std::max(peak_.load(), bytes_of("RssAnon") + bytes_of("RssFile"));
  }};
};

/// One array, which times its own arrival.
class Words final : public standfast::State {
 public:
  Words(std::size_t count, bool sharded) : words(count, 1), sharded_(sharded) {}

  standfast::Bytes save_own() override { return {}; }
  Status load_own(std::span<const std::byte> /*saved*/) override { return {}; }
  std::vector<standfast::Replicas> sets() override { return {{.count = sharded_ ? 1 : 0}}; }
  standfast::Replica lend(std::size_t /*set*/) override {
    const auto bytes = std::as_writable_bytes(std::span(words));
    return {{}, {{"words", standfast::DataType::uint64, {words.size()}, bytes}}};
  }
  standfast::Result<std::vector<standfast::Array>> make_room(
      std::size_t set, std::span<const std::byte> /*description*/) override {
    began_ = trial::now();
    return lend(set).arrays;
  }
  Status adopt(std::size_t /*set*/) override {
    arrivals.push_back(trial::now() - began_);
    return {};
  }

  [[nodiscard]] double bytes() const { return static_cast<double>(std::span(words).size_bytes()); }

  std::vector<std::uint64_t> words;
  std::vector<double> arrivals;  ///< Seconds that each took.

 private:
  bool sharded_;
  double began_ = 0;
};

struct Trial {
  standfast::Job& job;
  Words& state;
  const trial::Log& log;
  std::uint64_t shard = 0;

  /// Runs the loop, and checks the state that it ends with.
  void run(std::uint64_t steps, const std::function<Status(Loop&)>& before_commit) const {
    if (!standfast::replaced()) trial::fill(state.words, shard);
    Loop loop = job.protect(state);
    const auto body = [&](Loop& /*loop*/) {
      Status status = before_commit(loop);
      if (status.ok() && loop.commit()) ++state.words[0];
      return status;
    };
    loop.run({steps}, body).value();
    trial::check(state.words, steps, shard);
  }

  void kill(const std::function<double()>& peak) const {
    const bool victim = job.world().rank() == trial::kVictim && !standfast::replaced();
    run(trial::kSteps, [&](Loop& loop) {
      if (victim && loop.index() == trial::kFatalStep) log.die();
      std::uint64_t sum = state.words[0];
      Status status = job.world().allreduce(std::span(&sum, 1), standfast::Op::sum);
      if (!status.ok()) return status;
      if (loop.index() == trial::kFatalStep) log.note("good", trial::now());
      trial::require(sum == loop.index() * static_cast<std::uint64_t>(job.world().size()),
                     "an allreduce is wrong");
      return status;
    });
    log.note(standfast::replaced() ? "replacement" : "survivor", peak() - state.bytes());
  }

  void snapshot() const {
    std::vector<std::uint64_t> copy(state.words.size(), 1);
    double left = 0;
    run(trial::kSteps, [&](Loop& loop) {
      if (standfast::replaced()) return Status();
      if (loop.index() == trial::kFatalStep) log.die();
      const double entered = trial::now();
      std::memcpy(copy.data(), state.words.data(), std::span(copy).size_bytes());
      if (loop.index() > 0) {
        log.note("memcpy", trial::now() - entered);
        log.note("snapshot", entered - left);
      }
      trial::require(copy.back() == state.words.back(), "a memcpy is wrong");
      left = trial::now();
      return Status();
    });
  }

  void transfer() const {
    const standfast::Group& world = job.world();
    const bool victim = world.rank() == trial::kVictim;
    run(kRepeats + 1, [&](Loop& loop) {
      if (!victim || loop.index() != state.arrivals.size() + 1) return Status();
      trial::check(state.words, loop.index());
      std::ranges::fill(state.words, 0);
      return loop.report(standfast::FaultKind::memory);
    });
    for (const double seconds : state.arrivals) log.note("transfer", seconds);

    const auto time = [&](const auto& move) {
      if (victim) std::ranges::fill(state.words, 0);
      job.world().barrier().value();
      const double began = trial::now();
      move();
      const double seconds = trial::now() - began;
      trial::check(state.words, kRepeats + 1);
      return seconds;
    };
    const auto message = [&] {
      victim ? static_cast<void>(world.recv(state.words, {0}).value())
             : world.send(state.words, trial::kVictim).value();
    };
    const auto broadcast = [&] { job.world().broadcast(state.words, 0).value(); };
    for (std::uint64_t repeat = 0; repeat < kRepeats; ++repeat) {
      const double quickest = std::min({time(message), time(broadcast)});
      if (victim) log.note("stream", quickest);
    }
  }
};

}  // namespace

int main(int count, char** command) {
  trial::require(count == 5, "usage: repair_job TRIAL BYTES LOG EVENTS");
  const std::string name = command[1];
  const bool sharded = name == "sharded" || name == "snapshot";
  // Before `init`, where a spare waits, so that a spare has its memory ready.
  Words state(std::max<std::size_t>(std::stoull(command[2]) / 8, 1), sharded);
  const trial::Log log(command[3]);
  standfast::Job job = standfast::init().value();
  const Trial trial{job, state, log, sharded ? static_cast<std::uint64_t>(job.world().rank()) : 0};

  if (name == "replace") await_spare(command[4]);
  if (name == "snapshot") {
    trial.snapshot();
  } else if (name == "transfer") {
    trial.transfer();
  } else if (name == "sharded") {
    const PrivatePeak peak;
    trial.kill([&] { return peak.bytes(); });
  } else {
    trial.kill([] { return bytes_of("VmHWM"); });
  }
  log.note("right", 1);
}
