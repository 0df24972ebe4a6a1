#pragma once

#include <string>
#include <utility>

#include "state/checkpoint/folder.hpp"
#include "state/vault.hpp"

namespace standfast::state {

/// Copies of one job's set-up records, beside its checkpoints. A rank whose vault is lost with both
/// its hosts can load a checkpoint, but only once its replacement has replayed the set-up.
class Archive {
 public:
  Archive(const std::string& checkpoint_dir, std::string job_id)
      : root_(checkpoint_dir), job_id_(std::move(job_id)) {}

  /// Also removes what earlier jobs have left for the rank.
  Status keep(Rank rank, const Vault& vault) const;
  Status fetch(Rank rank, Vault& vault) const;
  void discard() const;

 private:
  [[nodiscard]] checkpoint::Folder folder() const;
  Status write(Rank rank, const Bytes& record) const;
  [[nodiscard]] Result<Bytes> load(Rank rank) const;

  checkpoint::Folder root_;
  std::string job_id_;
};

}  // namespace standfast::state
