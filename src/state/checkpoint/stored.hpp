#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "state/checkpoint/format.hpp"

namespace standfast::state::checkpoint {

/// A checkpoint that is in place, as one rank reads it. An invalid argument means that it is not
/// for this job, and any other error that it is damaged.
class Stored {
 public:
  /// Reads the manifest.
  static Result<Stored> open(const Folder& root, wire::Stamp stamp);

  [[nodiscard]] const Head& head() const { return manifest_.head; }

  /// Whether all files are there, with their sizes.
  Status measure() const;
  /// Whether it is of the team's size, sets and shards.
  Status match(const Team& team) const;
  /// Checks every byte of this member's share of the files. All members' shares are all files.
  Status audit(const Team& team) const;

  // For a team that matches:

  /// Puts the arrays of this rank's shards in place, and checks them there. It adopts nothing.
  Status read_sets(const Team& team, State& state);
  /// Nothing, if the rank was no member.
  Result<std::optional<Own>> read_own(Rank rank);

 private:
  Stored(Folder folder, Manifest manifest)
      : folder_(std::move(folder)), manifest_(std::move(manifest)) {}

  /// Their number, if there is no such set.
  [[nodiscard]] std::size_t set_named(const std::string& name) const;
  Status read_set(const Team& team, std::size_t set, State& state);
  [[nodiscard]] Digest digest_of(const std::string& file) const;
  [[nodiscard]] Result<Bytes> read_small(const std::string& file) const;
  Result<const Index*> index_by(Rank rank);

  Folder folder_;
  Manifest manifest_;
  std::map<Rank, Index> indexes_;
};

}  // namespace standfast::state::checkpoint
