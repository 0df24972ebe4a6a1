#pragma once

/// Returns the error of a Status or Result from the calling function.
#define SF_TRY(outcome)                                                   \
  do {                                                                    \
    if (const auto& tried = (outcome); !tried.ok()) return tried.error(); \
  } while (false)
