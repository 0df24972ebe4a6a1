// Fills any type that the codec takes, so that a new field or message is among the seeds at once.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <random>
#include <ranges>
#include <tuple>
#include <utility>
#include <variant>

#include "base/time.hpp"

namespace standfast::fuzz {

// Not those of wire/packing.hpp: with that included, a target would get an uninstrumented codec.
template <typename T, template <typename...> typename Template>
constexpr bool kIs = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool kIs<Template<Arguments...>, Template> = true;

template <typename Variant, std::size_t... Index>
void choose(Variant& value, std::size_t index, std::index_sequence<Index...> /*all*/) {
  ((index == Index ? static_cast<void>(value.template emplace<Index>()) : void()), ...);
}

/// For std::map, whose own has a constant key.
template <typename T>
struct Element {
  using Type = typename T::value_type;
};
template <typename Key, typename Value>
struct Element<std::map<Key, Value>> {
  using Type = std::pair<Key, Value>;
};

template <typename T>
void invent(T& value, std::mt19937_64& random) {
  const auto fill = [&](auto&... parts) { (invent(parts, random), ...); };
  if constexpr (requires { value.fields(); }) {
    std::apply(fill, value.fields());
  } else if constexpr (kIs<T, std::variant>) {
    constexpr std::size_t kCount = std::variant_size_v<T>;
    choose(value, random() % kCount, std::make_index_sequence<kCount>());
    std::visit(fill, value);
  } else if constexpr (kIs<T, std::optional>) {
    if (random() % 3 != 0) fill(value.emplace());
  } else if constexpr (kIs<T, std::shared_ptr>) {
    if (random() % 3 != 0) fill(*(value = std::make_shared<typename T::element_type>()));
  } else if constexpr (kIs<T, std::pair>) {
    fill(value.first, value.second);
  } else if constexpr (requires { value.clear(); }) {
    for (std::uint64_t left = random() % 3; left > 0; --left) {
      typename Element<T>::Type element{};
      fill(element);
      value.insert(value.end(), std::move(element));
    }
  } else if constexpr (std::ranges::range<T>) {
    for (auto& element : value) fill(element);
  } else if constexpr (std::same_as<T, Instant>) {
    value = Instant(Duration(random() % 100'000));
  } else {
    value = static_cast<T>(random() % 4 == 0 ? random() >> (random() % 64) : random() % 3);
  }
}

}  // namespace standfast::fuzz
