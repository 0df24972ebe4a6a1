#include "agent/agent.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "base/text.hpp"

namespace standfast::agent {
namespace {

using membership::beat_interval;

constexpr Duration kGrace = std::chrono::seconds(5);  // Between a request to end and SIGKILL.
constexpr Duration kQuickestSearch = std::chrono::milliseconds(20);
constexpr Duration kSlowestSearch = std::chrono::seconds(1);
constexpr Duration kRecruiting = std::chrono::milliseconds(250);
constexpr Duration kSearchWarning = std::chrono::seconds(10);
constexpr int kNothingStarted = 2;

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
               [this](const Error& error) { end_now({1, error.message()}); }}),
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
          .failed = [this](const std::string& reason) { abandon(reason); }};
}

Mesh::Listener Agent::mesh_listener() {
  const auto found = [this] {
    // This host may have been lost from a running job, which is given time to answer or to call.
    // On loopback that job would have taken a single endpoint over.
    const bool sure = !provisions_.applicant.terms.replaces ||
                      (provisions_.loopback && options_.cluster.endpoints.size() == 1);
    loop_.after(sure ? Duration() : 4 * kRecruiting, [this] {
      if (phase_ == Phase::working) delegate_.open_lobby(now());
    });
  };
  return {.frame = [this](HostId from, Topic topic, auto bytes) { on_frame(from, topic, bytes); },
          .founder = found,
          .met = [this](HostId host) { delegate_.meet(host); },
          .refused =
              [this](const Error& error) {
                if (!delegate_.admitted()) abandon(error.message());
              },
          .unreachable = [this](HostId host, const Error& error) { on_unreachable(host, error); },
          .shunned =
              [this](HostId host) {
                if (delegate_.admitted() && ledger().placement().find(host) != nullptr)
                  abandon("the other hosts have gone on without this one");
              },
          .turned_away = [this](const std::string& text) { journal_.warning(text); }};
}

Duration Agent::heartbeat_timeout() const {
  return delegate_.admitted() ? ledger().terms().heartbeat_timeout : options_.heartbeat_timeout;
}

Ending Agent::run(const os::Fd& signals, const os::Fd& tether) {
  loop_.on_readable(signals.get(), [&] {
    while (const std::optional<os::Signal> signal = os::take_signal(signals)) on_signal(*signal);
  });
  loop_.on_readable(tether.get(), [&] {
    loop_.forget(tether.get());
    end_now({os::Exit{SIGKILL}.status(), "its launcher was killed", true});
  });
  loop_.post([this] { start(); });
  loop_.run();

  if (deck_ && !journal_.hushed()) deck_->warn_of_unreached();
  if (adviser_) adviser_->close(ending_->status, ending_->reason);  // Before the crew ends it.
  deck_.reset();
  mesh_.reset();
  journal_.exit(ending_->status, ending_->reason);
  intercom_.close({ending_->status, ending_->reason}, delegate_.admitted() && ledger().roll().over);
  return *ending_;
}

