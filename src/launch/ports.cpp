#include "launch/ports.hpp"

#include <span>

#include "kernels/checksum.hpp"

namespace standfast::launch {
namespace {

struct Range {
  [[nodiscard]] std::uint16_t pick(std::uint64_t number) const {
    return static_cast<std::uint16_t>(first + (number % count));
  }

  std::uint64_t first;
  std::uint64_t count;
};

constexpr Range kBesideMaster{10'000, 10'000};
constexpr Range kForJobs{20'000, 9'000};
// The count is prime, so the same step of two jobs shares a port only if their ids are a multiple
// of it apart.
constexpr Range kForSteps{20'000, 8'999};

}  // namespace

std::uint16_t port_beside(std::size_t master_port) {
  return kBesideMaster.pick(master_port + (kBesideMaster.count / 2));
}

std::uint16_t port_of_step(std::size_t job, std::size_t step) {
  constexpr std::size_t kStride = 97;
  return kForSteps.pick((job * kStride) + step);
}

std::uint16_t port_of_job(std::string_view job) {
  return kForJobs.pick(kernels::checksum(std::as_bytes(std::span(job))));
}

}  // namespace standfast::launch
