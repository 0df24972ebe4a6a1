#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "engine/exposure.hpp"
#include "standfast/state.hpp"

namespace standfast::rank {

class Meter;

/// A program's state, with its counters and untaken notices as further parts of the rank's own.
/// They follow the program's bytes, and only if there are any. It belongs to the thread that runs
/// the loop.
class CountedState final : public State {
 public:
  CountedState(State& inner, const engine::Exposures& windows) : inner_(inner), windows_(windows) {}

  /// Takes in the counters that there are now. Only the first call counts.
  void enrol_counters();

  Bytes save_own() override;
  Status load_own(std::span<const std::byte> saved) override;

  std::vector<Replicas> sets() override { return inner_.sets(); }
  Replica lend(std::size_t set) override { return inner_.lend(set); }
  Result<std::vector<Array>> make_room(std::size_t set,
                                       std::span<const std::byte> description) override {
    return inner_.make_room(set, description);
  }
  Status adopt(std::size_t set) override { return inner_.adopt(set); }
  void release() override { inner_.release(); }

 private:
  State& inner_;
  const engine::Exposures& windows_;
  std::map<std::uint64_t, std::shared_ptr<Meter>> counters_;
  bool enrolled_ = false;
};

}  // namespace standfast::rank
