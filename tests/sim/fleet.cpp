#include "sim/fleet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <stdexcept>
#include <utility>

#include "membership/detector.hpp"
#include "wire/codec.hpp"

namespace standfast::sim {
namespace {

constexpr Duration kSilence = std::chrono::seconds(3);
constexpr Duration kRound = membership::beat_interval(kSilence) / Fleet::kRoundsPerBeat;
constexpr std::size_t kMostRounds = 200;
constexpr std::uint64_t kFirstId = std::uint64_t{1} << 63U;  // As long on the wire as a drawn one.
constexpr std::size_t kHeadBytes = 256;

HostId id_of(std::size_t host) { return HostId{kFirstId + host}; }

std::vector<Rank> ranks_of(std::size_t host) {
  std::vector<Rank> ranks;
  while (ranks.size() < Fleet::kRanksPerHost)
    ranks.push_back(rank_at((host * Fleet::kRanksPerHost) + ranks.size()));
  return ranks;
}

membership::Applicant applicant_for(std::size_t host, std::size_t hosts) {
  membership::Applicant applicant;
  applicant.host = {id_of(host),
                    fmt::format("gpu-{:04}", host),
                    {fmt::format("10.0.{}.{}", host / 256, host % 256)}};
  applicant.pid = 4400;
  applicant.port = 29400;
  applicant.berths.resize(Fleet::kRanksPerHost, {.port = 40000});
  applicant.node_rank = static_cast<std::uint32_t>(host);
  applicant.terms.hosts = static_cast<std::uint32_t>(hosts);
  applicant.terms.heartbeat_timeout = kSilence;
  applicant.terms.timeout = std::chrono::seconds(60);
  applicant.terms.secret = std::string(32, 's');
  applicant.terms.open = true;
  return applicant;
}

/// The head of a long message has its kind, its ballot and its slot, which decide the rest.
bool is_same_message(std::span<const std::byte> one, std::span<const std::byte> other) {
  const std::size_t head = std::min(one.size(), kHeadBytes);
  return one.size() == other.size() && std::ranges::equal(one.first(head), other.first(head));
}

Duration thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Fleet::Fleet(std::size_t hosts, Followers followers) : mail_(hosts) {
  const membership::Capacity capacity{.ranks = hosts * kRanksPerHost, .hosts = hosts};
  for (std::size_t index = 0; index < hosts; ++index) {
    Member& host = hosts_.emplace_back(Member{Company(ranks_of(index))});
    if (index == 0 || followers == Followers::delegates) {
      host.delegate = std::make_unique<recovery::Delegate>(applicant_for(index, hosts),
                                                           delegate_listener(index), capacity);
    } else {
      host.understudy.emplace(applicant_for(index, hosts), understudy_listener(index));
    }
  }
}

recovery::Delegate::Listener Fleet::delegate_listener(std::size_t host) {
  return {.send = [this, host](HostId to,
                               const Bytes& bytes) { post(host, number(to) - kFirstId, bytes); },
          .introduce = [](const membership::Applicant&) {},
          .admitted = [] {},
          .act =
              [this, host](const recovery::Order& order) {
                if (host == 0) orders_.push_back(order);
                hosts_[host].company.act(order);
              },
          .failed = [](const std::string& reason) { throw std::runtime_error(reason); },
          .applied =
              [this, host](const membership::Decree&) {
                if (host != 0) return;
                decree_ends_.push_back(orders_.size());
                ++cost_.traffic.decrees;
              }};
}

Understudy::Listener Fleet::understudy_listener(std::size_t host) {
  return {.send = [this, host](const Bytes& bytes) { post(host, 0, bytes); },
          .admitted =
              [this, host] {
                for (const recovery::Order& order : ledger().placement().briefing(id_of(host)))
                  hosts_[host].company.act(order);
              },
          .learnt =
              [this, host](membership::Slot slot) {
                for (const recovery::Order* order : dockets_.at(number(slot) - 1)[host])
                  hosts_[host].company.act(*order);
              }};
}

void Fleet::post(std::size_t from, std::size_t to, const Bytes& bytes) {
  ++cost_.traffic.messages;
  (from == 0 ? cost_.traffic.bytes_out : cost_.traffic.bytes_in) += bytes.size();
  if (from != 0) {
    mail_[to].push_back({from, std::make_shared<Content>(Content{bytes})});
    return;
  }
  if (!last_sent_ || !is_same_message(last_sent_->bytes, bytes))
    last_sent_ = std::make_shared<Content>(Content{bytes});
  mail_[to].push_back({from, last_sent_});
}

/// Sorts the orders of new decrees, so that no understudy has to look through them all.
void Fleet::file_orders() {
  for (std::size_t slot = dockets_.size(); slot < decree_ends_.size(); ++slot) {
    Docket& docket = dockets_.emplace_back(hosts_.size());
    for (std::size_t at = slot == 0 ? 0 : decree_ends_[slot - 1]; at < decree_ends_[slot]; ++at) {
      const recovery::Order& order = orders_[at];
      if (const std::optional<Rank> rank = Company::subject_of(order)) {
        docket[index_of(*rank) / kRanksPerHost].push_back(&order);
      } else {
        for (auto& its : docket) its.push_back(&order);
      }
    }
  }
}

Fleet::Cost Fleet::start() {
  hosts_.front().delegate->open_lobby(now_);
  for (Member& host : hosts_)
    host.delegate ? host.delegate->meet(id_of(0)) : host.understudy->knock();
  return run_until(&Company::greeted);
}

void Fleet::open_loop() {
  for (Member& host : hosts_) host.company.open_loop();
  run_until([this](const Company&) { return ledger().controller().protecting(); });
}

Fleet::Cost Fleet::repair(Rank victim) {
  hosts_[index_of(victim) / kRanksPerHost].company.kill(victim);
  return run_until(&Company::recovered);
}

Fleet::Cost Fleet::run_until(const std::function<bool(const Company&)>& goal) {
  for (std::size_t round = 1; round <= kMostRounds; ++round) {
    if (!std::ranges::all_of(hosts_, goal, &Member::company)) cost_.traffic.rounds = round;
    run_round(round % kRoundsPerBeat == 0);
    if (std::ranges::all_of(hosts_, goal, &Member::company) &&
        std::ranges::all_of(hosts_, &Company::idle, &Member::company) &&
        std::ranges::all_of(mail_, &std::vector<Letter>::empty))
      return std::exchange(cost_, {});
  }
  throw std::runtime_error(fmt::format("the job is not done after {} rounds", kMostRounds));
}

void Fleet::run_round(bool beat) {
  now_ += kRound;
  const auto mail = std::exchange(mail_, std::vector<std::vector<Letter>>(hosts_.size()));
  const Duration before = thread_cpu_time();
  serve(hosts_.front(), mail.front(), beat);
  cost_.cpu += thread_cpu_time() - before;
  file_orders();
  for (std::size_t host = 1; host < hosts_.size(); ++host) serve(hosts_[host], mail[host], beat);
}

void Fleet::serve(Member& host, const std::vector<Letter>& letters, bool beat) {
  for (const recovery::Entry& entry : host.company.take())
    host.delegate ? host.delegate->submit(now_, entry) : host.understudy->submit(entry);
  for (const Letter& letter : letters) {
    Content& content = *letter.content;
    if (host.delegate) {
      host.delegate->receive(now_, id_of(letter.from), content.bytes);
      continue;
    }
    if (!content.talk) content.talk = wire::decode<recovery::Talk>(content.bytes).value();
    host.understudy->receive(now_, *content.talk);
  }
  if (beat && host.delegate) host.delegate->tick(now_);
}

}  // namespace standfast::sim
