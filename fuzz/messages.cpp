// The control messages, of every type that the codec decodes. Greetings are with the links.

#include <array>
#include <set>

#include "agent/requests.hpp"
#include "insight/notes.hpp"
#include "invent.hpp"
#include "parser.hpp"
#include "recovery/delegate.hpp"
#include "state/portion.hpp"
#include "store/messages.hpp"
#include "wire/codec.hpp"

namespace standfast::fuzz {
namespace {

/// As the codec would send it on.
template <typename Message>
std::optional<std::string> recode(std::string_view input) {
  if constexpr (std::same_as<Message, recovery::Ledger>) {
    Message ledger;
    if (wire::decode_into(bytes_of(input), ledger).ok()) return text_of(wire::encode(ledger));
  } else if (const Result<Message> message = wire::decode<Message>(bytes_of(input)); message.ok()) {
    return text_of(wire::encode(message.value()));
  }
  return std::nullopt;
}

template <typename Message>
bool read(std::string_view input) {
  const std::optional<std::string> sent = recode<Message>(input);
  if (!sent) return false;
  SF_CHECK(recode<Message>(*sent) == sent);
  SF_CHECK(!recode<Message>(input.substr(0, input.size() - 1)));
  SF_CHECK(!recode<Message>(std::string(input) + '\0'));
  return true;
}

template <typename Message, int kCount>
Seeds sow() {
  std::mt19937_64 random(kCount);
  std::set<std::string> seeds;
  for (int made = 0; made < kCount; ++made) {
    Message message;
    invent(message, random);
    const std::string sent = text_of(wire::encode(message));
    SF_CHECK(recode<Message>(sent) == sent);
    seeds.insert(sent);
  }
  return {seeds.begin(), seeds.end()};
}

/// There are to be enough seeds to have each alternative of each variant.
template <typename Message, int kSeeds>
Parser parser_of(std::string_view name) {
  return {name, read<Message>, sow<Message, kSeeds>};
}

const std::array kParsers{
    parser_of<wire::FromRank, 300>("from-rank"),    parser_of<wire::ToRank, 300>("to-rank"),
    parser_of<wire::Record, 10>("set-up-record"),   parser_of<store::Request, 40>("store-request"),
    parser_of<store::Answer, 20>("store-answer"),   parser_of<store::Note, 50>("store-note"),
    parser_of<recovery::Talk, 300>("talk"),         parser_of<recovery::Entry, 3000>("entry"),
    parser_of<recovery::Ledger, 100>("ledger"),     parser_of<insight::Note, 50>("insight-note"),
    parser_of<insight::Picture, 20>("picture"),     parser_of<state::Portion, 20>("portion"),
    parser_of<agent::Request, 50>("agent-request"), parser_of<agent::Reply, 10>("agent-reply")};

}  // namespace
}  // namespace standfast::fuzz
