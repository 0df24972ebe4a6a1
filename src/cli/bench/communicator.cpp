#include "cli/bench/communicator.hpp"

#include <dlfcn.h>

#include <utility>

#include "base/try.hpp"
#include "os/symbols.hpp"
#include "standfast/job.hpp"

namespace standfast::cli::bench {
namespace {

class Standfast final : public Communicator {
 public:
  explicit Standfast(Job job) : job_(std::move(job)), world_(job_.world()) {}

  [[nodiscard]] std::string name() const override { return "Standfast " STANDFAST_VERSION; }
  [[nodiscard]] int rank() const override { return world_.rank(); }
  [[nodiscard]] int size() const override { return world_.size(); }
  Status run(const Call& call) override { return world_.run(call); }

 private:
  Job job_;
  Group& world_;
};

struct Entries {
  const char* (*join)(int*, int*) = nullptr;
  const char* (*run)(const Call*) = nullptr;
  void (*leave)() = nullptr;
};

class Peer final : public Communicator {
 public:
  explicit Peer(Entries entries) : entries_(entries), name_(entries.join(&rank_, &size_)) {}
  ~Peer() override {
    // Leaving is collective, and after a failure the others may never come.
    if (!failed_) entries_.leave();
  }

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  Status run(const Call& call) override {
    const char* problem = entries_.run(&call);
    if (problem == nullptr) return {};
    failed_ = true;
    return Error(ErrorKind::system, name_ + ": " + problem);
  }

 private:
  Entries entries_;
  int rank_ = 0;
  int size_ = 1;
  std::string name_;
  bool failed_ = false;
};

}  // namespace

Result<std::unique_ptr<Communicator>> join_standfast() {
  Result<Job> job = init();
  SF_TRY(job);
  return std::unique_ptr<Communicator>(std::make_unique<Standfast>(std::move(job).value()));
}

Result<std::unique_ptr<Communicator>> join_peer(const std::string& path) {
  // Global, since an MPI's own plug-ins expect its symbols there. It is never unloaded.
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  Entries entries;
  if (library == nullptr || !os::find_symbol(library, "standfast_peer_join", entries.join) ||
      !os::find_symbol(library, "standfast_peer_run", entries.run) ||
      !os::find_symbol(library, "standfast_peer_leave", entries.leave)) {
    return Error(ErrorKind::invalid_argument, std::string("--peer: ") + ::dlerror());
  }
  return std::unique_ptr<Communicator>(std::make_unique<Peer>(entries));
}

}  // namespace standfast::cli::bench
