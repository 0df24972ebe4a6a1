#include "wire/failure.hpp"

#include "base/text.hpp"

namespace standfast::wire {

Failure to_failure(const Error& error) {
  Failure failure{error.kind(), error.message(), {}};
  for (const int rank : error.ranks()) failure.culprits.push_back(Rank{rank});
  return failure;
}

Error to_error(const Failure& failure) {
  return blame(failure.kind, failure.text, failure.culprits);
}

}  // namespace standfast::wire
