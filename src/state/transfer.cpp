#include "state/transfer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/try.hpp"
#include "kernels/checksum.hpp"
#include "wire/codec.hpp"

namespace standfast::state {
namespace {

class Transfer {
 public:
  Transfer(Context& context, engine::Place place, const wire::Repair& repair)
      : context_(context),
        place_(place),
        repair_(repair),
        receiving_(std::ranges::count(repair.sources, place.rank) == 0) {}

  Status run(State& state, bool& stopping) {
    wire::Manifest manifest{.stopping = stopping};
    Regions regions;
    if (!receiving_) {
      Replica replica = state.lend();
      manifest.description = std::move(replica.description);
      regions = std::move(replica.regions);
      manifest.sizes = sizes_of(regions);
    }
    SF_TRY(share(manifest));
    context_.reach(wire::Point::repair, repair_.step);
    if (!receiving_) return stream(regions);

    const Result<Regions> room = state.make_room(manifest.description);
    SF_TRY(room);
    SF_TRY(check_fit(sizes_of(room.value()), manifest.sizes));
    SF_TRY(stream(room.value()));
    stopping = manifest.stopping;
    return state.adopt();
  }

 private:
  static std::vector<std::uint64_t> sizes_of(const Regions& regions) {
    std::vector<std::uint64_t> sizes;
    for (const auto region : regions) sizes.push_back(region.size());
    return sizes;
  }

  static Status check_fit(const std::vector<std::uint64_t>& room,
                          const std::vector<std::uint64_t>& sent) {
    const auto [here, there] = std::ranges::mismatch(room, sent);
    if (here == room.end() && there == sent.end()) return {};
    return Error(ErrorKind::invalid_argument,
                 "the replicated state does not fit this replacement: " +
                     (room.size() != sent.size()
                          ? fmt::format("it has {} pieces, not {}", room.size(), sent.size())
                          : fmt::format("piece {} has {} bytes, not {}", here - room.begin(), *here,
                                        *there)));
  }

  Status pass(Rank from, Output data, bool wanted) {
    engine::Operation operation(wire::Kind::transfer, {.output = data, .root = number(from)},
                                place_);
    if (!wanted) operation.output = {};
    return context_.run(operation);
  }

  Status share(wire::Manifest& manifest) {
    Bytes encoded = wire::encode(manifest);
    std::uint64_t size = encoded.size();
    SF_TRY(pass(repair_.sources.front(), std::span(&size, 1), true));
    encoded.resize(size);
    SF_TRY(pass(repair_.sources.front(), encoded, true));
    Result<wire::Manifest> decoded = wire::decode<wire::Manifest>(encoded);
    SF_TRY(decoded);
    manifest = std::move(decoded).value();
    return {};
  }

  Status stream(const Regions& regions) {
    // A region's sender and a receiver each work out its checksum. The sum of the senders' lists,
    // with zeros for what others sent, is the list that the receiver must have.
    std::vector<std::uint64_t> own(regions.size());
    for (std::size_t index = 0; index < regions.size(); ++index) {
      const Rank sender = repair_.sources[index % repair_.sources.size()];
      SF_TRY(pass(sender, regions[index], receiving_));
      if (receiving_ || sender == place_.rank) own[index] = kernels::checksum(regions[index]);
    }
    std::vector<std::uint64_t> sent = receiving_ ? std::vector<std::uint64_t>(own.size()) : own;
    engine::Operation sum(wire::Kind::resume, {.input = sent, .output = sent}, place_);
    SF_TRY(context_.run(sum));
    if (receiving_ && sent != own) {
      return Error(ErrorKind::system, "the replicated state was damaged on its way here");
    }
    return {};
  }

  Context& context_;
  engine::Place place_;
  const wire::Repair& repair_;
  bool receiving_;
};

}  // namespace

Status transfer(Context& context, engine::Place place, const wire::Repair& repair, State& state,
                bool& stopping) {
  if (repair.sources.size() == place.size) return {};
  return Transfer(context, place, repair).run(state, stopping);
}

}  // namespace standfast::state
