#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "recovery/events.hpp"

namespace standfast::recovery {

/// The faults of the present view, and the talk with an orchestrator about them.
class Counsel {
 public:
  explicit Counsel(Duration patience) : patience_(patience) {}

  void note(Incident incident) { incidents_.push_back(std::move(incident)); }
  [[nodiscard]] const std::vector<Incident>& incidents() const { return incidents_; }
  /// The view is over.
  void close() { incidents_.clear(); }

  void hear(const Advised& news);
  void hear(const Choice& choice);
  /// The open offer no longer holds.
  void withdraw();

  /// Whether it is for the orchestrator to decide.
  [[nodiscard]] bool wanted() const { return present_ && !incidents_.empty(); }
  /// Makes the offer, unless one is open. Once it is answered, returns a choice that was offered
  /// and names only `members`, or else a refusal, as which silence counts too.
  std::optional<Choice> consult(Instant now, Offer offer, std::span<const Rank> members,
                                Effects& out);

  SF_FIELDS(patience_, present_, incidents_, offers_, due_, choice_)

 private:
  Duration patience_;
  bool present_ = false;
  std::vector<Incident> incidents_;
  std::uint64_t offers_ = 0;
  std::optional<Instant> due_;  ///< While an offer is open.
  std::optional<Choice> choice_;
};

}  // namespace standfast::recovery
