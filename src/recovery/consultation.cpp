#include "recovery/consultation.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>
#include <stdexcept>
#include <utility>

#include "base/overloaded.hpp"
#include "base/printable.hpp"

namespace standfast::recovery::consultation {
namespace {

using Json = nlohmann::json;

std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// Fit for a message of one line.
std::string excerpt(std::string_view text, std::size_t longest) {
  return printable(text.substr(0, longest)) + (text.size() > longest ? "..." : "");
}

std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 100;
  return "'" + excerpt(text, kLongest) + "'";
}

void require(bool holds, const std::string& problem) {
  if (!holds) throw std::invalid_argument(problem);
}

template <typename Enum>
Enum named(const char* what, std::span<const std::string_view> names, const Json& name) {
  require(name.is_string(), std::string("the ") + what + " is not a string");
  const auto found = std::ranges::find(names, name.get<std::string>());
  require(found != names.end(),
          std::string("there is no ") + what + " " + quote(name.get<std::string>()));
  return static_cast<Enum>(found - names.begin());
}

/// The library's own conversion would take a fraction too, and wrap what does not fit.
template <typename Number>
Number whole(const Json& object, const std::string& key) {
  const Json& value = object.at(key);
  const bool fits =
      value.is_number_unsigned()
          ? std::in_range<Number>(value.get<std::uint64_t>())
          : value.is_number_integer() && std::in_range<Number>(value.get<std::int64_t>());
  require(fits, '"' + key + "\" is not a whole number");
  return value.get<Number>();
}

template <typename Message>
Result<Message> read(std::string_view line, Message (*interpret)(const Json&)) {
  try {
    const Json json = Json::parse(line, nullptr, false);
    require(json.is_object(), "it is not a JSON object");
    return interpret(json);
  } catch (const std::exception& problem) {
    return Error(ErrorKind::invalid_argument, problem.what() + (", in " + quote(line)));
  }
}

Json to_json(const Question& question) {
  Json faults = Json::array();
  for (const Orchestrator::Fault& fault : question.offer.faults)
    faults.push_back({{"rank", fault.rank}, {"kind", name_of(fault.kind)}, {"text", fault.text}});
  Json strategies = Json::array();
  for (const Strategy strategy : question.offer.strategies) strategies.push_back(name_of(strategy));
  return {{"type", "offer"},
          {"id", question.id},
          {"step", question.offer.step},
          {"faults", faults},
          {"strategies", strategies}};
}

Notice to_notice(const Json& json) {
  const auto text = [&](const char* key) { return json.at(key).get<std::string>(); };
  if (text("type") == "register") {
    require(json.at("protocol") == kProtocol, "the agent speaks another protocol");
    return Orchestrator::Registration{text("name"), text("host"),
                                      Seconds(json.at("timeout").get<double>())};
  }
  if (text("type") == "end") return End{whole<int>(json, "status"), text("reason")};
  if (text("type") != "offer") return {};
  Question question{whole<std::uint64_t>(json, "id"), {whole<std::uint64_t>(json, "step")}};
  for (const Json& fault : json.at("faults")) {
    question.offer.faults.push_back({whole<int>(fault, "rank"),
                                     named<FaultKind>("kind", kFaultNames, fault.at("kind")),
                                     fault.at("text").get<std::string>()});
  }
  for (const Json& name : json.at("strategies"))
    question.offer.strategies.push_back(named<Strategy>("strategy", kStrategyNames, name));
  return question;
}

std::vector<int> to_ranks(const Json& list) {
  const auto is_rank = [](const Json& rank) {
    return rank.is_number_unsigned() && rank.get<std::uint64_t>() < limits::kRanks;
  };
  require(list.is_array() && std::all_of(list.begin(), list.end(), is_rank),
          "\"faulty\" is not a list of ranks");
  auto ranks = list.get<std::vector<int>>();
  std::ranges::sort(ranks);
  ranks.erase(std::unique(ranks.begin(), ranks.end()), ranks.end());
  return ranks;
}

/// A key that it does not know is an error, since a misspelt "faulty" would leave damage in place.
Answer to_answer(const Json& json) {
  Answer answer;
  for (const auto& [key, value] : json.get_ref<const Json::object_t&>()) {
    if (key == "id") {
      answer.id = whole<std::uint64_t>(json, key);
    } else if (key == "strategy") {
      answer.choice.strategy = named<Strategy>("strategy", kStrategyNames, value);
    } else if (key == "faulty") {
      answer.choice.faulty = to_ranks(value);
    } else if (key == "refuse") {
      require(value.is_string(), "\"refuse\" is not a string");
      answer.refusal = excerpt(value.get<std::string>(), limits::kCauseBytes);
    } else {
      require(key == "ready", "there is no key " + quote(key));
      require(value.is_boolean() && value.get<bool>(), "\"ready\" is not true");
    }
  }
  require(json.count("ready") + json.count("strategy") + json.count("refuse") == 1,
          R"(it needs just one of "ready", "strategy" and "refuse")");
  require(answer.id || !json.contains("strategy"), "the offer's \"id\" is missing");
  require(!answer.id || !json.contains("ready"), R"("ready" does not go with an "id")");
  return answer;
}

}  // namespace

std::string write(const Notice& notice) {
  const Overloaded convert{[](std::monostate) { return Json::object(); },
                           [](const Orchestrator::Registration& registration) {
                             return Json{{"type", "register"},
                                         {"protocol", kProtocol},
                                         {"name", registration.name},
                                         {"host", registration.host},
                                         {"timeout", registration.timeout.count()}};
                           },
                           [](const Question& question) { return to_json(question); },
                           [](const End& end) {
                             return Json{
                                 {"type", "end"}, {"status", end.status}, {"reason", end.reason}};
                           }};
  return text_of(std::visit(convert, notice)) + "\n";
}

std::string write(const Answer& answer) {
  Json json;
  if (answer.id) json["id"] = *answer.id;
  if (answer.refusal) {
    json["refuse"] = excerpt(*answer.refusal, limits::kCauseBytes);
  } else if (answer.id) {
    json["strategy"] = name_of(answer.choice.strategy);
    json["faulty"] = answer.choice.faulty;
  } else {
    json["ready"] = true;
  }
  return text_of(json) + "\n";
}

Result<Notice> read_notice(std::string_view line) { return read(line, to_notice); }

Result<Answer> read_answer(std::string_view line) { return read(line, to_answer); }

}  // namespace standfast::recovery::consultation
