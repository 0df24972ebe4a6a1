#include "transport/fabric/pool.hpp"

#include <fmt/core.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/try.hpp"
#include "os/fd.hpp"

namespace standfast::transport::fabric {
namespace {

constexpr std::size_t kSlabBuffers = 128;
constexpr std::size_t kSlabBytes = kSlabBuffers * Buffer::kBytes;

}  // namespace

Result<std::span<std::byte>> Pool::map(std::size_t buffers) {
  const std::size_t bytes = (buffers + kSlabBuffers - 1) / kSlabBuffers * kSlabBytes;
  void* const start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return os::failure(fmt::format("map {} bytes for libfabric", bytes));
  // After a fork, a write would move this process off the pages that the device has pinned.
  ::madvise(start, bytes, MADV_DONTFORK);
  return std::span(static_cast<std::byte*>(start), bytes);
}

Buffer* Pool::take() {
  if (free_.empty()) return nullptr;
  Buffer* const buffer = free_.back();
  free_.pop_back();
  return buffer;
}

const Buffer* Pool::find(const void* context) const {
  const auto found = std::ranges::find_if(
      buffers_, [&](const Buffer& buffer) { return &buffer.context == context; });
  return found == buffers_.end() ? nullptr : &*found;
}

Status Pool::grow(fid_domain* domain, fid_ep* endpoint) {
  const std::size_t used = regions_.size() * kSlabBytes;
  if (used == memory_.size()) return Error(ErrorKind::system, "libfabric holds on to all buffers");
  const Library& library = provider_.library();
  std::byte* const slab = memory_.data() + used;
  // No peer may touch it, so its key is never told. One that we choose only has to be unique.
  fid_mr* region = nullptr;
  SF_TRY(library.check(fi_mr_reg(domain, slab, kSlabBytes, FI_SEND | FI_RECV, 0,
                                 regions_.size() + 1, 0, &region, nullptr),
                       "register memory (see `ulimit -l`)"));
  regions_.push_back(region);
  if ((provider_.info()->domain_attr->mr_mode & FI_MR_ENDPOINT) != 0) {
    SF_TRY(library.check(fi_mr_bind(region, &endpoint->fid, 0), "bind memory to its endpoint"));
    SF_TRY(library.check(fi_mr_enable(region), "enable registered memory"));
  }
  for (std::size_t index = kSlabBuffers; index-- > 0;) {
    give_back(&buffers_.emplace_back(
        Buffer{.start = slab + (index * Buffer::kBytes), .descriptor = fi_mr_desc(region)}));
  }
  return {};
}

bool Pool::deregister() {
  std::erase_if(regions_, [](fid_mr* region) { return fi_close(&region->fid) == 0; });
  return regions_.empty();
}

void Pool::unmap() { ::munmap(memory_.data(), memory_.size()); }

}  // namespace standfast::transport::fabric
