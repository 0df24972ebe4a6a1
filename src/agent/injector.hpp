#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "agent/injection.hpp"
#include "agent/journal.hpp"
#include "agent/worker.hpp"

namespace standfast::agent {

/// Makes the faults that `--inject` asks for, each once. A rank is given traps, and waits at one
/// until the injector has struck. The agent's thread owns it.
class Injector {
 public:
  /// It drops those for ranks that other hosts strike, since all may be given the same flags.
  Injector(const std::vector<Injection>& injections, os::EventLoop& loop, Journal& journal,
           const std::function<bool(Rank)>& is_ours);

  /// Those of the rank that have not been sprung yet.
  [[nodiscard]] std::vector<wire::Trap> traps_for(Rank rank) const;
  void strike(Worker& worker, const wire::Trapped& trapped);
  void warn_of_unreached() const;

 private:
  std::map<std::uint32_t, Injection> waiting_;  ///< By the id of their traps.
  os::EventLoop& loop_;
  Journal& journal_;
};

}  // namespace standfast::agent
