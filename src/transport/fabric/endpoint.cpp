#include "transport/fabric/endpoint.hpp"

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/try.hpp"
#include "os/system.hpp"
#include "transport/fabric/files.hpp"

namespace standfast::transport::fabric {
namespace {

constexpr std::size_t kReceives = 128;  // The provider holds further messages back, or keeps them.
constexpr std::size_t kBatch = 128;     // Further completions wait for the next progress.
constexpr std::size_t kNameBytes = 256;
constexpr std::size_t kPeers = 4 * limits::kRanks;  // With the gone ones. Then the endpoint fails.

constexpr const char* kExiting = "the process is exiting";

template <typename Object>
bool close(Object* object) {
  return object == nullptr || fi_close(&object->fid) == 0;
}

}  // namespace

/// The right to move messages. A forked child never has it.
class Endpoint::Turn {
 public:
  explicit Turn(Endpoint& endpoint) {
    if (endpoint.forks_ != os::fork_count() || !endpoint.trouble_.empty() || !permit_.emplace())
      return;
    if (endpoint.turnstile_) passage_ = std::unique_lock(*endpoint.turnstile_, std::try_to_lock);
    granted_ = !endpoint.turnstile_ || passage_.owns_lock();
  }
  explicit operator bool() const { return granted_; }

