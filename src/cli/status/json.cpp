#include "cli/json.hpp"
#include "cli/status/formats.hpp"

namespace standfast::cli {
namespace {

Json json_of(const insight::HostFacts& host) {
  return {{"name", host.name},          {"agent", host.agent},
          {"role", name_of(host.role)}, {"controller", host.controller},
          {"answered", host.answered},  {"spares", host.spares},
          {"ranks", host.ranks}};
}

Json json_of(const insight::RankSight& rank) {
  return {{"rank", rank.rank},
          {"host", rank.host},
          {"pid", rank.pid},
          {"state", name_of(rank.state)},
          {"step", or_null(rank.step)},
          {"activity", rank.activity},
          {"operations", rank.operations},
          {"waited_seconds", seconds(rank.waited)},
          {"quiet_seconds", seconds(rank.quiet)},
          {"stack", or_null(rank.stack)}};
}

Json json_of(const insight::Straggler& straggler) {
  return {{"rank", straggler.rank},
          {"share", straggler.share},
          {"seconds_per_step", straggler.per_step ? Json(seconds(*straggler.per_step)) : Json()}};
}

Json json_of(const insight::Wait& wait) {
  return {{"ranks", wait.ranks}, {"operation", wait.operation}, {"awaited", wait.awaited}};
}

template <typename T>
Json list_of(const std::vector<T>& items) {
  Json list = Json::array();
  for (const T& item : items) list.push_back(json_of(item));
  return list;
}

}  // namespace

std::string status_json(const insight::Picture& picture) {
  const Json json{{"name", picture.name},
                  {"id", picture.id},
                  {"phase", name_of(picture.phase)},
                  {"view", picture.view},
                  {"step", or_null(picture.step)},
                  {"loop_seconds", seconds(picture.yield.elapsed)},
                  {"useful_share", or_null(picture.yield.share())},
                  {"faults", picture.chronicle.faults},
                  {"repairs", picture.chronicle.repairs},
                  {"last_faults", picture.chronicle.latest},
                  {"hosts", list_of(picture.hosts)},
                  {"ranks", list_of(picture.ranks)},
                  {"stragglers", list_of(picture.stragglers)},
                  {"waits", list_of(picture.account.waits)},
                  {"roots", picture.account.roots},
                  {"cycles", picture.account.cycles}};
  return dump(json) + '\n';
}

}  // namespace standfast::cli
