#include "wire/messages.hpp"
#include "wire/packing.hpp"

namespace standfast::wire {

template Bytes encode(const FromRank&);
template Bytes encode(const ToRank&);
template Bytes encode(const Record&);
template Result<FromRank> decode(std::span<const std::byte>);
template Result<ToRank> decode(std::span<const std::byte>);
template Result<Record> decode(std::span<const std::byte>);

}  // namespace standfast::wire
