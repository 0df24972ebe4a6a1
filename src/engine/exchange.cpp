#include "engine/exchange.hpp"

#include <algorithm>
#include <cstring>

#include "engine/disagreement.hpp"
#include "engine/traffic.hpp"
#include "kernels/reduce.hpp"

namespace standfast::engine {
namespace {

using transport::Notice;
using transport::Text;
using wire::Pattern;

constexpr std::size_t kAllData = 64 * limits::kKiB;  // That a rank reads from all notices.
// That a team's leader takes in. With more, dividing the work among all ranks is quicker.
constexpr std::size_t kTeamData = 2 * transport::Baton::kDataBytes;

template <std::size_t Capacity>
void write(const transport::Board& board, Text<Capacity>& text, std::string_view value) {
  text.size = static_cast<std::uint32_t>(value.copy(text.letters.data(), Capacity));
  board.share(&text, sizeof text);
}

template <std::size_t Capacity>
std::string read(const Text<Capacity>& text) {
  return {text.letters.data(), std::min<std::size_t>(text.size, Capacity)};
}

bool has_tables(const wire::Signature& signature) {
  return wire::traits_of(signature.kind).varied && !signature.refused;
}

}  // namespace

void Exchange::reset() {
  place_ = scope_.place;
  inputs_.resize(place_.size);
  relaying_ = false;
  relay_.reset();
  if (const std::optional<std::size_t> radix = board_.radix()) {
    const auto sight = [this](Rank rank) -> transport::Batons& {
      return board_.panel(rank).batons;
    };
    relayed_bytes_ =
        std::max(std::min(kTeamData / *radix, kReportedBytes / place_.size), Notice::kDataBytes);
    relay_.emplace(place_, *radix, sight, *board_.mirror());
  }
}

/// With a root, the others could have the result too, so each can hand it to a root that is behind.
bool Exchange::carries(const Operation& operation) const {
  if (has_tables(operation.signature)) return false;
  if (operation.bytes == 0) return true;
  const Pattern pattern = operation.traits().pattern;
  const bool whole = pattern == Pattern::broadcast || pattern == Pattern::reduce;
  if (operation.combine || (!whole && pattern != Pattern::gather)) return false;
  const std::size_t all = operation.bytes * place_.size;
  if (relay_) return (whole ? operation.bytes : all) <= relayed_bytes_;
  return operation.bytes <= Notice::kDataBytes && all <= kAllData;
}

void Exchange::post(const Operation& operation) {
  relay_ ? begin_relay(operation) : post_notice(operation);
}

void Exchange::begin_relay(const Operation& operation) {
  transport::Summary own{.signature = operation.signature, .agreed = !operation.signature.refused};
  if (has_tables(operation.signature)) {
    transport::Traffic& traffic = notice(index_of(place_.rank), operation.sequence).traffic;
    describe_traffic(operation, place_, traffic);
    own.balance = traffic.balance;
    own.longest = traffic.longest;
  }
  relay()->begin(own, operation.input.first(carries(operation) ? operation.input.size() : 0));
  relaying_ = true;
}

bool Exchange::advance_relay(const Operation& operation) {
  const bool moved = relay()->advance();
  if (relay()->awaited()) return moved;
  relaying_ = false;
  const transport::Summary& all = relay()->summary();
  heard_ = place_.size;
  agreed_ = all.agreed;
  balance_ = all.balance;
  longest_ = all.longest;
  if (!agreed()) post_notice(operation);
  return true;
}

void Exchange::post_notice(const Operation& operation) {
  heard_ = 0;
  agreed_ = !operation.signature.refused;
  balance_ = longest_ = 0;

  Notice& own = notice(index_of(place_.rank), operation.sequence);
  if (operation.signature.refused) write(board_, own.refusal, operation.refusal);
  if (operation.signature.details != 0) {
    own.element_bytes = operation.element_bytes;
    board_.share(&own.element_bytes, sizeof own.element_bytes);
    write(board_, own.label, operation.label);
  }
  if (has_tables(operation.signature)) {
    describe_traffic(operation, place_, own.traffic);
    board_.share(&own.traffic,
                 offsetof(transport::Traffic, flows) + (place_.size * sizeof(transport::Flow)));
    balance_ = own.traffic.balance;
    longest_ = own.traffic.longest;
  }

  // After a relay, whose data might not fit, it only shows a disagreement.
  const std::size_t bytes = !relay_ && carries(operation) ? operation.input.size() : 0;
  // Peers are polling the first line, so it is written last and all at once.
  const std::size_t head = std::min(bytes, Notice::kDataInFirstLine);
  if (bytes > head) std::memcpy(&own.data[head], &operation.input[head], bytes - head);
  if (head > 0) std::memcpy(own.data.data(), operation.input.data(), head);
  own.signature = operation.signature;
  board_.share(&own.signature, sizeof own.signature + bytes);
  board_.publish(own.sequence, number(operation.sequence));
}

std::optional<Rank> Exchange::awaited(const Operation& operation) {
  if (relaying_) return relay()->awaited();
  for (; heard_ < place_.size; ++heard_) {
    if (rank_at(heard_) == place_.rank) continue;
    const Notice& theirs = notice(heard_, operation.sequence);
    if (theirs.sequence.read() != number(operation.sequence)) return rank_at(heard_);
    agreed_ = agreed_ && theirs.signature == operation.signature;
    if (agreed_ && has_tables(operation.signature)) {
      balance_ += theirs.traffic.balance;
      longest_ = std::max<std::size_t>(longest_, theirs.traffic.longest);
    }
  }
  return std::nullopt;
}

std::vector<Rank> Exchange::absent(Sequence sequence) const {
  std::vector<Rank> ranks;
  for (std::size_t rank = 0; rank < place_.size; ++rank) {
    if (notice(rank, sequence).sequence.read() != number(sequence)) ranks.push_back(rank_at(rank));
  }
  return ranks;
}

bool Exchange::awaits_only_other_cores(Sequence sequence, unsigned core) const {
  if (board_.linked()) return false;
  transport::Mark& own = board_.panel(place_.rank).core;
  if (own.read() != core + 1) own.write(core + 1);
  for (std::size_t rank = heard_; rank < place_.size; ++rank) {
    if (board_.panel(rank_at(rank)).core.read() == core + 1 &&
        notice(rank, sequence).sequence.read() != number(sequence))
      return false;
  }
  return true;
}

Error Exchange::disagreement(Sequence sequence) const {
  std::vector<Arguments> by_rank;
  by_rank.reserve(place_.size);
  for (std::size_t rank = 0; rank < place_.size; ++rank) {
    const Notice& theirs = notice(rank, sequence);
    Arguments& arguments =
        by_rank.emplace_back(Arguments{theirs.signature, size_of(theirs.signature.type)});
    if (theirs.signature.refused) arguments.refusal = read(theirs.refusal);
    if (theirs.signature.details != 0) {
      arguments.element_bytes = theirs.element_bytes;
      arguments.label = read(theirs.label);
    }
    if (has_tables(theirs.signature)) {
      const auto flows = std::span(theirs.traffic.flows).first(place_.size);
      arguments.flows.assign(flows.begin(), flows.end());
    }
  }
  return explain_disagreement(scope_, sequence, by_rank);
}

void Exchange::deliver(const Operation& operation) {
  delivered_ = operation.sequence;
  delivered_bytes_ = operation.bytes;
  const bool gathers = operation.traits().pattern == Pattern::gather;
  result_bytes_ = (gathers ? place_.size : 1) * operation.bytes;
  if (!operation.output.empty())
    assemble(operation.signature, operation.input.data(), operation.output.data());
}

Bytes Exchange::recall() {
  const Notice& own = notice(index_of(place_.rank), delivered_);
  Bytes output(result_bytes_);
  if (!output.empty()) assemble(own.signature, own.data.data(), output.data());
  return output;
}

void Exchange::assemble(const wire::Signature& signature, const std::byte* own, std::byte* output) {
  if (relay_) {
    std::memcpy(output, relay_->data(), result_bytes_);
    return;
  }
  for (std::size_t rank = 0; rank < place_.size; ++rank) {
    inputs_[rank] = rank_at(rank) == place_.rank ? own : notice(rank, delivered_).data.data();
  }
  const Pattern pattern = wire::traits_of(signature.kind).pattern;
  if (pattern == Pattern::reduce) {
    kernels::reduce({signature.type, signature.op, inputs_, signature.count, output});
  } else if (pattern == Pattern::broadcast) {
    std::memcpy(output, inputs_[index_of(Rank{signature.root})], delivered_bytes_);
  } else {
    for (std::size_t rank = 0; rank < place_.size; ++rank) {
      std::memmove(output + (rank * delivered_bytes_), inputs_[rank], delivered_bytes_);
    }
  }
}

}  // namespace standfast::engine
