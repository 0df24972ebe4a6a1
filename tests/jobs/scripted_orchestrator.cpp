// An orchestrator that answers each offer with its next argument: a strategy, with `+RANK` for each
// further faulty rank, or `first`, `refuse`, `silent` or `die`. If the first is `unreachable` or
// `unwilling`, it does not register. It tells what it hears on standard error.

#include <deque>
#include <limits>

#include "program.hpp"

namespace {

using namespace standfast;
using program::json;

void tell(const std::string& topic, const std::string& text) {
  std::cout << "orchestrator " + topic + " " + text + "\n" << std::flush;
}

std::string describe(const Orchestrator::Offer& offer) {
  std::string faults;
  for (const Orchestrator::Fault& fault : offer.faults) {
    faults += (faults.empty() ? "" : ",") + (R"({"rank":)" + json(fault.rank)) + R"(,"kind":)" +
              json(std::string(name_of(fault.kind))) + R"(,"text":)" + json(fault.text) + "}";
  }
  std::string strategies;
  for (const Strategy strategy : offer.strategies)
    strategies += (strategies.empty() ? "" : ",") + json(std::string(name_of(strategy)));
  return R"({"step":)" + std::to_string(offer.step) + R"(,"faults":[)" + faults +
         R"(],"strategies":[)" + strategies + "]}";
}

Result<Orchestrator::Choice> follow(const std::string& answer, const Orchestrator::Offer& offer) {
  if (answer == "refuse") return Error(ErrorKind::aborted, "its script says so");
  if (answer == "first") return Orchestrator::Choice{offer.strategies.front()};
  if (answer == "die") program::die();
  if (answer == "silent") {
    std::cin.ignore(std::numeric_limits<std::streamsize>::max());
    std::_Exit(0);
  }
  std::istringstream parts(answer);
  std::string part;
  std::getline(parts, part, '+');
  const auto* const name = std::ranges::find(kStrategyNames, part);
  program::require(name != kStrategyNames.end(), "there is an answer " + answer);
  Orchestrator::Choice choice{static_cast<Strategy>(name - kStrategyNames.begin())};
  while (std::getline(parts, part, '+')) choice.faulty.push_back(std::stoi(part));
  return choice;
}

}  // namespace

int main(int argc, char** argv) {
  std::deque<std::string> script(argv + 1, argv + argc);
  const auto next = [&] { return script.empty() ? "refuse" : script.front(); };
  if (next() == "unreachable") return 3;
  const Status served = serve({
      .registered = [&](const Orchestrator::Registration& job) -> Status {
        if (next() == "unwilling") return Error(ErrorKind::aborted, "its script says so");
        tell("registered", job.name);
        return {};
      },
      .decide =
          [&](const Orchestrator::Offer& offer) {
            tell("offer", describe(offer));
            const std::string answer = next();
            if (!script.empty()) script.pop_front();
            return follow(answer, offer);
          },
      .ended = [](int status, const std::string&) { tell("ended", std::to_string(status)); },
  });
  if (!served.ok()) tell("failed", served.error().message());
  return served.ok() ? 0 : 1;
}
