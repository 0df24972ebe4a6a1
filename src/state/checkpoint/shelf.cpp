#include "state/checkpoint/shelf.hpp"

#include <algorithm>

#include "base/try.hpp"
#include "state/checkpoint/stored.hpp"

namespace standfast::state::checkpoint {

Result<std::vector<Entry>> Shelf::list() const {
  const Result<std::vector<std::string>> names = root_.list();
  SF_TRY(names);
  std::vector<Entry> entries;
  for (const std::string& name : names.value()) {
    if (const std::optional entry = entry_named(name)) entries.push_back(*entry);
  }
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) { return a.stamp < b.stamp; });
  return entries;
}

std::vector<Entry> Shelf::those(Standing standing) const {
  Result<std::vector<Entry>> entries = list();
  if (!entries.ok()) return {};
  std::erase_if(entries.value(), [&](const Entry& entry) { return entry.standing != standing; });
  return std::move(entries).value();
}

Status Shelf::move(const Entry& entry, Standing standing) const {
  const Entry moved{entry.stamp, standing};
  if (standing != Standing::sealed) erase(moved);
  return root_.rename(name_of(entry), name_of(moved));
}

void Shelf::erase(const Entry& entry) const {
  const Folder folder = folder_of(entry);
  const Result<std::vector<std::string>> files = folder.list();
  if (!files.ok() || folder.is_link()) return;
  for (const std::string& file : files.value()) {
    if (is_ours(file)) folder.remove(file);
  }
  root_.remove(name_of(entry));
}

void Shelf::discard(const Entry& entry) const {
  if (entry.standing != Standing::doomed) static_cast<void>(move(entry, Standing::doomed));
  erase({entry.stamp, Standing::doomed});
}

Status Shelf::prune(std::size_t keep, wire::Stamp own) const {
  const auto overrules = [&](const Entry& entry) { return entry.stamp.view > own.view; };
  if (std::cmp_greater_equal(std::ranges::count_if(those(Standing::sealed), overrules), keep)) {
    return Error(ErrorKind::system, "another job has written to " + root_.path() +
                                        ", and its checkpoints are preferred to this job's");
  }
  for (const Entry& entry : those(Standing::doomed)) erase(entry);
  Result<std::vector<Entry>> entries = list();
  std::size_t wanted = std::max<std::size_t>(keep, 1);
  if (!entries.ok() || entries.value().size() <= wanted) return {};
  std::ranges::reverse(entries.value());
  bool has_verified = false;
  for (const Entry& entry : entries.value()) {
    if (entry.standing == Standing::partial) continue;
    bool spared = wanted > 0;
    if (entry.standing == Standing::sealed) {
      const Result<Stored> stored = Stored::open(root_, entry.stamp);
      if (!stored.ok()) {
        spared = spared || stored.error().kind() == ErrorKind::invalid_argument;
      } else if (stored.value().measure().ok()) {
        if (wanted > 0) --wanted;
        if (stored.value().head().verified && !std::exchange(has_verified, true)) spared = true;
      }
    }
    const Folder folder = folder_of(entry);
    const Result<std::vector<std::string>> files = folder.list();
    const bool all_ours =
        files.ok() && !folder.is_link() && std::ranges::all_of(files.value(), is_ours);
    if (!spared && all_ours) discard(entry);
  }
  return {};
}

}  // namespace standfast::state::checkpoint
