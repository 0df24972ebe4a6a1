#include "agent/helpdesk.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "agent/command.hpp"
#include "base/try.hpp"
#include "launch/misspelt.hpp"
#include "wire/codec.hpp"

namespace standfast::agent {
namespace {

/// In a process of its own, so that no client can hold the agent up. It ends with the agent's part.
Status start_server(const std::string& address, const std::string& job, Relay& relay) {
  const std::string self = fmt::format("/proc/{}/exe", ::getpid());
  Result<os::Launch> launch =
      Command::outsider({self, "status", "--serve", address, "--name", job});
  SF_TRY(launch);
  // It would warn of them again.
  for (const auto& each : launch::find_misspelt(launch.value().environment))
    launch.value().environment.erase(each.name);
  const Result<Relay::Outlets> outlets = relay.open();
  SF_TRY(outlets);
  launch.value().out = outlets.value().out.get();
  launch.value().err = outlets.value().err.get();
  SF_TRY(os::spawn(launch.value()));
  return {};
}

}  // namespace

Helpdesk::Helpdesk(const Options& options, Relay& relay, const Surveyor::Ties& ties)
    : options_(options),
      ties_(ties),
      intercom_(ties.loop,
                {[this](const recovery::entry::Asked& asked) { ties_.submit(asked); },
                 [this](std::uint64_t id, insight::Detail detail) { show(id, detail); }}) {
  const std::string& id = ties.delegate.ledger().terms().job_id;
  const Status reachable =
      intercom_.open({id, static_cast<std::uint32_t>(ties.delegate.id()), options.name});
  if (!reachable.ok()) {
    ties.journal.warning("`standfast ctl`, `status` and `why` are off: " +
                         reachable.error().message());
  } else if (!options.serve.empty()) {
    if (const Status started = start_server(options.serve, id, relay); !started.ok())
      ties.journal.warning("there is no status page: " + started.error().message());
  }
}

void Helpdesk::act(const recovery::Order& order) {
  if (const auto* answer = std::get_if<recovery::Answered>(&order)) pass_on(*answer);
  if (const auto* stall = std::get_if<recovery::Stalled>(&order)) surveyor_.on_stall(*stall);
  if (const auto* fence = std::get_if<store::Decision>(std::get_if<store::News>(&order)))
    surveyor_.on_fence(*fence);
  if (std::get_if<recovery::Recovered>(std::get_if<recovery::Effect>(&order)) != nullptr)
    surveyor_.forget_stall();
}

void Helpdesk::show(std::uint64_t caller, insight::Detail detail) {
  surveyor_.look(detail, [this, caller](insight::Picture picture) {
    picture.name = options_.name;
    intercom_.answer(caller, {true, "", wire::encode(picture)});
  });
}

void Helpdesk::pass_on(const recovery::Answered& answer) {
  if (answer.host != ties_.delegate.id()) return;
  if (answer.id != recovery::entry::Asked::kUnasked) {
    intercom_.answer(answer.id, {answer.ok, answer.text});
  } else if (!answer.ok && !ties_.journal.hushed()) {
    ties_.journal.warning("a straggler stays where it is: " + answer.text);
  }
}

}  // namespace standfast::agent
