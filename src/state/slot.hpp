#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "state/portion.hpp"
#include "state/vault.hpp"
#include "wire/loop.hpp"

namespace standfast::state {

/// The place of one snapshot in a vault: a seal, the arrays, their index, and at the far end a
/// mark. It is whole while the seal repeats the mark. A writer goes from the mark to the body to
/// the seal, and so do its deposits. Whoever copies a whole vault goes the other way, by ascending
/// offset, and so sees a new mark if anything has changed under it.
class Slot {
 public:
  /// Of the sparse file. A snapshot that does not fit is an invalid argument.
  static constexpr std::size_t kBytes = std::size_t{1} << 40U;

  struct Mark {
    std::uint64_t serial = 0;  ///< Counts the writes to both slots.
    wire::Stamp stamp{};

    bool operator==(const Mark&) const = default;
  };

  Slot(Vault& vault, std::size_t index)
      : vault_(vault), offset_(Vault::kSnapshotsOffset + (index * kBytes)) {}

  /// Of the last write that began.
  [[nodiscard]] Mark mark() const;
  [[nodiscard]] bool is_whole() const { return seal().has_value(); }

  /// After an error the slot holds what it did.
  Status reserve(std::size_t bytes);
  /// If it does not fit, the slot holds what it did.
  Status write(const Mark& mark, const Portion& portion);
  /// One that turns out to be damaged is no longer whole.
  [[nodiscard]] Result<Portion> read() const;
  void clear();

 private:
  struct Seal {
    Mark mark;
    std::uint64_t array_bytes = 0;
    std::uint64_t index_bytes = 0;
    std::uint64_t index_sum = 0;
    std::uint64_t array_sum = 0;
    std::uint64_t sum = 0;  ///< Of the fields above.

    [[nodiscard]] std::uint64_t own_sum() const;
  };

  [[nodiscard]] std::optional<Seal> seal() const;
  [[nodiscard]] Error condemn() const;
  Status put(std::size_t offset, const auto& value);
  Status allocate(std::size_t bytes);

  Vault& vault_;
  std::size_t offset_;
  std::shared_ptr<std::byte> body_;
  std::size_t mapped_ = 0;
  std::size_t reserved_ = 0;  ///< Of the mapping, what may be touched.
};

/// Whether the host can spare `bytes`. The error goes on from `need`.
Status check_memory(double bytes, std::string_view need);

/// "1.5 GiB".
std::string name_bytes(double bytes);

}  // namespace standfast::state
