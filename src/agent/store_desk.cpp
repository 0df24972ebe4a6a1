#include "agent/store_desk.hpp"

#include "base/overloaded.hpp"
#include "wire/codec.hpp"

namespace standfast::agent {

void StoreDesk::hear(Worker& worker, const wire::Parcel& parcel) {
  Result<store::Request> request = wire::decode<store::Request>(parcel.bytes);
  if (!request.ok()) {
    worker.kill();  // It would wait for an answer for ever.
    return;
  }
  clients_[worker.posting->rank] = &worker;
  carry_out(keeper_.hear(worker.posting->rank, std::move(request).value()));
}

void StoreDesk::receive(HostId from, std::span<const std::byte> bytes) {
  Result<store::Note> note = wire::decode<store::Note>(bytes);
  if (note.ok()) carry_out(keeper_.hear(from, std::move(note).value()));
}

void StoreDesk::carry_out(const store::Chores& chores) {
  const auto tell = [&](const store::Tell& chore) {
    clients_.at(chore.to)->send(wire::Parcel{wire::encode(chore.answer)});
  };
  const auto submit = [&](const store::Arrival& chore) {
    listener_.submit(recovery::entry::Fenced{clients_.at(chore.rank)->posting->tenure, chore});
  };
  const auto post = [&](const store::Letter& chore) {
    listener_.send(chore.to, wire::encode(chore.note));
  };
  for (const store::Chore& each : chores) std::visit(Overloaded{tell, submit, post}, each);
}

}  // namespace standfast::agent
