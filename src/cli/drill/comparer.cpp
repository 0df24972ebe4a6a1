#include "cli/drill/comparer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/text.hpp"

namespace standfast::cli::drill {
namespace {

constexpr std::size_t kPiecesNamed = 4;  // The rest are counted.

/// `state['a'][0]` as `state.a.0.`, so that either spelling names it, and so does a prefix.
std::string dotted(const std::string& name) {
  std::string plain;
  for (const char letter : name) {
    if (letter != ']' && letter != '\'' && letter != '"') plain += letter == '[' ? '.' : letter;
  }
  return plain + '.';
}

bool is_within(const std::string& piece, const std::string& name) {
  return dotted(piece).starts_with(dotted(name));
}

/// The pieces that differ, or that only one of them has.
std::set<std::size_t> unlike(const Record& one, const Record& other) {
  decltype(Record::checksums) odd;
  std::ranges::set_symmetric_difference(one.checksums, other.checksums, std::back_inserter(odd));
  std::set<std::size_t> pieces;
  for (const auto& [piece, checksum] : odd) pieces.insert(piece);
  return pieces;
}

const Record* find(const Records& ordered, Moment moment) {
  const auto found = std::ranges::lower_bound(ordered, moment, {}, &Record::moment);
  return found != ordered.end() && found->moment == moment ? &*found : nullptr;
}

std::string name_pieces(const Catalogue& catalogue, const std::set<std::size_t>& pieces) {
  std::string text;
  std::size_t named = 0;
  for (const std::size_t piece : pieces) {
    if (named == kPiecesNamed) return text + fmt::format(" and {} more", pieces.size() - named);
    text += (named++ == 0 ? "" : ", ") + catalogue.pieces()[piece].name;
  }
  return text;
}

}  // namespace

Comparer::Comparer(const Catalogue& catalogue, Trace reference, std::vector<std::string> ignored)
    : catalogue_(catalogue), reference_(std::move(reference)), ignored_(std::move(ignored)) {}

void Comparer::find_unseeded(const Trace& second) {
  std::set<std::size_t> unseeded;
  for (std::size_t rank = 0; rank < reference_.size(); ++rank) {
    if (reference_[rank].empty() || second[rank].empty()) continue;
    const Record& first = reference_[rank].front();
    for (const auto& [piece, checksum] : first.checksums) seeded_.insert(piece);
    unseeded.merge(unlike(first, second[rank].front()));
  }
  std::erase_if(seeded_, [&](std::size_t piece) { return unseeded.contains(piece); });
}

std::vector<std::string> Comparer::unseeded_in_use() const {
  std::set<std::size_t> changed;
  for (const Records& records : reference_) {
    if (!records.empty()) changed.merge(unlike(records.front(), records.back()));
  }
  std::vector<std::string> names;
  for (const std::size_t piece : changed) {
    const Catalogue::Piece& entry = catalogue_.pieces()[piece];
    if (entry.may_be_unseeded && !seeded_.contains(piece)) names.push_back(entry.name);
  }
  return names;
}

bool Comparer::counts(std::size_t piece) const {
  const Catalogue::Piece& entry = catalogue_.pieces()[piece];
  if (entry.may_be_unseeded && !seeded_.contains(piece)) return false;
  return std::ranges::none_of(ignored_,
                              [&](const std::string& name) { return is_within(entry.name, name); });
}

std::size_t Comparer::compared() const {
  std::vector<bool> met(catalogue_.pieces().size());
  for (const Records& records : reference_) {
    for (const Record& record : records) {
      for (const auto& [piece, checksum] : record.checksums) met[piece] = true;
    }
  }
  std::size_t count = 0;
  for (std::size_t piece = 0; piece < met.size(); ++piece) count += met[piece] && counts(piece);
  return count;
}

std::vector<std::string> Comparer::strays() const {
  std::vector<std::string> names = ignored_;
  for (const Catalogue::Piece& piece : catalogue_.pieces())
    std::erase_if(names, [&](const std::string& name) { return is_within(piece.name, name); });
  return names;
}

std::optional<Difference> Comparer::compare(const Trace& run, bool ended) const {
  const std::optional<Difference> state = compare_state(run);
  const std::optional<Difference> course = ended ? compare_course(run) : std::nullopt;
  return course && (!state || course->moment < state->moment) ? course : state;
}

std::optional<Difference> Comparer::compare_state(const Trace& run) const {
  std::optional<Moment> first;
  std::set<Rank> ranks;
  std::set<std::size_t> pieces;
  for (std::size_t rank = 0; rank < run.size(); ++rank) {
    for (const Record& record : run[rank]) {
      const Record* expected = find(reference_[rank], record.moment);
      if (expected == nullptr || (first && *first < record.moment)) continue;
      std::set<std::size_t> odd = unlike(*expected, record);
      std::erase_if(odd, [&](std::size_t piece) { return !counts(piece); });
      if (odd.empty()) continue;
      if (std::exchange(first, record.moment) != record.moment) {
        ranks.clear();
        pieces.clear();
      }
      ranks.insert(rank_at(rank));
      pieces.merge(odd);
    }
  }
  if (!first) return std::nullopt;
  return Difference{*first, fmt::format("{}, on {}: {}", name_moment(*first),
                                        name_ranks(std::vector(ranks.begin(), ranks.end())),
                                        name_pieces(catalogue_, pieces))};
}

std::optional<Difference> Comparer::compare_course(const Trace& run) const {
  std::optional<Difference> first;
  for (std::size_t rank = 0; rank < run.size(); ++rank) {
    std::set<Moment> passed;
    for (const Record& record : run[rank]) passed.insert(record.moment);
    const Records& expected = reference_[rank];
    const auto [here, there] = std::ranges::mismatch(passed, expected, {}, {}, &Record::moment);
    const bool goes_on = here != passed.end();
    const bool should = there != expected.end();
    if (!goes_on && !should) continue;
    const Moment moment = !should || (goes_on && *here < there->moment) ? *here : there->moment;
    if (first && first->moment <= moment) continue;
    first = {moment, fmt::format("rank {} is {} where in the first run it is {}", rank,
                                 goes_on ? name_moment(*here) : "out of the loop",
                                 should ? name_moment(there->moment) : "out of the loop")};
  }
  return first;
}

}  // namespace standfast::cli::drill
