// What the store holds under a key.
#pragma once

#include <concepts>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "standfast/error.hpp"
#include "standfast/types.hpp"

namespace standfast {

/// A bool, an integer of 8 to 64 bits, or a float of 16 to 64.
template <typename T>
concept Scalar =
    (std::is_arithmetic_v<T> || std::same_as<T, Float16>) && data_type_of<T>() != DataType::byte;

/// A number, a string or bytes. It keeps its type, and a number every bit.
class Value {
 public:
  enum class Form : std::uint8_t {
    number,
    plain_number,  ///< Python's own bool, int or float, as opposed to NumPy's. C++ reads both
                   ///< alike.
    string,
    bytes,
  };

  template <Scalar T>
  Value(T number)
      : Value(Form::number, data_type_of<T>(),
              {reinterpret_cast<const char*>(&number), sizeof number}) {}
  Value(std::string text) : Value(Form::string, DataType::byte, std::move(text)) {}
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(std::span<const std::byte> bytes)
      : Value(Form::bytes, DataType::byte,
              {reinterpret_cast<const char*>(bytes.data()), bytes.size()}) {}
  Value(const Bytes& bytes) : Value(std::span(bytes)) {}
  /// From what `form`, `type` and `data` return.
  Value(Form value_form, DataType value_type, std::string value_data)
      : form_(value_form), type_(value_type), data_(std::move(value_data)) {}

  [[nodiscard]] Form form() const { return form_; }
  /// Of a number. Otherwise it is `byte`.
  [[nodiscard]] DataType type() const { return type_; }
  [[nodiscard]] const std::string& data() const { return data_; }
  /// "int32", "float64", "string", "bytes" and so on.
  [[nodiscard]] std::string_view type_name() const {
    if (form_ == Form::string) return "string";
    return form_ == Form::bytes ? "bytes" : name_of(type_);
  }

  /// Nothing is converted: any type but the one that was put is an error.
  template <typename T>
    requires Scalar<T> || std::same_as<T, std::string> || std::same_as<T, Bytes>
  Result<T> as() const {
    T result{};
    const Value wanted(result);
    if (wanted.type_name() != type_name() || (Scalar<T> && data_.size() != sizeof(T))) {
      return Error(ErrorKind::invalid_argument, "the value's type is " + std::string(type_name()) +
                                                    ", not " + std::string(wanted.type_name()));
    }
    if constexpr (Scalar<T>) {
      std::memcpy(&result, data_.data(), sizeof result);
    } else {
      const auto* first = reinterpret_cast<const typename T::value_type*>(data_.data());
      result.assign(first, first + data_.size());
    }
    return result;
  }

  /// The same type and the same bits.
  bool operator==(const Value& other) const {
    return type_name() == other.type_name() && data_ == other.data_;
  }

 private:
  Form form_;
  DataType type_;
  std::string data_;
};

/// Who may read a value, besides the rank that put it.
enum class KeyScope : std::uint8_t {
  global,
  local,   ///< The ranks of the same host, which the value never leaves.
  remote,  ///< The ranks of other hosts.
};

}  // namespace standfast
