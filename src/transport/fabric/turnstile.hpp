#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "standfast/error.hpp"

namespace standfast::transport::fabric {

/// Lets one end of a link on the shm provider into libfabric at a time. That provider keeps spin
/// locks in the memory that both share, and an end that died or froze with one would hold the other
/// for ever. Here the other is turned back, and can go on to find out what happened.
class Turnstile {
 public:
  /// `endpoint` names the dialling end's, which makes the turnstile before the other end joins.
  static Result<std::unique_ptr<Turnstile>> make(const std::string& endpoint);
  static Result<std::unique_ptr<Turnstile>> join(const std::string& endpoint);

  Turnstile(std::string file, std::shared_ptr<std::byte> memory);
  Turnstile(const Turnstile&) = delete;
  Turnstile& operator=(const Turnstile&) = delete;
  Turnstile(Turnstile&&) = delete;
  Turnstile& operator=(Turnstile&&) = delete;
  ~Turnstile();

  // As for a mutex, on which nobody may wait:
  bool try_lock();
  void unlock();

 private:
  struct Shared {
    std::atomic<std::uint32_t> taken;
    std::atomic<std::uint32_t> one_process;
  };
  [[nodiscard]] Shared& shared() const { return *reinterpret_cast<Shared*>(memory_.get()); }

  std::string file_;
  std::shared_ptr<std::byte> memory_;
  std::uint64_t forks_;
};

}  // namespace standfast::transport::fabric
