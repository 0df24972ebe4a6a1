#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/ids.hpp"
#include "base/limits.hpp"
#include "channel/record.hpp"
#include "channel/switchboard.hpp"

namespace standfast::channel {

inline constexpr Duration kPatience = std::chrono::seconds(2);
inline constexpr std::size_t kLargestFrame = 16 * limits::kMiB;

/// A switchboard that numbers the frames it sends, checks those it gets, and notes all else.
class Party {
 public:
  Party(std::uint64_t own_id, std::unique_ptr<transport::Medium> medium, std::string job = "job",
        Duration patience = kPatience)
      : id{own_id} {
    board.emplace(
        Switchboard::Identity{id, std::move(job), "party " + std::to_string(own_id)},
        std::move(medium), patience, kLargestFrame,
        Switchboard::Listener{
            .frame = [this](PeerId from, auto frame) { receive(from, frame); },
            .met = [this](const auto&, PeerId peer) { met.push_back(peer); },
            .missed = [this](
                          const auto&, const Error& error,
                          bool final) { (final ? refusals : misses).push_back(error.message()); },
            .unreachable = [this](PeerId, const Error& error) { unreachable.push_back(error); },
            .shunned = [this](PeerId peer) { shunned.push_back(peer); },
            .turned_away = [this](const std::string& text) { turned_away.push_back(text); },
            .place = [this](PeerId from, auto, std::size_t bytes) { return place(from, bytes); }});
  }

  void send(PeerId to, std::size_t size) {
    const Bytes frame = pattern(id, sent[to]++, size);
    sent_bytes[to] += size;
    board->send(to, std::span(frame).first(size / 3), std::span(frame).subspan(size / 3));
  }

  /// The frame may go straight from here to its place, since it has no padding.
  void lend(PeerId to, std::size_t size) {
    const Bytes& frame = lent_.emplace_back(pattern(id, sent[to]++, size / 16 * 16));
    sent_bytes[to] += frame.size();
    board->send(to, std::span(frame).first(size / 30), std::span(frame).subspan(size / 30), true);
  }
  void reclaim() {
    board->reclaim();
    for (Bytes& frame : lent_) std::memset(frame.data(), 0, frame.size());
    lent_.clear();
  }

  [[nodiscard]] bool has_all_from(Party& other) {
    return got[other.id] == other.sent[id] && got_bytes[other.id] == other.sent_bytes[id];
  }

  [[nodiscard]] bool undisturbed() const {
    return unreachable.empty() && shunned.empty() && turned_away.empty();
  }

  PeerId id;
  std::map<PeerId, std::size_t> sent, sent_bytes, got, got_bytes;
  std::vector<PeerId> met, shunned;
  std::vector<std::string> misses, refusals, turned_away;
  std::vector<Error> unreachable;
  std::function<void(PeerId)> on_frame;
  std::size_t placed = 0;  ///< Frames.

 private:
  std::deque<Bytes> lent_;  ///< Before the board, which may read them as it ends.
  std::map<PeerId, std::shared_ptr<Bytes>> places_;

 public:
  std::optional<Switchboard> board;

 private:
  std::shared_ptr<std::byte> place(PeerId from, std::size_t bytes) {
    if (got[from] % 4 == 3) return nullptr;
    const auto frame = places_[from] = std::make_shared<Bytes>(kHeadBytes + bytes);
    return {frame, frame->data() + kHeadBytes};
  }

  /// Its period is a prime, so no shift by a buffer's size goes unseen.
  static Bytes pattern(PeerId from, std::size_t index, std::size_t size) {
    Bytes frame(size);
    std::size_t filled = std::min<std::size_t>(size, 251);
    for (std::size_t at = 0; at < filled; ++at) {
      frame[at] = static_cast<std::byte>(at * 5 + index * 7 + size + number(from));
    }
    for (; filled < size; filled *= 2) {
      std::memcpy(&frame[filled], frame.data(), std::min(filled, size - filled));
    }
    return frame;
  }

  void receive(PeerId from, std::span<const std::byte> frame) {
    const auto whole = places_.extract(from);
    if (whole) {
      ++placed;
      EXPECT_EQ(frame.size(), kHeadBytes);
      std::memcpy(whole.mapped()->data(), frame.data(), kHeadBytes);
      frame = *whole.mapped();
    }
    const Bytes expected = pattern(from, got[from]++, frame.size());
    EXPECT_TRUE(frame.empty() || std::memcmp(frame.data(), expected.data(), frame.size()) == 0)
        << "frame " << got[from] << " from " << number(from);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(frame.data()) % 16, 0U);
    got_bytes[from] += frame.size();
    if (on_frame) on_frame(from);
  }
};

}  // namespace standfast::channel
