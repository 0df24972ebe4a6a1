// What the programs that run as ranks have in common. Each is `PROGRAM MODE NAME=VALUE...`, tells
// the test what it saw with `report`, and ends with a non-zero status if a `require` fails.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <iomanip>
#include <iostream>
#include <map>
#include <span>
#include <sstream>
#include <standfast/standfast.hpp>
#include <string>
#include <thread>
#include <vector>

namespace program {

class Arguments {
 public:
  Arguments(int argc, char** argv) {
    for (const std::string word : std::span(argv, argc).subspan(1)) {
      const std::size_t equals = word.find('=');
      values_[equals == std::string::npos ? "mode" : word.substr(0, equals)] =
          word.substr(equals + 1);
    }
  }

  [[nodiscard]] std::string text(const std::string& name) const {
    return values_.contains(name) ? values_.at(name) : "";
  }
  [[nodiscard]] int number(const std::string& name, int otherwise = -1) const {
    return values_.contains(name) ? std::stoi(values_.at(name)) : otherwise;
  }

 private:
  std::map<std::string, std::string> values_;
};

inline void require(bool holds, const std::string& what) {
  if (holds) return;
  std::cerr << "requirement failed: " + what + "\n";
  std::_Exit(99);
}

inline std::string json(const std::string& text) {
  std::ostringstream out;
  out << std::quoted(text);
  return out.str();
}

inline std::string json(const standfast::Status& status) {
  static constexpr std::array kKinds{"peer_failed", "mismatch", "invalid_argument", "timeout",
                                     "aborted",     "excluded", "not_found",        "system"};
  if (status.ok()) return "null";
  const standfast::Error& error = status.error();
  std::string ranks;
  for (const int rank : error.ranks()) ranks += (ranks.empty() ? "" : ",") + std::to_string(rank);
  return R"({"kind":)" + json(kKinds.at(static_cast<std::size_t>(error.kind()))) + R"(,"ranks":[)" +
         ranks + R"(],"text":)" + json(error.message()) + "}";
}

inline std::string json(std::int64_t number) { return std::to_string(number); }

template <typename Value = std::int64_t>
void report(int rank, const std::string& topic, const Value& value = 0) {
  std::cout << "report " + topic + R"( {"rank":)" + json(rank) + R"(,"pid":)" + json(::getpid()) +
                   R"(,"value":)" + json(value) + "}\n"
            << std::flush;
}

/// A gate is a file in the working folder. The test opens it, or another rank does.
inline bool is_open(const char* gate) { return ::access(gate, F_OK) == 0; }

inline void await_gate(const char* gate) {
  while (!is_open(gate)) std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

/// One collective, with inputs that differ by rank, position and `salt`, and its right result.
class Trial {
 public:
  Trial(standfast::Group& world, standfast::Collective kind, std::size_t count, int salt = 0)
      : rank_(world.rank()), size_(world.size()), kind_(kind), count_(count), salt_(salt) {
    using enum standfast::Collective;
    for (std::size_t i = 0; i < count; ++i) input_.push_back(element(rank_, i));
    output_.assign(kind == allgather ? count * size_ : count, -1);
    if (kind == broadcast && rank_ == root()) output_ = input_;
  }

  [[nodiscard]] standfast::Call call() {
    return {.kind = kind_, .input = input_, .output = output_, .root = root()};
  }

  /// The call with its input moved into the output.
  [[nodiscard]] standfast::Call call_in_place() {
    standfast::Call changed = call();
    if (kind_ == standfast::Collective::broadcast) return changed;
    const std::size_t part = kind_ == standfast::Collective::allgather ? rank_ : 0;
    const std::span own = std::span(output_).subspan(part * count_, count_);
    std::ranges::copy(input_, own.begin());
    changed.input = own;
    return changed;
  }

  void require_input_untouched() const {
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < count_; ++i) wrong += input_[i] != element(rank_, i) ? 1 : 0;
    require(wrong == 0, "the input is untouched in " + describe());
  }

  void require_right() const {
    require_input_untouched();
    if (kind_ == standfast::Collective::barrier) return;
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < output_.size(); ++i) wrong += output_[i] != expected(i) ? 1 : 0;
    require(wrong == 0, "the output is right in " + describe());
  }

 private:
  [[nodiscard]] int root() const { return salt_ % size_; }

  [[nodiscard]] std::int32_t element(int rank, std::size_t i) const {
    return static_cast<std::int32_t>(((i + 1) * (2 * rank + 3) + salt_) & 0xffffff);
  }

  [[nodiscard]] std::int32_t expected(std::size_t i) const {
    if (kind_ == standfast::Collective::broadcast) return element(root(), i);
    if (kind_ == standfast::Collective::allgather) {
      return element(static_cast<int>(i / count_), i % count_);
    }
    std::int32_t sum = 0;
    for (int rank = 0; rank < size_; ++rank) sum += element(rank, i);
    return sum;
  }

  [[nodiscard]] std::string describe() const {
    return "collective " + json(static_cast<int>(kind_)) + " of " + std::to_string(count_) +
           " elements on rank " + json(rank_);
  }

  int rank_;
  int size_;
  standfast::Collective kind_;
  std::size_t count_;
  int salt_;
  std::vector<std::int32_t> input_;
  std::vector<std::int32_t> output_;
};

/// Requires that the group gives a right sum.
inline void require_usable(standfast::Group& world, std::size_t count) {
  Trial trial(world, standfast::Collective::allreduce, count, 7);
  world.run(trial.call()).value();
  trial.require_right();
}

}  // namespace program
