// The workload of traffic.hpp on Standfast, for two ranks under `standfast run`.

#include <optional>
#include <standfast/job.hpp>
#include <vector>

#include "traffic.hpp"

namespace {

using traffic::Words;

class Standfast {
 public:
  explicit Standfast(const standfast::Group& world)
      : world_(world), rank_(world.rank()), other_(1 - rank_) {}

  [[nodiscard]] int rank() const { return rank_; }

  void send(Words words) {
    (is_small(words) ? world_.inject(words, other_) : world_.send(words, other_)).value();
  }
  void receive(Words words) { static_cast<void>(world_.recv(words, {other_}).value()); }
  void start_send(Words words) {
    is_small(words) ? send(words) : pending_.push_back(world_.start_send(words, other_));
  }
  void start_receive(Words words) { pending_.push_back(world_.start_recv(words, {other_})); }
  void wait_all() {
    for (const standfast::Work& work : pending_) work.wait().value();
    pending_.clear();
  }

  Words open_window(std::size_t words) {
    memory_.resize(words);
    window_ = world_.window(memory_).value();
    return memory_;
  }
  void put(Words words, std::size_t offset) { window_->inject(words, other_, offset).value(); }
  void flush() { window_->flush(other_).value(); }
  void see_puts() {}

  void leave() {
    if (window_) window_->close().value();
  }

 private:
  static bool is_small(Words words) { return words.size_bytes() <= standfast::kInjectBytes; }

  standfast::Group world_;
  int rank_;
  int other_;
  std::vector<standfast::Work> pending_;
  std::vector<std::uint64_t> memory_;
  std::optional<standfast::Window> window_;
};

}  // namespace

int main(int count, char** command) {
  const traffic::Plan plan = traffic::read_plan({command, command + count});
  standfast::Job job = standfast::init().value();
  trial::require(job.world().size() == 2, "this program needs two ranks");
  Standfast library(job.world());
  traffic::Workload(library, plan).run();
  library.leave();
}
