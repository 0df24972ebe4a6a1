#include "agent/vaults.hpp"

#include <algorithm>
#include <cstring>

#include "base/limits.hpp"
#include "os/memory.hpp"

namespace standfast::agent {
namespace {

constexpr std::uint64_t kPieceBytes = 256 * limits::kKiB;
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
  if (buddy == HostId{}) return;
  queue_all(buddy, rank);
  seal(buddy, std::move(copied));
}

void Vaults::deposit(Rank rank, std::uint64_t offset, std::uint64_t size, Done held) {
  const HostId buddy = vaults_[rank].buddy;
  if (buddy == HostId{}) {
    held();
    return;
  }
  queue(buddy, rank, offset, size);
  seal(buddy, std::move(held));
}

void Vaults::hand_over(Rank rank, HostId host) {
  queue_all(host, rank);
  routes_[host].pieces.push_back({{Head::Kind::end_of_hand_over, rank, vaults_[rank].tenure}});
  pump(host);
}

/// There is always a last piece, even of nothing.
void Vaults::queue(HostId host, Rank rank, std::uint64_t offset, std::uint64_t size) {
  std::uint64_t done = 0;
  do {
    const Head head{Head::Kind::piece, rank, vaults_[rank].tenure, offset + done};
    done += routes_[host].pieces.emplace_back(Piece{head, std::min(kPieceBytes, size - done)}).size;
  } while (done < size);
}

/// The rank may be writing meanwhile. Its deposit then follows, and mends what was torn.
void Vaults::queue_all(HostId host, Rank rank) {
  for (const auto& [offset, size] : os::written_stretches(file(rank)))
    queue(host, rank, offset, size);
  queue(host, rank, 0, 0);
}

void Vaults::seal(HostId host, Done done) {
  routes_[host].pieces.back().done = std::move(done);
  pump(host);
}

void Vaults::pump(HostId host) {
  Route& route = routes_[host];
  for (; route.sent < std::min(route.pieces.size(), kPiecesInFlight); ++route.sent) {
    const Piece& piece = route.pieces[route.sent];
    Bytes frame = frame_of(piece.head, piece.size);
    // A vault only grows, and an entry that is damaged all the same fails its checksum.
    os::read_at(file(piece.head.rank), piece.head.offset, std::span(frame).subspan(sizeof(Head)));
    listener_.send(host, [made = std::move(frame)]() mutable { return std::move(made); });
  }
}

void Vaults::receive(HostId from, std::span<const std::byte> frame) {
  Head head;
  if (frame.size() < sizeof head) return;
  std::memcpy(&head, frame.data(), sizeof head);
  if (head.kind == Head::Kind::acknowledgement) {
    Route& route = routes_[from];
    if (route.sent == 0) return;
    const Done done = std::move(route.pieces.front().done);
    route.pieces.pop_front();
    --route.sent;
    pump(from);
    if (done) done();
    return;
  }

  begin_tenure(head.rank, head.tenure);
  if (head.tenure == vaults_[head.rank].tenure) {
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
  for (const Piece& piece : route.mapped().pieces) {
    if (piece.done) piece.done();
  }
}

}  // namespace standfast::agent
