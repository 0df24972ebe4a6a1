#include "cli/bench/machine.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <thread>
#include <vector>

#include "agent/binding.hpp"
#include "base/limits.hpp"
#include "cli/bench/measure.hpp"
#include "os/cores.hpp"
#include "os/mapping.hpp"
#include "os/system.hpp"

namespace standfast::cli::bench {
namespace {

/// Two threads count upward in turn in one cache line.
class Rally {
 public:
  /// Returns the time of a one-way trip in each volley.
  std::vector<double> play(int side) {
    bind_to_core(side, 2);
    std::vector<double> times;
    int turn = side;
    for (int volley = 0; volley < kVolleys; ++volley) {
      const Duration start = os::monotonic_time();
      for (int trip = 0; trip < kTrips; trip += 2, turn += 2) {
        while (count_.load(std::memory_order_acquire) != turn) continue;
        count_.store(turn + 1, std::memory_order_release);
      }
      times.push_back(Seconds(os::monotonic_time() - start).count() / kTrips);
    }
    return times;
  }

 private:
  // A volley is far shorter than a time slice, so that the median is one that nothing interrupted.
  static constexpr int kVolleys = 101;
  static constexpr int kTrips = 400;

  alignas(128) std::atomic<int> count_ = 0;
};

}  // namespace

void bind_to_core(int rank, int ranks) {
  const os::Processors share = agent::share_of(os::by_core(os::processors_of(0)), rank, ranks, 1);
  if (!share.empty()) os::bind_thread(0, {share.front()});
}

bool is_bound() { return os::core_count() == 1; }

Result<Seconds> probe_cache_line() {
  if (is_bound()) return Error(ErrorKind::invalid_argument, "cache-line needs two cores");
  Rally rally;
  std::vector<double> times;
  std::thread server([&] { times = rally.play(0); });
  std::thread receiver([&] { rally.play(1); });
  server.join();
  receiver.join();
  return Seconds(median(times));
}

std::size_t physical_memory() { return ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE); }

Result<Pages> Pages::map(std::size_t bytes, bool huge) {
  // A huge page must lie wholly inside the mapping, at a multiple of its size.
  constexpr std::size_t kHugePage = 2 * limits::kMiB;
  const std::size_t length = bytes + 2 * kHugePage;
  void* start = ::mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    return Error(ErrorKind::system,
                 fmt::format("cannot allocate {} bytes: {}", bytes, std::strerror(errno)));
  }
  std::shared_ptr<void> mapping = os::own_mapping(start, length);
  if (::madvise(start, length, huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE) != 0 && huge) {
    return Error(ErrorKind::system, "this kernel has no transparent huge pages");
  }
  std::size_t space = length;
  std::align(kHugePage, bytes, start, space);
  return Pages(std::move(mapping), {static_cast<std::byte*>(start), bytes});
}

}  // namespace standfast::cli::bench
