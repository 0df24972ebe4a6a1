#include "agent/binding.hpp"

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include "os/system.hpp"

namespace standfast::agent {

os::Processors share_of(std::span<const os::Processors> cores, std::size_t index, std::size_t ranks,
                        std::size_t threads) {
  std::vector<os::Processors> pieces;
  for (const os::Processors& core : cores) {
    if (cores.size() >= ranks) {
      pieces.push_back(core);
    } else {
      for (const int processor : core) pieces.push_back({processor});
    }
  }
  std::vector<os::Processors> shares(ranks);
  for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
    os::Processors& share = shares[piece * ranks / pieces.size()];
    share.insert(share.end(), pieces[piece].begin(), pieces[piece].end());
  }
  const auto suffices = [&](const os::Processors& share) { return share.size() >= threads; };
  return std::ranges::all_of(shares, suffices) ? shares[index] : os::Processors();
}

void bind_rank(int pid, std::size_t index, std::size_t ranks) {
  const os::Processors all = os::processors_of(0);
  if (os::processors_of(pid) != all) return;
  const std::string wish = os::variable("OMP_NUM_THREADS").value_or("");
  std::size_t threads = 1;
  std::from_chars(wish.data(), wish.data() + wish.size(), threads);
  const os::Processors share =
      share_of(os::by_core(all), index, ranks, std::max<std::size_t>(threads, 1));
  if (!share.empty()) os::bind_process(pid, share);
}

}  // namespace standfast::agent
