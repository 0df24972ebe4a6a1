#include "rank/drain_signals.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>

namespace standfast::rank {
namespace {

constexpr std::array kSignals{SIGTERM, SIGUSR1};

std::atomic<os::Lifeline*> shared_lifeline;
std::atomic<int> owner;
std::atomic<int> handling;  // The lifeline must outlast the handlers that have seen it.

void on_signal(int number) {
  ++handling;
  os::Lifeline* lifeline = ::getpid() == owner ? shared_lifeline.load() : nullptr;
  if (lifeline != nullptr && !lifeline->condemned) {
    lifeline->drain_signal = number;
    ++lifeline->drain_requests;
  } else {
    static_cast<void>(std::signal(number, SIG_DFL));
    ::kill(::getpid(), number);
  }
  --handling;
}

void swap_handlers(void (*from)(int), void (*to)(int)) {
  for (const int number : kSignals) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler != from) continue;
    action = {};
    action.sa_handler = to;
    action.sa_flags = SA_RESTART;
    ::sigaction(number, &action, nullptr);
  }
}

}  // namespace

void set_drain_lifeline(os::Lifeline* lifeline) {
  shared_lifeline = lifeline;
  if (lifeline != nullptr) owner = ::getpid();
  if (lifeline != nullptr || owner != ::getpid()) return;
  swap_handlers(on_signal, SIG_DFL);
  while (handling > 0) std::this_thread::yield();
}

void catch_drain_signals() {
  if (shared_lifeline != nullptr) swap_handlers(SIG_DFL, on_signal);
}

}  // namespace standfast::rank
