#include "engine/exchange.hpp"

#include <algorithm>
#include <cstring>

#include "engine/disagreement.hpp"
#include "kernels/reduce.hpp"

namespace standfast::engine {
namespace {

using transport::Notice;
using transport::Text;

template <std::size_t Capacity>
void write(const transport::Board& board, Text<Capacity>& text, std::string_view value) {
  text.size = static_cast<std::uint32_t>(value.copy(text.letters.data(), Capacity));
  board.share(&text, sizeof text);
}

template <std::size_t Capacity>
std::string read(const Text<Capacity>& text) {
  return {text.letters.data(), std::min<std::size_t>(text.size, Capacity)};
}

}  // namespace

void Exchange::post(const Operation& operation) {
  Notice& own = notice(index_of(place_.rank), operation.sequence);
  if (operation.signature.label != 0) write(board_, own.label, operation.label);
  if (operation.signature.refused) write(board_, own.refusal, operation.refusal);

  // Peers are polling the first line, so it is written last and all at once.
  const std::size_t bytes = operation.input != nullptr && carries(operation) ? operation.bytes : 0;
  const std::size_t head = std::min(bytes, Notice::kDataInFirstLine);
  if (bytes > head) std::memcpy(&own.data[head], operation.input + head, bytes - head);
  if (head > 0) std::memcpy(own.data.data(), operation.input, head);
  own.signature = operation.signature;
  board_.share(&own.signature, sizeof own.signature + bytes);
  board_.publish(own.sequence, number(operation.sequence));

  heard_ = 0;
  agreed_ = !operation.signature.refused;
}

std::optional<Rank> Exchange::awaited(const Operation& operation) {
  for (; heard_ < place_.size; ++heard_) {
    if (rank_at(heard_) == place_.rank) continue;
    const Notice& theirs = notice(heard_, operation.sequence);
    if (theirs.sequence.read() != number(operation.sequence)) return rank_at(heard_);
    agreed_ = agreed_ && theirs.signature == operation.signature;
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
    by_rank.push_back({theirs.signature, theirs.signature.label != 0 ? read(theirs.label) : "",
                       theirs.signature.refused ? read(theirs.refusal) : ""});
  }
  return explain_disagreement(sequence, by_rank);
}

void Exchange::deliver(const Operation& operation) {
  if (operation.output == nullptr) return;
  assemble(operation.signature, operation.sequence, operation.input, operation.output);
}

Bytes Exchange::recall(Sequence sequence) {
  const Notice& own = notice(index_of(place_.rank), sequence);
  const std::size_t parts = own.signature.kind == wire::Kind::allgather ? place_.size : 1;
  Bytes output(parts * own.signature.count * size_of(own.signature.type));
  assemble(own.signature, sequence, own.data.data(), output.data());
  return output;
}

void Exchange::assemble(const wire::Signature& signature, Sequence sequence, const std::byte* own,
                        std::byte* output) {
  const std::size_t bytes = signature.count * size_of(signature.type);
  if (bytes == 0) return;
  for (std::size_t rank = 0; rank < place_.size; ++rank) {
    inputs_[rank] = rank_at(rank) == place_.rank ? own : notice(rank, sequence).data.data();
  }
  if (wire::reduces(signature.kind)) {
    kernels::reduce({signature.type, signature.op, inputs_, signature.count, output});
  } else if (wire::has_root(signature.kind)) {
    std::memcpy(output, inputs_[index_of(Rank{signature.root})], bytes);
  } else {
    for (std::size_t rank = 0; rank < place_.size; ++rank) {
      std::memmove(output + (rank * bytes), inputs_[rank], bytes);
    }
  }
}

}  // namespace standfast::engine
