#include "rank/transports.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/overloaded.hpp"
#include "base/try.hpp"
#include "os/mapping.hpp"
#include "rank/links.hpp"
#include "transport/shm/board.hpp"
#include "transport/shm/stock.hpp"

namespace standfast::rank {

using transport::Board;
using transport::Mail;

/// The mirror for one group's board, or for its mail.
class Transports::Conduit final : public transport::Mirror {
 public:
  struct Remote {
    channel::PeerId peer{};
    std::shared_ptr<Copy> copy;  ///< Null for a member that shares memory with this rank.
  };

  Conduit(Links& links, GroupId group, Rank place, std::vector<Remote> members)
      : links_(links), group_(group), place_(place), members_(std::move(members)) {}

  [[nodiscard]] Rank place() const { return place_; }
  [[nodiscard]] std::size_t sharing() const {
    return static_cast<std::size_t>(std::ranges::count(members_, nullptr, &Remote::copy));
  }
  /// That part of each member's copy.
  template <typename Part>
  [[nodiscard]] std::vector<std::shared_ptr<Part>> copies(Part Copy::* part) const {
    std::vector<std::shared_ptr<Part>> parts(members_.size());
    for (std::size_t index = 0; index < parts.size(); ++index) {
      if (const auto& copy = members_[index].copy) parts[index] = {copy, &(*copy.*part)};
    }
    return parts;
  }
  /// Makes it a board's mirror.
  void show(const transport::Panel& own) { panel_ = &own; }

  void write(const std::byte* place, std::span<const std::byte> bytes,
             std::optional<Rank> reader) override {
    if (bytes.empty()) return;
    for (const Remote& to : readers(reader)) send(to, place, bytes);
  }
  /// Only a board's.
  void lend(const std::byte* place, std::span<const std::byte> bytes,
            std::optional<Rank> reader) override {
    if (bytes.empty()) return;
    for (const Remote& to : readers(reader)) {
      if (to.copy) links_.lend(to.peer, in_panel(place), bytes);
    }
  }
  void reclaim() override { links_.reclaim(); }
  void flush() override { links_.flush(); }
  bool fetch() override { return links_.fetch(); }
  void hand_over() override { links_.hand_over(); }

 private:
  [[nodiscard]] std::span<const Remote> readers(std::optional<Rank> only) const {
    return only ? std::span(members_).subspan(index_of(*only), 1) : std::span(members_);
  }
  [[nodiscard]] Patch in_panel(const std::byte* place) const {
    const auto offset =
        static_cast<std::size_t>(place - reinterpret_cast<const std::byte*>(panel_));
    return {group_, offsetof(Copy, panel) + offset};
  }
  void send(const Remote& to, const std::byte* place, std::span<const std::byte> bytes) {
    if (!to.copy) return;
    if (panel_ != nullptr) {
      links_.send(to.peer, in_panel(place), bytes, false);
      return;
    }
    // The lane that leads out from here leads in there.
    const transport::Lanes& lanes = to.copy->lanes;
    const auto offset =
        static_cast<std::size_t>(place - reinterpret_cast<const std::byte*>(&lanes));
    const bool outward = offset >= offsetof(transport::Lanes, out);
    const std::size_t there =
        outward ? offset - sizeof(transport::Lane) : offset + sizeof(transport::Lane);
    // A writer must learn that its writes have landed, even if this rank leaves at once.
    const bool owed = outward || place == std::as_bytes(std::span(&lanes.in.applied, 1)).data();
    links_.send(to.peer, {group_, offsetof(Copy, lanes) + there}, bytes, owed);
  }

