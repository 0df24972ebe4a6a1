// Namespaces and job keys, as they follow from a layout.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "standfast/store.hpp"
#include "wire/layout.hpp"

namespace standfast::store {

/// The world ranks that are named, ascending and once each.
Result<std::vector<Rank>> resolve(const wire::Layout& layout, std::span<const Who> names);
/// A wildcard is an error.
Result<Rank> resolve_one(const wire::Layout& layout, const Who& name);

/// As `self` sees it.
Result<Extent> extent_of(const wire::Layout& layout, Rank self, std::optional<int> space);
Location location_of(const wire::Layout& layout, Rank rank);

}  // namespace standfast::store
