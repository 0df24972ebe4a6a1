#include "cli/run_flags.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <utility>

#include "agent/requests.hpp"
#include "base/limits.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "base/try.hpp"
#include "cli/refuse.hpp"
#include "cli/words.hpp"
#include "launch/ports.hpp"
#include "os/system.hpp"

namespace standfast::cli {
namespace {

using agent::Cluster;
using agent::Options;
using agent::Program;
using Words = std::span<const std::string>;

Status read_count(const std::string& text, Program& program) {
  const bool every_core = plain(text) == "auto" || plain(text) == "cpu";
  return read_whole<std::size_t>("--nproc-per-node",
                                 every_core ? std::to_string(os::core_count()) : text, 1,
                                 limits::kRanks, program.ranks);
}

/// Takes the flags that may follow a colon from the front of `words`.
Status read_own_flags(Words& words, Program& program) {
  for (; !words.empty() && words.front() != "--"; words = words.subspan(1)) {
    std::string flag = words.front().substr(0, words.front().find('='));
    std::ranges::replace(flag, '_', '-');
    if (flag == "-m" || flag == "--module") {
      program.module = true;
    } else if (flag == "--no-python") {
      program.no_python = true;
    } else if (flag != "--nproc-per-node" && !flag.starts_with("-n")) {
      break;
    } else if (const std::size_t at = flag.starts_with("-n") ? 2 : flag.size() + 1;
               at < words.front().size()) {
      SF_TRY(read_count(words.front().substr(at), program));
    } else if (words.size() > 1) {
      words = words.subspan(1);
      SF_TRY(read_count(words.front(), program));
    }
  }
  return {};
}

/// A lone colon begins the next program, unless "--" stands before this one.
Status read_programs(const std::string& command, Program program, Words words,
                     std::vector<Program>& programs) {
  for (;; program = {}) {
    if (!programs.empty()) SF_TRY(read_own_flags(words, program));
    const bool literal = !words.empty() && words.front() == "--";
    if (literal) {
      words = words.subspan(1);
    } else if (!words.empty() && words.front().starts_with('-')) {
      return refuse(fmt::format("{} cannot follow ':'; only -n, -m and --no-python can", words[0]));
    }
    const auto end = literal ? words.end() : std::ranges::find(words, ":");
    program.words.assign(words.begin(), end);
    if (program.words.empty()) {
      return refuse(
          programs.empty()
              ? fmt::format("{0} needs a program, as in `standfast {0} -n 4 train.py`", command)
              : "a program must follow ':'");
    }
    if (program.module && program.no_python)
      return refuse("-m and --no-python rule each other out");
    programs.push_back(program);
    if (end == words.end()) return {};
    words = {end + 1, words.end()};
  }
}

/// Without the programs' folders, which may differ from host to host.
std::string command_of(const std::vector<Program>& programs) {
  std::string text;
  for (const Program& program : programs) {
    text += (text.empty() ? "" : " : ") +
            std::filesystem::path(program.words.front()).filename().string();
    for (const std::string& word : std::span(program.words).subspan(1)) text += " " + word;
  }
  return text;
}

Status read_endpoints(const RunFlags& flags, bool several, Options& options) {
  Cluster& cluster = options.cluster;
  cluster.job =
      !options.run_id.empty()
          ? options.run_id
          : std::filesystem::path(options.programs.front().words.front()).filename().string();
  if (options.run_id.empty()) cluster.command = command_of(options.programs);
  const bool by_master = several && flags.endpoints.empty();
  // The agents then listen at the master's port, so the ranks are given another.
  const std::uint16_t port = by_master ? std::exchange(options.master_port, 0) : 0;
  auto endpoints =
      read_addresses(by_master ? "--master-addr" : "--rdzv-endpoint",
                     by_master ? options.master_address : flags.endpoints,
                     port != 0 ? port : launch::port_of_job(cluster.job + cluster.command));
  SF_TRY(endpoints);
  cluster.endpoints = std::move(endpoints).value();
  if (std::erase_if(cluster.endpoints, [](const auto& each) { return each.port == 0; }) > 0 &&
      several)
    return refuse("port 0 in --rdzv-endpoint is for a job on one host");
  if (flags.standalone) cluster.endpoints.clear();
  if (several && cluster.endpoints.empty())
    return refuse(
        "a job on several hosts needs --rdzv-endpoint or --master-addr, and no --standalone");
  return {};
}

Status read_cluster(const RunFlags& flags, Options& options) {
  Cluster& cluster = options.cluster;
  const std::size_t colon = flags.hosts.find(':');
  std::uint32_t& most = cluster.expected;
  if (flags.hosts.starts_with(':') || flags.hosts.ends_with(':'))
    return refuse(fmt::format("--nnodes takes N or MIN:MAX, not '{}'", flags.hosts));
  SF_TRY(read_whole<std::uint32_t>("--nnodes", flags.hosts.substr(0, colon), 1, limits::kRanks,
                                   cluster.hosts));
  SF_TRY(read_whole<std::uint32_t>("--nnodes", flags.hosts.substr(colon + 1), cluster.hosts,
                                   limits::kHosts, most));
  const bool several = most > 1 || cluster.standby;
  if (!several) cluster.node_rank = 0;
  SF_TRY(read_whole<std::uint32_t>("--node-rank", flags.node_rank, 0,
                                   (cluster.standby ? limits::kHosts : most) - 1,
                                   cluster.node_rank));
  if (cluster.node_rank >= cluster.hosts) cluster.standby = true;

  const std::string transport = plain(flags.transport);
  SF_TRY(check_transport(transport));
  if (transport == "shm" && several) return refuse("--transport shm is for a job on one host");
  cluster.tcp_only = transport == "tcp";
  cluster.fabric = transport == "fabric";
  if (cluster.fabric && cluster.encrypt)
    return refuse("--transport fabric cannot encrypt; use --transport tcp with --encrypt");
  if (cluster.certificate.empty() != cluster.private_key.empty() ||
      cluster.certificate.empty() != cluster.authority.empty())
    return refuse("--tls-cert, --tls-key and --tls-ca go together");

  const std::chrono::milliseconds least(1);
  SF_TRY(read_time("--join-timeout", flags.join_timeout, least, cluster.join_timeout));
  SF_TRY(read_time("--rejoin-timeout", flags.rejoin_timeout, least, cluster.rejoin_timeout));
  return read_endpoints(flags, several, options);
}

Status read_ranks_and_programs(const RunFlags& flags, Words rest, Options& options) {
  auto named = read_ranks("--ranks", flags.rank_list);
  SF_TRY(named);
  const std::vector<Rank>& ranks = options.cluster.ranks = std::move(named).value();
  Program first = flags.first;
  first.ranks = std::max<std::size_t>(ranks.size(), 1);
  SF_TRY(read_count(flags.ranks, first));
  if (options.adoption.empty()) {
    SF_TRY(read_programs(flags.command, first, rest, options.programs));
  } else if (ranks.empty() || options.run_id.empty()) {
    return refuse("--adopt needs --ranks and --rdzv-id");
  } else {
    options.programs = {first};
  }
  if (options.ranks() > limits::kRanks)
    return refuse(
        fmt::format("a job has at most {} ranks, not {}", limits::kRanks, options.ranks()));
  if (!ranks.empty() && ranks.size() != options.ranks())
    return refuse(
        fmt::format("--ranks names {} ranks, and -n is {}", ranks.size(), options.ranks()));
  return {};
}

/// Under another launcher, `rest` ends with the name of the program that the ranks run.
Status read_control(const RunFlags& flags, Words rest, Options& options) {
  if (agent::Nameplate::fit(options.name) != options.name) {
    return refuse(
        fmt::format("--name has at most {} bytes, and no control characters", agent::kNameBytes));
  }
  const Words words = options.programs.front().words;
  if (options.name.empty() && !rest.empty()) {
    const std::filesystem::path program = words.empty() ? rest.back() : words.front();
    options.name = agent::Nameplate::fit(program.filename().string());
  }
  if (!options.serve.empty()) {
    const Result<wire::Address> address = read_listener("--serve", options.serve);
    SF_TRY(address);
    options.serve = address.value().text();
  }
  SF_TRY(read_command("--orchestrator", flags.orchestrator, options.orchestrator));
  return read_time("--orchestrator-timeout", flags.orchestrator_timeout,
                   std::chrono::milliseconds(1), options.orchestrator_timeout);
}

}  // namespace

Result<Options> interpret(const RunFlags& flags, const std::vector<std::string>& rest) {
  Options options = flags.options;
  SF_TRY(read_ranks_and_programs(flags, rest, options));
  SF_TRY(
      read_whole<std::uint16_t>("--master-port", flags.port, 0, UINT16_MAX, options.master_port));
  SF_TRY(read_whole<std::size_t>("--spares", flags.spares, 0, limits::kSpares, options.spares));
  SF_TRY(read_whole<int>("--max-restarts", flags.max_restarts, 0, INT32_MAX - 1,
                         options.max_restarts));
  SF_TRY(read_time("--heartbeat-timeout", flags.heartbeat_timeout, std::chrono::milliseconds(100),
                   options.heartbeat_timeout));
  SF_TRY(read_time("--timeout", flags.timeout, std::chrono::milliseconds(1), options.timeout));
  options.bind = plain(flags.bind_to) == "core";
  if (!options.bind && plain(flags.bind_to) != "none")
    return refuse(fmt::format("--bind-to takes core or none, not '{}'", flags.bind_to));
  SF_TRY(read_cluster(flags, options));
  SF_TRY(read_control(flags, rest, options));
  const bool alone = options.cluster.hosts == 1 && !options.cluster.standby;
  const std::size_t most_ranks = alone ? options.ranks() : limits::kRanks;
  const Result<wire::Routine> routine = launch::read_routine(flags.routine);
  SF_TRY(routine);
  options.routine = routine.value();
  SF_TRY(
      read_whole<std::uint32_t>("--min-ranks", flags.min_ranks, 1, most_ranks, options.min_ranks));
  SF_TRY(read_time("--grace", flags.grace, std::chrono::milliseconds(1), options.grace));
  for (const std::string& text : flags.injections) {
    const auto injection = agent::parse_injection(text, most_ranks);
    SF_TRY(injection);
    options.injections.push_back(injection.value());
  }
  return options;
}

}  // namespace standfast::cli
