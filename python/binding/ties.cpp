#include "ties.hpp"

#include <utility>

#include "flight.hpp"
#include "values.hpp"

namespace standfast::python {
namespace {

bool in_flight(const std::weak_ptr<bool>& claims) {
  if (!claims.expired()) settle_all();
  return !claims.expired();
}

std::shared_ptr<bool> join(std::weak_ptr<bool>& claims) {
  std::shared_ptr<bool> claim = claims.lock();
  if (!claim) claims = claim = std::make_shared<bool>();
  return claim;
}

}  // namespace

Claims Ties::claim(bool packed_input, bool packed_output) const {
  const bool copy = local && packed_output;
  if (trigger && packed_input) {
    throw Refusal("the array",
                  "is strided or misaligned, so it would be copied before the trigger fires: pass "
                  "a contiguous one");
  }
  if (trigger && in_flight(trigger->copies)) {
    throw Refusal("the trigger's counter",
                  "counts an operation into a strided or misaligned array, so it could fire before "
                  "that data is in place: use a contiguous array there");
  }
  if (copy && in_flight(local->triggers)) {
    throw Refusal("the output",
                  "is strided or misaligned, so a trigger that waits for its counter could fire "
                  "before the data is in place: pass a contiguous one");
  }
  return {copy ? join(local->copies) : nullptr, trigger ? join(trigger->triggers) : nullptr};
}

Counting::Counting(Ties before, nb::handle local, std::string_view local_name, nb::handle remote,
                   std::string_view remote_name)
    : ties(std::move(before)) {
  if (!local.is_none()) {
    const PythonCounter& chosen = parse_counter(local, local_name);
    counters.local = chosen.counter;
    ties.local = chosen.uses;
  }
  if (!remote.is_none()) counters.remote = parse_counter(remote, remote_name).counter;
}

Trigger parse_trigger(const Ties& before, nb::handle counter, nb::handle threshold) {
  const PythonCounter* chosen = nullptr;
  std::uint64_t count = 0;
  parse_or_raise("when", [&] {
    chosen = &parse_counter(counter, "counter");
    count = parse_unsigned(threshold, "threshold");
  });
  return {chosen->counter, count, {before.local, chosen->uses}};
}

const PythonCounter& parse_counter(nb::handle object, std::string_view argument) {
  return parse_instance<PythonCounter>(object, argument, "Counter");
}

}  // namespace standfast::python
