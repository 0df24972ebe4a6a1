#include "state/shipment.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "kernels/checksum.hpp"

namespace standfast::state {
namespace {

// The most that a rank sends or receives in a round, and so the most that its bundles take.
constexpr std::size_t kRoundBytes = 4 * limits::kMiB;
constexpr std::size_t kLargestPiece = limits::kMiB;  // A larger one is slower to checksum.
constexpr std::size_t kLeastShare = 8;  // A stretch under an eighth of a piece is worth no round.

std::size_t piece_bytes(const Team& team) {
  const std::size_t share = kRoundBytes / std::max<std::size_t>(team.members.size() - 1, 1);
  return std::min(share / limits::kKiB * limits::kKiB, kLargestPiece);
}

/// The addresses that enclose some pieces. An alltoallv has one buffer, and touches only the parts
/// that its tables name.
class Window {
 public:
  void enclose(const auto& pieces) {
    for (const auto piece : pieces) {
      if (piece.empty()) continue;
      begin_ = std::min(begin_, address_of(piece));
      end_ = std::max(end_, address_of(piece) + piece.size());
    }
  }

  [[nodiscard]] std::span<std::byte> buffer() const {
    if (end_ == 0) return {};
    return {reinterpret_cast<std::byte*>(begin_), end_ - begin_};
  }

  void tabulate(const auto& pieces, std::vector<schedule::Stretch>& table) const {
    for (std::size_t place = 0; place < pieces.size(); ++place) {
      if (pieces[place].empty()) continue;
      const std::size_t offset = address_of(pieces[place]) - begin_;
      table[place] = {offset, offset + pieces[place].size()};
    }
  }

 private:
  static std::uintptr_t address_of(std::span<const std::byte> piece) {
    return reinterpret_cast<std::uintptr_t>(piece.data());
  }

  std::uintptr_t begin_ = std::numeric_limits<std::uintptr_t>::max();
  std::uintptr_t end_ = 0;
};

}  // namespace

template <typename Byte>
std::span<Byte> Flow<Byte>::Queue::take(std::size_t most) {
  if (bytes == 0) return {};
  std::span<Byte>& stretch = stretches[next];
  const std::span<Byte> taken = stretch.first(std::min(most, stretch.size()));
  stretch = stretch.subspan(taken.size());
  if (stretch.empty()) ++next;
  bytes -= taken.size();
  return taken;
}

template <typename Byte>
void Flow<Byte>::add(std::span<Byte> stretch) {
  if (stretch.empty()) return;
  Queue& queue = stretch.size() < piece_bytes_ / kLeastShare ? small_ : large_;
  queue.stretches.push_back(stretch);
  queue.bytes += stretch.size();
}

template <typename Byte>
std::uint64_t Flow<Byte>::rounds() const {
  const auto pieces = [&](std::size_t bytes) { return (bytes + piece_bytes_ - 1) / piece_bytes_; };
  std::uint64_t count = pieces(small_.bytes);
  for (const auto stretch : large_.stretches) count += pieces(stretch.size());
  return count;
}

template <typename Byte>
std::span<Byte> Flow<Byte>::begin_round() {
  bundle_.resize(std::min(small_.bytes, piece_bytes_));
  if (bundle_.empty()) return piece_ = large_.take(piece_bytes_);
  if constexpr (std::is_const_v<Byte>) {
    for (std::size_t done = 0; done < bundle_.size();) {
      const auto stretch = small_.take(bundle_.size() - done);
      std::memcpy(&bundle_[done], stretch.data(), stretch.size());
      done += stretch.size();
    }
  }
  return piece_ = bundle_;
}

template <typename Byte>
void Flow<Byte>::end_round() {
  if (piece_.empty()) return;
  const std::array chain{checksum_, kernels::checksum(piece_)};
  checksum_ = kernels::checksum(std::as_bytes(std::span(chain)));
  if constexpr (!std::is_const_v<Byte>) {
    for (std::size_t done = 0; done < bundle_.size();) {
      const auto stretch = small_.take(bundle_.size() - done);
      std::memcpy(stretch.data(), &bundle_[done], stretch.size());
      done += stretch.size();
    }
  }
}

template class Flow<std::byte>;
template class Flow<const std::byte>;

Shipment::Shipment(Context& context, const Team& team)
    : context_(context),
      team_(team),
      out_(team.members.size(), Flow<const std::byte>(piece_bytes(team))),
      in_(team.members.size(), Flow<std::byte>(piece_bytes(team))) {}

Status Shipment::run(const Status& own) {
  const std::size_t size = team_.members.size();
  std::uint64_t longest = 0;
  for (const auto& flow : out_) longest = std::max(longest, flow.rounds());
  std::vector<std::uint64_t> numbers(size, longest);
  const Result<std::vector<std::uint64_t>> rounds = trade(numbers, own);
  SF_TRY(rounds);

  std::vector<std::span<const std::byte>> out(size);
  std::vector<std::span<std::byte>> in(size);
  for (std::uint64_t left = std::ranges::max(rounds.value()); left > 0; --left) {
    for (std::size_t place = 0; place < size; ++place) {
      out[place] = out_[place].begin_round();
      in[place] = in_[place].begin_round();
    }
    SF_TRY(move(out, in));
    for (auto& flow : out_) flow.end_round();
    for (auto& flow : in_) flow.end_round();
  }

  for (std::size_t place = 0; place < size; ++place) numbers[place] = out_[place].checksum();
  Result<std::vector<std::uint64_t>> checksums = trade(numbers);
  SF_TRY(checksums);
  sent_checksums_ = std::move(checksums).value();
  return {};
}

Status Shipment::check() const {
  for (std::size_t place = 0; place < in_.size(); ++place) {
    if (in_[place].checksum() == sent_checksums_[place]) continue;
    return Error(ErrorKind::system,
                 fmt::format("the state from rank {} was damaged on its way here",
                             number(team_.members[place])));
  }
  return {};
}

Result<std::vector<std::uint64_t>> Shipment::trade(std::span<const std::uint64_t> numbers,
                                                   const Status& own) {
  const std::vector<std::uint64_t> ones(numbers.size(), 1);
  std::vector<std::uint64_t> theirs(numbers.size());
  const std::string_view refusal = own.ok() ? std::string_view() : own.error().message();
  engine::Operation operation(wire::Kind::stream,
                              {.input = numbers,
                               .output = theirs,
                               .refusal = refusal,
                               .input_parts = {ones},
                               .output_parts = {ones}},
                              team_.place());
  SF_TRY(context_.run(operation));
  return theirs;
}

Status Shipment::move(std::span<const std::span<const std::byte>> out,
                      std::span<const std::span<std::byte>> in) {
  const std::vector<std::uint64_t> none(out.size());
  engine::Operation operation(wire::Kind::stream, {.input_parts = {none}, .output_parts = {none}},
                              team_.place());
  if (operation.signature.refused) return context_.run(operation);
  // With one window for both, it counts as in place, and its output stays in cache.
  Window window;
  window.enclose(out);
  window.enclose(in);
  operation.input = operation.output = window.buffer();
  window.tabulate(out, operation.input_parts);
  window.tabulate(in, operation.output_parts);
  return context_.run(operation);
}

}  // namespace standfast::state