  Links& links_;
  GroupId group_;
  Rank place_;
  std::vector<Remote> members_;
  const transport::Panel* panel_ = nullptr;
};

Result<std::unique_ptr<Transports>> Transports::open(const wire::Welcome& welcome, os::Fd listener,
                                                     std::shared_ptr<Link> agent) {
  if (!welcome.wiring) return std::make_unique<Transports>(welcome, nullptr);
  auto links = Links::open(welcome, std::move(listener), std::move(agent));
  SF_TRY(links);
  return std::make_unique<Transports>(welcome, std::move(links).value());
}

Transports::Transports(const wire::Welcome& welcome, std::unique_ptr<Links> links)
    : rank_(welcome.rank),
      everywhere_(welcome.wiring && welcome.wiring->everywhere),
      layout_(welcome.layout),
      world_(welcome.replacement ? std::nullopt : std::optional(kFirstWorld)),
      links_(std::move(links)) {}

Transports::~Transports() = default;

Result<std::shared_ptr<Transports::Conduit>> Transports::conduit(GroupId group,
                                                                 std::span<const Rank> members) {
  const auto shares = [&](Rank member) {
    return member == rank_ || (!everywhere_ && layout_.together(member, rank_));
  };
  if (!links_ || std::ranges::all_of(members, shares)) return std::shared_ptr<Conduit>();
  std::vector<Conduit::Remote> remotes(members.size());
  for (std::size_t index = 0; index < members.size(); ++index) {
    if (shares(members[index])) continue;
    const channel::PeerId peer = peer_at(layout_, members[index]);
    auto copy = links_->with_copies([&](Copies& copies) { return copies.of(group, peer); });
    SF_TRY(copy);
    remotes[index] = {peer, std::move(copy).value()};
  }
  const auto place = static_cast<std::size_t>(std::ranges::find(members, rank_) - members.begin());
  return std::make_shared<Conduit>(*links_, group, rank_at(place), std::move(remotes));
}

Result<Board> Transports::board(GroupId group, std::span<const Rank> members, const os::Fd& file) {
  const auto made = conduit(group, members);
  SF_TRY(made);
  const std::shared_ptr<Conduit>& mirror = made.value();
  if (!mirror) return transport::shm::attach_board(file, members.size());
  const std::size_t bytes = Board::bytes_for(mirror->sharing(), true);
  if (!everywhere_) SF_TRY(os::reserve(file, 0, bytes));  // The agent has made it for short rings.
  const auto memory = everywhere_ ? os::map_zeros(bytes) : os::map(file, bytes);
  SF_TRY(memory);
  const bool one_host =
      std::ranges::all_of(members, [&](Rank member) { return layout_.together(member, rank_); });
  Board linked(memory.value(), mirror->copies(&Copy::panel), mirror,
               one_host ? Board::kRadixOnOneHost : Board::kRadix);
  mirror->show(linked.panel(mirror->place()));
  return linked;
}

Result<Mail> Transports::mail(GroupId group, std::span<const Rank> members, os::Fd file) {
  const auto made = conduit(group, members);
  SF_TRY(made);
  const std::shared_ptr<Conduit>& mirror = made.value();
  if (!mirror) return transport::shm::attach_mail(std::move(file), Mail::Copies(members.size()));
  if (everywhere_) {
    Result<os::Fd> own = transport::shm::create_mail(1);
    SF_TRY(own);
    file = std::move(own).value();
  }
  Result<Mail> linked =
      transport::shm::attach_mail(std::move(file), mirror->copies(&Copy::lanes), mirror);
  SF_TRY(linked);
  links_->with_copies(
      [&](Copies& copies) { copies.announce_at(group, linked.value().doorbell(mirror->place())); });
  return linked;
}

void Transports::prepare_for(const wire::ToRank& message) {
  if (!links_) return;
  std::visit(Overloaded{// What a lost rank had got across still counts.
                        [&](const wire::Stop&) { links_->catch_up(); },
                        [&](const wire::Departed&) { links_->catch_up(); },
                        [&](const wire::Repair& repair) {
                          links_->renew(layout_, repair);
                          layout_ = repair.layout;
                          world_ = repair.world;
                        },
                        [&](const wire::Release& release) {
                          if (release.reset_links) links_->reset();
                        },
                        [](const auto&) {}},
             message);
}

void Transports::note(const wire::Departed& departure) {
  if (!links_) return;
  links_->forgive(departure.group,
                  departure.rank ? std::optional(peer_at(layout_, *departure.rank)) : std::nullopt);
  // A rank leaves the world only with the job.
  if (departure.rank && departure.group == world_) links_->drop(peer_at(layout_, *departure.rank));
}

void Transports::linger(std::optional<GroupId> group, Duration limit,
                        const std::function<bool()>& interrupted) {
  if (links_) links_->linger(group, limit, interrupted);
}

void Transports::retire(GroupId group) {
  if (!links_) return;
  links_->forgive(group, std::nullopt);
  links_->with_copies([&](Copies& copies) { copies.retire(group); });
}

void Transports::close() {
  if (links_) links_->close();
}

}  // namespace standfast::rank
