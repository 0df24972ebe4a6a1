#include "cli/report/events.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/limits.hpp"
#include "cli/json.hpp"
#include "cli/refuse.hpp"
#include "cli/utf8.hpp"

namespace standfast::cli::report {
namespace {

// A line with more is refused.
constexpr int kDepth = 16;
constexpr std::size_t kParts = 1024;  // Keys, objects and lists.

/// Keeps times, in microseconds too, within what a double holds exactly.
constexpr double kLatest = 9e9;

enum class Type : std::uint8_t { rank, ranks, size, whole, seconds, text };

struct Need {
  std::string_view event;
  const char* field;
  Type type;
};

constexpr auto kNeeds = std::to_array<Need>({
    {"job", "id", Type::text},
    {"job", "ranks", Type::size},
    {"started", "rank", Type::rank},
    {"started", "pid", Type::whole},
    {"replaced", "rank", Type::rank},
    {"replaced", "pid", Type::whole},
    {"fault", "rank", Type::rank},
    {"fault", "pid", Type::whole},
    {"fault", "cause", Type::text},
    {"reported", "rank", Type::rank},
    {"reported", "text", Type::text},
    {"injected", "rank", Type::rank},
    {"straggler", "rank", Type::rank},
    {"dropped", "rank", Type::rank},
    {"decision", "ranks", Type::ranks},
    {"recovered", "step", Type::whole},
    {"recovered", "seconds", Type::seconds},
    {"exit", "status", Type::whole},
});

bool is_time(const Json& value) {
  return value.is_number() && value.get<double>() >= 0 && value.get<double>() <= kLatest;
}

bool is_below(const Json& value, std::size_t bound) {
  return value.is_number_unsigned() && value.get<std::uint64_t>() < bound;
}

/// What the value should be, or nothing if it is that.
std::string lack_of(const Json& value, Type type) {
  const auto is_rank = [](const Json& each) { return is_below(each, limits::kRanks); };
  const auto unless = [](bool fits, const std::string& wanted) { return fits ? "" : wanted; };
  switch (type) {
    case Type::rank:
      return unless(is_rank(value), fmt::format("a rank below {}", limits::kRanks));
    case Type::ranks:
      return unless(value.is_array() && std::all_of(value.begin(), value.end(), is_rank),
                    fmt::format("a list of ranks below {}", limits::kRanks));
    case Type::size:
      return unless(is_below(value, limits::kRanks + 1),
                    fmt::format("a whole number up to {}", limits::kRanks));
    case Type::whole:
      return unless(value.is_number_integer(), "a whole number");
    case Type::seconds:
      return unless(is_time(value), "a number of seconds");
    case Type::text:
      return unless(value.is_string(), "text");
  }
  return {};
}

Field field_of(const std::string& name, const Json& value) {
  Field field{name, value.is_string() ? value.get<std::string>() : value.dump()};
  if (value.is_number()) field.number = value.get<double>();
  if (value.is_boolean()) field.number = value.get<bool>() ? 1 : 0;
  return field;
}

Result<Event> event_of(const Json& json) {
  const Json none;
  const auto get = [&](const char* key) -> const Json& {
    return json.contains(key) ? json[key] : none;
  };
  if (!get("event").is_string()) return refuse("this is no event: it has no name in \"event\"");
  if (!is_time(get("time"))) return refuse("an event needs \"time\", in Unix seconds");
  Event event{json["time"].get<double>(), json["event"].get<std::string>()};
  for (const auto& [name, value] : json.items()) {
    if (name != "time" && name != "event") event.fields.push_back(field_of(name, value));
  }
  for (const Need& need : kNeeds) {
    if (need.event != event.name) continue;
    const Json& value = get(need.field);
    if (const std::string wanted = lack_of(value, need.type); !wanted.empty())
      return refuse(fmt::format(R"("{}" needs "{}" to be {})", need.event, need.field, wanted));
    if (need.type != Type::rank && need.type != Type::ranks) continue;
    Field& field = *std::ranges::find(event.fields, need.field, &Field::name);
    // A number is a range of itself.
    for (const Json& rank : value) field.ranks.push_back(rank_at(rank.get<std::size_t>()));
  }
  return event;
}

/// The value is a discarded one if the line is not JSON.
Result<Json> parse_line(std::string_view line) {
  if (line.find('\0') != std::string_view::npos) return Json(Json::value_t::discarded);
  std::size_t parts = 0;
  bool within = true;
  const auto count = [&](int depth, Json::parse_event_t found, const Json& /*value*/) {
    using Found = Json::parse_event_t;
    if (found == Found::key || found == Found::object_start || found == Found::array_start) ++parts;
    within = within && depth <= kDepth && parts <= kParts;
    return within;
  };
  Json json = Json::parse(mend_utf8(line), count, false);
  if (within) return json;
  return refuse(fmt::format("an event has at most {} fields, {} deep", kParts, kDepth));
}

}  // namespace

const Field& Event::operator[](std::string_view field) const {
  static const Field none;
  const auto found = std::ranges::find(fields, field, &Field::name);
  return found == fields.end() ? none : *found;
}

Result<Log> parse_events(std::string_view path, std::string_view text) {
  Log log{std::string(path)};
  std::size_t number = 1;
  const auto here = [&](std::string_view reason) {
    return refuse(fmt::format("{}:{}: {}", path, number, reason));
  };
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    return here("this is UTF-16; save it as UTF-8");
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    const bool whole = line.size() < text.size();
    text.remove_prefix(line.size() + (whole ? 1 : 0));
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;

    const Result<Json> json = parse_line(line);
    if (!json.ok()) return here(json.error().message());
    log.cut = json.value().is_discarded() && !whole && line.starts_with('{');
    if (log.cut) break;
    if (!json.value().is_object()) return here("this line is not a JSON object");
    Result<Event> event = event_of(json.value());
    if (!event.ok()) return here(event.error().message());
    log.events.emplace_back(std::move(event).value()).line = number;
  }
  return log;
}

}  // namespace standfast::cli::report
