#include "recovery/counsel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace standfast::recovery {
namespace {

Choice refusal(std::string reason) { return {0, std::nullopt, {}, std::move(reason)}; }

Choice checked(Choice choice, const Offer& offer, std::span<const Rank> members) {
  if (!choice.strategy) return refusal(choice.reason.empty() ? "refused" : choice.reason);
  if (*choice.strategy > Strategy::exit) return refusal("picked no known strategy");
  if (std::ranges::count(offer.strategies, *choice.strategy) == 0)
    return refusal(fmt::format("picked {}, which was not offered", name_of(*choice.strategy)));
  for (const Rank rank : choice.faulty) {
    if (!std::ranges::binary_search(members, rank))
      return refusal(fmt::format("named rank {}, which the job does not have", number(rank)));
  }
  return choice;
}

}  // namespace

void Counsel::hear(const Advised& news) {
  present_ = news.present;
  withdraw();
}

void Counsel::hear(const Choice& choice) {
  if (due_ && choice.offer == offers_ && !choice_) choice_ = choice;
}

void Counsel::withdraw() {
  due_.reset();
  choice_.reset();
}

std::optional<Choice> Counsel::consult(Instant now, Offer offer, std::span<const Rank> members,
                                       Effects& out) {
  if (!due_) {
    due_ = now + patience_;
    offer.id = ++offers_;
    offer.incidents = incidents_;
    out.emplace_back(std::move(offer));
    return std::nullopt;
  }
  if (!choice_ && now < *due_) return std::nullopt;
  Choice choice = choice_ ? checked(*choice_, offer, members)
                          : refusal("did not answer within " + name_duration(patience_));
  withdraw();
  return choice;
}

}  // namespace standfast::recovery
