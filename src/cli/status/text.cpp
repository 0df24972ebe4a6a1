#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/printable.hpp"
#include "base/text.hpp"
#include "cli/display.hpp"
#include "cli/status/formats.hpp"

namespace standfast::cli {
namespace {

using insight::Picture;
using Row = std::vector<std::string>;

std::string table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t at = 0; at < row.size(); ++at)
      widths[at] = std::max(widths[at], row[at].size());
  }
  std::string text = "\n";
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t at = 0; at < row.size(); ++at)
      line += fmt::format("{:{}}  ", printable(row[at]), widths[at]);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string headline(const Picture& picture) {
  std::string text =
      fmt::format("{} (id {}): {}", picture.name, picture.id, name_of(picture.phase));
  if (picture.step) text += fmt::format(", at step {}", number(*picture.step));
  return printable(text) + '\n';
}

std::string list_stragglers(const Picture& picture) {
  std::string text;
  for (const insight::Straggler& each : picture.stragglers)
    text += fmt::format("rank {} {}\n", number(each.rank), each.deed());
  return text;
}

std::string host_table(const Picture& picture) {
  std::vector<Row> rows{{"HOST", "AGENT", "ROLE", "SPARES", "HOLDS"}};
  for (const insight::HostFacts& host : picture.hosts) {
    rows.push_back({host.name, std::to_string(host.agent),
                    fmt::format("{}{}{}", name_of(host.role), host.controller ? ", controller" : "",
                                host.answered ? "" : ", no answer"),
                    host.answered ? std::to_string(host.spares) : "-",
                    host.ranks.empty() ? "-" : name_ranks(host.ranks)});
  }
  return table(rows);
}

std::string rank_table(const Picture& picture) {
  std::vector<Row> rows{{"RANK", "HOST", "PID", "STATE", "STEP", "ACTIVITY"}};
  for (const insight::RankSight& rank : picture.ranks) {
    rows.push_back({std::to_string(number(rank.rank)), rank.host.empty() ? "-" : rank.host,
                    rank.pid != 0 ? std::to_string(rank.pid) : "-",
                    std::string(name_of(rank.state)),
                    rank.step ? std::to_string(number(*rank.step)) : "-", rank.activity});
  }
  return table(rows);
}

}  // namespace

std::string status_text(const Picture& picture) {
  std::uint64_t spares = 0;
  for (const insight::HostFacts& host : picture.hosts) spares += host.spares;
  std::string text = headline(picture) +
                     fmt::format("{} on {}, {}, {}, {}\n", counted(picture.ranks.size(), "rank"),
                                 counted(picture.hosts.size(), "host"), counted(spares, "spare"),
                                 counted(picture.chronicle.faults, "fault"),
                                 counted(picture.chronicle.repairs, "repair"));
  if (const std::optional<double> share = picture.yield.share()) {
    text += fmt::format("{:.1f}% of {:.0f} s in the loop went to useful steps\n", *share * 100,
                        seconds(picture.yield.elapsed));
  }
  text += list_stragglers(picture) + host_table(picture) + rank_table(picture);
  if (!picture.chronicle.latest.empty()) text += "\nThe last faults:\n";
  for (const std::string& fault : picture.chronicle.latest) text += "  " + printable(fault) + '\n';
  return text;
}

std::string why_text(const Picture& picture, bool everyone) {
  return headline(picture) + list_stragglers(picture) +
         insight::tell(picture.account, picture.ranks, everyone);
}

}  // namespace standfast::cli
