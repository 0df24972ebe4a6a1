// What the programs that run as ranks have in common. Each is `PROGRAM MODE NAME=VALUE...`, tells
// the test what it saw with `report`, and ends with a non-zero status if a `require` fails.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <functional>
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

inline std::string json(const std::vector<int>& ranks) {
  std::string list;
  for (const int rank : ranks) list += (list.empty() ? "" : ",") + std::to_string(rank);
  return "[" + list + "]";
}

inline std::string json(const standfast::Status& status) {
  static constexpr std::array kKinds{"peer_failed", "mismatch", "invalid_argument", "timeout",
                                     "aborted",     "excluded", "not_found",        "system"};
  if (status.ok()) return "null";
  const standfast::Error& error = status.error();
  return R"({"kind":)" + json(kKinds.at(static_cast<std::size_t>(error.kind()))) + R"(,"ranks":)" +
         json(error.ranks()) + R"(,"text":)" + json(error.message()) + "}";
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

inline void open_gate(const char* gate) { ::close(::creat(gate, S_IRUSR | S_IWUSR)); }

template <typename T>
standfast::Status status_of(const standfast::Result<T>& result) {
  return result.ok() ? standfast::Status() : result.error();
}

inline void die() { static_cast<void>(std::raise(SIGKILL)); }

/// Runs `body(0)` to `body(count - 1)` at once, each on a thread of its own.
inline void in_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int thread = 0; thread < count; ++thread) threads.emplace_back(body, thread);
}

}  // namespace program
