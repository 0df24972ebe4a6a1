#include "transport/mail.hpp"

#include <utility>

#include "base/try.hpp"

namespace standfast::transport {

Mail::Mail(std::shared_ptr<std::byte> memory, Reserve reserve, Copies copies,
           std::shared_ptr<Mirror> mirror)
    : memory_(std::move(memory)),
      reserve_(std::move(reserve)),
      copies_(std::move(copies)),
      mirror_(std::move(mirror)) {
  seats_.reserve(copies_.size());
  for (const std::shared_ptr<Lanes>& copy : copies_) seats_.push_back(copy ? 0 : sharing_++);
}

Result<Outlet> Mail::open(Rank from, Rank to) const {
  if (const std::shared_ptr<Lanes>& copy = copies_[index_of(to)])
    return Outlet(copy->out, *mirror_, to);
  SF_TRY(reserve_(offset_of(from, to), sizeof(Lane)));
  desk(to).open[seat(from)] = true;
  ++desk(to).lanes;
  return Outlet(lane(from, to), desk(to).doorbell);
}

std::optional<Inlet> Mail::find(Rank from, Rank to) const {
  if (const std::shared_ptr<Lanes>& copy = copies_[index_of(from)])
    return Inlet(copy->in, *mirror_, from);
  if (!desk(to).open[seat(from)]) return std::nullopt;
  return Inlet(lane(from, to), desk(from).doorbell);
}

}  // namespace standfast::transport
