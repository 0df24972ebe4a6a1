#include "agent/vaults.hpp"

#include <algorithm>
#include <cstring>

#include "base/limits.hpp"
#include "os/memory.hpp"
#include "os/sparse.hpp"

namespace standfast::agent {
namespace {

constexpr std::uint64_t kPieceBytes = 256 * limits::kKiB;
constexpr std::uint64_t kHoleBytes = 8 * limits::kMiB;  // Giving memory back takes time too.
constexpr std::uint64_t kWholeFile = std::uint64_t{1} << 62U;
constexpr std::size_t kPiecesInFlight = 16;  // To one host. Further ones wait.

Bytes frame_of(const auto& head, std::uint64_t size) {
  Bytes frame(sizeof head + size);
  std::memcpy(frame.data(), &head, sizeof head);
  return frame;
}

}  // namespace

const os::Fd& Vaults::file(Rank rank) {
  os::Fd& file = vaults_[rank].file;
  if (file.valid()) return file;
  Result<os::Fd> made = os::make_memory_file("standfast-vault", 0);
  if (made.ok()) return file = std::move(made).value();
  listener_.failed(made.error());
  return file;
}

void Vaults::begin_tenure(Rank rank, Tenure tenure) {
  vaults_[rank].tenure = std::max(vaults_[rank].tenure, tenure);
}

void Vaults::guard(Rank rank, HostId buddy, Done copied) {
  vaults_[rank].buddy = buddy;
  if (buddy != HostId{}) queue_all(buddy, rank, std::move(copied));
}

void Vaults::deposit(Rank rank, std::uint64_t offset, std::uint64_t size, Done held) {
  const HostId buddy = vaults_[rank].buddy;
  if (buddy == HostId{}) {
    held();
    return;
  }
  routes_[buddy].errands.push_back(
      {{Head::Kind::piece, rank, vaults_[rank].tenure, offset, size}, true, std::move(held)});
  pump(buddy);
}

void Vaults::hand_over(Rank rank, HostId host) {
  queue_all(host, rank, {});
  routes_[host].errands.push_back({{Head::Kind::end_of_hand_over, rank, vaults_[rank].tenure}});
  pump(host);
}

/// The rank may be writing meanwhile. Its deposit then follows, and mends what was torn.
void Vaults::queue_all(HostId host, Rank rank, Done done) {
  routes_[host].errands.push_back(
      {{Head::Kind::piece, rank, vaults_[rank].tenure, 0, kWholeFile}, false, std::move(done)});
  pump(host);
}

/// Takes the next piece off the errand. There is always a last one, even of nothing.
Vaults::Head Vaults::cut(Errand& errand) {
  Head head = errand.rest;
  const std::uint64_t end = head.offset + head.size;
  const os::Stretch written =
      os::first_written(file(head.rank), {head.offset, head.size}, kPieceBytes)
          .value_or(os::Stretch{end, 0});
  if (errand.with_holes && written.offset > head.offset) {
    head.kind = Head::Kind::hole;
    head.size = std::min(written.offset - head.offset, kHoleBytes);
  } else {
    head.offset = written.offset;
    head.size = written.size;
  }
  errand.rest.offset = head.offset + head.size;
  errand.rest.size = end - errand.rest.offset;
  return head;
}

void Vaults::pump(HostId host) {
  Route& route = routes_[host];
  while (!route.errands.empty() && route.unacknowledged.size() < kPiecesInFlight) {
    const Head head = cut(route.errands.front());
    route.unacknowledged.emplace_back();
    if (route.errands.front().rest.size == 0) {
      route.unacknowledged.back() = std::move(route.errands.front().done);
      route.errands.pop_front();
    }
    Bytes frame = frame_of(head, head.kind == Head::Kind::piece ? head.size : 0);
    // A vault only grows, and an entry that is damaged all the same fails its checksum.
    os::read_at(file(head.rank), head.offset, std::span(frame).subspan(sizeof head));
    listener_.send(host, [made = std::move(frame)]() mutable { return std::move(made); });
  }
}

void Vaults::receive(HostId from, std::span<const std::byte> frame) {
  Head head;
  if (frame.size() < sizeof head) return;
  std::memcpy(&head, frame.data(), sizeof head);
  if (head.kind == Head::Kind::acknowledgement) {
    Route& route = routes_[from];
    if (route.unacknowledged.empty()) return;
    const Done done = std::move(route.unacknowledged.front());
    route.unacknowledged.pop_front();
    pump(from);
    if (done) done();
    return;
  }

  begin_tenure(head.rank, head.tenure);
  if (head.tenure == vaults_[head.rank].tenure) {
    if (head.kind == Head::Kind::hole) os::discard(file(head.rank), {head.offset, head.size});
    const Status written = os::write_at(file(head.rank), head.offset, frame.subspan(sizeof head));
    if (!written.ok()) {
      listener_.failed(written.error());
      return;
    }
    if (head.kind == Head::Kind::end_of_hand_over) {
      vaults_[head.rank].arrived = head.tenure;
      listener_.arrived(head.rank);
    }
  }
  head.kind = Head::Kind::acknowledgement;
  listener_.send(from, [head] { return frame_of(head, 0); });
}

void Vaults::lose(HostId host) {
  for (auto& [rank, vault] : vaults_) {
    if (vault.buddy == host) vault.buddy = {};
  }
  const auto route = routes_.extract(host);
  if (route.empty()) return;
  for (const Done& done : route.mapped().unacknowledged) {
    if (done) done();
  }
  for (const Errand& errand : route.mapped().errands) {
    if (errand.done) errand.done();
  }
}

}  // namespace standfast::agent
