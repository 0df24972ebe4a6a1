#include "sim/deck.hpp"

#include <algorithm>
#include <utility>

#include "sim/cluster.hpp"
#include "state/estate.hpp"
#include "wire/codec.hpp"

namespace standfast::sim {
namespace {

namespace entry = recovery::entry;
using Life = Tenant::Life;

constexpr std::size_t kChunkBytes = 4096;
constexpr int kKilled = 137;

void send(Tenant& tenant, const wire::ToRank& message, std::optional<transport::Board> board = {}) {
  if (tenant.process) tenant.process->orders.push_back({wire::encode(message), std::move(board)});
}

std::span<Network::Link> links_of(const Tenant& tenant) {
  if (tenant.world == nullptr) return {};
  return tenant.world->network.links_from(tenant.who.rank);
}

}  // namespace

Tenant* Deck::holder(Rank rank) const {
  const auto found = holders_.find(rank);
  return found != holders_.end() ? found->second : nullptr;
}

bool Deck::deserted() const {
  return std::ranges::all_of(tenants_, [](const Tenant* t) { return t->life == Life::reaped; });
}

bool Deck::passes(const Tenant& tenant, const Network::Link& link) const {
  return host_.wire_to(*tenant.world->members[index_of(link.to)].host).open();
}

void Deck::gather() {
  cluster_.offer(!commands_.empty() && host_.awake(), Stage::kSlow, [this] { execute(); });
  for (Tenant* tenant : tenants_) {
    for (Network::Link& link : links_of(*tenant)) {
      if (!link.frames.empty() && passes(*tenant, link))
        cluster_.offer_delivery(link, tenant->world->members[index_of(link.to)].process);
    }
    if (!host_.awake()) continue;
    offer_reports(*tenant);
    if (tenant->life == Life::running)
      cluster_.offer_work(*tenant->process, [this, tenant] { end(*tenant); });
  }
}

void Deck::execute() {
  const recovery::Execute order = std::move(commands_.front());
  commands_.pop_front();
  state::Vault vault(host_.vaults.file(order.rank).duplicate());
  host_.submit(recovery::Executed{
      order.rank, state::execute(vault, order.rank, cluster_.plan.routine, order.command)});
}

void Deck::offer_reports(Tenant& tenant) {
  const auto offer = [&](bool possible, const auto& action) {
    cluster_.offer(possible, Stage::kSlow, action);
  };
  const auto has_vault = [&] {
    return !tenant.needs_vault || host_.vaults.has_arrived(tenant.who.rank, tenant.who.tenure);
  };
  offer(tenant.life == Life::starting && has_vault(), [this, &tenant] {
    tenant.life = Life::waiting;
    host_.submit(entry::Joined{tenant.who, tenant.pid});
  });
  const bool talking = tenant.process && !tenant.retired && !tenant.process->sent.empty();
  offer(talking, [this, &tenant] { hear(tenant); });
  offer(tenant.life == Life::dead && !talking, [this, &tenant] {
    tenant.life = Life::lost;
    host_.submit(entry::Lost{tenant.who, {membership::Loss::killed, "was killed"}});
  });
  offer(tenant.life == Life::lost, [this, &tenant] {
    tenant.life = Life::reaped;
    const bool returned = tenant.process && tenant.process->finished();
    host_.submit(entry::Exited{tenant.who, tenant.pid, returned ? 0 : kKilled});
    host_.review();
  });
}

void Deck::hear(Tenant& tenant) {
  const auto message = wire::decode<wire::FromRank>(tenant.process->sent.front()).value();
  tenant.process->sent.pop_front();
  if (const auto* deposit = std::get_if<wire::Deposit>(&message)) {
    host_.vaults.deposit(tenant.who.rank, deposit->offset, deposit->size,
                         [&tenant] { send(tenant, wire::Deposited{}); });
  } else {
    host_.submit(entry::Said{tenant.who, message});
  }
}

void Deck::end(Tenant& tenant) {
  tenant.life = Life::dead;
  if (tenant.world != nullptr)
    tenant.world->network.lose_sender(tenant.who.rank, cluster_.random());
}

void Deck::kill(Tenant& tenant) {
  if (tenant.life >= Life::dead) return;
  if (tenant.process)
    tenant.process->sent.resize(cluster_.random()() % (tenant.process->sent.size() + 1));
  end(tenant);
}

void Deck::kill_all() {
  for (Tenant* tenant : tenants_) kill(*tenant);
}

void Deck::tick() {
  // What is submitted may be applied at once, and add tenants.
  for (Tenant* tenant : std::vector(tenants_)) {
    if (tenant->life == Life::running) {
      ++tenant->beats;
      tenant->process->world().engine.check_deadlines(host_.now());
      watch_links(*tenant);
    }
    if (tenant->process && tenant->detector.silent(host_.now(), tenant->beats)) kill(*tenant);
  }
}

void Deck::watch_links(Tenant& tenant) {
  for (const Network::Link& link : links_of(tenant)) {
    if (!tenant.stalls[link.to].lasts(!link.frames.empty() && !passes(tenant, link))) continue;
    const Tenure tenure = tenant.world->members[index_of(link.to)].tenure;
    tenant.process->tell_controller(wire::Unreachable{link.to, tenure, "no answer"});
  }
}

transport::Board Deck::enter(Tenant& tenant, World& world) {
  tenant.world = &world;
  tenant.world->members[index_of(tenant.who.rank)].process = tenant.process.get();
  tenant.stalls.clear();
  return tenant.world->network.board(tenant.who.rank);
}

void Deck::act(const recovery::Order& order) {
  const auto apply_any = [this](const auto& chosen) { this->apply(chosen); };
  const auto* effect = std::get_if<recovery::Effect>(&order);
  effect != nullptr ? std::visit(apply_any, *effect) : std::visit(apply_any, order);
}

void Deck::apply(const recovery::Place& order) {
  const bool here = order.host == host_.id();
  holders_.erase(order.who.rank);
  if (here || order.source == host_.id())
    host_.vaults.begin_tenure(order.who.rank, order.who.tenure);
  if (!here) {
    if (order.source == host_.id()) host_.vaults.hand_over(order.who.rank, order.host);
    return;
  }
  const bool lost = order.source == HostId{};
  if (lost) host_.vaults.clear(order.who.rank);
  const int pid = static_cast<int>(cluster_.tenants.size()) + 1;
  cluster_.tenants.push_back({order.who, pid, &host_, !lost && order.source != host_.id()});
  tenants_.push_back(holders_[order.who.rank] = &cluster_.tenants.back());
  host_.submit(entry::Started{order.who, pid});
}

void Deck::apply(const recovery::Guard& order) {
  if (order.host != host_.id()) return;
  host_.vaults.begin_tenure(order.who.rank, order.who.tenure);
  host_.vaults.guard(order.who.rank, order.buddy,
                     [this, order] { host_.submit(entry::Copied{order.who.rank, order.buddy}); });
}

void Deck::apply(const recovery::Greet& order) {
  Tenant* tenant = holder(order.rank);
  if (tenant == nullptr || tenant->life != Life::waiting) return;
  const wire::Layout& layout = host_.delegate.ledger().layout();
  tenant->good = tenant->who.tenure == Tenure{};
  std::optional<transport::Board> board;
  if (tenant->good)
    board = enter(*tenant, cluster_.world(kFirstWorld, all_ranks(layout.sites.size()), layout));
  tenant->process = std::make_unique<Process>(
      engine::Place{order.rank, layout.sites.size()}, kTimeout, kChunkBytes,
      host_.vaults.file(order.rank).duplicate(), board, cluster_.program(), host_.now());
  tenant->process->deposits = true;
  tenant->process->routine = cluster_.plan.routine;
  tenant->life = Life::running;

  engine::Engine& engine = tenant->process->world().engine;
  engine.witness([this, tenant, &engine](const engine::Operation& operation) {
    tenant->good = tenant->good || (operation.kind == wire::Kind::resume && operation.status.ok());
    cluster_.audit.see(engine.group(), tenant->who.rank, operation,
                       tenant->world != nullptr && tenant->world->network.linked());
  });
  if (!board) return;
  tenant->world->members[index_of(order.rank)].process = tenant->process.get();
  if (order.stopped) engine.stop();
}

void Deck::apply(const recovery::Inquire& order) {
  const Tenant* tenant = holder(order.who.rank);
  if (tenant == nullptr) return;
  host_.submit(entry::Account{order.who, tenant->process ? tenant->process->log.activity() : ""});
}

void Deck::apply(const recovery::Send& order) {
  if (Tenant* tenant = holder(order.rank)) send(*tenant, order.message);
}

void Deck::apply(const recovery::Remove& order) {
  if (order.holder.pid != 0) {
    const Tenant& named = cluster_.tenants[order.holder.pid - 1];
    if (named.process) named.process->outcast = true;
  }
  Tenant* tenant = holder(order.rank);
  if (tenant == nullptr) return;
  tenant->retired = true;
  if (order.kill) kill(*tenant);
}

void Deck::apply(const recovery::Dismiss& order) {
  apply(recovery::Remove{order.rank, {}, {}, true});
}

void Deck::apply(const recovery::Install& order) {
  const wire::Repair& repair = order.repair;
  for (const auto& [rank, tenant] : holders_)
    send(*tenant, repair,
         enter(*tenant, cluster_.world(repair.world, repair.members, repair.layout)));
}

void Deck::apply(const recovery::Execute& order) {
  if (order.host == host_.id()) commands_.push_back(order);
}

}  // namespace standfast::sim
