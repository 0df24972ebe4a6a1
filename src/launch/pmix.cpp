#include "launch/pmix.hpp"

#ifdef STANDFAST_PMIX

#include <dlfcn.h>
#include <fmt/core.h>
#include <pmix.h>

#include <cstdlib>
#include <future>
#include <memory>
#include <set>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "base/try.hpp"
#include "os/connection.hpp"
#include "os/signals.hpp"
#include "os/symbols.hpp"

namespace standfast::launch {
namespace {

// What the lowest rank of each host publishes. Only rank 0 has an endpoint.
constexpr const char* kRanksKey = "standfast.ranks";
constexpr const char* kAddressKey = "standfast.address";
constexpr const char* kPortKey = "standfast.port";

/// Only functions whose types are the same in every version since 2 are used, and none of the
/// header's macros that call the library.
struct Library {
  decltype(&PMIx_Init) init = nullptr;
  decltype(&PMIx_Finalize) finalize = nullptr;
  decltype(&PMIx_Put) put = nullptr;
  decltype(&PMIx_Commit) commit = nullptr;
  decltype(&PMIx_Fence_nb) fence = nullptr;
  decltype(&PMIx_Get) get = nullptr;
  decltype(&PMIx_Error_string) explain = nullptr;
};

Result<Library> open_library() {
  const std::string name = os::variable("STANDFAST_PMIX_LIBRARY").value_or("libpmix.so.2");
  void* const handle = ::dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);  // It is never closed.
  Library pmix;
  if (handle != nullptr && os::find_symbol(handle, "PMIx_Init", pmix.init) &&
      os::find_symbol(handle, "PMIx_Finalize", pmix.finalize) &&
      os::find_symbol(handle, "PMIx_Put", pmix.put) &&
      os::find_symbol(handle, "PMIx_Commit", pmix.commit) &&
      os::find_symbol(handle, "PMIx_Fence_nb", pmix.fence) &&
      os::find_symbol(handle, "PMIx_Get", pmix.get) &&
      os::find_symbol(handle, "PMIx_Error_string", pmix.explain)) {
    return pmix;
  }
  return Error(ErrorKind::system, fmt::format("libpmix cannot be loaded: {}", ::dlerror()));
}

const Result<Library>& library() {
  static const Result<Library> loaded = open_library();
  return loaded;
}

/// A connection to the PMIx server.
class Session {
 public:
  explicit Session(const Library& pmix) : pmix_(pmix) {
    const os::SignalShield shield;  // For the library's thread.
    opened_ = check(pmix_.init(&self_, nullptr, 0), "reach its server");
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  Session(Session&&) = delete;
  Session& operator=(Session&&) = delete;
  ~Session() {
    if (opened_.ok()) pmix_.finalize(nullptr, 0);
  }

  [[nodiscard]] const Status& opened() const { return opened_; }
  [[nodiscard]] std::size_t rank() const { return self_.rank; }

  /// A string, or a number as one.
  [[nodiscard]] Result<std::string> get(std::size_t rank, const char* key) const {
    pmix_proc_t owner = self_;
    owner.rank = static_cast<pmix_rank_t>(rank);
    pmix_value_t* found = nullptr;
    SF_TRY(check(pmix_.get(&owner, key, nullptr, 0, &found), std::string("get ") + key));
    using Owned = std::unique_ptr<void, void (*)(void*)>;
    const Owned value(found, std::free);
    if (found->type == PMIX_UINT32) return std::to_string(found->data.uint32);
    const Owned text(found->type == PMIX_STRING ? found->data.string : nullptr, std::free);
    return std::string(text ? found->data.string : "");
  }

  [[nodiscard]] Status put(const char* key, std::string text) const {
    pmix_value_t value{};
    value.type = PMIX_STRING;
    value.data.string = text.data();
    return check(pmix_.put(PMIX_GLOBAL, key, &value), std::string("put ") + key);
  }

  /// Not every server honours PMIX_TIMEOUT, so the deadline is kept here.
  [[nodiscard]] Status exchange(Patience& patience) const {
    struct Fence {
      pmix_info_t collect{};
      std::promise<pmix_status_t> outcome;
    };
    SF_TRY(check(pmix_.commit(), "commit"));
    auto* const fence = new Fence;  // The callback owns it, however late that comes.
    std::string_view(PMIX_COLLECT_DATA).copy(&fence->collect.key[0], PMIX_MAX_KEYLEN);
    fence->collect.value.type = PMIX_BOOL;
    fence->collect.value.data.flag = true;
    std::future<pmix_status_t> outcome = fence->outcome.get_future();
    const auto finish = [](pmix_status_t status, void* state) {
      std::unique_ptr<Fence>(static_cast<Fence*>(state))->outcome.set_value(status);
    };
    const pmix_status_t begun = pmix_.fence(nullptr, 0, &fence->collect, 1, finish, fence);
    if (begun != PMIX_SUCCESS)
      finish(begun == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : begun, fence);
    while (outcome.wait_for(Patience::kNap) == std::future_status::timeout)
      SF_TRY(patience.check("all ranks to reach the exchange through PMIx"));
    return check(outcome.get(), "exchange addresses");
  }

 private:
  [[nodiscard]] Status check(pmix_status_t status, const std::string& action) const {
    if (status == PMIX_SUCCESS) return {};
    return Error(ErrorKind::system,
                 fmt::format("PMIx cannot {}: {}", action, pmix_.explain(status)));
  }

  const Library& pmix_;
  pmix_proc_t self_{};
  Status opened_;
};

Result<std::size_t> get_whole(const Session& session, std::size_t rank, const char* key,
                              std::size_t most) {
  const Result<std::string> text = session.get(rank, key);
  SF_TRY(text);
  return parse_whole(key, text.value(), 1, most);
}

Status publish(const Session& session, const std::string& local) {
  SF_TRY(session.put(kRanksKey, local));
  if (session.rank() != 0) return {};
  const Result<int> port = os::free_port();
  SF_TRY(port);
  SF_TRY(session.put(kPortKey, std::to_string(port.value())));
  return session.put(kAddressKey, os::variable("STANDFAST_LOCAL_ADDR").value_or(os::host_name()));
}

/// Numbers the hosts in the order of their lowest ranks.
Status collect(const Session& session, Placement& placement) {
  std::set<Rank> placed;
  placement.hosts = 0;
  for (const Rank rank : all_ranks(placement.size)) {
    if (placed.contains(rank)) continue;
    const Result<std::string> text = session.get(index_of(rank), kRanksKey);
    SF_TRY(text);
    const auto ranks = parse_ranks(kRanksKey, text.value(), placement.size);
    SF_TRY(ranks);
    placed.insert(ranks.value().begin(), ranks.value().end());
    if (rank == placement.local.front()) placement.host = placement.hosts;
    ++placement.hosts;
  }
  const Result<std::string> address = session.get(0, kAddressKey);
  SF_TRY(address);
  const Result<std::size_t> port = get_whole(session, 0, kPortKey, UINT16_MAX);
  SF_TRY(port);
  placement.endpoints = {{address.value(), static_cast<std::uint16_t>(port.value())}};
  return {};
}

}  // namespace

Status load_pmix() {
  SF_TRY(library());
  return {};
}

Result<Placement> ask_pmix(Patience& patience) {
  const Session session(library().value());
  SF_TRY(session.opened());
  const auto size = get_whole(session, PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, limits::kRanks);
  SF_TRY(size);
  const Result<std::string> peers = session.get(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS);
  SF_TRY(peers);
  const auto local = parse_ranks(PMIX_LOCAL_PEERS, peers.value(), size.value());
  SF_TRY(local);
  Placement placement{.size = size.value(), .local = local.value()};
  if (placement.local.size() == placement.size) return placement;
  if (session.rank() == index_of(placement.local.front())) SF_TRY(publish(session, peers.value()));
  SF_TRY(session.exchange(patience));
  SF_TRY(collect(session, placement));
  return placement;
}

}  // namespace standfast::launch

#else

namespace standfast::launch {

Status load_pmix() { return Error(ErrorKind::system, "Standfast was built without pmix.h"); }

Result<Placement> ask_pmix(Patience& /*patience*/) { return load_pmix().error(); }

}  // namespace standfast::launch

#endif
