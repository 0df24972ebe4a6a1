#include "cli/run.hpp"

#include <algorithm>
#include <memory>
#include <string>

#include "agent/guardian.hpp"
#include "base/spelling.hpp"
#include "base/try.hpp"
#include "cli/run_flags.hpp"
#include "cli/slurm_defaults.hpp"
#include "os/system.hpp"

namespace standfast::cli {
namespace {

/// "--max-restarts,--max_restarts".
std::string spellings(const std::string& name) {
  std::string other = name;
  std::ranges::replace(other, '-', '_');
  return "--" + name + (other == name ? "" : ",--" + other);
}

/// Lets STANDFAST_<NAME> stand in for a flag, or else torchrun's PET_<NAME>.
CLI::Option* with_variable(CLI::Option* option) {
  std::string name = option->get_lnames().front();
  std::ranges::transform(name, name.begin(),
                         [](char c) { return c == '-' ? '_' : static_cast<char>(c - 'a' + 'A'); });
  const bool theirs =
      !os::variable(("STANDFAST_" + name).c_str()) && os::variable(("PET_" + name).c_str());
  return option->envname((theirs ? "PET_" : "STANDFAST_") + name);
}

class Definer {
 public:
  explicit Definer(CLI::App& command) : command_(command) {}

  void value(const std::string& name, std::string& into, const char* type, const char* help,
             const std::string& letter = "") const {
    with_variable(command_.add_option(letter + spellings(name), into, help))
        ->type_name(type)
        ->take_last()
        ->check(is_given)
        ->group(group);
  }

  void flag(const std::string& name, bool& into, const char* help,
            const std::string& letter = "") const {
    with_variable(command_.add_flag(letter + spellings(name), into, help))
        ->transform(plain)
        ->group(group);
  }

  std::string group = "Options";

