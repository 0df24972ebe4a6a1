#include "cli/ctl.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

#include "base/printable.hpp"
#include "base/spelling.hpp"
#include "base/try.hpp"
#include "cli/call.hpp"
#include "cli/refuse.hpp"
#include "cli/words.hpp"

namespace standfast::cli {
namespace {

using recovery::entry::Asked;
using Verb = Asked::Verb;

struct Usage {
  std::string_view name;
  Verb verb;
  std::string_view help;
};

constexpr std::array kVerbs{
    Usage{"pause", Verb::pause, "Hold all ranks at the next step boundary"},
    Usage{"continue", Verb::proceed, "Go on after a pause"},
    Usage{"dump", Verb::dump, "Write a checkpoint, and end the job"},
    Usage{"migrate", Verb::migrate, "Move --rank, or all ranks of --host, to new processes"},
    Usage{"drain", Verb::drain, "Take --host out of the job, or dump if nobody can take over"},
    Usage{"shrink", Verb::shrink, "Go on without the replica of --rank"},
    Usage{"grow", Verb::grow, "Take the absent ranks back"},
    Usage{"exit", Verb::exit, "End the job, with no checkpoint"}};

/// As they were typed. One that was not given is empty.
struct Flags {
  std::string verb;
  std::string name;
  std::string ranks;
  std::string host;
  std::string timeout;
};

Result<Verb> read_verb(const std::string& text) {
  std::string all;
  for (const Usage& usage : kVerbs) {
    if (usage.name == plain(text)) return usage.verb;
    all += fmt::format("{}{}", all.empty() ? "" : ", ", usage.name);
  }
  return refuse(text.empty() ? "ctl needs one of " + all
                             : fmt::format("ctl takes one of {}, not '{}'", all, text));
}

bool takes_host(Verb verb) { return verb == Verb::migrate || verb == Verb::drain; }

Result<Asked> read_wish(const Flags& flags) {
  const Result<Verb> read = read_verb(flags.verb);
  SF_TRY(read);
  const Verb verb = read.value();
  const Result<std::vector<Rank>> ranks = read_ranks("--rank", flags.ranks);
  SF_TRY(ranks);
  const bool ranked = !flags.ranks.empty();
  if (ranked && ranks.value().empty()) return refuse("--rank names no rank");
  if (ranked && verb != Verb::migrate && verb != Verb::shrink)
    return refuse("--rank goes with migrate or shrink, not with " + flags.verb);
  if (!ranked && verb == Verb::shrink) return refuse("shrink needs --rank");
  if (!flags.host.empty() && !takes_host(verb))
    return refuse("--host goes with migrate or drain, not with " + flags.verb);
  if (!flags.host.empty() && ranked) return refuse("--rank and --host rule each other out");
  if (flags.host.size() > HOST_NAME_MAX)
    return refuse(fmt::format("--host has at most {} bytes", HOST_NAME_MAX));
  return Asked{.verb = verb, .ranks = ranks.value(), .host = flags.host};
}

Result<int> control(const Flags& flags) {
  const Result<Asked> wish = read_wish(flags);
  SF_TRY(wish);
  Duration timeout = std::chrono::minutes(10);
  SF_TRY(read_time("--timeout", flags.timeout, std::chrono::milliseconds(1), timeout));
  Result<std::vector<os::Connection>> reached = reach_job(flags.name);
  SF_TRY(reached);
  std::vector<os::Connection>& agents = reached.value();
  if (takes_host(wish.value().verb) && flags.host.empty() && flags.ranks.empty() &&
      agents.size() > 1) {
    return refuse("the job has several agents on this machine; give --host one of " +
                  list_pids(agents));
  }
  os::Connection agent = std::move(agents.front());
  agents.clear();

  const agent::Reply reply = call(agent, {.wish = wish.value()}, timeout);
  if (reply.ok) {
    fmt::print("{}\n", printable(reply.text, true));
    return 0;
  }
  fmt::print(stderr, "standfast: {} failed: {}\n", flags.verb, printable(reply.text, true));
  return 1;
}

}  // namespace

Action define_ctl(CLI::App& command) {
  const auto typed = std::make_shared<Flags>();
  const auto add = [&](const char* flag, std::string& into, const char* type, const char* help) {
    command.add_option(flag, into, help)->type_name(type)->check(is_given);
  };
  add("VERB", typed->verb, "", "One of those below");
  add_job_name(command, typed->name);
  add("--rank", typed->ranks, "LIST", "For migrate and shrink, such as 2 or 0,4-7");
  add("--host", typed->host, "HOST", "For migrate and drain: a name or an agent's pid [this host]");
  add("--timeout", typed->timeout, "TIME", "How long to wait for the answer [10m]");
  std::string verbs = "Verbs:";
  for (const Usage& usage : kVerbs) verbs += fmt::format("\n  {:10}{}", usage.name, usage.help);
  command.footer(verbs);
  return [typed] { return control(*typed); };
}

}  // namespace standfast::cli
