#include "recovery/delegate.hpp"
#include "wire/packing.hpp"

namespace standfast::wire {

template Bytes encode(const recovery::Talk&);
template Bytes encode(const recovery::Entry&);
template Bytes encode(const recovery::Ledger&);
template Result<recovery::Talk> decode(std::span<const std::byte>);
template Result<recovery::Entry> decode(std::span<const std::byte>);
template Status decode_into(std::span<const std::byte>, recovery::Ledger&);

}  // namespace standfast::wire
