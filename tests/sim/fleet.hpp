// The control traffic of a job with too many hosts for each to have a ledger.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "sim/company.hpp"
#include "sim/understudy.hpp"

namespace standfast::sim {

/// Hosts in lock-step: what is sent in one round arrives in the next, and so does a rank's answer
/// to its agent. The first host is the controller, and runs the production Delegate. The others are
/// understudies, which are handed the orders of its ledger as they learn of each decree.
class Fleet {
 public:
  static constexpr std::size_t kRanksPerHost = 8;
  static constexpr std::size_t kRoundsPerBeat = 10;

  enum class Followers : std::uint8_t { understudies, delegates };

  /// Between hosts, from the start of a phase until nothing is under way.
  struct Traffic {
    std::size_t rounds = 0;  ///< Only until the phase has reached its goal on every host.
    std::size_t decrees = 0;
    std::size_t messages = 0;
    std::size_t bytes_in = 0;  ///< To the controller.
    std::size_t bytes_out = 0;

    bool operator==(const Traffic&) const = default;
  };
  struct Cost {
    Traffic traffic;
    /// Of this thread, in the controller's Delegate and its listener, which only takes notes.
    Duration cpu{};
  };

  Fleet(std::size_t hosts, Followers followers);
  Fleet(const Fleet&) = delete;
  Fleet& operator=(const Fleet&) = delete;
  Fleet(Fleet&&) = delete;
  Fleet& operator=(Fleet&&) = delete;
  ~Fleet() = default;

  // These throw if they do not reach their goal.

  /// From the first knock until every rank is greeted.
  Cost start();
  void open_loop();
  /// From the kill until every host knows that the job has recovered.
  Cost repair(Rank victim);

  /// Of a host that has a Delegate.
  [[nodiscard]] const recovery::Ledger& ledger(std::size_t host = 0) const {
    return hosts_[host].delegate->ledger();
  }
  /// All that the controller's ledger has ordered.
  [[nodiscard]] const std::deque<recovery::Order>& orders() const { return orders_; }

 private:
  struct Member {
    Company company;
    std::unique_ptr<recovery::Delegate> delegate{};
    std::optional<Understudy> understudy{};
  };
  /// It is kept and decoded once, however many hosts it goes to.
  struct Content {
    Bytes bytes;
    std::optional<recovery::Talk> talk{};
  };
  struct Letter {
    std::size_t from = 0;
    std::shared_ptr<Content> content;
  };
  /// The orders of one decree, by the host that they concern.
  using Docket = std::vector<std::vector<const recovery::Order*>>;

  recovery::Delegate::Listener delegate_listener(std::size_t host);
  Understudy::Listener understudy_listener(std::size_t host);
  void post(std::size_t from, std::size_t to, const Bytes& bytes);
  void file_orders();

  Cost run_until(const std::function<bool(const Company&)>& goal);
  void run_round(bool beat);
  void serve(Member& host, const std::vector<Letter>& letters, bool beat);

  std::deque<Member> hosts_;
  std::vector<std::vector<Letter>> mail_;  ///< For the next round, by addressee.
  std::shared_ptr<Content> last_sent_;     ///< By the controller.
  std::deque<recovery::Order> orders_;
  std::vector<std::size_t> decree_ends_;  ///< In `orders_`, by slot.
  std::vector<Docket> dockets_;           ///< By slot.
  Instant now_;
  Cost cost_;
};

}  // namespace standfast::sim
