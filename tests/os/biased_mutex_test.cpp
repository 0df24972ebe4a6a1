#include "os/biased_mutex.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "os/system.hpp"

namespace standfast::os {
namespace {

TEST(BiasedMutex, KeepsOthersOutOfItsFavouritesVisits) {
  BiasedMutex mutex;
  volatile std::uint64_t count = 0;  // So that each step really reads it, and then writes it.
  const auto step = [&] {
    const std::uint64_t before = count;
    relax();
    count = before + 1;
  };
  std::atomic<std::uint64_t> visits = 0;
  std::atomic<bool> over = false;
  std::thread favourite([&] {
    for (std::uint64_t made = 1; !over; ++made) {
      const BiasedMutex::Visit visit(mutex);
      step();
      visits.store(made, std::memory_order_relaxed);
    }
  });

  constexpr std::uint64_t kIntrusions = 300;
  for (std::uint64_t intrusion = 0; intrusion < kIntrusions; ++intrusion) {
    // Enough for the favour to be earned again.
    for (const std::uint64_t since = visits; visits < since + 10'000;) std::this_thread::yield();
    if (intrusion % 2 == 0) {
      const std::scoped_lock lock(mutex);
      step();
    } else {
      const BiasedMutex::Visit visit(mutex);
      step();
    }
  }
  over = true;
  favourite.join();
  EXPECT_EQ(count, visits + kIntrusions);
}

}  // namespace
}  // namespace standfast::os
