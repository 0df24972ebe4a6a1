#include <cmath>

#include "cli/json.hpp"
#include "cli/pages.hpp"
#include "cli/report/formats.hpp"

namespace standfast::cli::report {
namespace {

constexpr std::string_view kPlaceOfData = "{\"data\": null}";

/// To a microsecond, which is shorter to write.
double rounded(double seconds) { return std::round(seconds * 1e6) / 1e6; }

Json json_of(const std::vector<Holding>& holders) {
  Json list = Json::array();
  for (const Holding& holder : holders) {
    list.push_back({{"from", rounded(holder.from)},
                    {"to", rounded(holder.to)},
                    {"pid", holder.pid},
                    {"host", holder.host},
                    {"replacement", holder.replacement},
                    {"fate", holder.fate}});
  }
  return list;
}

Json json_of(const Incident& incident) {
  Json phases = Json::array();
  for (const Phase& phase : incident.phases)
    phases.push_back({{"milestone", phase.milestone}, {"to", rounded(phase.to)}});
  return {{"from", rounded(incident.from)},
          {"to", rounded(incident.to)},
          {"phases", phases},
          {"ranks", incident.ranks},
          {"causes", incident.causes},
          {"strategy", incident.strategy},
          {"origin", incident.origin},
          {"step", or_null(incident.step)},
          {"planned", incident.planned}};
}

Json json_of(const Event& event, double origin) {
  Json fields = Json::array();
  for (const Field& field : event.fields) fields.push_back(Json::array({field.name, field.text}));
  const std::vector<Rank>& about = event["rank"].ranks;
  return {{"time", rounded(event.time - origin)},
          {"name", event.name},
          {"source", event.source},
          {"rank", about.empty() ? Json() : Json(about.front())},
          {"fields", fields}};
}

Json list_of(const auto& items, const auto&... context) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(json_of(item, context...));
  return list;
}

}  // namespace

std::string page_of(const History& history, const Timeline& timeline) {
  const Json json{{"name", history.name},
                  {"id", history.id},
                  {"sources", history.sources},
                  {"notes", history.notes},
                  {"origin", timeline.origin},
                  {"length", rounded(timeline.length)},
                  {"ranks", list_of(timeline.ranks)},
                  {"incidents", list_of(timeline.incidents)},
                  {"events", list_of(history.events, timeline.origin)}};
  // Only a `<` can end the element that holds it.
  std::string data;
  for (const char c : dump(json))
    data += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  std::string page(report_page());
  return page.replace(page.find(kPlaceOfData), kPlaceOfData.size(), data);
}

}  // namespace standfast::cli::report
