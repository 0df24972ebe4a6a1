#include "launch/variables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/try.hpp"

namespace standfast::launch {

std::string Variables::text(const std::string& name) const {
  const auto found = environment_.find(name);
  return found == environment_.end() ? std::string() : found->second;
}

Result<std::size_t> Variables::whole(const std::string& name, std::size_t least,
                                     std::size_t most) const {
  if (!has(name)) return Error(ErrorKind::invalid_argument, name + " is not set");
  return parse_whole(name, text(name), least, most);
}

Result<std::vector<Rank>> parse_ranks(std::string_view source, std::string_view text,
                                      std::size_t size) {
  std::vector<Rank> ranks;
  for (const std::string_view item : split_list(text)) {
    const Result<std::size_t> index = parse_whole(source, item, 0, size - 1);
    SF_TRY(index);
    ranks.push_back(rank_at(index.value()));
  }
  std::ranges::sort(ranks);
  if (std::ranges::adjacent_find(ranks) == ranks.end()) return ranks;
  return Error(ErrorKind::invalid_argument, fmt::format("{} names a rank twice: {}", source, text));
}

std::string list_of(const std::vector<wire::Address>& addresses) {
  std::string list;
  for (const wire::Address& address : addresses) list += (list.empty() ? "" : ",") + address.text();
  return list;
}

std::vector<std::string_view> split_list(std::string_view text) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  bool bracketed = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '[' || text[at] == ']') bracketed = text[at] == '[';
    if (text[at] != ',' || bracketed) continue;
    items.push_back(text.substr(start, at - start));
    start = at + 1;
  }
  items.push_back(text.substr(start));
  return items;
}

}  // namespace standfast::launch
