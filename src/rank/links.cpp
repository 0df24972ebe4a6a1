#include "rank/links.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <string>

#include "base/text.hpp"
#include "base/try.hpp"
#include "engine/machine.hpp"
#include "os/system.hpp"
#include "rank/warning.hpp"
#include "transport/fabric/open.hpp"
#include "transport/tcp/medium.hpp"

namespace standfast::rank {
namespace {

using channel::PeerId;
using namespace std::chrono_literals;

constexpr std::size_t kLargestFrame = sizeof(Patch) + transport::Panel::kRingBytes;
/// How long the thread keeps out of the way after a waiter has fetched. A waiter that returns to
/// its caller tells nobody, since it is likely to be back sooner than a thread could wake.
constexpr Duration kNap = 1ms;
constexpr int kPollsToCatchUp = 64;  // A peer that goes on sending cannot hold the caller.
constexpr unsigned kTenureShift = 32;

PeerId peer_of(Rank rank, Tenure tenure) {
  return PeerId{(std::uint64_t{number(tenure)} << kTenureShift) + index_of(rank) + 1};
}

Rank rank_of(PeerId peer) {
  return static_cast<Rank>(static_cast<std::uint32_t>(number(peer) - 1));
}
Tenure tenure_of(PeerId peer) { return static_cast<Tenure>((number(peer) - 1) >> kTenureShift); }

Result<std::unique_ptr<transport::Medium>> open_medium(const wire::Welcome& welcome,
                                                       os::Fd listener) {
  const wire::Wiring& wiring = *welcome.wiring;
  if (wiring.fabric) {
    return transport::fabric::open({.secret = wiring.secret,
                                    .addresses = welcome.layout.host_of(welcome.rank).addresses,
                                    .peers = welcome.layout.sites.size(),
                                    .deadline = wiring.patience / 2},
                                   std::move(listener));
  }
  auto medium = transport::tcp::Medium::open(
      transport::tcp::Credentials::from_secret(wiring.secret, wiring.encrypt));
  SF_TRY(medium);
  medium.value()->listen(std::move(listener));
  return std::unique_ptr<transport::Medium>(std::move(medium).value());
}

}  // namespace

PeerId peer_at(const wire::Layout& layout, Rank rank) {
  return peer_of(rank, layout.site(rank).tenure);
}

Result<std::unique_ptr<Links>> Links::open(const wire::Welcome& welcome, os::Fd listener,
                                           std::shared_ptr<Link> agent) {
  auto medium = open_medium(welcome, std::move(listener));
  SF_TRY(medium);
  Result<os::Pipe> alarm = os::make_pipe();
  SF_TRY(alarm);
  return std::make_unique<Links>(welcome, std::move(medium).value(), std::move(alarm).value(),
                                 std::move(agent));
}

Links::Links(const wire::Welcome& welcome, std::unique_ptr<transport::Medium> medium,
             os::Pipe alarm, std::shared_ptr<Link> agent)
    : rank_(welcome.rank),
      tick_(std::clamp<Duration>(welcome.wiring->patience / 20, kNap, kLongestSleep)),
      agent_(std::move(agent)),
      alarm_(std::move(alarm)) {
  channel::Switchboard::Listener listener;
  listener.frame = [this](PeerId peer, std::span<const std::byte> frame) {
    const Status applied = copies_.apply(peer, frame);
    if (applied.ok()) return;
    switchboard_->drop(peer);  // A later mark would vouch for data that is missing.
    report(peer, applied.error());
  };
  listener.place = std::bind_front(&Copies::place, &copies_);
  listener.unreachable = [this](PeerId peer, const Error& error) { report(peer, error); };
  // The secret is what tells this job from others.
  switchboard_.emplace(channel::Switchboard::Identity{peer_at(welcome.layout, rank_), "data",
                                                      "rank " + std::to_string(number(rank_))},
                       std::move(medium), welcome.wiring->patience, kLargestFrame,
                       std::move(listener));
  if (!welcome.replacement) introduce(welcome.layout, all_ranks(welcome.layout.sites.size()));
  thread_ = os::start_thread("sf-links", [this, news = switchboard_->fd()] { serve(news); });
}

void Links::send(PeerId peer, const Patch& patch, std::span<const std::byte> bytes, bool owed) {
  const Lock lock = acquire();
  if (!switchboard_) return;
  switchboard_->send(peer, std::as_bytes(std::span(&patch, 1)), bytes);
  if (owed) owed_.emplace(patch.group, peer);
  unflushed_.store(true, std::memory_order_relaxed);
}

void Links::lend(PeerId peer, const Patch& patch, std::span<const std::byte> bytes) {
  const Lock lock = acquire();
  if (switchboard_) switchboard_->send(peer, std::as_bytes(std::span(&patch, 1)), bytes, true);
  unflushed_.store(true, std::memory_order_relaxed);
}

void Links::reclaim() {
  const Lock lock = acquire();
  if (switchboard_) switchboard_->reclaim();
}

void Links::flush() {
  if (!unflushed_.load(std::memory_order_relaxed)) return;
  const Lock lock = acquire();
  unflushed_.store(false, std::memory_order_relaxed);
  if (switchboard_) switchboard_->flush();
}

bool Links::fetch() {
  attended_.store(true, std::memory_order_relaxed);
  if (contenders_.load(std::memory_order_relaxed) > 0) return false;
  const Lock lock(mutex_, std::try_to_lock);
  return lock.owns_lock() && poll();
}

void Links::hand_over() {
  attended_ = false;
  nap_.ring();
}

void Links::catch_up() {
  const Lock lock = acquire();
  for (int polls = 0; polls < kPollsToCatchUp && poll(); ++polls) {
  }
}

void Links::renew(const wire::Layout& before, const wire::Repair& repair) {
  const wire::Layout& after = repair.layout;
  const Lock lock = acquire();
  copies_.retire_before(repair.world);
  owed_.clear();
  if (!switchboard_) return;
  for (const Rank rank : all_ranks(after.sites.size())) {
    // A drop is for good, so it spares a tenure that no member has had yet.
    const bool dropped = std::ranges::binary_search(members_, rank) &&
                         !std::ranges::binary_search(repair.members, rank);
    if (dropped || peer_at(before, rank) != peer_at(after, rank))
      switchboard_->drop(peer_at(before, rank));
  }
  switchboard_->renew();
  introduce(after, repair.members);
}

void Links::forgive(GroupId group, std::optional<PeerId> peer) {
  const Lock lock = acquire();
  std::erase_if(owed_, [&](const auto& debt) {
    return debt.first == group && debt.second == peer.value_or(debt.second);
  });
}

/// The ranks that still lack what is owed to them.
std::vector<Rank> Links::creditors(std::optional<GroupId> group) {
  const Lock lock = acquire();
  if (!switchboard_) return {};
  std::set<Rank> ranks;
  for (const auto& [in, peer] : owed_) {
    if (in == group.value_or(in) && !switchboard_->settled(peer)) ranks.insert(rank_of(peer));
  }
  switchboard_->flush();
  return {ranks.begin(), ranks.end()};
}

void Links::linger(std::optional<GroupId> group, Duration limit,
                   const std::function<bool()>& interrupted) {
  hand_over();
  AwakeClock clock = waiter_clock();
  bool warned = false;
  for (auto ranks = creditors(group); !ranks.empty(); ranks = creditors(group)) {
    const Duration waited = clock.advance(os::monotonic_time()).time_since_epoch();
    if (waited >= limit) return;
    if (waited >= kLongestSleep && interrupted && interrupted()) {
      const Lock lock = acquire();
      std::erase_if(owed_,
                    [&](const auto& debt) { return debt.first == group.value_or(debt.first); });
      return;
    }
    if (waited >= engine::kWarnAfter && !std::exchange(warned, true)) {
      warn_from(rank_, "it cannot leave yet: its messages have not reached " + name_ranks(ranks) +
                           " in " + name_duration(engine::kWarnAfter));
    }
    std::this_thread::sleep_for(std::clamp<Duration>(waited / 4, 50us, kLongestSleep));
  }
}

void Links::drop(PeerId peer) {
  const Lock lock = acquire();
  if (switchboard_) switchboard_->drop(peer);
}

void Links::reset() {
  const Lock lock = acquire();
  if (switchboard_) switchboard_->reset_links();
}

void Links::close() {
  if (closing_.exchange(true)) return;
  static_cast<void>(os::write_all(alarm_.writer.get(), "."));
  thread_.join();
  const Lock lock = acquire();
  switchboard_.reset();
}

Links::Lock Links::acquire() {
  ++contenders_;
  Lock lock(mutex_);
  --contenders_;
  return lock;
}

bool Links::poll() {
  return switchboard_ && switchboard_->poll(clock_.advance(os::monotonic_time()));
}

void Links::introduce(const wire::Layout& layout, std::vector<Rank> members) {
  members_ = std::move(members);
  for (const Rank rank : members_) {
    if (rank != rank_)
      switchboard_->introduce(peer_at(layout, rank),
                              layout.host_of(rank).at(layout.site(rank).port));
  }
}

void Links::report(PeerId peer, const Error& error) {
  agent_->send(wire::Unreachable{rank_of(peer), tenure_of(peer), error.message()});
}

void Links::serve(int news) {
  std::array<pollfd, 2> watched{{{news, POLLIN, 0}, {alarm_.reader.get(), POLLIN, 0}}};
  const auto tick = std::chrono::ceil<std::chrono::milliseconds>(tick_);
  while (!closing_) {
    if (attended_) {
      const std::uint32_t ticket = nap_.arm();
      if (attended_.exchange(false)) nap_.sleep(ticket, kNap);
      continue;
    }
    {
      const Lock lock = acquire();
      poll();
      switchboard_->doze();
    }
    ::poll(watched.data(), watched.size(), static_cast<int>(tick.count()));
  }
}

}  // namespace standfast::rank
