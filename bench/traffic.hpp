// The workload of messages.py, written once for every library.
//
//     PROGRAM PATTERN SECONDS BURST
//
// latency  one word goes there and back
// rate     rank 0 sends BURST words, each as a message, and rank 1 answers once it has them all
// stream   the same with messages of 1 MiB
// put      rank 0 puts BURST words, one at a time, into rank 1's window, and flushes
//
// Rank 0 prints `result WAY NANOSECONDS` for each way of calling: the median time of one message or
// put. A wrong word ends the program with status 1.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "trial.hpp"

namespace traffic {

using Words = std::span<std::uint64_t>;

inline constexpr std::size_t kTurnWords = 4096;  // About so many small operations are timed as one.
inline constexpr std::size_t kStreamWords = (std::size_t{1} << 20) / sizeof(std::uint64_t);
inline constexpr std::size_t kStreamBurst = 8;
inline constexpr int kWarmTurns = 2;

/// One of two ranks. Every call is about the other one.
template <typename T>
concept Library = requires(T library, Words words, std::size_t number) {
  library.rank();
  library.send(words);
  library.receive(words);
  library.start_send(words);
  library.start_receive(words);
  library.wait_all();
  words = library.open_window(number);  // Collective. Returns this rank's part.
  library.put(words, number);
  library.flush();
  library.see_puts();  // Makes the puts that have landed here visible to loads.
};

struct Plan {
  std::string pattern;
  double seconds = 0;
  std::size_t burst = 0;  ///< Operations between two answers or flushes.
};

inline Plan read_plan(std::span<char*> command) {
  trial::require(command.size() >= 4, "usage: PROGRAM latency|rate|stream|put SECONDS BURST");
  Plan plan{command[1], std::stod(command[2]), std::stoull(command[3])};
  trial::require(plan.burst > 0, "a burst has at least one operation");
  return plan;
}

template <Library L>
class Workload {
 public:
  Workload(L& library, const Plan& plan) : library_(library), plan_(plan) {
    if (plan.pattern == "stream") {
      each_ = kStreamWords;
      plan_.burst = kStreamBurst;
      operations_ = kStreamBurst;
    } else {
      operations_ = std::max<std::size_t>(kTurnWords / plan.burst, 1) * plan.burst;
    }
    input_.resize(operations_ * each_);
    output_.resize(operations_ * each_);
  }

  void run() {
    trial::take_core(library_.rank());
    if (plan_.pattern == "latency") {
      time("blocking", 2 * operations_, output_, [&] { ping_pong(); });
    } else if (plan_.pattern == "put") {
      const Words window = library_.open_window(operations_);
      time("flushed", operations_, leads() ? Words() : window, [&] { puts(); });
    } else {
      trial::require(plan_.pattern == "rate" || plan_.pattern == "stream", "no such pattern");
      plan_.seconds /= 2;
      const Words arrived = leads() ? Words() : Words(output_);
      time("blocking", operations_, arrived, [&] { bursts<&L::send, &L::receive>(); });
      time("posted", operations_, arrived, [&] { bursts<&L::start_send, &L::start_receive>(); });
    }
  }

 private:
  [[nodiscard]] bool leads() const { return library_.rank() == 0; }

  Words part(Words words, std::size_t index) const { return words.subspan(index * each_, each_); }

  /// Rank 0's clock covers both ranks, since a turn ends with an answer or a flush. No two turns
  /// have the same words, so data that did not arrive is wrong.
  template <typename Turn>
  void time(const char* way, std::size_t operations, Words arrived, const Turn& turn) {
    std::vector<double> times;
    const double end = trial::now() + plan_.seconds;
    for (int number = 0;; ++number, first_word_ += input_.size()) {
      for (std::size_t index = 0; leads() && index < input_.size(); ++index)
        input_[index] = trial::word(index, first_word_);
      if (!agree(times.empty() || trial::now() < end)) break;
      agree(true);  // Wakes a rank that fell asleep while the other wrote or checked.
      const double began = trial::now();
      turn();
      if (number >= kWarmTurns) times.push_back(trial::now() - began);
      agree(true);  // The target of puts waits here, inside the library.
      if (plan_.pattern == "put") library_.see_puts();
      check(arrived);
    }
    if (!leads()) return;
    trial::print_result(way, trial::median(times) / static_cast<double>(operations));
  }

  void check(Words arrived) const {
    std::uint64_t wrong = 0;
    for (std::size_t index = 0; index < arrived.size(); ++index)
      wrong |= arrived[index] ^ trial::word(index, first_word_);
    trial::require(wrong == 0, "a word that arrived is wrong");
  }

  /// Both ranks get rank 0's choice, and rank 0 waits until the other has it.
  bool agree(bool choice) {
    std::uint64_t word = choice ? 1 : 0;
    echo({&word, 1}, {&word, 1});
    return word != 0;
  }

  void echo(Words there, Words back) {
    if (leads()) library_.send(there);
    library_.receive(back);
    if (!leads()) library_.send(back);
  }

  void ping_pong() {
    for (std::size_t index = 0; index < operations_; ++index)
      echo(part(input_, index), part(output_, index));
  }

  template <auto kSend, auto kReceive>
  void bursts() {
    std::uint64_t answer = 0;
    for (std::size_t first = 0; first < operations_; first += plan_.burst) {
      for (std::size_t index = first; index < first + plan_.burst; ++index)
        leads() ? (library_.*kSend)(part(input_, index))
                : (library_.*kReceive)(part(output_, index));
      library_.wait_all();
      leads() ? library_.receive({&answer, 1}) : library_.send({&answer, 1});
    }
  }

  void puts() {
    for (std::size_t first = 0; leads() && first < operations_; first += plan_.burst) {
      for (std::size_t index = first; index < first + plan_.burst; ++index)
        library_.put(part(input_, index), index);
      library_.flush();
    }
  }

  L& library_;
  Plan plan_;
  std::size_t each_ = 1;        ///< Words in a message.
  std::size_t operations_ = 0;  ///< In a turn.
  std::uint64_t first_word_ = 0;
  std::vector<std::uint64_t> input_;
  std::vector<std::uint64_t> output_;
};

}  // namespace traffic
