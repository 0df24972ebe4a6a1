#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "recovery/entries.hpp"

namespace standfast::recovery {

/// Complaints about ranks, each kept until their hosts have said what those are doing.
class Inquiries {
 public:
  struct Inquiry {
    entry::Said complaint;
    std::set<Rank> awaited;
    std::map<Rank, entry::Account> accounts{};
    SF_FIELDS(complaint, awaited, accounts)
  };

  void open(entry::Said complaint, std::set<Rank> awaited) {
    open_.push_back({std::move(complaint), std::move(awaited)});
  }

  void hear(const entry::Account& account) {
    for (Inquiry& inquiry : open_) {
      if (inquiry.awaited.erase(account.who.rank) > 0)
        inquiry.accounts.emplace(account.who.rank, account);
    }
  }

  /// Its holder is gone, and no account of it will come.
  void excuse(Rank rank) {
    for (Inquiry& inquiry : open_) inquiry.awaited.erase(rank);
  }

  std::optional<Inquiry> take_finished() {
    const auto found = std::ranges::find_if(open_, [](const auto& i) { return i.awaited.empty(); });
    if (found == open_.end()) return std::nullopt;
    Inquiry inquiry = std::move(*found);
    open_.erase(found);
    return inquiry;
  }

  SF_FIELDS(open_)

 private:
  std::vector<Inquiry> open_;
};

}  // namespace standfast::recovery
