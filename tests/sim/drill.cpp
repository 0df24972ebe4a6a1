#include "sim/drill.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/try.hpp"
#include "os/system.hpp"
#include "recovery/shards.hpp"
#include "state/declaration.hpp"

namespace standfast::sim {
namespace {

constexpr std::size_t kWords = 48;  // Of each array: more than one chunk.
constexpr std::uint64_t kSpoiled = 0xBAD;

std::uint64_t stir(std::uint64_t value) {
  value = (value + 1) * 6364136223846793005U;
  return value ^ (value >> 29U);
}

std::uint64_t shard_of(const Replicas& set, engine::Place place) {
  const state::Declaration declared({set}, {}, {});
  return recovery::shard_of(recovery::shards_of(declared.sets, place.size).value()[0], place.rank);
}

}  // namespace

/// One holder of a rank.
class Cast::Player {
 public:
  Player(Cast& cast, Process& process)
      : cast_(cast), script_(cast.script), process_(process), rank_(process.rank()) {
    for (const Replicas& set : script_.sets) {
      for (int half = 0; half < 2; ++half) {
        salts_.push_back(stir(shard_of(set, process.place()) + (100 * salts_.size())));
        own_.arrays.emplace_back(kWords, salts_.back());
      }
    }
    own_.seen.resize(script_.positions.value_or(0));
    own_.noise = script_.positions ? 0 : index_of(process.place().rank);
    enrol();
  }

  void play() {
    process_.trap = [&cast = cast_, rank = rank_](wire::Point point, Step step) {
      cast.reached[rank] = {point, step};
      return wire::Harm::none;
    };
    Protection protection = script_.protection;
    protection.phases = phases();
    state::Stepper loop = process_.protect(memory_, protection);
    Status status = loop.begin({.total = script_.steps, .positions = script_.positions});
    while (status.ok()) {
      const Result<bool> more = loop.next();
      if (more.ok() && !more.value()) break;
      status = more.ok() ? train(loop) : more.error();
    }
    cast_.boundaries.try_emplace({rank_, number(loop.step())}, own_);
    cast_.past_the_loop.insert(rank_);
    process_.pause();
    if (status.ok()) {
      cast_.results[rank_] = own_;
    } else {
      cast_.errors[rank_] = status.error().message();
    }
  }

 private:
  void enrol() {
    memory_.clear().per_rank(own_.noise);
    for (std::size_t index = 0; index < own_.arrays.size(); ++index)
      memory_.replicated(own_.arrays[index], "", script_.sets[index / 2]);
    if (script_.positions) memory_.replicated(own_.seen, "seen", script_.sets[0]);
    for (int index = 0; index < script_.empty_sets; ++index)
      memory_.declare({std::to_string(index), script_.sets[0].count});
  }

  Status call(const std::string& phase, const std::string& detail) {
    cast_.calls.push_back(phase + " " + detail);
    process_.pause();
    return script_.failing.contains(phase) ? Error(ErrorKind::system, "it is stuck") : Status();
  }

  Phases phases() {
    const std::string here = fmt::format("on {}", rank_);
    const auto first = [this](int peer) {
      return number(process_.world().scope.world_rank(Rank{peer}));
    };
    return {.stop = [=, this] { return call("stop", here); },
            .clean = [=, this]() -> Result<bool> {
              SF_TRY(call("clean", here));
              return std::exchange(hit_, false);
            },
            .send =
                [=, this](std::string_view set, int peer) {
                  return call("send", fmt::format("{} {} to {}", set, rank_, first(peer)));
                },
            .receive =
                [=, this](std::string_view set, int peer) {
                  return call("receive", fmt::format("{} {} to {}", set, first(peer), rank_));
                },
            .load =
                [=, this](bool rebuild) {
                  if (rebuild) {
                    own_.arrays =
                        std::vector(own_.arrays.size(), std::vector<std::uint64_t>(kWords));
                    enrol();
                  }
                  return call(rebuild ? "rebuild" : "load", here);
                },
            .rollback =
                [=, this](std::uint64_t step) {
                  cast_.rollbacks.push_back({rank_, step, own_});
                  return call("rollback", here);
                }};
  }

  /// Its last word goes into every array, and the others count the positions.
  std::vector<std::uint64_t> contribution(std::uint64_t position) {
    std::vector<std::uint64_t> words(own_.seen.size() + 1);
    if (!script_.positions) {
      words.back() = own_.noise = stir(own_.noise);
      for (const auto& array : own_.arrays) {
        for (const std::uint64_t word : array) words.back() = stir(words.back() + word);
      }
    } else if (position < own_.seen.size()) {
      words[position] = 1;
      words.back() = stir(position);
    }
    return words;
  }

  Status train(state::Stepper& loop) {
    const std::uint64_t step = number(loop.step());
    const engine::Place place = process_.world().scope.place;
    const GroupId world = process_.world().engine.group();
    cast_.boundaries.try_emplace({rank_, step}, own_);
    cast_.sizes.insert(place.size);

    std::vector<std::uint64_t> sum = contribution(loop.position() + index_of(place.rank));
    const bool reduced = process_.run({Collective::allreduce, sum, sum}).ok();
    Status status;
    if (!goes_on(loop, Moment::before_commit, status) || !reduced || !loop.commit()) return status;
    cast_.commits.emplace(step, world);

    for (std::size_t index = 0; index < own_.seen.size(); ++index) own_.seen[index] += sum[index];
    for (std::size_t index = 0; index < own_.arrays.size(); ++index) {
      if (index == 1) process_.pause();
      if (index == 1 && !goes_on(loop, Moment::in_update, status)) break;
      std::uint64_t factor = salts_[index];
      for (std::uint64_t& word : own_.arrays[index]) word += sum.back() * ((factor += 2) | 1U);
    }
    if (std::exchange(meets_, false) && !process_.run({Collective::barrier}).ok())
      return loop.restart();
    return status;
  }

