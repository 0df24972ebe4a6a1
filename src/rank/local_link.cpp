#include "rank/local_link.hpp"

#include <unistd.h>

#include "base/overloaded.hpp"

namespace standfast::rank {

LocalLink::LocalLink() {
  controller_.step({}, recovery::Seated{Rank{0}, {os::host_name(), ::getpid()}});
  controller_.step({}, recovery::Joined{Rank{0}});
}

void LocalLink::serve(const wire::FromRank& message) {
  if (const auto* query = std::get_if<wire::Query>(&message)) {
    for (const store::Reply& reply : table_.serve(Rank{0}, *query)) handler_({reply.answer, {}});
    return;
  }
  const auto install = [&](const recovery::Install& order) {
    wire::Repair repair = order.repair;
    repair.layout = wire::Layout::alone(os::host_name(), 1);
    Delivery delivery{repair, {}};
    const Result<os::Fd>& board = stock_.get(order.repair.world, 1, false);
    if (board.ok()) delivery.files.push_back(board.value().duplicate());
    handler_(std::move(delivery));
  };
  const auto give_up = [&](const recovery::Unrepaired& order) {
    handler_({wire::Refusal{order.cause}, {}});
  };
  for (const recovery::Effect& effect : controller_.step({}, recovery::Heard{Rank{0}, message})) {
    std::visit(Overloaded{[&](const recovery::Send& order) { handler_({order.message, {}}); },
                          [&](const recovery::Grant& order) { grant(order); },
                          [&](const recovery::Dissolve& order) { stock_.drop(order.group); },
                          install, give_up, [](const auto&) {}},
               effect);
  }
}

void LocalLink::grant(const recovery::Grant& order) {
  wire::Granted granted = order.granted;
  std::vector<os::Fd> files;
  const Result<os::Fd>& memory = stock_.get(granted.group, 1, order.mail);
  if (memory.ok()) {
    files.push_back(memory.value().duplicate());
  } else {
    granted.failure = wire::to_failure(memory.error());
  }
  handler_({granted, std::move(files)});
}

}  // namespace standfast::rank
