#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "membership/view.hpp"
#include "wire/messages.hpp"

namespace standfast::membership {

/// Ends a view with one outcome for each of its operations. The first evidence begins it; it
/// gathers how far each survivor got, and then gives the verdict.
class Agreement {
 public:
  /// `running` are the ranks that have joined, and so may have completed something.
  Agreement(View view, std::set<Rank> running);

  void lose(Rank rank, const Fault& fault);
  void complain(Rank rank, const wire::Complaint& complaint);
  void report(Rank rank, const wire::Progress& progress);

  /// Those who have neither reported nor been lost.
  [[nodiscard]] const std::set<Rank>& awaited() const { return awaited_; }

  /// Once nobody is awaited.
  [[nodiscard]] wire::Verdict verdict() const;

 private:
  [[nodiscard]] wire::Failure cause() const;

  View view_;
  std::set<Rank> awaited_;
  std::map<Rank, wire::Progress> reports_;
  std::map<Rank, Fault> lost_;
  std::optional<wire::Failure> complaint_;
};

}  // namespace standfast::membership
