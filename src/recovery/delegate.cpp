#include "recovery/delegate.hpp"

#include <utility>

#include "base/text.hpp"
#include "wire/codec.hpp"

namespace standfast::recovery {

using membership::Applicant;
using membership::Knock;
using membership::Refuse;
using membership::RollCall;

namespace {

bool blames_a_link(const Entry& entry) {
  const auto* said = std::get_if<entry::Said>(&entry);
  return std::holds_alternative<entry::Severed>(entry) ||
         (said != nullptr && std::holds_alternative<wire::Unreachable>(said->message));
}

}  // namespace

void Delegate::open_lobby(Instant now) {
  now_ = now;
  if (admitted() || lobby_ || failed_) return;
  lobby_.emplace(self_, capacity_);
  tend_lobby();
}

void Delegate::meet(HostId host) {
  if (host == id() || failed_) return;
  if (!admitted()) {
    if (doors_.emplace(host, 0).second) send(host, Knock{self_});
  } else if (!ledger_->placement().knows(host)) {
    send(host, RollCall{});
  }
}

bool Delegate::recruiting() const {
  return admitted() && council_->controller() == id() && ledger_->placement().has_lost_hosts();
}

void Delegate::receive(Instant now, HostId from, std::span<const std::byte> bytes) {
  now_ = now;
  const Result<Talk> talk = wire::decode<Talk>(bytes);
  if (failed_ || !talk.ok()) return;
  std::visit([&](const auto& each) { hear(from, each); }, talk.value());
}

void Delegate::tick(Instant now) {
  now_ = now;
  if (failed_) return;
  if (!admitted()) {
    for (const auto& [door, roll_call] : doors_) send(door, Knock{self_, roll_call});
    if (!lobby_) return;
    lobby_->tick(now);
    tend_lobby();
    return;
  }
  council_->tick(now);
  admit_guests();
  if (council_->member() && council_->stranded()) {
    const Duration patience = membership::Council::patience(ledger_->terms().heartbeat_timeout);
    fail("this host has been cut off from a quorum of the job's hosts for " +
         name_duration(patience));
  }
}

void Delegate::submit(Instant now, const Entry& entry) {
  now_ = now;
  const Duration patience = Ledger::link_patience(ledger_->terms().heartbeat_timeout);
  if (failed_ || (blames_a_link(entry) && !council_->steady(now, patience))) return;
  council_->submit(now, wire::encode(entry));
}

void Delegate::post(std::span<const HostId> to, const Talk& talk) const {
  const Bytes bytes = wire::encode(talk);
  for (const HostId host : to) listener_.send(host, bytes);
}

void Delegate::hear(HostId from, const Knock& knock) {
  if (lobby_) {
    if (const auto refusal = lobby_->hear(now_, knock)) send(from, Refuse{*refusal});
    tend_lobby();
    return;
  }
  // After the end, it is likely to be looking for the next job at this port.
  if (!admitted() || ledger_->over()) return;
  const Placement& placement = ledger_->placement();
  if (placement.has_lost(from)) {
    send(from, Refuse{"the job has gone on without it"});
    return;
  }
  if (!placement.knows(from) && !guests_.contains(from)) {
    if (!ledger_->terms().replaces) return;  // It is of the launcher's next attempt, or program.
    auto answer = doorman_.ask(now_, knock.applicant, ledger_->terms(), placement.hosts());
    if (knock.applicant.terms.encrypt && !ledger_->terms().encrypt)
      answer.refusal = "it asks for --encrypt, and the job runs without";
    if (answer.refusal) send(from, Refuse{*answer.refusal});
    if (answer.refusal || !answer.admitted) return;
    submit(now_, entry::Arrived{knock.applicant});
  }
  guests_.emplace(from, false);
  admit_guests();
}

void Delegate::hear(HostId from, const RollCall& call) {
  if (!admitted()) send(from, Knock{self_, doors_[from] = call.number});
}

void Delegate::hear(HostId /*from*/, const Refuse& refusal) {
  if (!admitted()) fail("the job does not admit this host: " + refusal.reason);
}

void Delegate::hear(HostId /*from*/, const Admit& admission) {
  if (admitted()) return;
  auto ledger = std::make_unique<Ledger>();
  if (const Status read = wire::decode_into(admission.ledger, *ledger); !read.ok()) {
    fail("the job sent a " + read.error().message());
    return;
  }
  founder_ = admission.founder;
  enter(std::move(ledger), admission.standing);
}

void Delegate::hear(HostId from, const Remark& remark) {
  if (!admitted()) {
    meet(from);  // The host that was to admit this one may have died.
    return;
  }
  // A controller that has been excluded may not know it, and must not be followed.
  const bool deposed = std::holds_alternative<membership::Beat>(remark.debate) &&
                       ledger_->placement().has_lost(from);
  if (remark.founder != founder_ || deposed) return;
  council_->receive(now_, from, remark.debate);
  admit_guests();
}

void Delegate::tend_lobby() {
  const auto tell_all = [&](const Talk& talk) {
    std::vector<HostId> others;
    for (const Applicant& host : lobby_->present()) {
      if (host.host.id != id()) others.push_back(host.host.id);
    }
    post(others, talk);
  };
  if (const auto number = lobby_->call_roll(now_)) tell_all(RollCall{*number});
  if (!lobby_->complete()) return;

  const auto hosts = membership::number_ranks(lobby_->present(), lobby_->hosts(), capacity_);
  if (!hosts.ok()) {
    tell_all(Refuse{hosts.error().message()});
    fail(hosts.error().message());
    return;
  }
  auto ledger = std::make_unique<Ledger>(hosts.value());
  founder_ = id();
  tell_all(Admit{founder_, {}, wire::encode(*ledger)});
  enter(std::move(ledger), {});
}

void Delegate::enter(std::unique_ptr<Ledger> ledger, const membership::Standing& standing) {
  lobby_.reset();
  doors_.clear();
  ledger_ = std::move(ledger);
  for (const Applicant& host : ledger_->placement().hosts()) listener_.introduce(host);
  council_.emplace(
      now_,
      membership::Minutes{id(), ledger_->terms().heartbeat_timeout,
                          [this](std::span<const HostId> to, const membership::Debate& debate) {
                            post(to, Remark{founder_, debate});
                          },
                          standing, ledger_->roll()},
      [this](const membership::Decree& decree) { return apply(decree); });
  listener_.admitted();
  const Placement& placement = ledger_->placement();
  act(placement.briefing(id()));
  for (const Rank rank : all_ranks(placement.seats().size())) {
    const Placement::Seat& seat = placement.seat(rank);
    if (seat.host == id() && seat.removed)  // Before this host could start it.
      submit(now_, entry::Exited{{rank, seat.tenure}, 0, 1});
  }
  if (const std::optional<Finished> ending = ledger_->roster().ending()) listener_.act(*ending);
  council_->tick(now_);
}

membership::Roll Delegate::apply(const membership::Decree& decree) {
  for (const membership::Motion& motion : decree.motions) {
    const Result<Entry> entry = wire::decode<Entry>(motion.entry);
    if (entry.ok()) act(ledger_->enter(decree.time, motion.host, entry.value()));
  }
  for (const HostId host : decree.silent) act(ledger_->exclude(decree.time, host));
  act(ledger_->tick(decree.time));
  if (listener_.applied) listener_.applied(decree);
  return ledger_->roll();
}

void Delegate::act(const Orders& orders) const {
  for (const Order& order : orders) {
    if (const auto* joined = std::get_if<HostJoined>(&order)) listener_.introduce(joined->host);
    listener_.act(order);
  }
}

/// Only between decrees, when the ledger is what the standing says.
void Delegate::admit_guests() {
  for (auto& [guest, let_in] : guests_) {
    if (let_in || ledger_->placement().find(guest) == nullptr) continue;
    let_in = true;
    send(guest, Admit{founder_, council_->standing(), wire::encode(*ledger_)});
  }
}

void Delegate::fail(const std::string& reason) {
  failed_ = true;
  listener_.failed(reason);
}

}  // namespace standfast::recovery
