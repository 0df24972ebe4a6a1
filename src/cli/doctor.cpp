#include "cli/doctor.hpp"

#include <unistd.h>

#include <csignal>
#include <memory>

#include "base/try.hpp"
#include "cli/doctor/checks.hpp"
#include "cli/doctor/report.hpp"
#include "os/fd.hpp"

namespace standfast::cli {
namespace {

Result<int> examine(bool json) {
  // As in a job: under `ulimit -f`, shared memory then fails with an error.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  const doctor::Report report{{"transports", doctor::check_transports()},
                              {"processor", doctor::check_processor()},
                              {"libraries", doctor::check_libraries()},
                              {"limits", doctor::check_limits()},
                              {"settings", doctor::check_settings()}};
  SF_TRY(os::write_all(STDOUT_FILENO, json ? doctor::json_of(report) : doctor::text_of(report)));
  return doctor::count(report, doctor::State::fatal) > 0 ? 1 : 0;
}

}  // namespace

Action define_doctor(CLI::App& command) {
  const auto json = std::make_shared<bool>();
  command.add_flag("--json", *json, "Print one JSON object on one line");
  command.footer("It connects to nothing. The exit status is 1 only if no job can run here.");
  return [json] { return examine(*json); };
}

}  // namespace standfast::cli
