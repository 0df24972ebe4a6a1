#include "cli/doctor/report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "cli/display.hpp"
#include "cli/json.hpp"
#include "os/system.hpp"

namespace standfast::cli::doctor {
namespace {

const char* name_of(State state) {
  constexpr std::array kNames{"ok", "absent", "warning", "fatal"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string verdict_of(const Report& report) {
  if (count(report, State::fatal) > 0) return "No job can run here.";
  const std::size_t warnings = count(report, State::warning);
  if (warnings == 0) return "Jobs can run here.";
  return fmt::format("Jobs can run here, with {}.", counted(warnings, "warning"));
}

}  // namespace

std::size_t count(const Report& report, State state) {
  std::size_t sum = 0;
  for (const Section& section : report)
    sum += static_cast<std::size_t>(std::ranges::count(section.findings, state, &Finding::state));
  return sum;
}

std::string text_of(const Report& report) {
  const auto row = [](const char* state, const std::string& name, const std::string& text) {
    return fmt::format("  {:9}{:15}{}\n", state, name, text);
  };
  std::string text = fmt::format("Standfast {} on {}\n", STANDFAST_VERSION, os::host_name());
  for (const Section& section : report) {
    text += "\n" + section.name + "\n";
    for (const Finding& each : section.findings) {
      text += row(name_of(each.state), each.name, each.detail);
      if (!each.advice.empty()) text += row("", "", "-> " + each.advice);
    }
  }
  return text + "\n" + verdict_of(report) + "\n";
}

std::string json_of(const Report& report) {
  Json findings = Json::array();
  for (const Section& section : report) {
    for (const Finding& each : section.findings) {
      findings.push_back({{"section", section.name},
                          {"name", each.name},
                          {"state", name_of(each.state)},
                          {"detail", each.detail},
                          {"advice", each.advice.empty() ? Json() : Json(each.advice)}});
    }
  }
  const Json all{{"version", STANDFAST_VERSION},
                 {"host", os::host_name()},
                 {"can_run", count(report, State::fatal) == 0},
                 {"findings", findings}};
  return dump(all) + "\n";
}

}  // namespace standfast::cli::doctor
