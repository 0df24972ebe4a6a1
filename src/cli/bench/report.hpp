// The results, as nccl-tests' table or as JSON.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "cli/bench/plan.hpp"

namespace standfast::cli::bench {

struct Setting {
  std::string_view collective;
  std::string library;
  int ranks = 1;
  bool bound = false;  ///< Each rank is bound to one core.
  bool huge_pages = false;
};

struct Row {
  Case what;
  Measurement out_of_place;
  Measurement in_place;
};

std::int64_t count_wrong(std::span<const Row> rows);

// The table comes in three parts, so that each row shows as soon as it is measured.
std::string table_head(const Setting& setting);
std::string table_row(const Setting& setting, const Row& row);
std::string table_foot(const Setting& setting, std::span<const Row> rows);

std::string json_report(const Setting& setting, std::span<const Row> rows);

}  // namespace standfast::cli::bench
