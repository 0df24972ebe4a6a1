// A protected loop with declared replicas, phase callbacks and reported faults. `NAME@RANK=VALUE`
// is for one rank. Ranks in arguments and reports keep their first numbers.
//
// The state:
//   words=500 count= shift= holders=0,2/1,3   the set "dense"
//   experts=WORDS expert_count= expert_shift= expert_holders=   a second set
//   sharded=WORDS   a set with no replica       sets=N   as many like "dense", in all
//   moved=WORDS     more of "dense", which the callbacks move, and no checkpoint has
//   vast=GIB        sharded, and never touched
// The loop:
//   steps=8 snapshot_every= checkpoint_every= verify_every=
//   samples=N   ends after N samples, dealt by position
//   paced       the world's rank 0 waits for the gate "goSTEP" in each step
//   delay=MS    in each step                    trace=1   reports the state before each step
// A reported fault:
//   fault=KIND by=0,3 at=STEP times=1 back_to=STEP
//   place=before|update|thread   before the commit; halfway through the update; or from another
//                                thread, while the loop's waits in a collective
//   hit=1       the state is overwritten, and `clean` says so
// The callbacks, each a list of stop, clean, send, receive, load, rebuild and rollback:
//   fail= (each time)   die= (once for each rank)   hold= (until the gate "phase")   phases=0
// Deaths:
//   strand=STEP victim=RANK   it dies after that step, and the others need it there and restart
//   die_after=1               after the loop

#include <sys/mman.h>

#include "holdings.hpp"

namespace {

using namespace standfast;
using namespace program;

/// True for one process of the job, once.
bool is_first(const std::string& occasion) {
  const int file = ::open(occasion.c_str(), O_CREAT | O_EXCL | O_WRONLY, S_IRUSR | S_IWUSR);
  return file >= 0 && ::close(file) == 0;
}

class Training {
 public:
  Training(Job& job, const Arguments& arguments)
      : job_(job),
        world_(job.world()),
        rank_(world_.rank()),
        settings_(arguments, rank_),
        state_(settings_, rank_, world_.size()),
        faults_left_(replaced() ? 0 : settings_.number("times", 1)) {
    if (const auto gib = settings_.given("vast")) {
      const std::size_t bytes = static_cast<std::size_t>(*gib) << 30U;
      void* vast = ::mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      require(vast != MAP_FAILED, "there are addresses for the vast array");
      state_.memory.sharded(std::span(static_cast<std::byte*>(vast), bytes), "vast");
    }
  }

  int run() {
    report(rank_, replaced() ? "replacement" : "original");
    Loop loop = job_.protect(state_.memory,
                             {.snapshot_every = settings_.given("snapshot_every"),
                              .checkpoint_every = settings_.given("checkpoint_every"),
                              .verify_every = settings_.given("verify_every"),
                              .phases = settings_.number("phases", 1) == 1 ? phases() : Phases{}});
    report(rank_, "protected", loop.status());
    const Steps steps{.total = static_cast<std::uint64_t>(settings_.number("steps", 8)),
                      .positions = settings_.given("samples")};
    const Status outcome = loop.run(steps, [&](Loop&) { return step(loop); });
    report(rank_, "outcome", outcome);
    if (!outcome.ok()) return 1;
    report(rank_, "bits", state_.fingerprint());
    if (!state_.seen.empty()) report(rank_, "seen", state_.seen);
    if (settings_.number("die_after") == 1) die();
    return 0;
  }

 private:
  Status enter(const std::string& phase, const std::string& details = {}) {
    report(rank_, "phase", phase + details);
    if (settings_.lists("die", phase) && is_first(phase + std::to_string(rank_))) die();
    if (settings_.lists("hold", phase) && !is_open("phase")) {
      report(rank_, "held", phase);
      await_gate("phase");
    }
    if (settings_.lists("fail", phase)) return Error(ErrorKind::system, "the device is gone");
    return {};
  }

  Status move(const std::string& phase, std::string_view set, int peer) {
    const std::string other = std::to_string(world_.world_ranks().at(peer));
    Status entered = enter(phase, " " + std::string(set) + " " + other);
    if (!entered.ok() || set != "dense" || state_.moved.empty()) return entered;
    return phase == "send" ? world_.send(state_.moved, peer)
                           : status_of(world_.recv(state_.moved, {.source = peer}));
  }

