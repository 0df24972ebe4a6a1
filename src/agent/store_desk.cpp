#include "agent/store_desk.hpp"

#include <algorithm>
#include <iterator>
#include <optional>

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

void StoreDesk::carry_out(store::Chores chores) {
  const auto submit = [&](const store::Arrival& chore) {
    listener_.submit(recovery::entry::Fenced{clients_.at(chore.rank)->posting->tenure, chore});
  };
  for (store::Chore& each : chores) {
    std::visit(Overloaded{submit, [&](store::Tell& chore) { tell(chore); },
                          [&](store::Letter& chore) { post(chore); }},
               each);
  }
}

void StoreDesk::tell(store::Tell& chore) {
  Worker& worker = *clients_.at(chore.to);
  if (chore.answer.item) {
    worker.queue([answer = std::move(chore.answer)] { return wire::Parcel{wire::encode(answer)}; });
  } else {
    worker.send(wire::Parcel{wire::encode(chore.answer)});
  }
}

void StoreDesk::post(store::Letter& letter) {
  const auto* fetched = std::get_if<store::Fetched>(&letter.note);
  std::optional<Subject> subject;
  if (fetched != nullptr && fetched->item && fetched->item->data.size() > 0)
    subject.emplace(letter.to, static_cast<const void*>(fetched->item->data.view().data()));
  if (const auto* collected = std::get_if<store::Collected>(&letter.note))
    subject.emplace(letter.to, collected->owner);

  if (const auto earlier = subject ? waiting_[*subject].lock() : nullptr) {
    if (fetched != nullptr) {
      std::ranges::copy(fetched->tickets,
                        std::back_inserter(std::get<store::Fetched>(*earlier).tickets));
    } else {
      *earlier = std::move(letter.note);  // It has all that the other host still lacks.
    }
    return;
  }
  const auto note = std::make_shared<store::Note>(std::move(letter.note));
  if (subject) waiting_[*subject] = note;
  listener_.send(letter.to, [this, subject, note] {
    if (subject) waiting_.erase(*subject);
    return wire::encode(*note);
  });
}

}  // namespace standfast::agent
