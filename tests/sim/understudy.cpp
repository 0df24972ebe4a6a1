#include "sim/understudy.hpp"

#include <stdexcept>

#include "wire/codec.hpp"

namespace standfast::sim {

void Understudy::knock(std::uint64_t roll_call) const {
  listener_.send(wire::encode(recovery::Talk(membership::Knock{self_, roll_call})));
}

void Understudy::receive(Instant now, const recovery::Talk& talk) {
  now_ = now;
  std::visit([this](const auto& each) { this->hear(each); }, talk);
}

void Understudy::submit(const recovery::Entry& entry) {
  membership::Motion motion{self_.host.id, ++submitted_, wire::encode(entry)};
  if (following_) {
    say(std::move(motion));
  } else {
    held_.push_back(std::move(motion));
  }
}

void Understudy::hear(const recovery::Admit& admission) {
  founder_ = admission.founder;
  listener_.admitted();
}

void Understudy::hear(const recovery::Remark& remark) {
  require(remark.founder == founder_);
  std::visit([this](const auto& each) { this->hear(each); }, remark.debate);
}

void Understudy::hear(const membership::Prepare& prepare) {
  promised_ = prepare.ballot;
  say(membership::Promise{promised_, applied_, std::nullopt});
}

void Understudy::hear(const membership::Accept& accept) {
  require(accept.ballot == promised_ && accept.decree.slot == successor(applied_));
  accepted_ = accept.decree.slot;
  say(membership::Accepted{promised_, accepted_});
}

void Understudy::hear(const membership::Carried& carried) {
  require(carried.ballot == promised_ && carried.slot == accepted_);
  learn(carried.slot);
}

void Understudy::hear(const membership::Beat& /*beat*/) {
  following_ = true;
  say(membership::Pulse{promised_, static_cast<std::uint64_t>(now_.time_since_epoch().count()),
                        applied_});
  for (membership::Motion& motion : std::exchange(held_, {})) say(std::move(motion));
}

void Understudy::learn(membership::Slot slot) {
  require(slot == successor(applied_));
  applied_ = slot;
  listener_.learnt(slot);
}

void Understudy::say(membership::Debate debate) const {
  listener_.send(wire::encode(recovery::Talk(recovery::Remark{founder_, std::move(debate)})));
}

void Understudy::require(bool expected) const {
  if (!expected) throw std::logic_error(self_.name() + " got a message out of turn");
}

}  // namespace standfast::sim
