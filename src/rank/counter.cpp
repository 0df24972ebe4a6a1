#include "standfast/counter.hpp"

#include <algorithm>

#include "rank/meter.hpp"

namespace standfast {

Counter::Counter() : meter_(rank::Meter::enrol()) {}

std::uint64_t Counter::value() const { return meter_->read().value; }
std::uint64_t Counter::errors() const { return meter_->read().errors; }

Status Counter::wait(std::uint64_t threshold, std::optional<Seconds> timeout) const {
  return meter_->wait(threshold, timeout, "a counter");
}

bool Counter::test(std::uint64_t threshold) const { return meter_->wait_for(threshold, {}); }

bool Counter::wait_for(std::uint64_t threshold, Seconds patience) const {
  return meter_->wait_for(threshold, to_duration(std::max(Seconds::zero(), patience)));
}

void Counter::add(std::uint64_t amount) const { meter_->add(amount); }
void Counter::reset() const { meter_->set({}); }

}  // namespace standfast
