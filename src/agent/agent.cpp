#include "agent/agent.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/overloaded.hpp"
#include "base/text.hpp"

namespace standfast::agent {
namespace {

using membership::beat_interval;

constexpr Duration kQuickestSearch = std::chrono::milliseconds(20);
constexpr Duration kSlowestSearch = std::chrono::seconds(1);
constexpr Duration kRecruiting = std::chrono::milliseconds(250);
constexpr Duration kSearchWarning = std::chrono::seconds(10);

membership::Applicant& with_own_pid(membership::Applicant& applicant) {
  applicant.pid = ::getpid();
  return applicant;
}

}  // namespace

Agent::Agent(Options options, Provisions provisions, Relay& relay)
    : options_(std::move(options)),
      provisions_(std::move(provisions)),
      relay_(relay),
      clock_(membership::watcher_clock(options_.heartbeat_timeout)),
      journal_(std::move(provisions_.events), relay),
      delegate_(with_own_pid(provisions_.applicant), delegate_listener()),
      vaults_({[this](HostId to, auto maker) { mesh_->queue(to, Topic::vaults, std::move(maker)); },
               [this](Rank rank) {
                 if (deck_) deck_->on_vault(rank);
               },
               [this](const Error& error) { farewell_.end_now({1, error.message()}); }}),
      store_(delegate_.id(),
             {[this](HostId to, auto maker) { mesh_->queue(to, Topic::store, std::move(maker)); },
              [this](const recovery::Entry& entry) { submit(entry); }}) {}

recovery::Delegate::Listener Agent::delegate_listener() {
  return {.send = [this](HostId to, const Bytes& bytes) { mesh_->send(to, bytes); },
          .introduce =
              [this](const membership::Applicant& host) {
                if (mesh_ && host.host.id != delegate_.id()) mesh_->introduce(host);
              },
          .admitted = [this] { on_admitted(); },
          .act = [this](const recovery::Order& order) { act(order); },
          .failed = [this](const std::string& reason) { farewell_.abandon(reason); }};
}

Mesh::Listener Agent::mesh_listener() {
  const auto found = [this] {
    // This host may have been lost from a running job, which is given time to answer or to call.
    // On loopback that job would have taken a single endpoint over.
    const bool sure = !provisions_.applicant.terms.replaces ||
                      (provisions_.loopback && options_.cluster.endpoints.size() == 1);
    loop_.after(sure ? Duration() : 4 * kRecruiting, [this] {
      if (farewell_.working()) delegate_.open_lobby(now());
    });
  };
  return {.frame = [this](HostId from, Topic topic, auto bytes) { on_frame(from, topic, bytes); },
          .founder = found,
          .met = [this](HostId host) { delegate_.meet(host); },
          .refused =
              [this](const Error& error) {
                if (!delegate_.admitted()) farewell_.abandon(error.message());
              },
          .unreachable = [this](HostId host, const Error& error) { on_unreachable(host, error); },
          .shunned =
              [this](HostId host) {
                if (delegate_.admitted() && ledger().placement().find(host) != nullptr)
                  farewell_.abandon("the other hosts have gone on without this one");
              },
          .turned_away = [this](const std::string& text) { journal_.warning(text); }};
}

Duration Agent::heartbeat_timeout() const {
  return delegate_.admitted() ? ledger().terms().heartbeat_timeout : options_.heartbeat_timeout;
}

Ending Agent::run(const os::Fd& signals, const os::Fd& tether) {
  loop_.on_readable(signals.get(), [&] {
    while (const std::optional<os::Signal> signal = os::take_signal(signals)) {
      if (signal->number == SIGCHLD && deck_) deck_->reap();
      if (signal->number == SIGCHLD) continue;
      drain_.hear(*signal,
                  signal->sender == ::getppid() ? Drain::Route::guardian : Drain::Route::direct);
    }
  });
  loop_.on_readable(tether.get(), [&] {
    loop_.forget(tether.get());
    farewell_.end_now({os::Exit{SIGKILL}.status(), "its launcher was killed", true});
  });
  loop_.post([this] { start(); });
  loop_.run();

  const Ending& ending = farewell_.ending().value();
  if (deck_ && !journal_.hushed()) deck_->warn_of_unreached();
  if (adviser_) adviser_->close(ending.status, ending.reason);  // Before the crew ends it.
  if (deck_ && ledger().roll().over) deck_->discard_records();
  if (helpdesk_ && ending.status != 0 && ending.status != recovery::kResumable)
    helpdesk_->surveyor().tell_of_stall();
  deck_.reset();
  mesh_.reset();
  journal_.exit(ending.status, ending.reason);
  if (helpdesk_) helpdesk_->close({ending.status, ending.reason});
  return ending;
}

void Agent::start() {
  if (provisions_.lookout) {
    reception_.emplace(
        std::move(provisions_.listener), options_.cluster.ranks, *provisions_.lookout, loop_,
        Reception::Listener{[this] { on_guests_changed(); },
                            [this](const Error& error) { farewell_.abandon(error.message()); }});
  }
  if (options_.orchestrator.empty()) {
    join(false);
  } else {
    adviser_.emplace(options_, loop_, relay_,
                     Adviser::Listener{[this](bool registered) { join(registered); },
                                       [this](const recovery::Choice& choice) { submit(choice); },
                                       [this](const std::string& text) {
                                         if (!journal_.hushed()) journal_.warning(text);
                                       }});
  }
  tick();
}

void Agent::join(bool orchestrated) {
  if (!farewell_.working()) return;
  if (orchestrated) delegate_.mark_orchestrated();
  if (provisions_.credentials) {
    auto medium = transport::tcp::Medium::open(*provisions_.credentials);
    if (!medium.ok()) {
      farewell_.abandon(medium.error().message());
      return;
    }
    mesh_.emplace(
        options_, provisions_, std::move(medium).value(), loop_, [this] { return now(); },
        mesh_listener());
    seek();
    loop_.after(kSearchWarning, [this] {
      if (!delegate_.admitted())
        journal_.warning("still waiting for the job: " + describe_search());
    });
  } else {
    delegate_.open_lobby(now());
  }
}

void Agent::tick() {
  if (mesh_) mesh_->poll();
  if (reception_) reception_->check(now());
  if (deck_) {
    deck_->tick(now());
    if (const auto signal = deck_->take_signal()) drain_.hear(*signal, Drain::Route::rank);
  }
  delegate_.tick(now());
  if (helpdesk_ && farewell_.hosting()) helpdesk_->surveyor().tick(now());
  review_soon();
  loop_.after(beat_interval(heartbeat_timeout()), [this] { tick(); });
}

void Agent::seek() {
  if (!farewell_.working()) return;
  const Duration elapsed = now().time_since_epoch();
  if (!delegate_.admitted() && elapsed >= options_.cluster.join_timeout) {
    farewell_.abandon("it did not start within " + name_duration(options_.cluster.join_timeout) +
                      ": " + describe_search());
    return;
  }
  if (!delegate_.admitted() || delegate_.recruiting()) mesh_->seek();
  loop_.after(delegate_.admitted() ? kRecruiting
                                   : std::clamp(elapsed / 10, kQuickestSearch, kSlowestSearch),
              [this] { seek(); });
}

std::string Agent::describe_search() const {
  if (!delegate_.lobby()) return mesh_->attempts();
  return delegate_.lobby()->describe() + "; it listens at " +
         options_.cluster.endpoints.front().text() +
         (provisions_.loopback ? ", which only this machine can reach" : "");
}

void Agent::on_admitted() {
  if (!farewell_.working()) {
    submit(recovery::entry::Quit{farewell_.ending().value().reason});
    return;
  }
  // The job's heartbeat may be another than this host's own.
  clock_origin_ = now().time_since_epoch();
  clock_ = membership::watcher_clock(heartbeat_timeout());
  provisions_.command.describe_job(options_, ledger().terms(), ledger().layout(), delegate_.id());
  for (const store::News& news : ledger().fences().recap()) store_.learn(news);
  deck_.emplace(provisions_, Deck::Ties{options_, ledger(), loop_, relay_, journal_, vaults_,
                                        store_, reception_ ? &*reception_ : nullptr,
                                        [this](const recovery::Entry& entry) { submit(entry); },
                                        [this](const Error& error) {
                                          farewell_.end_now({1, error.message()});
                                        }});
  const auto send = [this](HostId to, Bytes note) {
    mesh_->queue(to, Topic::survey, [bytes = std::move(note)] { return bytes; });
  };
  helpdesk_.emplace(options_, relay_,
                    Surveyor::Ties{delegate_, deck_->inspector(), loop_, journal_, send,
                                   [this](const recovery::Entry& entry) { submit(entry); }});
  // Last, so that whoever reads of the job can also ask about it.
  journal_.job(options_.name, ledger().terms().job_id, ledger().layout().sites.size());
  if (!mesh_) return;
  mesh_->set_patience(recovery::Ledger::link_patience(heartbeat_timeout()));
  if (deck_->standby() && !options_.cluster.standby)
    relay_.say("the job has its hosts, so this one stands by");
  for (const membership::Applicant& host : ledger().placement().hosts())
    journal_.host_joined(host, false);
}

void Agent::on_guests_changed() {
  if (deck_) {
    deck_->follow_guests();
  } else if (reception_->deserted()) {
    farewell_.abandon("its ranks ended while they waited for the other hosts");
  }
}

void Agent::on_frame(HostId from, Topic topic, std::span<const std::byte> bytes) {
  if (topic == Topic::ledger) delegate_.receive(now(), from, bytes);
  if (topic == Topic::vaults) vaults_.receive(from, bytes);
  if (topic == Topic::store) store_.receive(from, bytes);
  if (topic == Topic::survey && helpdesk_) helpdesk_->surveyor().receive(from, bytes);
  review_soon();
}

void Agent::on_unreachable(HostId host, const Error& error) {
  if (!delegate_.admitted()) return;
  if (ledger().placement().find(host) == nullptr) {
    mesh_->drop(host);
  } else {
    submit(recovery::entry::Severed{host, error.message()});
  }
}

void Agent::submit(const recovery::Entry& entry) {
  delegate_.submit(now(), entry);
  review_soon();
}

void Agent::act(const recovery::Order& order) {
  if (!deck_) return;
  const auto* effect = std::get_if<recovery::Effect>(&order);
  const auto* removal = std::get_if<recovery::Remove>(effect);
  journal_.note(order,
                removal != nullptr ? deck_->history(removal->rank) : std::vector<std::string>());
  if (farewell_.hosting()) deck_->act(order);
  helpdesk_->act(order);

  const HostId self = delegate_.id();
  std::visit(Overloaded{[&](const recovery::Effect& each) { act(each); },
                        [&](const store::News& news) { store_.learn(news); },
                        [&](const recovery::HostLost& loss) { on_host_lost(loss); },
                        [&](const recovery::Drain& drain) {
                          if (drain.host.host.id == self) drain_.begin();
                        },
                        [&](const recovery::Discharge& discharge) {
                          if (discharge.host == self) drain_.end(discharge.failure);
                        },
                        [&](const recovery::Finished& finished) { farewell_.finish(finished); },
                        [](const auto&) {}},
             order);
}

void Agent::act(const recovery::Effect& effect) {
  const auto* offer = std::get_if<recovery::Offer>(&effect);
  if (offer != nullptr && offer->host == delegate_.id() && adviser_) adviser_->offer(*offer);
  const auto* granted = std::get_if<recovery::Granted>(&effect);
  if (granted != nullptr && granted->wish == recovery::Wish::exit) exiting_ = true;

  const auto* unrepaired = std::get_if<recovery::Unrepaired>(&effect);
  if (unrepaired == nullptr) return;
  if (unrepaired->resumable) {
    const recovery::Finished resumption = ledger().roster().resumption().value();
    farewell_.resolve({resumption.status, resumption.reason, drain_.signalled()});
  }
  if (unrepaired->resumable || std::exchange(exiting_, false))
    farewell_.await_ranks(options_.grace);
  if (!unrepaired_) unrepaired_ = unrepaired->cause.text;
  fail_fast();
}

void Agent::fail_fast() {
  if (!options_.fail_fast || farewell_.ending()) return;
  if (unrepaired_) {
    farewell_.end_soon({1, *unrepaired_});
  } else if (!ledger().controller().protecting()) {
    // A rank may leave the job cleanly, and fail afterwards.
    if (const recovery::Finished failure = ledger().roster().first_failure(); failure.status != 0)
      farewell_.end_soon({1, failure.reason});
  }
}

void Agent::on_host_lost(const recovery::HostLost& loss) {
  const HostId host = loss.host.host.id;
  if (host == delegate_.id()) {
    farewell_.abandon("the other hosts go on without this one, which " + loss.cause);
    return;
  }
  vaults_.lose(host);
  // Not at once: if it lives, it is still to be told.
  loop_.after(heartbeat_timeout(), [this, host] { mesh_->drop(host); });
}

void Agent::review_soon() {
  if (!std::exchange(reviewing_, true)) loop_.post([this] { review(); });
}

/// Does what follows from the present state, between decrees.
void Agent::review() {
  reviewing_ = false;
  if (farewell_.working() && deck_) {
    if (const auto controller = delegate_.council().controller(); controller && mesh_) {
      if (const auto* host = ledger().placement().find(*controller)) journal_.controller(*host);
    }
    if (!drain_.begun()) deck_->keep_spares();
    deck_->keep_records();
    fail_fast();
  }
  farewell_.review();
}

}  // namespace standfast::agent
