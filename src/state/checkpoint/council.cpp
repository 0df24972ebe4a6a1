#include "state/checkpoint/council.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "base/try.hpp"

namespace standfast::state::checkpoint {
namespace {

constexpr std::size_t kFindingBytes = 2048;  // A longer text is cut short.

}  // namespace

Finding Finding::of(const Status& status) {
  if (status.ok()) return {};
  const bool refused = status.error().kind() == ErrorKind::invalid_argument;
  return {refused ? Grade::refusal : Grade::damage, status.error().message()};
}

Error Finding::error(std::string_view subject) const {
  return blame(ErrorKind::invalid_argument, fmt::format("{}: {}", subject, text), ranks);
}

Result<Bytes> Council::gather(std::span<const std::byte> own) const {
  Bytes all(own.size() * team_.members.size());
  engine::Operation operation(
      wire::Kind::compare, {.input = own, .output = all, .options = {"checkpoint"}}, team_.place());
  SF_TRY(context_.run(operation));
  return all;
}

Status Council::meet() const {
  SF_TRY(gather(std::array<std::byte, 1>{}));
  return {};
}

Status Council::follow(std::span<std::uint64_t> words) const {
  const std::span bytes = std::as_writable_bytes(words);
  const Result<Bytes> all = gather(bytes);
  SF_TRY(all);
  copy_bytes(std::span(all.value()).first(bytes.size()), bytes.data());
  return {};
}

Result<Finding> Council::weigh(const Finding& own) const {
  const Result<Bytes> grades = gather(std::array{static_cast<std::byte>(own.grade)});
  SF_TRY(grades);
  const auto gravest = std::ranges::max_element(grades.value());
  Finding finding{static_cast<Finding::Grade>(*gravest)};
  if (finding.grade < Finding::Grade::damage) return finding;

  std::string text = own.text;
  text.resize(kFindingBytes);
  const Result<Bytes> texts = gather(std::as_bytes(std::span(text)));
  SF_TRY(texts);
  const std::size_t first = gravest - grades.value().begin();
  text.assign(reinterpret_cast<const char*>(&texts.value()[first * kFindingBytes]), kFindingBytes);
  finding.text = text.substr(0, text.find('\0'));
  for (std::size_t place = 0; place < team_.members.size(); ++place) {
    if (grades.value()[place] == *gravest) finding.ranks.push_back(team_.members[place]);
  }
  if (finding.ranks.size() < team_.members.size()) {
    finding.text += fmt::format(" (found by rank {})", number(finding.ranks.front()));
  }
  return finding;
}

Status Council::require(const Status& own, std::string_view subject) const {
  const Result<Finding> finding = weigh(Finding::of(own));
  SF_TRY(finding);
  return finding.value().grade == Finding::Grade::none ? Status() : finding.value().error(subject);
}

}  // namespace standfast::state::checkpoint
