#pragma once

#include <map>
#include <memory>
#include <vector>

#include "transport/fabric/endpoint.hpp"
#include "transport/fabric/open.hpp"
#include "transport/tcp/medium.hpp"

namespace standfast::transport::fabric {

class Link;

/// Links through libfabric. All share one endpoint, except on the shm provider, where each has its
/// own so that one peer's death can harm no other's link. Its owner lets one thread in at a time.
class Medium final : public transport::Medium {
 public:
  static Result<std::unique_ptr<transport::Medium>> open(const Library& library,
                                                         const Settings& settings, os::Fd listener);
  Medium(Provider provider, const Settings& settings, std::unique_ptr<tcp::Medium> tethers);
  /// Gives the last messages a moment to leave.
  ~Medium() override;

  std::unique_ptr<transport::Link> dial(const wire::Address& address) override;
  Result<std::unique_ptr<transport::Link>> accept() override;
  News poll(Instant now) override;
  void wake_in(Duration delay) override { tethers_->wake_in(delay); }
  void doze() override;
  [[nodiscard]] int fd() const override { return epoll_.get(); }
  void renew() override;

  // For its links:

  [[nodiscard]] const Provider& provider() const { return provider_; }
  [[nodiscard]] const tcp::Credentials& credentials() const { return credentials_; }
  [[nodiscard]] Duration deadline() const { return deadline_; }
  Key enrol(Link& link);
  void forget(Key key);
  /// For one more link.
  Result<std::shared_ptr<Endpoint>> endpoint();
  /// In this poll or the next.
  void attend_to(Key key);
  /// Wakes a thread that dozes, since what it has prepared for that no longer holds.
  void stir();

 private:
  Status prepare();
  Status watch(int fd);
  void set_timer(Duration delay);
  bool progress(Endpoint& endpoint);
  void close_unwanted();
  [[nodiscard]] Link* find(Key key) const;

  const Provider provider_;
  const tcp::Credentials credentials_;
  const std::size_t peers_;
  const Duration deadline_;
  const std::uint64_t forks_;
  std::unique_ptr<tcp::Medium> tethers_;
  os::Fd epoll_;
  os::Fd timer_;

  std::vector<std::shared_ptr<Endpoint>> endpoints_;
  Endpoint::Harvest harvest_;
  std::map<Key, Link*> links_;
  std::vector<Key> due_;
  std::vector<Key> attending_;

  Instant now_;
  Instant next_checkup_;
  Instant last_activity_;
  bool active_ = false;  ///< Since the last doze.
  bool dozing_ = false;
};

}  // namespace standfast::transport::fabric
