#include "cli/report.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <memory>

#include "base/try.hpp"
#include "cli/refuse.hpp"
#include "cli/report/formats.hpp"
#include "os/fd.hpp"

namespace standfast::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kFileBytes = 256 << 20;  // A longer file is refused.

struct Flags {
  std::vector<std::string> inputs;
  std::string page = "report.html";
  std::string trace;
};

Result<std::string> read_file(const std::string& path) {
  const os::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 1 << 16> buffer{};
  while (text.size() <= kFileBytes) {
    const ssize_t size = file.valid() ? ::read(file.get(), buffer.data(), buffer.size()) : -1;
    if (size < 0) return os::failure("read '" + path + "'");
    if (size == 0) return text;
    text.append(buffer.data(), size);
  }
  return refuse(fmt::format("'{}' has more than {} MiB", path, kFileBytes >> 20));
}

Status write_file(const std::string& path, const std::string& text) {
  const os::Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, DEFFILEMODE));
  if (file.valid() && os::write_all(file.get(), text).ok()) return {};
  return os::failure("write '" + path + "'");
}

/// Under any name, and even if it is not there yet.
bool is_same_file(const fs::path& one, const fs::path& other) {
  std::error_code problem;
  if (fs::exists(one, problem))
    return fs::is_regular_file(one, problem) && fs::equivalent(one, other, problem);
  const auto resolve = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, problem), problem);
  };
  return resolve(one) == resolve(other) && !problem;
}

Status check_outputs(const Flags& flags) {
  if (is_same_file(flags.page, flags.trace))
    return refuse(fmt::format("the page and the trace cannot both be '{}'", flags.page));
  for (const std::string& output : {flags.page, flags.trace}) {
    for (const std::string& input : flags.inputs) {
      if (is_same_file(input, output))
        return refuse(fmt::format("'{}' is an input, and will not be overwritten", output));
    }
  }
  return {};
}

Result<int> make_report(Flags flags) {
  std::vector<report::Log> logs;
  for (const std::string& path : flags.inputs) {
    const Result<std::string> text = read_file(path);
    SF_TRY(text);
    Result<report::Log> log = report::parse_events(path, text.value());
    SF_TRY(log);
    logs.push_back(std::move(log).value());
  }
  Result<report::History> history = report::merge(std::move(logs));
  SF_TRY(history);
  const report::Timeline timeline = report::lay_out(history.value());

  if (flags.trace.empty()) {
    std::error_code problem;
    if (fs::is_other(flags.page, problem) || flags.page.starts_with("/dev/std"))
      return refuse(fmt::format("the trace cannot go beside '{}'; give --trace", flags.page));
    flags.trace = fs::path(flags.page).replace_extension(".trace.json");
  }
  SF_TRY(check_outputs(flags));
  SF_TRY(write_file(flags.page, report::page_of(history.value(), timeline)));
  SF_TRY(write_file(flags.trace, report::trace_of(history.value(), timeline)));
  for (const std::string& note : history.value().notes) fmt::print(stderr, "standfast: {}\n", note);
  fmt::print(stderr, "standfast: wrote {} and {}\n", flags.page, flags.trace);
  return 0;
}

}  // namespace

Action define_report(CLI::App& command) {
  auto flags = std::make_shared<Flags>();
  command.add_option("EVENTS", flags->inputs, "What `run --events` wrote: a file from each host")
      ->type_name("FILE")
      ->required();
  command.add_option("-o,--output", flags->page, "The page [report.html]")
      ->type_name("FILE")
      ->check(is_given);
  command.add_option("--trace", flags->trace, "The trace for Perfetto [beside the page]")
      ->type_name("FILE")
      ->check(is_given);
  return [flags] { return make_report(*flags); };
}

}  // namespace standfast::cli
