#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "transport/fabric/pool.hpp"
#include "transport/fabric/provider.hpp"
#include "transport/fabric/turnstile.hpp"

namespace standfast::transport::fabric {

/// A reliable datagram endpoint with a domain, a completion queue and buffers of its own. Closing
/// it is the only sure way to take back what a provider holds for a dead peer. No method waits.
class Endpoint {
 public:
  struct Failure {
    Key sender{};
    std::string trouble;
  };
  struct Harvest {
    std::vector<Buffer*> arrivals;  ///< In any order. Each must be given back.
    std::vector<Failure> failures;
  };

  /// It can have `buffers` besides those that wait for messages. `provider` must outlive it.
  static Result<std::shared_ptr<Endpoint>> open(const Provider& provider, std::size_t buffers);
  Endpoint(const Provider& provider, std::span<std::byte> memory);
  Endpoint(const Endpoint&) = delete;
  Endpoint& operator=(const Endpoint&) = delete;
  Endpoint(Endpoint&&) = delete;
  Endpoint& operator=(Endpoint&&) = delete;
  ~Endpoint();

  [[nodiscard]] const std::string& name() const { return name_; }
  /// Before the dialling end of a link tells its name.
  Status prepare_to_dial();
  Result<fi_addr_t> reach(const std::string& name);

  /// Null if it has failed.
  Buffer* take();
  void give_back(Buffer* buffer) { pool_.give_back(buffer); }
  [[nodiscard]] std::size_t largest_message() const;

  /// True if it has taken the buffer. Otherwise it may after some progress, or never.
  Result<bool> send(Buffer& buffer, fi_addr_t to, Key sender);
  /// Adds to `harvest`. False if nothing has completed.
  bool progress(Harvest& harvest);
  [[nodiscard]] bool sending() const { return sends_ != 0; }

  /// Negative if the provider has none.
  [[nodiscard]] int fd() const { return fd_; }
  /// Whether `fd`, if there is one, will tell of all that needs `progress` from now on.
  bool may_sleep();

  /// The provider has let a link down. The second time for one peer, the endpoint fails: what it
  /// holds for the dead, or a connection that it never makes again, may be to blame.
  void complain(fi_addr_t peer, const std::string& trouble);
  /// It is of no more use, and its links have to move to another.
  void fail(std::string trouble);
  [[nodiscard]] const std::string& trouble() const { return trouble_; }

 private:
  class Turn;

  Status open_queue();
  Status enable();
  Buffer* take_or_register();
  void await_messages();
  void complete(void* context, Harvest& harvest, bool whole);
  void take_error(Harvest& harvest);

  const Provider& provider_;
  const Library& library_;
  const std::uint64_t forks_;
  Pool pool_;
  fid_fabric* fabric_ = nullptr;
  fid_domain* domain_ = nullptr;
  fid_av* table_ = nullptr;
  fid_cq* queue_ = nullptr;
  fid_ep* endpoint_ = nullptr;
  int fd_ = -1;

  std::string name_;
  std::map<std::string, fi_addr_t> peers_;
  std::set<fi_addr_t> suspects_;
  std::size_t sends_ = 0;  ///< Buffers that the provider has.
  std::size_t receives_ = 0;
  std::string trouble_;

  // On the shm provider:
  std::string file_;  ///< Until it is removed.
  std::unique_ptr<Turnstile> turnstile_;
};

}  // namespace standfast::transport::fabric
