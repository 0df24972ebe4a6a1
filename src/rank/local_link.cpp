#include "rank/local_link.hpp"

#include <unistd.h>

#include "base/overloaded.hpp"
#include "wire/codec.hpp"

namespace standfast::rank {

LocalLink::LocalLink() : LocalLink(wire::Layout::alone(os::host_name(), 1)) {}

LocalLink::LocalLink(const wire::Layout& layout) : fences_(layout), keeper_(layout.hosts[0].id) {
  for (const store::News& news : fences_.recap()) keeper_.learn(news);
  controller_.step({}, recovery::Seated{Rank{0}, {os::host_name(), ::getpid()}});
  controller_.step({}, recovery::Joined{Rank{0}});
}

void LocalLink::serve(const wire::FromRank& message) {
  if (const auto* query = std::get_if<wire::Query>(&message)) {
    for (const store::Reply& reply : table_.serve(Rank{0}, *query)) handler_({reply.answer, {}});
    return;
  }
  if (const auto* parcel = std::get_if<wire::Parcel>(&message)) {
    serve_store(*parcel);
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

void LocalLink::serve_store(const wire::Parcel& parcel) {
  carry_out(keeper_.hear(Rank{0}, wire::decode<store::Request>(parcel.bytes).value()));
  for (const store::News& news : fences_.take()) carry_out(keeper_.learn(news));
}

void LocalLink::carry_out(const store::Chores& chores) {
  for (const store::Chore& chore : chores) {
    if (const auto* arrival = std::get_if<store::Arrival>(&chore)) fences_.arrive({}, *arrival);
    if (const auto* tell = std::get_if<store::Tell>(&chore))
      handler_({wire::Parcel{wire::encode(tell->answer)}, {}});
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
