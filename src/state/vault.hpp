#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "base/ids.hpp"
#include "os/fd.hpp"
#include "standfast/types.hpp"

namespace standfast::state {

/// A rank's own state as it stands when a step begins.
struct Snapshot {
  Bytes bytes;
  bool stop_requested = false;

  bool operator==(const Snapshot&) const = default;
};

/// What a rank leaves for its replacement, in a memory file that the agent keeps open. Each entry
/// has a checksum, so one that its writer did not live to finish reads as absent.
class Vault {
 public:
  /// Waits until the buddy host has these bytes of the file too.
  using Deposit = std::function<Status(std::size_t offset, std::size_t size)>;

  explicit Vault(os::Fd file, Deposit deposit = {})
      : file_(std::move(file)), deposit_(std::move(deposit)) {}

  /// Saves the state for `step`, and leaves that for the step before whole.
  Status save(Step step, const Snapshot& snapshot);
  /// Overrules what was saved for `step`, and leaves that whole too. Only for a step that is sure
  /// to come: its predecessor has been committed.
  Status amend(Step step, const Snapshot& snapshot);
  [[nodiscard]] std::optional<Snapshot> load(Step step) const;

  Status save_record(std::span<const std::byte> record);
  [[nodiscard]] std::optional<Bytes> load_record() const;

 private:
  enum class Shelf : std::uint8_t { record, even, odd, amended };

  static Shelf shelf_for(Step step) { return number(step) % 2 == 0 ? Shelf::even : Shelf::odd; }
  Status put(Shelf shelf, Step step, std::span<const std::byte> bytes, bool flag);
  [[nodiscard]] std::optional<Snapshot> get(Shelf shelf, Step step) const;

  os::Fd file_;
  Deposit deposit_;  ///< Empty in a job that can have no other host.
};

}  // namespace standfast::state