  Phases phases() {
    return {
        .stop = [this] { return enter("stop"); },
        .clean = [this]() -> Result<bool> {
          if (const Status entered = enter("clean"); !entered.ok()) return entered.error();
          return std::exchange(hit_, false);
        },
        .send = [this](std::string_view set, int peer) { return move("send", set, peer); },
        .receive = [this](std::string_view set, int peer) { return move("receive", set, peer); },
        .load =
            [this](bool rebuild) {
              if (rebuild) state_.rebuild();
              return enter(rebuild ? "rebuild" : "load");
            },
        .rollback =
            [this](std::uint64_t index) {
              report_state("restored", index);
              return enter("rollback");
            }};
  }

  void report_state(const char* topic, std::uint64_t index) const {
    report(rank_, topic, std::to_string(index) + " " + state_.fingerprint());
  }

  [[nodiscard]] bool is_at(const Loop& loop, const char* name) const {
    return settings_.given(name) == static_cast<int>(loop.index());
  }

  /// Where this step's fault is reported, by this rank or another, if it has one.
  std::string place_of_fault(const Loop& loop) {
    if (settings_.text("fault").empty() || !is_at(loop, "at") || faults_left_-- <= 0) return {};
    return settings_.text("place").empty() ? "before" : settings_.text("place");
  }

  [[nodiscard]] bool is_faulty() const { return settings_.lists("by", std::to_string(rank_)); }

  void damage() {
    hit_ = settings_.number("hit") == 1;
    if (hit_) state_.scribble();
  }

  void raise_alarm(Loop& loop) const {
    const auto kind = std::ranges::find(kFaultNames, settings_.text("fault")) - kFaultNames.begin();
    report(rank_, "reported",
           loop.report(static_cast<FaultKind>(kind), "as planned", settings_.given("back_to")));
  }

  void pace(const Loop& loop) const {
    std::this_thread::sleep_for(std::chrono::milliseconds(settings_.number("delay")));
    if (settings_.text("mode") != "paced" || world_.rank() != 0) return;
    report(rank_, "waiting", static_cast<std::int64_t>(loop.index()));
    await_gate(("go" + std::to_string(loop.index())).c_str());
  }

  /// Nothing but the report can end the collective, since the other ranks stay out of it.
  void report_from_thread(Loop& loop) {
    if (is_faulty()) {
      damage();
      const Work waiting = world_.async().barrier();
      const std::jthread reporter([&] { raise_alarm(loop); });
      report(rank_, "woken", waiting.wait());
    }
    while (!loop.disturbed()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  Status step(Loop& loop) {
    if (settings_.number("trace") == 1) report_state("state", loop.index());
    pace(loop);
    const std::string place = place_of_fault(loop);
    const std::uint64_t sample = loop.position() + world_.rank();
    std::vector<std::int32_t> taken(state_.seen.size());
    if (sample < taken.size()) taken[sample] = 1;
    state_.own = mix(state_.own, sample);
    std::array total{state_.digest()};
    // Past this, all ranks are in the step, so their reports belong to one repair.
    if (Status summed = world_.allreduce(total, Op::sum); !summed.ok()) return summed;
    if (Status summed = taken.empty() ? Status() : world_.allreduce(taken, Op::sum); !summed.ok()) {
      return summed;
    }

    if (place == "thread") report_from_thread(loop);
    if (place == "before" && is_faulty()) {
      damage();
      raise_alarm(loop);
    }
    // In snapshot mode, state may change before the commit.
    const bool early = settings_.number("snapshot_every", settings_.number("sharded")) > 0;
    if (early) state_.update(0, total[0]);
    if (!loop.commit()) return {};
    if (!early) state_.update(0, total[0]);
    report(rank_, "committed", static_cast<std::int64_t>(loop.index()));
    if (sample < taken.size()) report(rank_, "sample", static_cast<std::int64_t>(sample));
    if (place == "update" && is_faulty()) {
      damage();
      raise_alarm(loop);
      if (settings_.text("fault") != "link") return {};
    }
    state_.update(1, total[0]);
    std::ranges::transform(state_.seen, taken, state_.seen.begin(), std::plus());
    return is_at(loop, "strand") ? meet_between_steps(loop) : Status();
  }

  Status meet_between_steps(Loop& loop) {
    if (settings_.given("victim") == rank_ && is_first("strand")) die();
    return world_.barrier().ok() ? Status() : loop.restart();
  }

  Job& job_;
  Group& world_;
  int rank_;
  Settings settings_;
  Holdings state_;
  int faults_left_;
  bool hit_ = false;
};

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments(argc, argv);
  Job job = init().value();
  return Training(job, arguments).run();
}
