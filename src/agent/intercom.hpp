#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "agent/requests.hpp"
#include "os/connection.hpp"
#include "os/event_loop.hpp"

namespace standfast::agent {

/// The socket on which this user's commands, such as `standfast ctl`, reach the agent. The agent's
/// thread owns it.
class Intercom {
 public:
  /// `answer` is to follow each.
  struct Listener {
    std::function<void(const recovery::entry::Asked&)> ask;
    std::function<void(std::uint64_t id, insight::Detail)> look;
  };

  /// At the limit, the oldest that has said nothing makes way, or else the newcomer is refused.
  static constexpr std::size_t kCallers = 32;

  Intercom(os::EventLoop& loop, Listener listener) : loop_(loop), listener_(std::move(listener)) {}
  Intercom(const Intercom&) = delete;
  Intercom& operator=(const Intercom&) = delete;
  Intercom(Intercom&&) = delete;
  Intercom& operator=(Intercom&&) = delete;
  ~Intercom();

  Status open(const Nameplate& plate);
  /// Hangs up after it. Nothing happens if that caller has left.
  void answer(std::uint64_t id, const Reply& reply);
  /// This host's part is over, which answers all who still wait. `whole` if the job is over too.
  void close(const recovery::Finished& ending, bool whole);

 private:
  struct Caller {
    os::Connection connection;
    bool asked = false;
    bool answered = false;
    std::optional<recovery::entry::Asked::Verb> verb{};
  };

  void watch();
  void accept();
  void listen(std::uint64_t id);
  void drain(std::uint64_t id);
  void hang_up(std::uint64_t id);

  os::EventLoop& loop_;
  Listener listener_;
  os::Fd socket_;
  std::map<std::uint64_t, Caller> callers_;
  std::uint64_t calls_ = 0;
};

}  // namespace standfast::agent
