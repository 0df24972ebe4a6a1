#pragma once

#include <rdma/fabric.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "base/limits.hpp"
#include "transport/fabric/provider.hpp"

namespace standfast::transport::fabric {

/// Chosen at random by one end of a link. The messages for that end carry it.
enum class Key : std::uint64_t {};

/// Registered memory for one message.
struct Buffer {
  /// ofi_rxm sends a larger message by rendezvous, in which a lost connection can crash it.
  static constexpr std::size_t kBytes = 16 * limits::kKiB;

  fi_context2
      context{};  ///< The provider's while it has the buffer. First, as it names the buffer.
  std::byte* start = nullptr;
  void* descriptor = nullptr;
  std::size_t size = 0;   ///< Of the message.
  bool outgoing = false;  ///< The provider was last given it to send,
  Key sender{};           ///< for this link.
};

/// The registration cache. It registers only its own mapping, a slab at a time, and keeps what it
/// has registered. It is mapped before its domain is opened and unmapped after that is closed, so
/// no cache of the provider's ever sees two mappings at one address.
class Pool {
 public:
  /// Reserves addresses for so many buffers.
  static Result<std::span<std::byte>> map(std::size_t buffers);
  Pool(const Provider& provider, std::span<std::byte> memory)
      : provider_(provider), memory_(memory) {}

  /// One that is registered, or null.
  Buffer* take();
  void give_back(Buffer* buffer) { free_.push_back(buffer); }
  /// Null unless `context` is a buffer's. Providers also report errors of their own operations.
  [[nodiscard]] const Buffer* find(const void* context) const;
  /// Registers more.
  Status grow(fid_domain* domain, fid_ep* endpoint);

  /// False if the provider keeps a registration.
  bool deregister();
  void unmap();

 private:
  const Provider& provider_;
  std::span<std::byte> memory_;
  std::vector<fid_mr*> regions_;
  std::deque<Buffer> buffers_;
  std::vector<Buffer*> free_;  ///< The last is the likeliest to be in the processor's cache.
};

}  // namespace standfast::transport::fabric
