// The pages of src/cli/pages, each with its style and scripts in it. The build defines these.
#pragma once

#include <string_view>

namespace standfast::cli {

std::string_view status_page();
/// It has no data yet.
std::string_view report_page();

}  // namespace standfast::cli
