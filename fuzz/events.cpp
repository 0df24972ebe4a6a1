// Events files, all the way to a timeline and a trace. A form feed stands between two files.

#include "cli/report/events.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/limits.hpp"
#include "cli/report/formats.hpp"
#include "cli/utf8.hpp"
#include "parser.hpp"

namespace standfast::fuzz {
namespace {

using namespace cli::report;

void check(const Timeline& timeline) {
  SF_CHECK(timeline.ranks.size() <= limits::kRanks);
  for (const std::vector<Holding>& holders : timeline.ranks) {
    double last = 0;
    for (const Holding& holder : holders) {
      SF_CHECK(last <= holder.from && holder.from <= holder.to && holder.to <= timeline.length);
      last = holder.to;
    }
  }
  double last = 0;
  for (const Incident& incident : timeline.incidents) {
    SF_CHECK(last <= incident.from && incident.from <= incident.to);
    SF_CHECK(std::ranges::is_sorted(incident.phases, {}, &Phase::to));
    for (const Rank rank : incident.ranks) SF_CHECK(index_of(rank) < limits::kRanks);
    last = incident.to;
  }
  SF_CHECK(last <= timeline.length);
}

bool read_events(std::string_view input) {
  std::vector<Log> logs;
  while (!input.empty() && logs.size() < 3) {
    Result<Log> log = parse_events("events", cut(input, '\f'));
    if (!log.ok()) return false;
    logs.push_back(std::move(log).value());
  }
  const Result<History> history = merge(std::move(logs));
  if (!history.ok()) return false;
  const Timeline timeline = lay_out(history.value());
  check(timeline);
  const std::string trace = trace_of(history.value(), timeline);
  SF_CHECK(cli::mend_utf8(trace) == trace);
  return true;
}

std::string file_of(int agent, double time) {
  const std::string job = fmt::format(R"("job","id":"j","ranks":2,"host":"a","agent":{})", agent);
  std::string text;
  for (const char* event : {
           job.c_str(),
           R"("started","rank":1,"pid":7)",
           R"("fault","rank":1,"pid":7,"cause":"was killed","operations":["barrier"])",
           R"("decision","ranks":[1],"error":"lost")",
           R"("replaced","rank":1,"pid":8,"warm":true)",
           R"("repair","origin":"peers")",
           R"("recovered","step":4,"seconds":0.5,"planned":false)",
           R"("reported","rank":0,"text":"é")",
           R"("dropped","rank":0)",
           R"("exit","status":0)",
       })
    text += fmt::format("{{\"time\":{},\"event\":{}}}\n", time += 0.25, event);
  return text;
}

const Parser kEvents{"events", read_events, [] {
                       return Seeds{file_of(1, 0) + "{\"ti", file_of(1, 0) + "\f" + file_of(2, 3)};
                     }};

}  // namespace
}  // namespace standfast::fuzz
