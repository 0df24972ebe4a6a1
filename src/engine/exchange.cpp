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

constexpr std::size_t kAllData = 64 * limits::kKiB;  // A result may have to fit a control message.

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

bool Exchange::carries(const Operation& operation) const {
  if (has_tables(operation.signature)) return false;
  if (operation.bytes == 0) return true;
  const wire::Traits& traits = operation.traits();
  const bool same_for_all =
      traits.pattern == Pattern::broadcast ||
      (!traits.rooted && (traits.pattern == Pattern::gather || traits.pattern == Pattern::reduce));
  return same_for_all && !operation.combine && operation.bytes <= Notice::kDataBytes &&
         operation.bytes * place_.size <= kAllData;
}

void Exchange::post(const Operation& operation) {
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

  // Peers are polling the first line, so it is written last and all at once.
  const std::size_t bytes = carries(operation) ? operation.input.size() : 0;
  const std::size_t head = std::min(bytes, Notice::kDataInFirstLine);
  if (bytes > head) std::memcpy(&own.data[head], &operation.input[head], bytes - head);
  if (head > 0) std::memcpy(own.data.data(), operation.input.data(), head);
  own.signature = operation.signature;
  board_.share(&own.signature, sizeof own.signature + bytes);
  board_.publish(own.sequence, number(operation.sequence));
}

std::optional<Rank> Exchange::awaited(const Operation& operation) {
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
  if (!operation.output.empty())
    assemble(operation.signature, operation.input.data(), operation.output.data());
}

Bytes Exchange::recall() {
  const Notice& own = notice(index_of(place_.rank), delivered_);
  const bool gathers = wire::traits_of(own.signature.kind).pattern == Pattern::gather;
  Bytes output((gathers ? place_.size : 1) * delivered_bytes_);
  if (!output.empty()) assemble(own.signature, own.data.data(), output.data());
  return output;
}

void Exchange::assemble(const wire::Signature& signature, const std::byte* own, std::byte* output) {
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
