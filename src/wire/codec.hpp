// The one codec, MessagePack, for every type that lists its fields.
#pragma once

#include <cstddef>
#include <span>

#include "standfast/error.hpp"
#include "standfast/types.hpp"

namespace standfast::wire {

template <typename Message>
Bytes encode(const Message& message);

/// Any bytes may be passed: what is not exactly one well-formed Message is an error.
template <typename Message>
Result<Message> decode(std::span<const std::byte> bytes);

/// The same, for a Message that cannot be moved. After an error it holds nothing of use.
template <typename Message>
Status decode_into(std::span<const std::byte> bytes, Message& message);

}  // namespace standfast::wire
