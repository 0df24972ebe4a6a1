#include "channel/greeting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "wire/messages.hpp"
#include "wire/packing.hpp"

namespace standfast::channel {
namespace {

constexpr std::size_t kShownBytes = 100;  // More of a peer's text is left out of messages.

std::string ascii_excerpt(std::string_view text) {
  std::string shown(text.substr(0, kShownBytes));
  std::replace_if(
      shown.begin(), shown.end(), [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return text.size() > kShownBytes ? shown + "..." : shown;
}

std::string token_for(Greeting greeting, const transport::Link& link, bool by_dialler) {
  greeting.token = by_dialler ? "dials" : "answers";
  const Bytes claim = wire::encode(greeting);
  return link.token({reinterpret_cast<const char*>(claim.data()), claim.size()});
}

}  // namespace

Bytes seal(Greeting greeting, const transport::Link& link, bool dialled) {
  greeting.token = token_for(greeting, link, dialled);
  Bytes bytes = wire::encode(greeting);
  const Envelope envelope{.protocol = wire::kProtocol,
                          .size = static_cast<std::uint32_t>(bytes.size())};
  const auto front = std::as_bytes(std::span(&envelope, 1));
  bytes.insert(bytes.begin(), front.begin(), front.end());
  return bytes;
}

Result<Greeting> unseal(const Envelope& envelope, std::span<const std::byte> bytes,
                        const transport::Link& link, bool dialled, const std::string& job) {
  if (envelope.protocol != wire::kProtocol) {
    return Error(ErrorKind::excluded,
                 fmt::format("it speaks protocol {}, and this end speaks {}: install the same "
                             "version of Standfast on every host",
                             envelope.protocol, wire::kProtocol));
  }
  Greeting greeting;
  if (!wire::decode_into(bytes, greeting).ok() || greeting.from == PeerId{}) {
    return Error(ErrorKind::system, "its greeting is malformed");
  }
  // A link gets one try, and its tokens fit no other, so the time that this takes tells nothing.
  if (greeting.token != token_for(greeting, link, !dialled)) {
    return Error(ErrorKind::excluded, "it has another key, or belongs to another job");
  }
  greeting.name = ascii_excerpt(greeting.name);
  if (greeting.job != job) {
    return Error(ErrorKind::excluded,
                 fmt::format("it is {} of the job \"{}\", and this is the job \"{}\"",
                             greeting.name, ascii_excerpt(greeting.job), ascii_excerpt(job)));
  }
  return greeting;
}

}  // namespace standfast::channel
