#include "agent/provisions.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "agent/journal.hpp"
#include "base/try.hpp"
#include "os/connection.hpp"
#include "os/system.hpp"
#include "transport/shm/board.hpp"
#include "transport/tcp/network.hpp"

namespace standfast::agent {
namespace {

namespace tcp = transport::tcp;

template <typename Value, typename Place>
Status keep(Result<Value> result, Place& place) {
  SF_TRY(result);
  place = std::move(result).value();
  return {};
}

membership::Applicant describe_host(const Options& options) {
  constexpr int kHexadecimal = 16;
  const Cluster& cluster = options.cluster;
  membership::Applicant applicant{
      .host = {HostId{std::stoull(os::random_name(), nullptr, kHexadecimal) | 1U}, os::host_name()},
      .standby = cluster.standby,
      .node_rank = cluster.node_rank,
      .ranks = cluster.ranks,
      .terms = {.hosts = cluster.hosts,
                .expected = cluster.expected,
                .heartbeat_timeout = options.heartbeat_timeout,
                .timeout = options.timeout,
                .rejoin_timeout = cluster.rejoin_timeout,
                .max_restarts = options.max_restarts,
                .replaces = options.adoption.empty(),
                .tcp_only = cluster.tcp_only,
                .fabric = cluster.fabric,
                .encrypt = cluster.encrypt,
                .job_id = os::random_name(),
                .open = !cluster.endpoints.empty(),
                .master_address = options.master_address,
                .master_port = options.master_port,
                .routine = options.routine,
                .min_ranks = options.min_ranks,
                .orchestrator_timeout = options.orchestrator_timeout,
                .migrate_stragglers = options.migrate_stragglers},
      .command = cluster.command};
  for (std::uint32_t space = 0; space < options.programs.size(); ++space)
    applicant.berths.insert(applicant.berths.end(), options.programs[space].ranks, {space});
  return applicant;
}

Status open_ports(const Cluster& cluster, Provisions& made) {
  membership::Applicant& applicant = made.applicant;
  made.loopback = std::ranges::all_of(cluster.endpoints, tcp::is_loopback, &wire::Address::host);
  if (applicant.terms.open) {
    SF_TRY(keep(cluster.certificate.empty()
                    ? tcp::Credentials::from_key(cluster.key_file)
                    : tcp::Credentials::from_certificates(cluster.certificate, cluster.private_key,
                                                          cluster.authority),
                made.credentials));
  }
  // A host that is alone has no key, so it stays on loopback whatever else it is told.
  const auto network = tcp::Network::choose(
      applicant.terms.open
          ? tcp::Network::Choice{made.loopback, cluster.interface, cluster.local_address}
          : tcp::Network::Choice{.loopback = true});
  SF_TRY(network);
  applicant.host.addresses = network.value().addresses();
  applicant.terms.secret = tcp::make_secret();

  const auto listen = [&](std::uint16_t& number, os::Fd& socket) -> Status {
    Result<tcp::Network::Port> port = network.value().listen();
    SF_TRY(port);
    number = port.value().number;
    socket = std::move(port.value().socket);
    return {};
  };
  for (membership::Berth& berth : applicant.berths)
    SF_TRY(listen(berth.port, made.ports.emplace_back()));
  return applicant.terms.open ? listen(applicant.port, made.port) : Status();
}

Status choose_master(membership::Applicant& applicant) {
  membership::Terms& terms = applicant.terms;
  if (terms.master_address.empty())
    terms.master_address = terms.open ? applicant.host.addresses.front() : "127.0.0.1";
  if (terms.master_port != 0) return {};
  const Result<int> port = os::free_port();
  SF_TRY(port);
  terms.master_port = static_cast<std::uint16_t>(port.value());
  return {};
}

}  // namespace

Result<Provisions> Provisions::gather(const Options& options) {
  const bool adopting = !options.adoption.empty();
  const std::string name = adopting ? options.adoption : "standfast-" + os::random_name();
  Result<Command> command = adopting ? Command() : Command::resolve(options, name);
  SF_TRY(command);
  Provisions made{.command = std::move(command).value(), .applicant = describe_host(options)};
  if (adopting) {
    const std::optional<launch::Identity> own = launch::own_identity();
    if (!own) return Error(ErrorKind::invalid_argument, "no launcher has started this process");
    made.lookout.emplace(*own);
  }
  if (!options.cluster.standby)
    SF_TRY(keep(transport::shm::create_board(options.ranks()), made.board));
  if (made.applicant.terms.open || options.cluster.tcp_only || options.cluster.fabric)
    SF_TRY(open_ports(options.cluster, made));
  SF_TRY(choose_master(made.applicant));
  // After what may be slow: a rank that has connected expects a heartbeat.
  SF_TRY(keep(os::listen_on(name), made.listener));
  // Last, since it empties the file.
  SF_TRY(keep(Journal::create_file(options.events_file, made.applicant.terms.open), made.events));
  return made;
}

}  // namespace standfast::agent
