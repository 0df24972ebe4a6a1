// Names, lists and addresses, as people type them after a flag.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.hpp"
#include "base/time.hpp"
#include "standfast/error.hpp"
#include "wire/layout.hpp"

namespace standfast::cli {

Status check_transport(std::string_view text);

// These two leave their last argument as it is if the text is empty.
Status read_time(const char* flag, const std::string& text, Duration least, Duration& time);
/// Splits at white space, with a shell's quotes and backslashes, and expands nothing.
Status read_command(std::string_view flag, std::string_view text, std::vector<std::string>& words);

/// "0,3" or "0-2, 5".
Result<std::vector<Rank>> read_ranks(std::string_view flag, std::string_view text);

/// "a:29400, b, [::1]:29400, ::1". One without a port gets `port`.
Result<std::vector<wire::Address>> read_addresses(std::string_view flag, std::string_view text,
                                                  std::uint16_t port);

/// Where to listen: "HOST:PORT", or a port alone, which is on 127.0.0.1.
Result<wire::Address> read_listener(std::string_view flag, std::string_view text);

}  // namespace standfast::cli
