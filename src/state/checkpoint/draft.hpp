#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "state/checkpoint/format.hpp"
#include "state/checkpoint/shelf.hpp"

namespace standfast::state::checkpoint {

/// A checkpoint under its temporary name. All members work on it at once, and meet only on disk: a
/// rank's index appears when its other files are synced, and whoever creates the manifest seals.
class Draft {
 public:
  Draft(Shelf shelf, const Entry& entry)
      : shelf_(std::move(shelf)), entry_(entry), folder_(shelf_.folder_of(entry)) {}

  /// Writes a rank's part, and calls `midway` before its index. It is no error if another rank has
  /// given the draft up: that one tells why.
  Status write(Head head, const Portion& portion, const std::function<void()>& midway = {}) const;

  /// None, if no rank has finished.
  [[nodiscard]] std::vector<Rank> members() const;
  /// Puts it in place if all `members` have written, and nobody else is doing so. True if it did.
  [[nodiscard]] Result<bool> seal(std::span<const Rank> members) const;
  /// The same, when nobody else is at work on it, though one may have died sealing it.
  [[nodiscard]] Result<bool> seal_alone() const;

  /// Deletes its data, and has the other ranks delete what they add. Returns the cause, unless
  /// another rank was first.
  Status give_up(Status cause) const;
  /// Gives it up if it lacks the part of a rank that is not one of the `writers` that may still be
  /// at work.
  void give_up_unless_left_to(std::span<const Rank> writers) const;

 private:
  Status write_files(Index& index, const Portion& portion) const;
  Status put(const std::string& name, std::span<const std::span<const std::byte>> pieces,
             Files& files) const;
  Status put_small(const std::string& name, std::span<const std::byte> bytes, Files& files) const;
  Status publish(std::span<const Rank> members) const;
  /// The files of one rank, or of all.
  void clear(std::optional<Rank> rank) const;

  Shelf shelf_;
  Entry entry_;
  Folder folder_;
};

}  // namespace standfast::state::checkpoint
