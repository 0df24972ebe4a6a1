// The state of replicas.cpp. Each word depends on its shard and on every step so far, and what a
// rank adds to a step depends on all of its words. So a step that is lost or run twice, a wrong
// shard and a flipped bit all show in the end, on every rank.
#pragma once

#include <numeric>
#include <optional>

#include "program.hpp"

namespace program {

using Words = std::vector<std::uint64_t>;

/// The arguments as one rank sees them: `NAME@RANK=VALUE` overrules `NAME=VALUE`.
class Settings {
 public:
  Settings(const Arguments& arguments, int rank) : arguments_(arguments), rank_(rank) {}

  [[nodiscard]] std::string text(const std::string& name) const {
    const std::string own = arguments_.text(name + "@" + std::to_string(rank_));
    return own.empty() ? arguments_.text(name) : own;
  }
  [[nodiscard]] std::optional<int> given(const std::string& name) const {
    if (text(name).empty()) return {};
    return std::stoi(text(name));
  }
  [[nodiscard]] int number(const std::string& name, int otherwise = 0) const {
    return given(name).value_or(otherwise);
  }
  /// Whether a list with commas has the item.
  [[nodiscard]] bool lists(const std::string& name, const std::string& item) const {
    return std::ranges::count(split(text(name), ','), item) > 0;
  }

  /// From `count`, `shift` and `holders`, each with this prefix.
  [[nodiscard]] standfast::Replicas replicas(std::string name, const std::string& prefix) const {
    standfast::Replicas set{std::move(name), number(prefix + "count"), number(prefix + "shift")};
    for (const std::string& shard : split(text(prefix + "holders"), '/')) {
      std::vector<int>& holders = set.holders.emplace_back();
      for (const std::string& rank : split(shard, ',')) holders.push_back(std::stoi(rank));
    }
    return set;
  }

 private:
  static std::vector<std::string> split(const std::string& list, char separator) {
    std::vector<std::string> items;
    std::istringstream stream(list);
    for (std::string item; std::getline(stream, item, separator);) items.push_back(item);
    return items;
  }

  const Arguments& arguments_;
  int rank_;
};

/// One to one in each of its arguments, so that no difference is ever lost.
inline std::uint64_t mix(std::uint64_t word, std::uint64_t other) {
  word = (word ^ (word >> 29U)) * 0x9E3779B97F4A7C15U;
  return word + other + 1;
}

class Holdings {
 public:
  /// Stands beside the arrays of the set "dense", and is not registered.
  Words moved;
  /// How often each sample was taken.
  std::vector<std::int32_t> seen;
  std::uint64_t own;
  standfast::Memory memory;

  Holdings(const Settings& settings, int rank, int size)
      : seen(settings.number("samples")), own(rank), rank_(rank), size_(size) {
    const standfast::Replicas dense = settings.replicas("dense", "");
    add(dense, settings.number("words", 500));
    moved = first_words(dense, settings.number("moved"));
    if (const auto words = settings.given("experts")) {
      add(settings.replicas("experts", "expert_"), *words);
    }
    if (const auto words = settings.given("sharded")) add({.name = "sharded", .count = 1}, *words);
    for (int set = 1; set < settings.number("sets"); ++set) {
      add(settings.replicas("set" + std::to_string(set), ""), 1);
    }
    enrol();
  }

  /// Updates half of the words: 0 is the first half, and 1 the second.
  void update(std::size_t half, std::uint64_t total) {
    const auto change = [&](Words& words) {
      const std::size_t end = words.size() * (half + 1) / 2;
      for (std::size_t i = words.size() * half / 2; i < end; ++i) words[i] = mix(words[i], total);
    };
    for (Piece& piece : pieces_) change(piece.words);
    change(moved);
  }

  void scribble() {
    for (Piece& piece : pieces_) std::ranges::fill(piece.words, kRubbish);
    std::ranges::fill(moved, kRubbish);
    std::ranges::fill(seen, -1);
    own = kRubbish;
  }

  /// Moves the arrays to other addresses, without their contents.
  void rebuild() {
    for (Piece& piece : pieces_) piece.words = Words(piece.words.size(), kRubbish);
    enrol();
  }

  [[nodiscard]] std::uint64_t digest() const {
    std::uint64_t all = std::accumulate(seen.begin(), seen.end(), fold(moved, own), mix);
    for (const Piece& piece : pieces_) all = fold(piece.words, all);
    return all;
  }

  /// The set "dense" alone, a slash, and everything.
  [[nodiscard]] std::string fingerprint() const {
    return std::to_string(fold(pieces_.front().words, 0)) + "/" + std::to_string(digest());
  }

 private:
  static constexpr std::uint64_t kRubbish = 0xDEADDEADDEADDEADU;

  struct Piece {
    standfast::Replicas set;
    Words words;
  };

  static std::uint64_t fold(const Words& words, std::uint64_t start) {
    return std::accumulate(words.begin(), words.end(), start, mix);
  }

  /// The lowest holder of this rank's shard. It is worked out here, as a check on the library, and
  /// is any number if the declaration is bad.
  [[nodiscard]] int first_holder(const standfast::Replicas& set) const {
    for (const std::vector<int>& holders : set.holders) {
      if (std::ranges::count(holders, rank_) > 0) return std::ranges::min(holders);
    }
    const int count = set.count > 0 ? set.count : size_;
    const int shift = set.shift > 0 ? set.shift : std::max(size_ / count, 1);
    return rank_ - (rank_ / shift % count * shift);
  }

  [[nodiscard]] Words first_words(const standfast::Replicas& set, int count) const {
    Words words(count);
    std::iota(words.begin(), words.end(), mix(mix(pieces_.size(), first_holder(set)), 0));
    return words;
  }

  void add(const standfast::Replicas& set, int count) {
    pieces_.push_back({set, first_words(set, count)});
  }

  void enrol() {
    memory.clear().per_rank(own);
    for (Piece& piece : pieces_) memory.replicated(piece.words, "words", piece.set);
    if (!seen.empty()) memory.replicated(seen, "seen", pieces_.front().set);
  }

  int rank_;
  int size_;
  std::vector<Piece> pieces_;
};

}  // namespace program