void Agent::start() {
  if (provisions_.lookout) {
    reception_.emplace(
        std::move(provisions_.listener), options_.cluster.ranks, *provisions_.lookout, loop_,
        Reception::Listener{[this] { on_guests_changed(); },
                            [this](const Error& error) { abandon(error.message()); }});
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
  if (phase_ != Phase::working) return;
  if (orchestrated) delegate_.mark_orchestrated();
  if (provisions_.credentials) {
    auto medium = transport::tcp::Medium::open(*provisions_.credentials);
    if (!medium.ok()) {
      abandon(medium.error().message());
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
  if (deck_) deck_->tick(now());
  delegate_.tick(now());
  review_soon();
  loop_.after(beat_interval(heartbeat_timeout()), [this] { tick(); });
}

void Agent::seek() {
  if (phase_ != Phase::working) return;
  const Duration elapsed = now().time_since_epoch();
  if (!delegate_.admitted() && elapsed >= options_.cluster.join_timeout) {
    abandon("it did not start within " + name_duration(options_.cluster.join_timeout) + ": " +
            describe_search());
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
  if (phase_ != Phase::working) {
    submit(recovery::entry::Quit{ending_->reason});
    return;
  }
  // The job's heartbeat may be another than this host's own.
  clock_origin_ = now().time_since_epoch();
  clock_ = membership::watcher_clock(heartbeat_timeout());
  provisions_.command.describe_job(options_, ledger().terms(), ledger().layout(), delegate_.id());
  for (const store::News& news : ledger().fences().recap()) store_.learn(news);
  deck_.emplace(provisions_,
                Deck::Ties{options_, ledger(), loop_, relay_, journal_, vaults_, store_,
                           reception_ ? &*reception_ : nullptr,
                           [this](const recovery::Entry& entry) { submit(entry); },
                           [this](const Error& error) { end_now({1, error.message()}); }});
  const Status reachable = intercom_.open(
      {ledger().terms().job_id, static_cast<std::uint32_t>(delegate_.id()), options_.name});
  if (!reachable.ok()) journal_.warning("`standfast ctl` is off: " + reachable.error().message());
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
    abandon("its ranks ended while they waited for the other hosts");
  }
}

void Agent::on_frame(HostId from, Topic topic, std::span<const std::byte> bytes) {
  if (topic == Topic::ledger) delegate_.receive(now(), from, bytes);
  if (topic == Topic::vaults) vaults_.receive(from, bytes);
  if (topic == Topic::store) store_.receive(from, bytes);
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

void Agent::on_signal(os::Signal signal) {
  if (signal.number == SIGCHLD) {
    if (deck_) deck_->reap();
    return;
  }
  if (ending_) return;
  const Ending ending{os::Exit{signal.number}.status(),
                      "it was ended by " + os::signal_name(signal.number), true};
  if (!deck_) {
    end_now(ending);
    return;
  }
  ending_ = ending;
  journal_.hush();
  enter(Phase::closing, kGrace);
  submit(recovery::entry::Closing{ending.reason});
  deck_->ask_to_end(signal);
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
  if (phase_ <= Phase::closing) deck_->act(order);

  if (const auto* news = std::get_if<store::News>(&order)) store_.learn(*news);
  if (const auto* loss = std::get_if<recovery::HostLost>(&order)) on_host_lost(*loss);
  const auto* answer = std::get_if<recovery::Answered>(&order);
  if (answer != nullptr && answer->host == delegate_.id())
    intercom_.answer(answer->id, {answer->ok, answer->text});
  const auto* offer = std::get_if<recovery::Offer>(effect);
  if (offer != nullptr && offer->host == delegate_.id() && adviser_)
    adviser_->offer(*offer, ledger().layout().sites.size());
  if (const auto* finished = std::get_if<recovery::Finished>(&order)) {
    ending_ = ending_.value_or(Ending{finished->status, finished->reason});
    enter(Phase::parting, 2 * heartbeat_timeout());
  }
  const auto* unrepaired = std::get_if<recovery::Unrepaired>(effect);
  if (unrepaired != nullptr && options_.fail_fast && !ending_) end_now({1, unrepaired->cause.text});
}

void Agent::on_host_lost(const recovery::HostLost& loss) {
  const HostId host = loss.host.host.id;
  if (host == delegate_.id()) {
    abandon("the other hosts go on without this one, which " + loss.cause);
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
  if (phase_ == Phase::working && deck_) {
    if (const auto controller = delegate_.council().controller(); controller && mesh_) {
      if (const auto* host = ledger().placement().find(*controller)) journal_.controller(*host);
    }
    deck_->keep_spares();
    // A rank may leave the job cleanly, and fail afterwards.
    if (options_.fail_fast && !ledger().controller().protecting()) {
      if (const recovery::Finished failure = ledger().roster().first_failure(); failure.status != 0)
        end_now({1, failure.reason});
    }
  }
  if (phase_ == Phase::closing && deck_->deserted()) end_now(*ending_);
  if (phase_ == Phase::parting && ledger().roll().over && delegate_.council().all_informed())
    enter(Phase::flushing, 2 * beat_interval(heartbeat_timeout()));
  if (phase_ != Phase::flushing) return;
  if (!mesh_ || mesh_->settled()) {
    loop_.stop();
  } else {
    mesh_->poll();
    loop_.after(std::chrono::milliseconds(1), [this] { review_soon(); });
  }
}

/// Ends this host's processes, and tells the other hosts.
void Agent::end_now(Ending ending) {
  if (phase_ >= Phase::parting) return;
  ending_ = ending_.value_or(std::move(ending));
  if (deck_) deck_->kill_all();
  if (!deck_ || !mesh_) {
    abandon(ending_->reason);
    return;
  }
  journal_.hush();
  enter(Phase::parting, heartbeat_timeout());
  submit(recovery::entry::Quit{ending_->reason});
}

/// Ends this host's processes, with nobody to tell. Adopted ones are only put out of the job.
void Agent::abandon(const std::string& reason) {
  ending_ = ending_.value_or(Ending{deck_ ? 1 : kNothingStarted, reason});
  journal_.hush();
  if (reception_) reception_->refuse_all(ending_->reason);
  if (deck_ && reception_) deck_->let_go(ending_->reason);
  if (deck_ && !reception_) deck_->kill_all();
  enter(Phase::flushing, 2 * beat_interval(heartbeat_timeout()));
}

void Agent::enter(Phase phase, Duration longest) {
  if (phase <= phase_) return;
  phase_ = phase;
  review_soon();
  loop_.after(longest, [this, phase] {
    if (phase != phase_) return;
    if (phase == Phase::closing) {
      end_now(*ending_);
    } else {
      loop_.stop();
    }
  });
}

}  // namespace standfast::agent
