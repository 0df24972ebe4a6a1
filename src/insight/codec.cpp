#include "insight/notes.hpp"
#include "wire/packing.hpp"

namespace standfast::wire {

template Bytes encode(const insight::Note&);
template Bytes encode(const insight::Picture&);
template Result<insight::Note> decode(std::span<const std::byte>);
template Result<insight::Picture> decode(std::span<const std::byte>);

}  // namespace standfast::wire
