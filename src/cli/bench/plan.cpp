#include "cli/bench/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <sstream>

#include "base/limits.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "base/try.hpp"
#include "kernels/reduce.hpp"

namespace standfast::cli::bench {
namespace {

using Sizes = std::vector<std::size_t>;

constexpr std::size_t kSmallest = 8;
constexpr std::size_t kLargest = 32 * limits::kMiB;
constexpr std::size_t kMostSizes = 10'000;
constexpr std::size_t kMostRepeats = 10'000'000;
constexpr Seconds kPatience{0.2};

constexpr std::array kTypes{DataType::int8,     DataType::uint8,   DataType::int16,
                            DataType::uint16,   DataType::int32,   DataType::uint32,
                            DataType::int64,    DataType::uint64,  DataType::float16,
                            DataType::bfloat16, DataType::float32, DataType::float64};
constexpr std::array kOps{Op::sum, Op::product, Op::min, Op::max, Op::average};

template <typename... Arguments>
Error refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return {ErrorKind::invalid_argument, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

Status read_count(const char* flag, const std::optional<std::string>& text, std::size_t least,
                  std::size_t most, std::optional<std::size_t>& value) {
  if (!text) return {};
  const Result<std::size_t> count = parse_whole(flag, *text, least, most);
  SF_TRY(count);
  value = count.value();
  return {};
}

/// K, KB, Ki and KiB all mean 1024, as K does in nccl-tests.
Status read_size(const char* flag, const std::optional<std::string>& text,
                 std::optional<std::size_t>& size) {
  if (!text) return {};
  double number = 0;
  const std::string_view typed = trimmed(*text);
  const auto [end, problem] = std::from_chars(typed.begin(), typed.end(), number);
  std::string unit = plain({end, typed.end()});
  if (const auto power = std::string_view("kmgt").find(unit[0]); power != std::string_view::npos) {
    number *= static_cast<double>(limits::kKiB << (10 * power));
    unit.erase(0, unit[1] == 'i' ? 2 : 1);
  }
  if (problem != std::errc{} || !(unit.empty() || unit == "b") ||
      !(number >= 0 && number <= static_cast<double>(limits::kBufferBytes))) {
    return refuse("{} takes a size such as 8, 64K or 128MiB, not '{}'", flag, *text);
  }
  size = static_cast<std::size_t>(number);
  return {};
}

Result<Sizes> listed_sizes(const Flags& flags) {
  if (flags.min_bytes || flags.max_bytes || flags.step_factor || flags.step_bytes) {
    return refuse("--sizes takes the place of -b, -e, -f and -i");
  }
  Sizes sizes;
  std::istringstream list(*flags.sizes + ",");
  for (std::string item; std::getline(list, item, ',');) {
    std::optional<std::size_t> size;
    SF_TRY(read_size("--sizes", item, size));
    sizes.push_back(*size);
  }
  return sizes;
}

Result<Sizes> stepped_sizes(const Flags& flags) {
  std::optional<std::size_t> least;
  std::optional<std::size_t> most;
  std::optional<std::size_t> factor;
  std::optional<std::size_t> step;
  SF_TRY(read_size("--minbytes", flags.min_bytes, least));
  SF_TRY(read_size("--maxbytes", flags.max_bytes, most));
  SF_TRY(read_count("--stepfactor", flags.step_factor, 2, limits::kMiB, factor));
  SF_TRY(read_size("--stepbytes", flags.step_bytes, step));
  if (factor && step) return refuse("give --stepfactor or --stepbytes, not both");
  if (step == 0) return refuse("--stepbytes is at least 1");
  const std::size_t first = least.value_or(std::min(kSmallest, most.value_or(kSmallest)));
  const std::size_t last = most.value_or(std::max(first, kLargest));
  if (first > last) return refuse("--minbytes ({}) is more than --maxbytes ({})", first, last);

  Sizes sizes;
  for (std::size_t size = first; size <= last;) {
    if (sizes.size() == kMostSizes) return refuse("that is more than {} sizes", kMostSizes);
    sizes.push_back(size);
    if (!step && size > last / factor.value_or(2)) break;
    size = step ? size + *step : std::max<std::size_t>(size * factor.value_or(2), 1);
  }
  return sizes;
}

/// The one of `known` that `text` names, in nccl-tests' spelling or in ours; or all of them.
template <typename T, std::size_t N>
Result<std::vector<T>> choose(const char* flag, const std::string& text,
                              const std::array<T, N>& known) {
  const std::string name = plain(text);
  if (name == "all") return std::vector(known.begin(), known.end());
  std::vector<std::string_view> names;
  for (const T choice : known) {
    if (name == nccl_name(choice) || name == name_of(choice)) return std::vector{choice};
    names.push_back(nccl_name(choice));
  }
  return refuse("{} is one of {} or all, not '{}'", flag, fmt::join(names, ", "), text);
}

/// A number that was asked for is run in full.
Repeats repeats_for(std::size_t bytes, std::optional<std::size_t> warm_up,
                    std::optional<std::size_t> timed) {
  const std::size_t usual =
      std::clamp<std::size_t>(256 * limits::kMiB / Workload::room_for(bytes), 20, 1000);
  const std::size_t tenth = std::max(timed.value_or(usual) / 10, Batches::kFewest);
  return {warm_up ? Batches{*warm_up} : Batches{tenth, kPatience / 10},
          timed ? Batches{*timed} : Batches{usual, kPatience}};
}

}  // namespace

Result<Plan> make_plan(const Shape& shape, const Flags& flags) {
  Plan plan;
  std::optional<std::size_t> timed;
  std::optional<std::size_t> warm_up;
  SF_TRY(read_count("--ranks", flags.ranks, 1, limits::kRanks, plan.ranks));
  SF_TRY(read_count("--iters", flags.iterations, 1, kMostRepeats, timed));
  SF_TRY(read_count("--warmup_iters", flags.warm_up, 0, kMostRepeats, warm_up));
  std::optional<std::size_t> root;
  SF_TRY(read_count("--root", flags.root, 0, std::numeric_limits<int>::max(), root));
  Result<Sizes> sizes = flags.sizes ? listed_sizes(flags) : stepped_sizes(flags);
  SF_TRY(sizes);
  auto types = choose("--datatype", flags.type.value_or("float"), kTypes);
  SF_TRY(types);
  auto ops = choose("--op", flags.op.value_or("sum"), kOps);
  SF_TRY(ops);
  // As in nccl-tests, a collective ignores the flags that mean nothing to it.
  if (shape.root == Root::none) root.reset();
  if (!shape.reduces) ops.value() = {Op::sum};
  if (!shape.has_data()) {
    types.value() = {DataType::float32};
    sizes.value() = {0};
  }

  for (const DataType type : types.value()) {
    for (const Op op : ops.value()) {
      if (!kernels::can_reduce(type, op)) continue;
      for (const std::size_t size : sizes.value()) {
        const Case what{shape, size, type, op, static_cast<int>(root.value_or(0))};
        plan.trials.push_back({what, repeats_for(size, warm_up, timed)});
      }
    }
  }
  if (plan.trials.empty()) {
    return refuse("{} is not defined on {}", nccl_name(ops.value()[0]),
                  nccl_name(types.value()[0]));
  }
  plan.room = Workload::room_for(std::ranges::max(sizes.value()));
  return plan;
}

std::string_view nccl_name(DataType type) {
  if (type == DataType::float16) return "half";
  if (type == DataType::float32) return "float";
  return type == DataType::float64 ? "double" : name_of(type);
}

std::string_view nccl_name(Op op) {
  if (op == Op::product) return "prod";
  return op == Op::average ? "avg" : name_of(op);
}

}  // namespace standfast::cli::bench
