#include "os/lifeline.hpp"

#include <cerrno>

#include "base/try.hpp"
#include "os/memory.hpp"

namespace standfast::os {

Result<Fd> Lifeline::create() {
  Result<Fd> file = make_memory_file("standfast-lifeline", sizeof(Lifeline));
  SF_TRY(file);
  const auto lifeline = attach(file.value());
  SF_TRY(lifeline);
  pthread_mutexattr_t attributes{};
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  errno = ::pthread_mutex_init(&lifeline.value()->mutex_, &attributes);
  if (errno != 0) return failure("make a robust mutex");
  return file;
}

Result<std::shared_ptr<Lifeline>> Lifeline::attach(const Fd& file) {
  const auto page = map(file, sizeof(Lifeline));
  SF_TRY(page);
  return std::reinterpret_pointer_cast<Lifeline>(page.value());
}

bool Lifeline::await_end() {
  const bool died = ::pthread_mutex_lock(&mutex_) == EOWNERDEAD;
  release();
  return died;
}

}  // namespace standfast::os
