#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "state/checkpoint/folder.hpp"
#include "state/checkpoint/names.hpp"

namespace standfast::state::checkpoint {

/// The job's checkpoint folder. It touches nothing there that has no name of ours, and what it
/// cannot delete it leaves for the next time.
class Shelf {
 public:
  explicit Shelf(std::string path) : root_(std::move(path)) {}

  [[nodiscard]] const Folder& root() const { return root_; }
  [[nodiscard]] Folder folder_of(const Entry& entry) const { return root_ / name_of(entry); }

  /// By view and then by step, so the one to prefer comes last.
  [[nodiscard]] Result<std::vector<Entry>> list() const;
  /// Those of one standing, and none if there is an error.
  [[nodiscard]] std::vector<Entry> those(Standing standing) const;

  Status move(const Entry& entry, Standing standing) const;
  /// Deletes it, in such a way that no half of it is ever found under its name.
  void discard(const Entry& entry) const;
  /// Deletes all that lies before the last `keep` whole checkpoints, but for the last verified one,
  /// partial ones, those of a later format, links, and those that hold a file of the user's.
  /// If that would take all of the job's own, whose last is `own`, it deletes nothing and fails.
  Status prune(std::size_t keep, wire::Stamp own) const;

 private:
  void erase(const Entry& entry) const;

  Folder root_;
};

}  // namespace standfast::state::checkpoint
