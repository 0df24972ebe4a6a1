// What libFuzzer calls. With `--seeds=FOLDER` a target writes its valid inputs there, and exits.

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>

#include "parser.hpp"

namespace standfast::fuzz {
namespace {

struct Entry {
  Parser::Read read;
  Parser::Sow sow;
  std::uint64_t tried = 0;
  std::uint64_t accepted = 0;
};

std::map<std::string_view, Entry>& parsers() {
  static std::map<std::string_view, Entry> all;
  return all;
}

bool write_seeds(const std::string& folder) {
  char choice = 0;
  for (const auto& [name, parser] : parsers()) {
    int count = 0;
    for (const std::string& seed : parser.sow()) {
      const std::string path = folder + "/" + std::string(name) + "-" + std::to_string(count++);
      const bool written = (std::ofstream(path) << choice << seed << std::flush).good();
      if (written && parser.read(seed)) continue;
      std::cerr << path << (written ? " is valid, and was refused\n" : " cannot be written\n");
      return false;
    }
    ++choice;
  }
  return true;
}

/// A parser that accepts few inputs is being tried only at its front door.
void print_counts() {
  for (const auto& [name, parser] : parsers())
    std::cerr << "parser " << name << ": accepted " << parser.accepted << " of " << parser.tried
              << '\n';
}

}  // namespace

Parser::Parser(std::string_view name, Read read, Sow sow) {
  SF_CHECK(parsers().try_emplace(name, Entry{read, sow}).second);
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(const int* count, char** const* words) {
  constexpr std::string_view kFlag = "--seeds=";
  for (const std::string_view word : std::span(*words, *count)) {
    if (word.starts_with(kFlag))
      std::exit(write_seeds(std::string(word.substr(kFlag.size()))) ? 0 : 1);
  }
  return std::atexit(print_counts);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  Entry& parser = std::next(parsers().begin(), data[0] % std::ssize(parsers()))->second;
  ++parser.tried;
  if (parser.read({reinterpret_cast<const char*>(data) + 1, size - 1})) ++parser.accepted;
  return 0;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace standfast::fuzz
