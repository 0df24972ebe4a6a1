#include "cli/status.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <memory>
#include <thread>

#include "base/try.hpp"
#include "cli/call.hpp"
#include "cli/status/formats.hpp"
#include "cli/status/serve.hpp"
#include "cli/words.hpp"

namespace standfast::cli {
namespace {

using insight::Detail;
using insight::Picture;

constexpr std::string_view kClearScreen = "\x1b[H\x1b[2J";

struct Flags {
  std::string name;
  bool json = false;
  bool watch = false;
  std::string interval;
  std::string serve;
  bool all = false;
};

std::shared_ptr<Flags> define_shared_flags(CLI::App& command) {
  auto flags = std::make_shared<Flags>();
  add_job_name(command, flags->name);
  command.add_flag("--json", flags->json, "Print one JSON object on one line");
  return flags;
}

/// A job that gives no answer is no mistake of the caller's.
Result<int> fail(const Error& error) {
  if (error.kind() != ErrorKind::aborted) return error;
  fmt::print(stderr, "standfast: {}\n", error.message());
  return 1;
}

Result<int> show_status(const Flags& flags) {
  Duration interval = std::chrono::seconds(1);
  SF_TRY(read_time("--interval", flags.interval, std::chrono::milliseconds(100), interval));
  Result<Picture> picture = look_at(flags.name, Detail::operations);
  if (!picture.ok()) return fail(picture.error());
  const std::string id = picture.value().id;
  const bool screen = flags.watch && !flags.json && ::isatty(STDOUT_FILENO) == 1;
  for (;;) {
    if (picture.ok()) {
      std::string text = flags.json ? status_json(picture.value()) : status_text(picture.value());
      if (screen) text.insert(0, kClearScreen);
      if (flags.watch && !flags.json && !screen) text += '\n';
      SF_TRY(os::write_all(STDOUT_FILENO, text));
    } else {
      static_cast<void>(fail(picture.error()));
    }
    if (!flags.watch) return 0;
    std::this_thread::sleep_for(interval);
    picture = look_at(id, Detail::operations);
    if (picture.ok() || picture.error().kind() != ErrorKind::not_found) continue;
    fmt::print(stderr, "standfast: the job has left this machine, or has ended\n");
    return 0;
  }
}

Result<int> serve(const Flags& flags) {
  const Result<wire::Address> address = read_listener("--serve", flags.serve);
  SF_TRY(address);
  const Result<Picture> picture = look_at(flags.name, Detail::gauges);
  if (!picture.ok()) return fail(picture.error());
  SF_TRY(serve_status(picture.value().id, address.value()));
  return 0;
}

Result<int> show_why(const Flags& flags) {
  const Result<Picture> picture = look_at(flags.name, Detail::stacks);
  if (!picture.ok()) return fail(picture.error());
  SF_TRY(os::write_all(STDOUT_FILENO, flags.json ? status_json(picture.value())
                                                 : why_text(picture.value(), flags.all)));
  return 0;
}

}  // namespace

Action define_status(CLI::App& command) {
  const std::shared_ptr<Flags> flags = define_shared_flags(command);
  CLI::Option* watch = command.add_flag("--watch", flags->watch, "Look again until the job ends");
  command.add_option("--interval", flags->interval, "Between looks [1s]")
      ->type_name("TIME")
      ->needs(watch);
  command.add_option("--serve", flags->serve, "Serve a live page and Prometheus metrics over HTTP")
      ->type_name("[HOST:]PORT")
      ->check(is_given)
      ->excludes(watch, "--json");
  return [flags] { return flags->serve.empty() ? show_status(*flags) : serve(*flags); };
}

Action define_why(CLI::App& command) {
  const std::shared_ptr<Flags> flags = define_shared_flags(command);
  command.add_flag("--all", flags->all, "Show every wait, and every rank's stack");
  return [flags] { return show_why(*flags); };
}

}  // namespace standfast::cli