 private:
  std::optional<Permit> permit_;
  std::unique_lock<Turnstile> passage_;
  bool granted_ = false;
};

Result<std::shared_ptr<Endpoint>> Endpoint::open(const Provider& provider, std::size_t buffers) {
  const auto memory = Pool::map(kReceives + buffers);
  SF_TRY(memory);
  auto made = std::make_shared<Endpoint>(provider, memory.value());
  const os::SignalShield shield;  // For the provider's threads.
  const Permit permit;
  if (!permit) return Error(ErrorKind::system, kExiting);
  SF_TRY(made->open_queue());
  SF_TRY(made->enable());
  made->await_messages();
  if (!made->trouble_.empty()) return Error(ErrorKind::system, made->trouble_);
  return made;
}

Endpoint::Endpoint(const Provider& provider, std::span<std::byte> memory)
    : provider_(provider),
      library_(provider.library()),
      forks_(os::fork_count()),
      pool_(provider, memory) {}

Status Endpoint::open_queue() {
  fi_info* const info = provider_.info();
  SF_TRY(library_.check(library_.open_fabric(info->fabric_attr, &fabric_, nullptr),
                        "open its fabric"));
  SF_TRY(library_.check(fi_domain(fabric_, info, &domain_, nullptr), "open its domain"));
  fi_cq_attr wish{};
  wish.format = FI_CQ_FORMAT_MSG;
  wish.wait_obj = FI_WAIT_FD;
  if (fi_cq_open(domain_, &wish, &queue_, nullptr) == 0) {
    if (fi_control(&queue_->fid, FI_GETWAIT, &fd_) != 0) fd_ = -1;
    return {};
  }
  queue_ = nullptr;
  wish.wait_obj = FI_WAIT_NONE;
  return library_.check(fi_cq_open(domain_, &wish, &queue_, nullptr), "open a completion queue");
}

Status Endpoint::enable() {
  constexpr std::string_view kAction = "open an endpoint";
  fi_av_attr wish{};
  wish.type = provider_.info()->domain_attr->av_type;
  wish.count = provider_.shares_memory() ? 1 : kPeers;
  SF_TRY(library_.check(fi_av_open(domain_, &wish, &table_, nullptr), "open an address vector"));
  SF_TRY(library_.check(fi_endpoint(domain_, provider_.info(), &endpoint_, nullptr), kAction));
  if (provider_.shares_memory()) {
    file_ = make_file_name();
    SF_TRY(library_.check(fi_setname(&endpoint_->fid, file_.data(), file_.size() + 1), kAction));
  }
  SF_TRY(library_.check(fi_ep_bind(endpoint_, &table_->fid, 0), kAction));
  SF_TRY(library_.check(fi_ep_bind(endpoint_, &queue_->fid, FI_TRANSMIT | FI_RECV), kAction));
  SF_TRY(library_.check(fi_enable(endpoint_), kAction));
  std::size_t size = kNameBytes;
  name_.resize(size);
  SF_TRY(library_.check(fi_getname(&endpoint_->fid, name_.data(), &size), "name its endpoint"));
  name_.resize(size);
  if (provider_.shares_memory()) name_ = file_;
  return {};
}

Endpoint::~Endpoint() {
  if (forks_ != os::fork_count()) return;  // All of it is still the parent's.
  if (!file_.empty()) ::shm_unlink(file_.c_str());
  const Permit permit;
  if (!permit) return;
  // The manual has an endpoint closed before the memory that is bound to it; some providers insist
  // on the opposite. Whatever cannot be closed keeps the memory mapped.
  const bool closed = close(endpoint_) || (pool_.deregister() && close(endpoint_));
  if (closed && pool_.deregister() && close(table_) && close(queue_) && close(domain_)) {
    close(fabric_);
    pool_.unmap();
  }
}

Status Endpoint::prepare_to_dial() {
  if (!provider_.shares_memory()) return {};
  auto made = Turnstile::make(name_);
  SF_TRY(made);
  turnstile_ = std::move(made).value();
  return {};
}

Result<fi_addr_t> Endpoint::reach(const std::string& name) {
  if (const auto known = peers_.find(name); known != peers_.end()) return known->second;
  if (provider_.shares_memory() && !turnstile_) {
    auto joined = Turnstile::join(name);
    SF_TRY(joined);
    turnstile_ = std::move(joined).value();
  }
  if (peers_.size() == kPeers) fail("libfabric's address vector is full");
  const Permit permit;
  if (!permit || !trouble_.empty()) return Error(ErrorKind::system, permit ? trouble_ : kExiting);
  std::string padded = name;
  padded.resize(kNameBytes + 1);  // The provider reads as much as it expects.
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  const int count = fi_av_insert(table_, padded.data(), 1, &address, 0, nullptr);
  SF_TRY(library_.check(count == 0 ? -FI_EADDRNOTAVAIL : count, "take the peer's address"));
  return peers_[name] = address;
}

Buffer* Endpoint::take() {
  if (forks_ != os::fork_count()) return nullptr;
  if (Buffer* const buffer = pool_.take()) return buffer;
  const Permit permit;
  return permit ? take_or_register() : nullptr;
}

Buffer* Endpoint::take_or_register() {
  if (Buffer* const buffer = pool_.take()) return buffer;
  if (const Status grown = pool_.grow(domain_, endpoint_); !grown.ok())
    fail(grown.error().message());
  return pool_.take();
}

std::size_t Endpoint::largest_message() const {
  return std::min(Buffer::kBytes, provider_.info()->ep_attr->max_msg_size);
}

Result<bool> Endpoint::send(Buffer& buffer, fi_addr_t to, Key sender) {
  const Turn turn(*this);
  if (!turn) return false;
  buffer.outgoing = true;
  buffer.sender = sender;
  const ssize_t code =
      fi_send(endpoint_, buffer.start, buffer.size, buffer.descriptor, to, &buffer.context);
  if (code == -FI_EAGAIN) return false;
  SF_TRY(library_.check(code, "send"));
  ++sends_;
  return true;
}

/// With buffers that no link has, so that a link that does not read holds up no other.
void Endpoint::await_messages() {
  while (receives_ < std::min(kReceives, provider_.info()->rx_attr->size)) {
    Buffer* const buffer = take_or_register();
    if (buffer == nullptr) return;
    buffer->outgoing = false;
    const ssize_t code = fi_recv(endpoint_, buffer->start, largest_message(), buffer->descriptor,
                                 FI_ADDR_UNSPEC, &buffer->context);
    if (code != 0) {
      if (code != -FI_EAGAIN) fail(library_.check(code, "receive").error().message());
      return give_back(buffer);
    }
    ++receives_;
  }
}

bool Endpoint::progress(Harvest& harvest) {
  const Turn turn(*this);
  if (!turn) return false;
  std::array<fi_cq_msg_entry, kBatch> batch;
  const ssize_t count = fi_cq_read(queue_, batch.data(), batch.size());
  for (const fi_cq_msg_entry& entry : std::span(batch).first(std::max<ssize_t>(count, 0))) {
    static_cast<Buffer*>(entry.op_context)->size = entry.len;
    complete(entry.op_context, harvest, true);
  }
  if (count == -FI_EAVAIL) {
    take_error(harvest);
  } else if (count < 0 && count != -FI_EAGAIN) {
    fail(library_.check(count, "read its completion queue").error().message());
  }
  await_messages();
  return count > 0 || count == -FI_EAVAIL;
}

void Endpoint::complete(void* context, Harvest& harvest, bool whole) {
  auto* const buffer = static_cast<Buffer*>(context);
  --(buffer->outgoing ? sends_ : receives_);
  if (buffer->outgoing || !whole) return give_back(buffer);
  harvest.arrivals.push_back(buffer);
  if (!file_.empty()) ::shm_unlink(std::exchange(file_, {}).c_str());  // The peer has mapped it.
}

/// A receive that fails names no link. Whichever it was for finds a message missing.
void Endpoint::take_error(Harvest& harvest) {
  fi_cq_err_entry entry{};
  if (fi_cq_readerr(queue_, &entry, 0) != 1) return;
  const Buffer* const buffer = pool_.find(entry.op_context);
  if (buffer == nullptr) return;
  if (buffer->outgoing) {
    harvest.failures.push_back(
        {buffer->sender,
         library_.check(-std::max(std::abs(entry.err), 1), "send").error().message()});
  }
  complete(entry.op_context, harvest, false);
}

bool Endpoint::may_sleep() {
  if (fd_ < 0) return true;
  const Turn turn(*this);
  fid* queue = &queue_->fid;
  return turn && fi_trywait(fabric_, &queue, 1) == 0;
}

void Endpoint::complain(fi_addr_t peer, const std::string& trouble) {
  if (!suspects_.insert(peer).second) fail(trouble);
}

void Endpoint::fail(std::string trouble) {
  if (trouble_.empty()) trouble_ = std::move(trouble);
}

}  // namespace standfast::transport::fabric
