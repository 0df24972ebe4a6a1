#pragma once

#include <string>

#include "insight/picture.hpp"

namespace standfast::cli {

/// In Prometheus's text format. Without a picture, it says only that the job does not answer.
std::string status_metrics(const insight::Picture* picture);

}  // namespace standfast::cli
