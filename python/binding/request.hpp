// A collective call made from Python objects.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cargo.hpp"
#include "flight.hpp"
#include "standfast/call.hpp"

namespace standfast::python {

/// Arguments as the caller gave them, of any type. Those that this rank's part in `kind` does not
/// use are ignored.
struct Arguments {
  Collective kind = Collective::barrier;
  nb::handle array{};
  nb::handle out{};
  nb::handle op{};
  nb::handle root{};
  nb::handle counts{};
  nb::handle offsets{};
  nb::handle out_counts{};  ///< Only alltoallv has a second pair of tables.
  nb::handle out_offsets{};
  nb::handle label{};
  nb::handle timeout{};
  Replay replay = Replay::restore;
  std::string_view refusal{};  ///< From a caller that has found a fault in its own arguments.
};

/// A collective that is set up, to be issued any number of times. A bad argument becomes its
/// refusal, so that this rank still takes part. All of it needs the GIL.
class Request {
 public:
  Request(const Group& group, const Arguments& arguments);

  /// Returns None, or a `Work` if `wait` is false.
  [[nodiscard]] nb::object issue(const SharedGroup& group, const Ties& ties, bool wait) const;

 private:
  struct Tables {
    std::vector<std::uint64_t> counts;
    std::vector<std::uint64_t> offsets;
  };

  void parse(const Group& group, const Arguments& arguments);
  void take_arrays(const Arguments& arguments, bool reads, bool writes);
  void take_tables(const Arguments& arguments, int ranks);

  Call call_;  ///< Without what points into the members below.
  Cargo::Shared input_;
  Cargo::Shared output_;
  Tables input_tables_;
  Tables output_tables_;
  std::string label_;
  std::string refusal_;
};

}  // namespace standfast::python
