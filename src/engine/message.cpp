#include "engine/message.hpp"

#include <fmt/core.h>

#include "engine/arguments.hpp"

namespace standfast::engine {

Message::Message(Input data, int to, std::uint64_t with_tag, std::optional<Seconds> limit,
                 Place place)
    : Task(wire::Kind::send), tag(with_tag) {
  try {
    check_rank("rank", to, place.size);
    peer = Rank{to};
    check_buffer("data", data);
    input = {static_cast<const std::byte*>(data.data), data.bytes()};
    timeout = checked_timeout(limit);
  } catch (const Objection& objection) {
    refusal = objection.what();
  }
}

Message::Message(wire::Kind of_kind, Output data, const Match& match, std::optional<Seconds> limit,
                 Place place)
    : Task(of_kind), tag(match.tag), ignore(match.ignore) {
  try {
    if (match.source) {
      check_rank("rank", *match.source, place.size);
      peer = Rank{*match.source};
    }
    check_buffer("buffer", data);
    output = {static_cast<std::byte*>(data.data), data.bytes()};
    timeout = checked_timeout(limit);
  } catch (const Objection& objection) {
    refusal = objection.what();
  }
}

void Message::limit_to_inject() {
  static_assert(kInjectBytes == kWholeBytes, "what goes at once is small enough");
  if (input.size() > kInjectBytes)
    refusal = fmt::format("it has {} bytes, and an inject takes {}", input.size(), kInjectBytes);
}

}  // namespace standfast::engine
