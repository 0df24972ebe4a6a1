#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "rank/link.hpp"
#include "rank/mailbox.hpp"
#include "rank/serial.hpp"
#include "rank/setup.hpp"
#include "rank/station.hpp"
#include "rank/transports.hpp"

namespace standfast::rank {

/// All groups of a rank: it makes them with the controller, and hands each its news. Any thread may
/// call. What the controller grants is put in place by the link's thread, before the next message.
class Stations {
 public:
  Stations(const wire::Welcome& welcome, Manners manners, Link& link, Mailbox& mailbox,
           Setup& setup, Transports& transports);

  [[nodiscard]] const std::shared_ptr<Station>& world() const { return world_; }
  [[nodiscard]] Rank rank() const { return rank_; }  ///< Its first number, in the world.
  [[nodiscard]] Duration timeout() const { return timeout_; }
  [[nodiscard]] std::vector<std::shared_ptr<Station>> all() const;

  /// `members` are world ranks. An empty name is made from them.
  Result<std::shared_ptr<Station>> create(Station& parent, std::vector<Rank> members,
                                          bool survivors_only, std::string name);
  /// This rank leaves the group.
  void release(Station& station);
  Status open_post(Station& station);

  [[nodiscard]] engine::Exposures& windows() { return windows_; }
  [[nodiscard]] bool has_windows() const { return windows_.any(); }
  /// Waits until the requests of all groups, or of a group and its contexts, have landed. It passes
  /// over writes to closed windows, and losses that a flush has shown the program.
  Status flush(std::optional<std::uint64_t> family, std::optional<Seconds> timeout);
  /// Runs the chore once the users' functions that are running or queued have ended.
  void after_functions(const std::function<void()>& chore);
  /// Waits for the failure handler that is running, and calls no more.
  void dismiss_handlers() { handlers_.close(); }

  /// After a repair has installed the world: attaches to the groups of the set-up again. The
  /// controller leaves their absent members out.
  Status revive();
  /// Closes all groups, now and later.
  std::vector<wire::Progress> close(const wire::Failure& cause);

  /// On the link's thread, for a Granted or for news of a group.
  void receive(Delivery delivery);

 private:
  using Taker = std::function<Status(const wire::Granted&, os::Fd)>;

  std::shared_ptr<Station> add(std::vector<Rank> members, std::uint64_t key, std::string name);
  template <typename Request>
  Status ask(Request request, Taker taker);
  Status attach(wire::Attach request,
                const std::function<Station&(const std::vector<Rank>&)>& station_for);
  void take(wire::Granted granted, os::Fd file);

  const Rank rank_;
  const Duration timeout_;
  const wire::Caches caches_;
  const Manners manners_;
  Link& link_;
  Mailbox& mailbox_;
  Setup& setup_;
  Transports& transports_;

  engine::Exposures windows_;

  std::mutex taking_;  ///< Guards the two members below, and is held while a taker runs.
  std::uint64_t requests_ = 0;
  std::map<std::uint64_t, Taker> takers_;

  mutable std::mutex mutex_;  ///< Guards the two members below.
  std::vector<std::shared_ptr<Station>> stations_;
  std::optional<wire::Failure> closed_;

  Serial handlers_{"sf-handlers"};  ///< Runs users' failure handlers.
  std::shared_ptr<Station> world_;
  Serial callbacks_{"sf-callbacks"};  ///< Runs users' functions. Last, so that it ends first.
};

}  // namespace standfast::rank
