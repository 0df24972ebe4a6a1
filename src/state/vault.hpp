#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/ids.hpp"
#include "base/limits.hpp"
#include "os/fd.hpp"
#include "state/own.hpp"

namespace standfast::state {

/// What a rank leaves for its replacement, in a memory file that the agent keeps open. Each entry
/// has a checksum, so one that its writer did not live to finish reads as absent.
class Vault {
 public:
  /// Copies bytes of the file to the buddy host. Empty in a job that can have no other host.
  struct Courier {
    std::function<void(std::size_t offset, std::size_t size)> send;
    std::function<Status()> await_one;  ///< Until one more of those has arrived.
  };

  /// The file is sparse, and from here on it is the snapshots'.
  static constexpr std::size_t kSnapshotsOffset = 8 * limits::kOwnStateBytes;

  explicit Vault(os::Fd file, Courier courier = {})
      : file_(std::move(file)), courier_(std::move(courier)) {}

  // Each of these that writes waits for the buddy:

  /// Saves the state for `step`, and leaves that for the step before whole.
  Status save(Step step, const Own& own);
  /// Overrules what was saved for `step`, and leaves that whole too. Only for a step that is sure
  /// to come: its predecessor has been committed.
  Status amend(Step step, const Own& own);
  /// Saves the state for `step`, and forgets all other: the job has gone back.
  Status reset(Step step, const Own& own);
  [[nodiscard]] Result<Own> load(Step step) const;
  /// Those that `load` has, in ascending order.
  [[nodiscard]] std::vector<Step> steps() const;

  /// In snapshot mode, in place of `save`: only notes how far the rank has got, on this host.
  Status mark(Step step);

  Status save_record(std::span<const std::byte> record);
  [[nodiscard]] std::optional<Bytes> load_record() const;

  [[nodiscard]] const os::Fd& file() const { return file_; }
  [[nodiscard]] bool buddied() const { return static_cast<bool>(courier_.send); }
  /// These bytes have changed, and are not to change again before `await_buddy`.
  void deposit(std::size_t offset, std::size_t size);
  /// Waits until the buddy has all deposits.
  Status await_buddy();

 private:
  enum class Shelf : std::uint8_t { record, even, odd, amended };
  struct Entry {
    Step step{};
    Own own;
  };

  static Shelf shelf_for(Step step) { return number(step) % 2 == 0 ? Shelf::even : Shelf::odd; }
  Status write(Shelf shelf, Step step, const Own& own);
  Status put(Shelf shelf, Step step, const Own& own);
  [[nodiscard]] std::optional<Entry> get(Shelf shelf) const;

  os::Fd file_;
  Courier courier_;
  std::size_t in_transit_ = 0;
};

}  // namespace standfast::state
