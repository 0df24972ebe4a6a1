#include "agent/injector.hpp"

#include <csignal>

namespace standfast::agent {

Injector::Injector(const std::vector<Injection>& injections, os::EventLoop& loop, Journal& journal,
                   const std::function<bool(Rank)>& is_ours)
    : loop_(loop), journal_(journal) {
  for (std::uint32_t id = 0; id < injections.size(); ++id) {
    if (is_ours(injections[id].rank)) waiting_.emplace(id, injections[id]);
  }
}

std::vector<wire::Trap> Injector::traps_for(Rank rank) const {
  std::vector<wire::Trap> traps;
  for (const auto& [id, injection] : waiting_) {
    if (injection.rank == rank) traps.push_back({id, injection.point, injection.step});
  }
  return traps;
}

void Injector::strike(Worker& worker, const wire::Trapped& trapped) {
  const auto sprung = waiting_.extract(trapped.id);
  if (sprung.empty()) return;
  const Injection& injection = sprung.mapped();
  journal_.injected(injection.rank, worker.pid(), injection.text);
  switch (injection.kind) {
    case Injection::Kind::kill:
      worker.signal(SIGKILL);
      break;
    case Injection::Kind::freeze:
      worker.signal(SIGSTOP);
      worker.send(wire::Release{});  // It goes on if someone thaws it in time.
      break;
    case Injection::Kind::slow:
      loop_.after(injection.delay, [&worker] { worker.send(wire::Release{}); });
      break;
    case Injection::Kind::reset_link:
      worker.send(wire::Release{.reset_links = true});
      break;
    case Injection::Kind::flip:
      worker.send(wire::Release{.harm = wire::Harm::flip});
      break;
    case Injection::Kind::corrupt:
      worker.send(wire::Release{.harm = wire::Harm::corrupt});
      break;
  }
}

void Injector::warn_of_unreached() const {
  for (const auto& [id, injection] : waiting_) {
    journal_.warning("--inject " + injection.text + " was never reached");
  }
}

}  // namespace standfast::agent
