#pragma once

#include <string>
#include <vector>

#include "base/ids.hpp"
#include "standfast/error.hpp"
#include "wire/fields.hpp"

namespace standfast::wire {

/// An Error, as it travels.
struct Failure {
  ErrorKind kind = ErrorKind::peer_failed;
  std::string text;
  std::vector<Rank> culprits;
  SF_FIELDS(kind, text, culprits)
};

Failure to_failure(const Error& error);
Error to_error(const Failure& failure);

}  // namespace standfast::wire
