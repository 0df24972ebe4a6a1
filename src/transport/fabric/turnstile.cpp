#include "transport/fabric/turnstile.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "base/try.hpp"
#include "os/memory.hpp"
#include "os/system.hpp"
#include "transport/fabric/files.hpp"

namespace standfast::transport::fabric {
namespace {

constexpr int kLooks = 100;  // Enough to outlast a turn that copies little.

std::string file_for(const std::string& endpoint) { return endpoint + "-turnstile"; }

}  // namespace

Result<std::unique_ptr<Turnstile>> Turnstile::make(const std::string& endpoint) {
  const std::string name = file_for(endpoint);
  const os::Fd file(::shm_open(name.c_str(), O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR));
  if (!file.valid()) return os::failure("make a file in /dev/shm");
  const Status reserved = os::reserve(file, 0, sizeof(Shared));
  const auto memory = reserved.ok() ? os::map(file, sizeof(Shared)) : reserved.error();
  if (memory.ok()) return std::make_unique<Turnstile>(name, memory.value());
  ::shm_unlink(name.c_str());
  return memory.error();
}

Result<std::unique_ptr<Turnstile>> Turnstile::join(const std::string& endpoint) {
  const std::string name = file_for(endpoint);
  const std::optional<int> maker = maker_of(name);
  const os::Fd file(maker ? ::shm_open(name.c_str(), O_RDWR, 0) : -1);
  if (!file.valid()) {
    return Error(
        ErrorKind::system,
        "libfabric's shm provider reaches only processes of the same machine and container");
  }
  ::shm_unlink(name.c_str());
  const auto memory = os::map(file, sizeof(Shared));
  SF_TRY(memory);
  auto turnstile = std::make_unique<Turnstile>(name, memory.value());
  turnstile->shared().one_process = maker == ::getpid() ? 1 : 0;
  return turnstile;
}

Turnstile::Turnstile(std::string file, std::shared_ptr<std::byte> memory)
    : file_(std::move(file)), memory_(std::move(memory)), forks_(os::fork_count()) {}

Turnstile::~Turnstile() {
  if (forks_ != os::fork_count()) return;
  ::shm_unlink(file_.c_str());
  // Within a process the provider maps an endpoint once, so closing it takes it from the peer too.
  if (shared().one_process != 0) shared().taken = 1;
}

bool Turnstile::try_lock() {
  std::atomic<std::uint32_t>& taken = shared().taken;
  for (int look = 0; look < kLooks; ++look) {
    if (taken.load(std::memory_order_relaxed) == 0 &&
        taken.exchange(1, std::memory_order_acquire) == 0) {
      return true;
    }
    os::relax();
  }
  return false;
}

void Turnstile::unlock() { shared().taken.store(0, std::memory_order_release); }

}  // namespace standfast::transport::fabric
