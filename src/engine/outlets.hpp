#pragma once

#include <optional>
#include <vector>

#include "base/try.hpp"
#include "transport/mail.hpp"

namespace standfast::engine {

/// A rank's ends of the lanes that lead from it, which messages, requests and replies share.
class Outlets {
 public:
  Outlets(const transport::Mail& mail, Rank self, std::size_t ranks)
      : mail_(mail), self_(self), lanes_(ranks) {}

  /// Opens it on first use. It stays where it is.
  Result<transport::Outlet*> to(Rank peer) {
    std::optional<transport::Outlet>& lane = lanes_[index_of(peer)];
    if (lane) return &*lane;
    const Result<transport::Outlet> opened = mail_.open(self_, peer);
    SF_TRY(opened);
    return &lane.emplace(opened.value());
  }

 private:
  const transport::Mail& mail_;
  Rank self_;
  std::vector<std::optional<transport::Outlet>> lanes_;
};

}  // namespace standfast::engine
