#include "cargo.hpp"

#include <algorithm>
#include <cstring>
#include <span>

namespace standfast::python {
namespace {

/// Guarded by the GIL.
struct Holding {
  const Loop* loop = nullptr;
  bool in_step = false;
};

Holding& holding() {
  static Holding state;
  return state;
}

/// Fills it with NaN, or with zeros if its type has no NaN.
void spoil(Output buffer) {
  using enum DataType;
  const DataType type = buffer.type;
  const bool floating = type == float16 || type == bfloat16 || type == float32 || type == float64 ||
                        type == complex64 || type == complex128;
  // All ones is a NaN in each of these formats.
  if (buffer.count > 0) std::memset(buffer.data, floating ? 0xFF : 0, buffer.bytes());
}

}  // namespace

void hold_faults(const Loop& loop, bool hold) { holding() = {&loop, hold}; }

void forget_loop(const Loop& loop) {
  if (holding().loop == &loop) holding() = {};
}

Cargo::Cargo() : in_step_(holding().in_step) {}

void Cargo::load(const Shared& input, const Shared& output, const Ties& ties) {
  claims_ = ties.claim(input && input->scattered(), output && output->scattered());
  if (input && input != output) packed_input_ = input->pack();
  if (output) packed_output_ = output->pack();
  input_ = input;
  output_ = output;
}

Input Cargo::input() {
  if (!input_) return {};
  return input_->buffer(input_ == output_ ? packed_output_ : packed_input_);
}

Output Cargo::output() { return output_ ? output_->buffer(packed_output_) : Output(); }

bool Cargo::holds_back(const Error& error) const {
  const bool fault = error.kind() == ErrorKind::peer_failed || error.kind() == ErrorKind::timeout;
  return fault && in_step_ && holding().loop != nullptr && holding().loop->disturbed();
}

Status Cargo::deliver(const Status& outcome, std::size_t bytes) {
  if (!outcome.ok()) {
    if (!holds_back(outcome.error())) return outcome;
    spoil(output());
    bytes = packed_output_.size();
  }
  if (output_) {
    output_->unpack(std::span(packed_output_).first(std::min(bytes, packed_output_.size())));
  }
  return {};
}

}  // namespace standfast::python
