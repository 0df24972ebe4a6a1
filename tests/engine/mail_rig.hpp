// Three messengers on one thread, over memory of their own, so that a test decides who runs when.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "engine/messenger.hpp"
#include "transport/shm/stock.hpp"

namespace standfast::engine {

/// One rank's links, to the copies that the others have of its lanes.
struct Wires final : transport::Mirror {
  struct Write {
    std::byte* to;
    Bytes bytes;
  };

  void write(const std::byte* place, std::span<const std::byte> bytes,
             std::optional<Rank> reader) override {
    const std::size_t peer = index_of(reader.value());
    const auto offset = place - reinterpret_cast<std::byte*>(own[peer].get());
    const std::size_t there = (offset + sizeof(transport::Lane)) % sizeof(transport::Lanes);
    under_way.push_back(
        {reinterpret_cast<std::byte*>(theirs[peer]) + there, {bytes.begin(), bytes.end()}});
    if (!slow) deliver();
    if (observer) observer();
  }

  bool deliver() {
    if (under_way.empty()) return false;
    std::ranges::copy(under_way.front().bytes, under_way.front().to);
    under_way.pop_front();
    return true;
  }

  transport::Mail::Copies own{3};
  std::array<transport::Lanes*, 3> theirs{};
  std::deque<Write> under_way;
  bool slow = false;
  std::function<void()> observer;  ///< Of each write.
};

/// Of three ranks.
using Hosts = std::array<std::uint64_t, 3>;

class MailRig : public ::testing::TestWithParam<Hosts> {
 protected:
  MailRig() {
    const Hosts& hosts = GetParam();
    for (std::shared_ptr<Wires>& each : wires) each = std::make_shared<Wires>();
    for (std::size_t pair = 0; pair < 9; ++pair) {
      const std::size_t one = pair / 3;
      const std::size_t other = pair % 3;
      if (hosts[one] == hosts[other]) continue;
      wires[one]->own[other] = std::make_shared<transport::Lanes>();
      wires[other]->theirs[one] = wires[one]->own[other].get();
    }
    for (const Rank rank : all_ranks(3)) {
      scopes_.push_back(
          {"g",
           all_ranks(3),
           {rank, 3},
           std::chrono::seconds(60),
           &log_,
           [this](const wire::FromRank& late) { told.push_back(std::get<wire::Late>(late)); }});
      const std::uint64_t host = hosts[index_of(rank)];
      const os::Fd& file = stock_.get(GroupId{host}, std::ranges::count(hosts, host), true).value();
      const std::shared_ptr<Wires>& links = wires[index_of(rank)];
      ranks.emplace_back(scopes_.back(), GroupId{1},
                         transport::shm::attach_mail(file.duplicate(), links->own, links).value(),
                         windows[index_of(rank)]);
    }
  }

  void lose(int told_rank, int lost, bool clean) {
    ranks[told_rank].depart(
        {GroupId{1}, Rank{lost}, clean, {ErrorKind::peer_failed, "it is gone", {Rank{lost}}}});
  }
  void settle() {
    while (std::ranges::count_if(ranks, [](Messenger& rank) { return rank.poll(); }) +
               std::ranges::count_if(wires, &Wires::deliver) >
           0) {
    }
  }
  void slow_down() {
    for (const std::shared_ptr<Wires>& each : wires) each->slow = true;
  }

  std::mt19937_64 random{1};
  std::vector<wire::Late> told;
  std::array<std::shared_ptr<Wires>, 3> wires;
  std::array<Exposures, 3> windows;
  std::deque<Messenger> ranks;

 private:
  transport::shm::Stock stock_;
  wire::FlightLog log_{};
  std::deque<Scope> scopes_;
};

}  // namespace standfast::engine
