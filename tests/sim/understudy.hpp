#pragma once

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "recovery/delegate.hpp"

namespace standfast::sim {

/// Stands in for the Delegate of a host whose founder stays the controller. It says the same, byte
/// for byte, but has no ledger. It throws at a message that such a host would not get.
class Understudy {
 public:
  struct Listener {
    std::function<void(const Bytes&)> send;  ///< To the controller.
    std::function<void()> admitted;
    std::function<void(membership::Slot)> learnt;  ///< Of each decree, in order.
  };

  Understudy(membership::Applicant self, Listener listener)
      : self_(std::move(self)), listener_(std::move(listener)) {}

  void knock(std::uint64_t roll_call = 0) const;
  void receive(Instant now, const recovery::Talk& talk);
  void submit(const recovery::Entry& entry);

 private:
  void hear(const membership::RollCall& call) const { knock(call.number); }
  void hear(const recovery::Admit& admission);
  void hear(const recovery::Remark& remark);
  void hear(const membership::Prepare& prepare);
  void hear(const membership::Accept& accept);
  void hear(const membership::Chosen& chosen) { learn(chosen.decree.slot); }
  void hear(const membership::Carried& carried);
  void hear(const membership::Beat& beat);
  void hear(const auto& /*other*/) const { require(false); }

  void learn(membership::Slot slot);
  void say(membership::Debate debate) const;
  void require(bool expected) const;

  membership::Applicant self_;
  Listener listener_;
  Instant now_;
  HostId founder_{};
  membership::Ballot promised_;
  membership::Slot accepted_{};
  membership::Slot applied_{};
  std::uint64_t submitted_ = 0;
  bool following_ = false;
  std::vector<membership::Motion> held_;  ///< Until the first beat.
};

}  // namespace standfast::sim
