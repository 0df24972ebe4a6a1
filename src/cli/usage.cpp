#include "cli/usage.hpp"

#include <fmt/core.h>

#include <vector>

#include "base/spelling.hpp"
#include "os/system.hpp"

namespace standfast::cli {
namespace {

const CLI::App& innermost(const CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  return chosen.empty() ? app : innermost(*chosen.front());
}

/// "standfast bench allreduce".
std::string path_of(const CLI::App& command) {
  const CLI::App* parent = command.get_parent();
  return (parent == nullptr ? "" : path_of(*parent) + " ") + command.get_name();
}

/// Those that the help shows.
std::vector<std::string> flags_of(const CLI::App& command) {
  std::vector<std::string> flags;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group().empty()) continue;
    for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
  }
  return flags;
}

std::vector<std::string> commands_of(const CLI::App& command) {
  std::vector<std::string> names;
  for (const CLI::App* each : command.get_subcommands({})) names.push_back(each->get_name());
  return names;
}

}  // namespace

std::optional<std::string> find_unknown_word(const CLI::App& app) {
  const CLI::App& command = innermost(app);
  const std::vector<std::string> rest = command.remaining();
  if (rest.empty() || rest.front() == "--") return std::nullopt;
  const bool flag = rest.front().starts_with('-');
  const std::string word =
      rest.front().substr(0, flag ? rest.front().find('=') : std::string::npos);
  const std::vector<std::string> known = flag ? flags_of(command) : commands_of(command);
  if (known.empty()) return std::nullopt;

  const std::string path = path_of(command);
  const std::string* meant = nearest(word, known);
  return fmt::format(
      "{} no {}; {}",
      &command == &app ? "there is" : path.substr(app.get_name().size() + 1) + " has",
      flag ? "flag " + word : "command '" + word + "'",
      meant == nullptr ? "see `" + path + " --help`" : "did you mean " + *meant + "?");
}

std::string with_origin(const CLI::App& app, const std::string& complaint) {
  for (const CLI::Option* option : innermost(app).get_options()) {
    const std::string variable = option->get_envname();
    const std::optional<std::string> value = os::variable(variable.c_str());
    if (!value || option->count() != 1 || plain(option->results().front()) != plain(*value))
      continue;
    const std::string flag = "--" + option->get_lnames().front();
    for (const char* after : {" ", ":", ","}) {
      if (complaint.find(flag + after) != std::string::npos)
        return fmt::format("{} ({} is set by {})", complaint, flag, variable);
    }
  }
  return complaint;
}

}  // namespace standfast::cli
