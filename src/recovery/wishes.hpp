#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "recovery/events.hpp"

namespace standfast::recovery {

/// What has been asked of the job and has had no answer, and whether it is paused.
class Wishes {
 public:
  explicit Wishes(Effects& effects) : effects_(effects) {}

  void add(const Wished& wished) {
    if (wished.wish == Wish::proceed) {
      deny(Wish::pause, "the job was told to continue first");
      paused_ = false;
    } else if (wished.wish == Wish::pause) {
      deny(Wish::proceed, "the job was told to pause again");
      paused_ = true;
    }
    open_[wished.wish].insert(wished.ranks.begin(), wished.ranks.end());
    if (wished.wish == Wish::dump && reason_.empty()) reason_ = wished.reason;
  }

  [[nodiscard]] bool has(Wish wish) const { return open_.contains(wish); }
  [[nodiscard]] bool paused() const { return paused_; }
  /// Whether the ranks are to hold.
  [[nodiscard]] bool hold() const { return paused_ || open_.size() > open_.count(Wish::proceed); }
  /// For the dump.
  [[nodiscard]] const std::string& reason() const { return reason_; }
  [[nodiscard]] const std::set<Rank>& ranks(Wish wish) const { return open_.at(wish); }

  /// It comes true with the next view.
  void enact(Wish wish) {
    open_.erase(wish);
    enacted_.insert(wish);
  }

  void withdraw(Wish wish) { open_.erase(wish); }

  void grant(Wish wish, Step step) {
    if (open_.erase(wish) > 0) effects_.emplace_back(Granted{wish, step});
  }

  /// One answer serves all wishes of a kind, so it waits for any that came meanwhile.
  void grant_enacted(Step step) {
    for (const Wish wish : std::exchange(enacted_, {})) {
      if (!has(wish)) effects_.emplace_back(Granted{wish, step});
    }
  }

  void deny(Wish wish, const std::string& reason) {
    if (open_.erase(wish) + enacted_.erase(wish) > 0) effects_.emplace_back(Denied{wish, reason});
  }

  void deny_all(const std::string& reason) {
    while (!open_.empty()) deny(open_.begin()->first, reason);
    while (!enacted_.empty()) deny(*enacted_.begin(), reason);
  }

  SF_FIELDS(open_, enacted_, paused_, reason_)

 private:
  Effects& effects_;
  std::map<Wish, std::set<Rank>> open_;
  std::set<Wish> enacted_;
  bool paused_ = false;
  std::string reason_;
};

}  // namespace standfast::recovery
