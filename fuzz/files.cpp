// Text in files: keys, what the kernel says, and a drill's checksums.

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "agent/requests.hpp"
#include "cli/drill/trace.hpp"
#include "os/headroom.hpp"
#include "os/procfs.hpp"
#include "parser.hpp"
#include "scratch.hpp"
#include "transport/tcp/key.hpp"

namespace standfast::fuzz {
namespace {

bool read_key(std::string_view input) {
  using namespace transport::tcp;
  const Result<std::string> found = find_key(put_file("key", input));
  if (!found.ok()) return false;
  const std::string& key = found.value();
  SF_CHECK(key.size() >= kShortestKey && key.size() <= kLongestKey);
  SF_CHECK(key.size() <= input.size() && !key.starts_with(' ') && !key.ends_with('\n'));
  if (input.size() + 2 <= kLongestKey)
    SF_CHECK(find_key(put_file("key", std::string(input) + "\r\n")).value() == key);
  return true;
}

const Parser kKey{"key-file", read_key,
                  [] { return Seeds{"0123456789abcdef", "\xEF\xBB\xBF key of some length \r\n"}; }};

/// The input holds each file in turn, with a '|' after it.
bool read_headroom(std::string_view input) {
  if (input.find("..") != std::string_view::npos) return false;  // It would leave the folder.
  for (const char* file : {"proc/meminfo", "proc/self/cgroup", "sys/fs/cgroup/a/memory.max",
                           "sys/fs/cgroup/a/memory.current", "sys/fs/cgroup/a/memory.stat",
                           "sys/fs/cgroup/memory/memory.limit_in_bytes"})
    put_file(file, cut(input, '|'));
  const os::Headroom least = os::headroom(scratch());
  put_file("proc/self/cgroup", "");
  const os::Headroom machine = os::headroom(scratch());
  SF_CHECK(least.bytes <= machine.bytes && machine.cgroup.empty());
  return least.bytes != os::Headroom().bytes;
}

const Parser kHeadroom{"headroom", read_headroom, [] {
                         return Seeds{
                             "MemTotal: 9 kB\nMemAvailable:   8000 kB\n|0::/a/b\n|5000\n|"
                             "4000\n|active_file 100\ninactive_file 20\n",
                             "|4:memory:/\n3:cpu:/a\n|max|||7000\n"};
                       }};

/// A process's name is the one part of its `stat` and `status` that is not the kernel's to choose.
bool read_own_facts(std::string_view input) {
  static const os::ProcessFacts first_moment = os::facts_of(::getpid()).value();
  static const bool traced_once = os::is_under_debugger(::getpid());
  std::array<char, 16> name{};
  ::prctl(PR_GET_NAME, name.data());
  ::prctl(PR_SET_NAME, as_typed(input).c_str());
  const std::optional<os::ProcessFacts> facts = os::facts_of(::getpid());
  const bool traced = os::is_under_debugger(::getpid());
  ::prctl(PR_SET_NAME, name.data());
  SF_CHECK(facts && facts->start_time == first_moment.start_time && !facts->stopped &&
           !facts->ended);
  SF_CHECK(traced == traced_once);
  return true;
}

const Parser kFacts{"process-facts", read_own_facts,
                    [] { return Seeds{"a) T 1 (b", "\nTracerPid:\t1\n"}; }};

bool read_job_name(std::string_view input) {
  const std::string name = agent::Nameplate::fit(input);
  SF_CHECK(name.size() <= agent::kNameBytes && agent::Nameplate::fit(name) == name);
  SF_CHECK(std::ranges::none_of(name, [](unsigned char byte) { return byte < ' '; }));
  return name == input;
}

std::string line_of(const agent::Nameplate& plate) { return "0: 2 0 1 5 1 7 @" + plate.socket(); }

bool read_nameplate(std::string_view input) {
  const auto plate = agent::Nameplate::read(std::string(input));
  if (plate) SF_CHECK(agent::Nameplate::read(line_of(*plate)).value().socket() == plate->socket());
  return plate.has_value();
}

const Parser kNameplate{"nameplate", read_nameplate,
                        [] { return Seeds{line_of({"5f0c", 26, "a/b c"})}; }};

const Parser kJobName{"job-name", read_job_name,
                      [] { return Seeds{"train.py", std::string(57, 'a') + "寿"}; }};

bool read_trace(std::string_view input) {
  using namespace cli::drill;
  put_file("trace/0 1", input);
  Catalogue catalogue;
  Result<Trace> trace = cli::drill::read_trace(scratch() + "/trace", 1, catalogue);
  if (!trace.ok()) return false;
  keep_last_tries(trace.value());
  const Records& records = trace.value().front();
  SF_CHECK(std::ranges::is_sorted(records, {}, &Record::moment));
  for (const Record& record : records) {
    for (const auto& [piece, checksum] : record.checksums)
      SF_CHECK(piece < catalogue.pieces().size());
  }
  return true;
}

const Parser kTrace{
    "drill-trace", read_trace,
    [] { return Seeds{"=model\n=?random\n0 1000 0 11 1 12\n1 0 0 13\n0 1000\n2 1001 0"}; }};

}  // namespace
}  // namespace standfast::fuzz
