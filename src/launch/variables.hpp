#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/ids.hpp"
#include "os/process.hpp"
#include "wire/layout.hpp"

namespace standfast::launch {

/// A process's environment, as a launcher has filled it. An empty variable counts as absent.
class Variables {
 public:
  explicit Variables(os::Environment environment) : environment_(std::move(environment)) {}

  [[nodiscard]] bool has(const std::string& name) const { return !text(name).empty(); }
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] Result<std::size_t> whole(const std::string& name, std::size_t least,
                                          std::size_t most) const;

 private:
  os::Environment environment_;
};

/// Reads "2,0,4" as distinct ranks of a world of `size`, and sorts them.
Result<std::vector<Rank>> parse_ranks(std::string_view source, std::string_view text,
                                      std::size_t size);

/// "a:29400,b:29400".
std::string list_of(const std::vector<wire::Address>& addresses);

/// What stands between the commas that are not in brackets.
std::vector<std::string_view> split_list(std::string_view text);

}  // namespace standfast::launch