  /// Whether the step does, after the mishaps that are due.
  bool goes_on(state::Stepper& loop, Moment moment, Status& status) {
    for (std::size_t index = 0; index < script_.mishaps.size(); ++index) {
      const Mishap& mishap = script_.mishaps[index];
      if (!mishap.ranks.contains(rank_) || mishap.moment != moment ||
          mishap.step.value_or(number(loop.step())) != number(loop.step()) ||
          cast_.struck_[{index, rank_}]++ >= mishap.times)
        continue;
      if (mishap.deed == Mishap::Deed::flip) own_.arrays[0][7] ^= 1U << 20U;
      if (mishap.deed == Mishap::Deed::hang) process_.pause(kForever);
      meets_ = mishap.deed == Mishap::Deed::meet;
      if (mishap.deed != Mishap::Deed::report) return true;
      hit_ =
          mishap.kind == FaultKind::corrupted || (mishap.kind == FaultKind::memory && mishap.hit);
      if (hit_) {
        for (auto& array : own_.arrays) std::ranges::fill(array, kSpoiled);
        own_.noise = kSpoiled;
      }
      const bool whole = mishap.kind == FaultKind::link;  // The script may grow during the report.
      status = loop.report(mishap.kind, "so says the script", mishap.back_to);
      return whole;
    }
    return true;
  }

  Cast& cast_;
  const Script& script_;
  Process& process_;
  int rank_;
  Belongings own_;
  std::vector<std::uint64_t> salts_;  ///< By array. They differ from shard to shard.
  Memory memory_;
  bool hit_ = false;
  bool meets_ = false;
};

Program Cast::program() {
  return [this](Process& process) { Player(*this, process).play(); };
}

std::vector<std::string> Cast::calls_of(std::string_view start) const {
  std::vector<std::string> found = calls;
  std::erase_if(found, [&](const std::string& call) { return !call.starts_with(start); });
  std::ranges::sort(found);
  return found;
}

std::map<std::string, int> Cast::counts() const {
  std::map<std::string, int> found;
  for (const std::string& call : calls) ++found[call.substr(0, call.find(' '))];
  return found;
}

std::uint64_t Cast::frontier() const { return commits.empty() ? 0 : commits.rbegin()->first + 1; }

std::size_t Cast::replays() const {
  std::set<std::uint64_t> steps;
  for (const auto& [step, world] : commits) steps.insert(step);
  return commits.size() - steps.size();
}

bool Cast::has_no_wrong_bits(const Cast& clean) const {
  const auto is_as_it_was = [&](const Rollback& rollback) {
    return script.positions ||
           rollback.state == clean.boundaries.at({rollback.rank, rollback.step});
  };
  return std::ranges::all_of(rollbacks, is_as_it_was) &&
         std::ranges::all_of(results, [&](const auto& result) {
           return result.second == clean.results.at(result.first);
         });
}

// In memory where that can be had: every checkpoint is synced.
Folder::Folder()
    : path_((::access("/dev/shm", W_OK) == 0 ? "/dev/shm/" : ::testing::TempDir()) + "standfast-" +
            os::random_name()) {}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void Drill::run_to(std::uint64_t boundary) {
  ASSERT_TRUE(job.run_until([&] { return job.protecting() && frontier() >= boundary; }))
      << ::testing::PrintToString(errors);
}

std::vector<wire::Origin> Drill::origins() const {
  std::vector<wire::Origin> found;
  for (const auto& install : job.effects<recovery::Install>())
    found.push_back(install.repair.plan.origin);
  return found;
}

std::vector<Strategy> Drill::strategies() const {
  std::vector<Strategy> found;
  for (const auto& chosen : job.effects<recovery::Chosen>()) found.push_back(chosen.strategy);
  return found;
}

void Drill::expect_same_bits(const Cast& clean) {
  job.settle();
  EXPECT_THAT(errors, ::testing::IsEmpty());
  for (const auto& unrepaired : job.effects<recovery::Unrepaired>())
    ADD_FAILURE() << unrepaired.cause.text;
  EXPECT_EQ(results.size(), job.controller().members().size());
  EXPECT_TRUE(has_no_wrong_bits(clean));
}

void Drill::expect_errors(std::size_t ranks, const std::string& text) {
  job.settle();
  EXPECT_TRUE(results.empty());
  EXPECT_EQ(errors.size(), ranks);
  for (const auto& [rank, error] : errors) EXPECT_THAT(error, ::testing::HasSubstr(text));
  EXPECT_THAT(job.effects<recovery::Unrepaired>().at(0).cause.text, ::testing::HasSubstr(text));
}

void for_seeds(std::uint64_t seeds, const std::function<void(Setup)>& test) {
  for (std::uint64_t seed = 0; seed < seeds && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    test({.seed = seed, .burst = 4});
  }
}

Cast rehearse(Script script, std::size_t ranks) {
  script.mishaps.clear();
  script.protection = {.snapshot_every = script.protection.snapshot_every};
  Cast clean(std::move(script));
  Job({.ranks = ranks}, clean.program()).settle();
  EXPECT_EQ(clean.results.size(), ranks) << ::testing::PrintToString(clean.errors);
  EXPECT_THAT(clean.calls, ::testing::IsEmpty());
  return clean;
}

}  // namespace standfast::sim
