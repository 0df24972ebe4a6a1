#include "cli/drill/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/try.hpp"

namespace standfast::cli::drill {
namespace {

Error unreadable(const std::string& path) {
  return {ErrorKind::system, fmt::format("cannot read the checksums in '{}'", path)};
}

Status read_file(const std::string& path, Catalogue& catalogue, Records& records) {
  std::ifstream file(path);
  std::vector<std::size_t> pieces;  // By the writer's numbers.
  // A writer that was killed may have left a last line with no end.
  for (std::string line; std::getline(file, line) && !file.eof();) {
    if (line.starts_with('=')) {
      pieces.push_back(catalogue.enter(line.substr(1)));
      continue;
    }
    Record& record = records.emplace_back();
    std::istringstream words(line);
    if (!(words >> record.moment.boundary >> record.moment.place)) return unreadable(path);
    for (std::size_t piece = 0; words >> piece;) {
      std::uint64_t checksum = 0;
      if (piece >= pieces.size() || !(words >> checksum)) return unreadable(path);
      record.checksums.emplace_back(pieces[piece], checksum);
    }
    std::ranges::sort(record.checksums);
  }
  return file.eof() ? Status() : unreadable(path);
}

}  // namespace

std::size_t Catalogue::enter(const std::string& written) {
  const auto [entry, is_new] = numbers_.try_emplace(written, pieces_.size());
  const bool marked = written.starts_with(rank::kMayBeUnseeded);
  if (is_new) pieces_.push_back({written.substr(marked ? 1 : 0), marked});
  return entry->second;
}

Result<Trace> read_trace(const std::string& folder, std::size_t ranks, Catalogue& catalogue) {
  std::map<std::pair<std::size_t, std::int64_t>, std::string> files;
  std::error_code problem;
  for (const auto& entry : std::filesystem::directory_iterator(folder, problem)) {
    std::istringstream name(entry.path().filename());
    std::size_t rank = 0;
    std::int64_t time = 0;
    if (!(name >> rank >> time) || rank >= ranks) return unreadable(entry.path());
    files[{rank, time}] = entry.path();
  }
  if (problem) return unreadable(folder);
  Trace trace(ranks);
  for (const auto& [holder, path] : files) SF_TRY(read_file(path, catalogue, trace[holder.first]));
  return trace;
}

void keep_last_tries(Trace& trace) {
  for (Records& records : trace) {
    Records kept;
    for (Record& record : records) {
      while (!kept.empty() && kept.back().moment >= record.moment) kept.pop_back();
      kept.push_back(std::move(record));
    }
    records = std::move(kept);
  }
}

std::string name_moment(Moment moment) {
  const auto [boundary, place] = moment;
  if (place == Moment::kStep) return fmt::format("before step {}", boundary);
  if (place == Moment::kBreak) return fmt::format("at the break in step {}", boundary);
  if (place == Moment::kEnd) return "at the loop's end";
  return fmt::format("after step {}, before interlude {}", boundary - 1, place);
}

}  // namespace standfast::cli::drill
