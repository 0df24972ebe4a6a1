// Names, lists and addresses, as people type them after a flag.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.hpp"
#include "standfast/error.hpp"
#include "wire/layout.hpp"

namespace standfast::cli {

Status check_transport(std::string_view text);

/// "0,3" or "0-2, 5".
Result<std::vector<Rank>> read_ranks(std::string_view flag, std::string_view text);

/// "a:29400, b, [::1]:29400, ::1". One without a port gets `port`.
Result<std::vector<wire::Address>> read_addresses(std::string_view flag, std::string_view text,
                                                  std::uint16_t port);

}  // namespace standfast::cli
