// A protected loop whose result depends on every step, every rank's random numbers and the set-up.
// The mode is what the `victim` does in step `at`. If it is "paced", rank 0 waits for a gate in
// each. In a "soak" a step takes `pace` milliseconds, and the gate "stop" ends the loop.

#include <sys/resource.h>

#include <csignal>
#include <random>
#include <string_view>

#include "program.hpp"

namespace {

using namespace standfast;
using namespace program;

class Training {
 public:
  Training(Job& job, const Arguments& arguments)
      : job_(job),
        world_(job.world()),
        arguments_(arguments),
        weights_(arguments.number("count", 3000)),
        random_(world_.rank()),
        ballast_(arguments.number("ballast", 1)),
        shares_(world_.size()) {
    state_.replicated(weights_).per_rank(random_).per_rank(own_sum_).per_rank(ballast_);
  }

  /// These results are not protected state, so a replacement has them only from the replay.
  void set_up() {
    if (world_.rank() == 0 && !replaced()) rate_[0] = 0.125F;
    world_.broadcast(rate_, 0).value();
    const std::array share{1.0F + static_cast<float>(world_.rank())};
    world_.allgather(share, shares_).value();
    if (replaced() && arguments_.text("mode") == "stray") world_.barrier().value();
    if (arguments_.number("groups") != 1) return;
    half_ = world_.split(world_.rank() % 2).value();
    half_->allreduce(rate_, Op::average).value();
  }

  Status run() {
    Loop loop = job_.protect(state_);
    if (Status begun = loop.begin({.total = total()}); !begun.ok()) return begun;
    for (;;) {
      const Result<bool> more = loop.next();
      if (!more.ok()) return more.error();
      if (!more.value()) return {};
      if (is_due(loop, "break")) return loop.leave();
      // By its kind, since a rank that has exited after a mismatch disturbs the loop too.
      Status stepped = step(loop);
      if (!stepped.ok() && stepped.error().kind() == ErrorKind::mismatch) return stepped;
    }
  }

  Status run_by_callback() {
    return job_.protect(state_).run({.total = total()}, [&](Loop& loop) { return step(loop); });
  }

  [[nodiscard]] std::string fingerprint() {
    const std::string_view bytes(reinterpret_cast<const char*>(weights_.data()),
                                 weights_.size() * sizeof(float));
    return std::to_string(std::hash<std::string_view>()(bytes)) + "/" + std::to_string(random_()) +
           "/" + std::to_string(own_sum_);
  }

 private:
  [[nodiscard]] std::uint64_t total() const { return arguments_.number("steps", 8); }

  [[nodiscard]] bool is_soak() const { return arguments_.text("mode") == "soak"; }

  [[nodiscard]] bool is_due(const Loop& loop, const char* mode) const {
    const int victim = arguments_.number("victim", world_.rank());
    return arguments_.text("mode") == mode && world_.rank() == victim &&
           static_cast<int>(loop.index()) == arguments_.number("at");
  }

  void misbehave(Loop& loop) {
    if (is_due(loop, "stop")) loop.stop();
    if (is_due(loop, "crash")) static_cast<void>(std::raise(SIGSEGV));
    if (is_due(loop, "throw")) throw std::runtime_error("the batch is bad");
    if (is_due(loop, "throw_once") && !replaced()) throw std::runtime_error("a passing fault");
    if (arguments_.text("mode") == "paced" && world_.rank() == 0) {
      report(0, "waiting", static_cast<std::int64_t>(loop.index()));
      await_gate(("go" + std::to_string(loop.index())).c_str());
    }
    if (is_soak()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(arguments_.number("pace", 0)));
      if (is_open("stop")) loop.stop();
    }
    if (is_due(loop, "wait") && !replaced()) {
      report(world_.rank(), "waiting");
      await_gate("go");
    }
  }

  /// Hands the data to the next rank. A message left over from a vetoed step would be taken too.
  static Status rotate(const Group& group, std::vector<float>& data) {
    const std::vector<float> own = data;
    const Work sending = group.start_send(own, (group.rank() + 1) % group.size());
    const Status received = status_of(group.recv(data, {}));
    return received.ok() ? sending.wait() : received;
  }

  /// Through messages, a group of the set-up, and a group that lasts for this step.
  Status mix(std::vector<float>& gradient, std::uint64_t step) {
    if (Status status = rotate(world_, gradient); !status.ok()) return status;
    if (Status status = half_->allreduce(gradient, Op::max); !status.ok()) return status;
    gradient[0] += static_cast<float>(world_.rank());
    if (Status status = rotate(*half_, gradient); !status.ok()) return status;
    auto pair = world_.split((world_.rank() + step) % size() / 2);
    if (!pair.ok()) return pair.error();
    if (Status status = rotate(*pair.value(), gradient); !status.ok()) return status;
    return pair.value()->allreduce(gradient, Op::min);
  }

  Status step(Loop& loop) {
    misbehave(loop);
    std::vector<float> gradient = weights_;
    std::uniform_real_distribution<float> noise(-1, 1);
    for (float& element : gradient) element += noise(random_) * shares_[loop.index() % size()];
    own_sum_ += random_() % 1000;
    for (std::uint64_t& word : ballast_) own_sum_ += (word += own_sum_) % 1000;
    if (is_due(loop, "miscount")) gradient.pop_back();
    if (Status mixed = half_ ? mix(gradient, loop.index()) : Status(); !mixed.ok()) return mixed;
    Status reduced = world_.allreduce(gradient, Op::average);
    if (!reduced.ok() || !loop.commit()) return reduced;
    for (std::size_t i = 0; i < weights_.size(); ++i) weights_[i] -= rate_[0] * gradient[i];
    if (!is_soak() || is_open("stop"))
      report(world_.rank(), is_soak() ? "last" : "committed",
             static_cast<std::int64_t>(loop.index()));
    return {};
  }

  [[nodiscard]] std::size_t size() const { return shares_.size(); }

  Job& job_;
  Group& world_;
  std::optional<Group> half_;
  const Arguments& arguments_;
  std::vector<float> weights_;
  std::mt19937 random_;
  std::uint64_t own_sum_ = 0;
  std::vector<std::uint64_t> ballast_;
  std::array<float, 1> rate_{};
  std::vector<float> shares_;
  Memory state_;
};

int train(const Arguments& arguments) {
  Job job = init().value();
  const int rank = job.world().rank();
  const std::string mode = arguments.text("mode");
  require(std::getenv("RANK") == std::to_string(rank), "RANK is set, in a spare too");
  report(rank, replaced() ? "replacement" : "original", job_id());
  const std::string key = "holders of " + std::to_string(rank);
  job.table().append(key, replaced() ? "r" : "o").value();

  Training training(job, arguments);
  training.set_up();
  const Status outcome = mode == "break" ? training.run() : training.run_by_callback();
  report(rank, "outcome", outcome);
  if (!outcome.ok()) return 1;
  report(rank, "bits", training.fingerprint());
  report(rank, "holders", job.table().get(key).value());
  if (mode == "die_after" && rank == arguments.number("victim")) die();
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  try {
    return train(Arguments(argc, argv));
  } catch (const std::exception& problem) {
    std::cerr << std::string("caught: ") + problem.what() + "\n";
    return 5;
  }
}
