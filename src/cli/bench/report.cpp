#include "cli/bench/report.hpp"

#include <fmt/core.h>

#include "cli/display.hpp"
#include "cli/json.hpp"

namespace standfast::cli::bench {
namespace {

/// A row's first columns, with nccl-tests' words for what a collective does not have.
struct Heading {
  Heading(const Setting& setting, const Case& what)
      : size(what.bytes(setting.ranks)),
        count(what.count(setting.ranks)),
        type(what.shape.has_data() ? nccl_name(what.type) : "none"),
        op(what.shape.reduces ? nccl_name(what.op) : "none"),
        root(what.shape.root != Root::none ? what.root : -1) {}

  std::size_t size;
  std::size_t count;
  std::string_view type;
  std::string_view op;
  int root;
};

struct Figures {
  Figures(const Setting& setting, const Row& row, const Measurement& measurement)
      : microseconds(measurement.time.count() * 1e6),
        algbw(microseconds > 0
                  ? static_cast<double>(row.what.bytes(setting.ranks)) / microseconds / 1e3
                  : 0),
        busbw(algbw * row.what.shape.bus_factor(setting.ranks)),
        wrong(measurement.wrong),
        iterations(measurement.batches) {}

  [[nodiscard]] std::string columns() const {
    const int decimals = microseconds < 100 ? 3 : 1;
    return fmt::format("{:9.{}f} {:7.2f} {:7.2f} {:6}", microseconds, decimals, algbw, busbw,
                       wrong);
  }

  [[nodiscard]] Json json() const {
    return {{"time_us", microseconds},
            {"algbw", algbw},
            {"busbw", busbw},
            {"wrong", wrong},
            {"iters", iterations}};
  }

  double microseconds;
  double algbw;  ///< GB/s, as is the next.
  double busbw;
  std::int64_t wrong;
  std::size_t iterations;
};

double average_busbw(const Setting& setting, std::span<const Row> rows) {
  double sum = 0;
  for (const Row& row : rows) {
    sum +=
        Figures(setting, row, row.out_of_place).busbw + Figures(setting, row, row.in_place).busbw;
  }
  return sum / static_cast<double>(2 * rows.size());
}

}  // namespace

std::int64_t count_wrong(std::span<const Row> rows) {
  std::int64_t wrong = 0;
  for (const Row& row : rows) wrong += row.out_of_place.wrong + row.in_place.wrong;
  return wrong;
}

std::string table_head(const Setting& setting) {
  const auto line = [](const char* size, const char* count, const std::string& what,
                       const std::string& figures) {
    return fmt::format("#{:>11} {:>13} {:>25}{}{}\n", size, count, what, figures, figures);
  };
  constexpr const char* kFigures = " {:>9} {:>7} {:>7} {:>6}";
  return fmt::format("# {}, {}: {}, {}, {} pages\n", setting.collective, setting.library,
                     counted(setting.ranks, "rank"),
                     setting.bound ? "each bound to a core" : "not bound to cores",
                     setting.huge_pages ? "huge" : "ordinary") +
         "# Times are medians, of the slowest rank. Every result is checked.\n#\n" +
         fmt::format("#{:51}{:^33}{:>21}\n", "", "out-of-place", "in-place") +
         line("size", "count", fmt::format("{:>9} {:>7} {:>7}", "type", "redop", "root"),
              fmt::format(kFigures, "time", "algbw", "busbw", "#wrong")) +
         line("(B)", "(elements)", "", fmt::format(kFigures, "(us)", "(GB/s)", "(GB/s)", ""));
}

std::string table_row(const Setting& setting, const Row& row) {
  const Heading what(setting, row.what);
  return fmt::format("{:12} {:13} {:>9} {:>7} {:7} {} {}\n", what.size, what.count, what.type,
                     what.op, what.root, Figures(setting, row, row.out_of_place).columns(),
                     Figures(setting, row, row.in_place).columns());
}

std::string table_foot(const Setting& setting, std::span<const Row> rows) {
  const std::int64_t wrong = count_wrong(rows);
  return fmt::format("# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:.4g}\n", wrong,
                     wrong == 0 ? "OK" : "FAILED", average_busbw(setting, rows));
}

std::string json_report(const Setting& setting, std::span<const Row> rows) {
  Json results = Json::array();
  for (const Row& row : rows) {
    const Heading what(setting, row.what);
    results.push_back({{"size", what.size},
                       {"count", what.count},
                       {"type", what.type},
                       {"redop", what.op},
                       {"root", what.root},
                       {"out_of_place", Figures(setting, row, row.out_of_place).json()},
                       {"in_place", Figures(setting, row, row.in_place).json()}});
  }
  const Json report{
      {"collective", setting.collective}, {"library", setting.library},
      {"ranks", setting.ranks},           {"bound", setting.bound},
      {"huge_pages", setting.huge_pages}, {"results", results},
      {"wrong", count_wrong(rows)},       {"avg_busbw", average_busbw(setting, rows)}};
  return dump(report, 2) + "\n";
}

}  // namespace standfast::cli::bench
