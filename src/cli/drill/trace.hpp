// The checksums that the ranks of one run have written.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "rank/tracer.hpp"
#include "standfast/error.hpp"

namespace standfast::cli::drill {

using rank::Moment;

/// Numbers the pieces of all runs of a drill, in the order in which they were first met.
class Catalogue {
 public:
  struct Piece {
    std::string name;
    bool may_be_unseeded = false;
  };

  /// Takes a name as a rank wrote it.
  std::size_t enter(const std::string& written);
  [[nodiscard]] const std::vector<Piece>& pieces() const { return pieces_; }

 private:
  std::map<std::string, std::size_t> numbers_;
  std::vector<Piece> pieces_;
};

/// A rank's state at one moment.
struct Record {
  Moment moment;
  std::vector<std::pair<std::size_t, std::uint64_t>> checksums;  ///< Sorted by piece.
};

using Records = std::vector<Record>;

/// By rank: what its holders wrote, in order. A step that came again has several records.
using Trace = std::vector<Records>;

Result<Trace> read_trace(const std::string& folder, std::size_t ranks, Catalogue& catalogue);

/// Drops each record that the job later went back to, or back beyond. The rest are in order.
void keep_last_tries(Trace& trace);

/// "before step 7", "at the loop's end".
std::string name_moment(Moment moment);

}  // namespace standfast::cli::drill
