#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "os/fd.hpp"
#include "transport/medium.hpp"
#include "transport/tcp/credentials.hpp"

namespace standfast::transport::tcp {

class Poller;

/// Links over TCP. Its owner lets one thread in at a time.
class Medium final : public transport::Medium {
 public:
  static Result<std::unique_ptr<Medium>> open(Credentials credentials);
  Medium(Credentials credentials, std::unique_ptr<Poller> poller);
  ~Medium() override;

  /// Any number of times, also after the medium was given to a Switchboard.
  void listen(os::Fd socket);

  std::unique_ptr<transport::Link> dial(const wire::Address& address) override;
  Result<std::unique_ptr<transport::Link>> accept() override;
  News poll(Instant now) override;
  void wake_in(Duration delay) override;
  [[nodiscard]] int fd() const override;

 private:
  class Door;

  Credentials credentials_;
  std::unique_ptr<Poller> poller_;
  std::vector<std::unique_ptr<Door>> doors_;
};

}  // namespace standfast::transport::tcp
