// The one codec, MessagePack, for FromRank, ToRank, Manifest and Record.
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

}  // namespace standfast::wire