 private:
  CLI::App& command_;
};

void define_recovery(Definer& add, RunFlags& typed) {
  add.group = "Checkpoints and recovery";
  add.value("checkpoint-dir", typed.routine.checkpoint_dir, "DIR",
            "Keep checkpoints here, and resume from the last");
  add.value("checkpoint-every", typed.routine.checkpoint_every, "N",
            "Steps between checkpoints, or 0 for no periodic ones [1000]");
  add.value("checkpoint-keep", typed.routine.checkpoint_keep, "N", "Checkpoints to keep [3]");
  add.value("verify-every", typed.routine.verify_every, "K",
            "Steps between comparisons of replicated state [100 with checkpoints, or never]");
  add.value("min-ranks", typed.min_ranks, "N", "Let the job shrink, down to this many ranks");
  add.flag("migrate-stragglers", typed.options.migrate_stragglers,
           "Move a rank that is steadily the last to arrive");
  add.value("grace", typed.grace, "TIME", "How long a drain may take, as after SIGTERM [30s]");
  add.value("orchestrator", typed.orchestrator, "COMMAND", "A program that picks each strategy");
  add.value("orchestrator-timeout", typed.orchestrator_timeout, "TIME",
            "How long it has for an answer [30s]");
}

void define_hosts(Definer& add, RunFlags& typed) {
  agent::Cluster& cluster = typed.options.cluster;
  add.group = "Several hosts";
  add.value("nnodes", typed.hosts, "N", "Hosts that hold ranks [1]");
  add.value("node-rank", typed.node_rank, "N", "This host's place among them [by name]");
  add.value("rdzv-endpoint", typed.endpoints, "HOST:PORT,...", "Where the hosts meet");
  add.value("rdzv-id", typed.options.run_id, "ID",
            "Tells the job from others there [the program's name]");
  add.flag("standby", cluster.standby, "Hold no rank until one is needed");
  add.value("ranks", typed.rank_list, "LIST", "This host's ranks, such as 0,3 [the next ones]");
  add.value("join-timeout", typed.join_timeout, "TIME", "How long to look for the others [10m]");
  add.value("rejoin-timeout", typed.rejoin_timeout, "TIME",
            "How long a lost host's ranks wait for another [30s]");
  add.value("interface", cluster.interface, "NAME", "Use only this network interface");
  add.value("local-addr", cluster.local_address, "HOST", "Use only this address of this host");
  add.value("key-file", cluster.key_file, "FILE", "The job's key [~/.config/standfast/key]");
  add.value("tls-cert", cluster.certificate, "FILE", "This host's certificate, in place of a key");
  add.value("tls-key", cluster.private_key, "FILE", "Its private key");
  add.value("tls-ca", cluster.authority, "FILE",
            "The authority that signs the hosts' certificates");
  add.flag("encrypt", cluster.encrypt, "Put the ranks' data under TLS too");
}

}  // namespace

void define_run_flags(CLI::App& command, RunFlags& typed) {
  command.prefix_command();
  // CLI11 ends a subcommand at "--" unless a positional is still to come, so this one never does.
  command.validate_positionals()
      ->add_option("PROGRAM")
      ->check([](const std::string&) { return std::string("it is taken with its arguments"); })
      ->group("");
  command.footer(
      "After the flags come the program (a .py file or any executable) and its arguments.\n"
      "`: -n N PROGRAM ...` adds a further namespace to the job.");

  Definer add(command);
  add.value("nproc-per-node", typed.ranks, "N", "Ranks on this host, or auto for one a core [1]",
            "-n,");
  add.flag("module", typed.first.module, "The program is a Python module", "-m,");
  add.value("name", typed.options.name, "NAME", "What `ctl` calls the job [the program's name]");
  add.value("spares", typed.spares, "K", "Warm spares [1, once the job protects state]");
  add.value("heartbeat-timeout", typed.heartbeat_timeout, "TIME",
            "A rank or host that is silent this long is lost [3s]");
  add.value("timeout", typed.timeout, "TIME", "How long to wait for a rank that is late [10m]");
  add.value("max-restarts", typed.max_restarts, "N", "Give up after replacing this many ranks");
  add.flag("fail-fast", typed.options.fail_fast,
           "End the job at once when a rank is lost for good");
  add.value("events", typed.options.events_file, "FILE",
            "Write faults, decisions and repairs as JSON lines");
  add.value("serve", typed.options.serve, "[HOST:]PORT",
            "Serve a status page and metrics there [loopback]");
  with_variable(
      command.add_option("--inject", typed.injections, "Make a fault, such as kill:rank=2,step=40"))
      ->type_name("FAULT")
      ->allow_extra_args(false);
  add.value("transport", typed.transport, "NAME", "auto, shm, tcp or fabric [auto]");
  add.flag("fork-ranks", typed.options.fork_ranks,
           "Import PyTorch once, and fork a Python program's ranks from that");
  add.value("bind-to", typed.bind_to, "WHAT", "core, if the ranks fit, or none [core]");
  define_recovery(add, typed);
  define_hosts(add, typed);

  add.group = "As in torchrun";
  add.value("master-addr", typed.options.master_address, "HOST",
            "MASTER_ADDR, and where the hosts meet if there is no endpoint");
  add.value("master-port", typed.port, "PORT", "MASTER_PORT, or else the port at which they meet");
  add.value("role", typed.options.role, "NAME", "ROLE_NAME");
  add.flag("no-python", typed.first.no_python, "Run a .py file as an executable");
  add.flag("standalone", typed.standalone, "Listen for no other host");
  // These change nothing. They are taken so that a torchrun command works as it is.
  add.group = "";
  for (const char* name : {"rdzv-backend", "rdzv-conf", "monitor-interval", "start-method"})
    add.value(name, typed.ignored, "", "");
  // Only the library passes it.
  command.add_option("--adopt", typed.options.adoption)->group("");
}

Action define_run(CLI::App& command) {
  const auto typed = std::make_shared<RunFlags>();
  define_run_flags(command, *typed);
  return [typed, &command]() -> Result<int> {
    const bool adopting = !typed->options.adoption.empty();
    if (!adopting) SF_TRY(take_slurm_defaults(*typed));
    const Result<agent::Options> options = interpret(*typed, command.remaining());
    SF_TRY(options);
    if (!adopting) return agent::run_job(options.value());
    SF_TRY(agent::leave_agent(options.value()));
    return 0;
  };
}

}  // namespace standfast::cli
