#include "state/portion.hpp"
#include "wire/packing.hpp"

namespace standfast::wire {

template Bytes encode(const state::Portion&);
template Result<state::Portion> decode(std::span<const std::byte>);

}  // namespace standfast::wire
