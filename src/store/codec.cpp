#include "store/messages.hpp"
#include "wire/packing.hpp"

namespace standfast::wire {

template Bytes encode(const store::Request&);
template Bytes encode(const store::Answer&);
template Bytes encode(const store::Note&);
template Result<store::Note> decode(std::span<const std::byte>);
template Result<store::Request> decode(std::span<const std::byte>);
template Result<store::Answer> decode(std::span<const std::byte>);

}  // namespace standfast::wire
