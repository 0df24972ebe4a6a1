#include "standfast/group.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/try.hpp"
#include "rank/membership.hpp"
#include "rank/meter.hpp"
#include "rank/opening.hpp"

namespace standfast {
namespace {

using engine::Message;
using engine::Messenger;

Result<Envelope> envelope_of(const Status& status, const Message& message) {
  SF_TRY(status);
  return message.envelope;
}

bool send_now(rank::Membership& group, const rank::Membership::Ties& ties, const Input& data,
              int to, std::uint64_t tag) {
  return group.hasten(true, ties, [&](Messenger& m) { return m.send_now(data, to, tag); });
}

/// Whether the error broke the group, where a disagreement leaves it whole.
bool is_breakage(const Error& error) {
  return !error.ranks().empty() && error.kind() != ErrorKind::mismatch &&
         error.kind() != ErrorKind::invalid_argument;
}

}  // namespace

int Group::rank() const { return number(membership_->place().rank); }

int Group::size() const { return static_cast<int>(membership_->place().size); }

std::vector<int> Group::world_ranks() const {
  std::vector<int> ranks;
  for (const Rank member : membership_->station().members()) ranks.push_back(number(member));
  return ranks;
}

std::string Group::name() const { return membership_->station().name; }

Status Group::run(const Call& call) const { return membership_->run(call, ties_); }

Work Group::start(const Call& call) const { return membership_->start(call, ties_); }

Status Group::send(Input data, int to, std::uint64_t tag, std::optional<Seconds> timeout) const {
  if (!timeout && send_now(*membership_, ties_, data, to, tag)) return {};
  Message message(data, to, tag, timeout, membership_->place());
  return membership_->run(message, ties_);
}

Status Group::inject(Input data, int to, std::uint64_t tag) const {
  if (send_now(*membership_, ties_, data, to, tag)) return {};
  Message message(data, to, tag, std::nullopt, membership_->place());
  message.limit_to_inject();
  return membership_->run(message, ties_);
}

Result<Envelope> Group::recv(Output data, const Match& match,
                             std::optional<Seconds> timeout) const {
  Envelope envelope;
  const auto attempt = [&](Messenger& m) { return m.receive_now(data, match, envelope); };
  if (!timeout && membership_->hasten(false, ties_, attempt)) return envelope;
  Message message(wire::Kind::recv, data, match, timeout, membership_->place());
  return envelope_of(membership_->run(message, ties_), message);
}

Work Group::start_send(Input data, int to, std::uint64_t tag,
                       std::optional<Seconds> timeout) const {
  return membership_->start(std::make_unique<Message>(data, to, tag, timeout, membership_->place()),
                            ties_);
}

Work Group::start_recv(Output data, const Match& match, std::optional<Seconds> timeout) const {
  return membership_->start(
      std::make_unique<Message>(wire::Kind::recv, data, match, timeout, membership_->place()),
      ties_);
}

Result<Envelope> Group::probe(const Match& match, std::optional<Seconds> timeout) const {
  Message message(wire::Kind::probe, {}, match, timeout, membership_->place());
  return envelope_of(membership_->run(message, nullptr), message);
}

Result<std::optional<Envelope>> Group::try_probe(const Match& match) const {
  Message message(wire::Kind::probe, {}, match, std::nullopt, membership_->place());
  if (!membership_->look(message)) return std::optional<Envelope>();
  SF_TRY(message.status);
  return std::optional(message.envelope);
}

Result<Window> Group::window(Output memory, const std::optional<Counter>& counter,
                             const Options& options, std::string_view refusal) const {
  auto opening = std::make_shared<rank::Opening>(membership_, counter ? counter->meter_ : nullptr);
  SF_TRY(opening->open(memory, options, refusal));
  return Window(std::move(opening), membership_, ties_);
}

Group Group::endpoint(const Counters& counters) const {
  engine::Ties ties = ties_ ? *ties_ : engine::Ties();
  const auto tie = [&](std::shared_ptr<engine::Tally>& place, const std::optional<Counter>& to) {
    if (!to) return;
    to->meter_->fed_by(membership_->post());
    place = to->meter_;
  };
  tie(ties.local, counters.local);
  tie(ties.remote, counters.remote);
  return Group(membership_, std::make_shared<const engine::Ties>(std::move(ties)));
}

Group Group::when(const Counter& counter, std::uint64_t threshold) const {
  engine::Ties ties = ties_ ? *ties_ : engine::Ties();
  ties.trigger = counter.meter_;
  ties.threshold = threshold;
  return Group(membership_, std::make_shared<const engine::Ties>(std::move(ties)));
}

Result<Group> Group::context() const {
  auto made = membership_->derive_context();
  SF_TRY(made);
  return Group(std::move(made).value());
}

Status Group::on_failure(std::function<void(const Error&)> handler) const {
  return membership_->on_failure(std::move(handler));
}

Result<Group> Group::subgroup(std::span<const int> ranks, std::string_view name) const {
  const auto refuse = [&](const std::string& reason) {
    return Error(ErrorKind::invalid_argument,
                 fmt::format("subgroup of group \"{}\": {}", this->name(), reason));
  };
  if (name.size() > limits::kLabelBytes)
    return refuse(fmt::format("the name has more than {} bytes", limits::kLabelBytes));
  const std::vector<Rank> all = membership_->station().members();
  std::set<int> seen;
  std::vector<Rank> members;
  for (const int member : ranks) {
    if (member < 0 || member >= std::ssize(all))
      return refuse(fmt::format("rank {} is not one of the {} ranks", member, all.size()));
    if (!seen.insert(member).second) return refuse(fmt::format("rank {} is listed twice", member));
    members.push_back(all[index_of(Rank{member})]);
  }
  if (!seen.contains(rank()))
    return refuse(fmt::format("only its members call it, and rank {} is none", rank()));
  auto made = membership_->derive(std::move(members), false, std::string(name));
  SF_TRY(made);
  return Group(std::move(made).value());
}

Result<std::optional<Group>> Group::split(std::optional<std::int64_t> color, std::int64_t key,
                                          const Options& options, std::string_view refusal) const {
  struct Choice {
    std::int64_t takes_part;
    std::int64_t color;
    std::int64_t key;
  };
  const Choice own{color ? 1 : 0, color.value_or(0), key};
  std::vector<Choice> all(static_cast<std::size_t>(size()));
  Call call{.kind = Collective::allgather,
            .input = std::span(&own, 1),
            .output = all,
            .options = options,
            .refusal = refusal};
  if (call.options.label.empty()) call.options.label = "split";
  SF_TRY(membership_->run(call));
  if (!color) return std::optional<Group>();

  std::vector<int> ranks;
  for (int peer = 0; peer < size(); ++peer) {
    if (all[peer].takes_part != 0 && all[peer].color == *color) ranks.push_back(peer);
  }
  std::ranges::stable_sort(ranks, {}, [&](int peer) { return all[peer].key; });
  Result<Group> made = subgroup(ranks);
  SF_TRY(made);
  return std::optional(std::move(made).value());
}

Result<Group> Group::shrink() const {
  auto made = membership_->derive(membership_->station().members(), true, "");
  SF_TRY(made);
  return Group(std::move(made).value());
}

Result<std::uint64_t> Group::agree(std::uint64_t flags, const Options& options,
                                   std::string_view refusal) const {
  // Each try has one outcome on all survivors, so all shrink and try again together.
  Group group(membership_);
  for (bool first = true;; first = false) {
    std::uint64_t agreed = 0;
    Call call{Collective::allreduce,
              std::span(&flags, 1),
              std::span(&agreed, 1),
              Op::bit_and,
              0,
              options,
              refusal};
    if (call.options.label.empty()) call.options.label = "agree";
    const Status outcome = group.run(call);
    if (outcome.ok()) return agreed;
    // Shrinking drops only the lost, so it would not help twice against a rank that is late.
    if (!is_breakage(outcome.error()) ||
        (!first && outcome.error().kind() != ErrorKind::peer_failed))
      return outcome.error();
    Result<Group> rest = group.shrink();
    SF_TRY(rest);
    group = std::move(rest).value();
  }
}

void Group::abort(std::string_view reason) const {
  membership_->abort(reason.empty() ? "aborted the group"
                                    : "aborted the group: " + std::string(reason));
}

}  // namespace standfast
