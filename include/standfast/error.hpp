// Faults as values: Error, Status and Result.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "standfast/export.hpp"

namespace standfast {

enum class ErrorKind : std::uint8_t {
  peer_failed,       ///< A rank that the call needs died, froze or left.
  mismatch,          ///< Ranks disagree on a collective. The group stays usable.
  invalid_argument,  ///< A rank's own set-up of the call failed. The group stays usable.
  timeout,           ///< A living rank did not arrive by the deadline.
  aborted,           ///< A rank was interrupted, or this process has left the job.
  excluded,          ///< The job does not admit this process.
  not_found,         ///< No such key.
  system,            ///< The operating system refused something.
};

class STANDFAST_API Error {
 public:
  Error(ErrorKind kind, std::string message, std::vector<int> ranks = {})
      : kind_(kind), message_(std::move(message)), ranks_(std::move(ranks)) {}

  [[nodiscard]] ErrorKind kind() const { return kind_; }
  [[nodiscard]] const std::string& message() const { return message_; }
  /// The culprits, as world ranks in ascending order.
  [[nodiscard]] const std::vector<int>& ranks() const { return ranks_; }

  bool operator==(const Error&) const = default;

 private:
  ErrorKind kind_;
  std::string message_;
  std::vector<int> ranks_;
};

/// What `value()` throws in place of a value.
class STANDFAST_API Exception : public std::runtime_error {
 public:
  explicit Exception(const Error& error)
      : std::runtime_error(error.message()), error_(std::make_shared<const Error>(error)) {}

  [[nodiscard]] const Error& error() const { return *error_; }

 private:
  std::shared_ptr<const Error> error_;  // Shared, so that copying the exception cannot throw.
};

/// Success, or an error.
class [[nodiscard]] Status {
 public:
  Status() = default;
  Status(Error error) : error_(std::make_shared<const Error>(std::move(error))) {}

  [[nodiscard]] bool ok() const { return error_ == nullptr; }

  /// Throws std::logic_error on success.
  [[nodiscard]] const Error& error() const {
    if (ok()) throw std::logic_error("standfast::Status::error() called on success");
    return *error_;
  }

  /// Throws Exception on failure.
  void value() const {
    if (!ok()) throw Exception(*error_);
  }

 private:
  std::shared_ptr<const Error> error_;
};

/// A value, or an error.
template <typename T>
class [[nodiscard]] Result {
 public:
  Result(T value) : held_(std::in_place_index<0>, std::move(value)) {}
  Result(Error error) : held_(std::in_place_index<1>, std::move(error)) {}

  [[nodiscard]] bool ok() const { return held_.index() == 0; }

  /// Throws std::bad_variant_access on success.
  [[nodiscard]] const Error& error() const { return std::get<1>(held_); }

  /// Throws Exception on failure.
  [[nodiscard]] T& value() & {
    require();
    return std::get<0>(held_);
  }
  [[nodiscard]] const T& value() const& {
    require();
    return std::get<0>(held_);
  }
  [[nodiscard]] T value() && {
    require();
    return std::get<0>(std::move(held_));
  }

 private:
  void require() const {
    if (!ok()) throw Exception(error());
  }

  std::variant<T, Error> held_;
};

}  // namespace standfast
