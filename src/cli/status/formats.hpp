// A picture of a job, for people and for programs. docs/observing.md describes each format.
#pragma once

#include <string>

#include "base/time.hpp"
#include "insight/picture.hpp"

namespace standfast::cli {

/// A few lines on the job, a table of hosts and one of ranks.
std::string status_text(const insight::Picture& picture);
/// With the stacks of `everyone`, or only of those who are to blame.
std::string why_text(const insight::Picture& picture, bool everyone);

/// One line, with its end. Bytes that are not UTF-8 are replaced.
std::string status_json(const insight::Picture& picture);

/// In Prometheus's text format. Without a picture, it says only that the job does not answer.
std::string status_metrics(const insight::Picture* picture);

/// The unit of time in every format.
inline double seconds(Duration duration) { return Seconds(duration).count(); }

}  // namespace standfast::cli
