// The body of the codec. Only a source file that instantiates it for its own types includes this.
#pragma once

#include <exception>
#include <map>
#include <memory>
#include <msgpack.hpp>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/ids.hpp"
#include "base/time.hpp"
#include "base/try.hpp"
#include "wire/codec.hpp"

namespace standfast::wire {
namespace packing {

struct Sink {
  void write(const char* data, std::size_t size) {
    const auto part = std::as_bytes(std::span(data, size));
    bytes.insert(bytes.end(), part.begin(), part.end());
  }
  Bytes bytes;
};

using Packer = msgpack::packer<Sink>;

template <typename T, template <typename...> typename Template>
constexpr bool kIs = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool kIs<Template<Arguments...>, Template> = true;

template <typename T>
concept HasFields = requires(T value) { value.fields(); };

template <typename T>
concept Collection =
    (kIs<T, std::vector> && !std::same_as<T, Bytes>) || kIs<T, std::set> || kIs<T, std::map>;

template <typename T>
void write(Packer& out, const T& value) {
  if constexpr (HasFields<T>) {
    out.pack_array(std::tuple_size_v<decltype(value.fields())>);
    std::apply([&](const auto&... field) { (write(out, field), ...); }, value.fields());
  } else if constexpr (kIs<T, std::variant>) {
    out.pack_array(2).pack(value.index());
    std::visit([&](const auto& chosen) { write(out, chosen); }, value);
  } else if constexpr (kIs<T, std::optional> || kIs<T, std::shared_ptr>) {
    value ? write(out, *value) : static_cast<void>(out.pack_nil());
  } else if constexpr (kIs<T, std::pair>) {
    out.pack_array(2);
    write(out, value.first);
    write(out, value.second);
  } else if constexpr (Collection<T>) {
    out.pack_array(static_cast<std::uint32_t>(value.size()));
    for (const auto& element : value) write(out, element);
  } else if constexpr (std::is_enum_v<T>) {
    out.pack(number(value));
  } else if constexpr (std::same_as<T, Duration>) {
    out.pack(value.count());
  } else if constexpr (std::same_as<T, Instant>) {
    write(out, value.time_since_epoch());
  } else {
    out.pack(value);
  }
}

inline std::span<const msgpack::object> elements(const msgpack::object& in,
                                                 std::optional<std::size_t> expected = {}) {
  if (in.type != msgpack::type::ARRAY) throw msgpack::type_error();
  if (expected && in.via.array.size != *expected) throw msgpack::type_error();
  return {in.via.array.ptr, in.via.array.size};
}

template <typename Variant, std::size_t... Index>
void choose(Variant& value, std::size_t index, std::index_sequence<Index...> /*all*/) {
  if (index >= sizeof...(Index)) throw msgpack::type_error();
  ((index == Index ? static_cast<void>(value.template emplace<Index>()) : void()), ...);
}

template <typename T>
void read(const msgpack::object& in, T& value);

template <Collection T>
void read_into(const msgpack::object& in, T& collection) {
  if constexpr (kIs<T, std::vector>) {
    read(in, collection.emplace_back());
  } else {
    typename T::key_type key{};
    if constexpr (kIs<T, std::map>) {
      read(elements(in, 2)[0], key);
      read(elements(in, 2)[1], collection[key]);
    } else {
      read(in, key);
      collection.insert(std::move(key));
    }
  }
}

template <typename T>
void read(const msgpack::object& in, T& value) {
  if constexpr (HasFields<T>) {
    [[maybe_unused]] auto next = elements(in, std::tuple_size_v<decltype(value.fields())>).begin();
    std::apply([&](auto&... field) { (read(*next++, field), ...); }, value.fields());
  } else if constexpr (kIs<T, std::variant>) {
    const auto pair = elements(in, 2);
    choose(value, pair[0].as<std::size_t>(), std::make_index_sequence<std::variant_size_v<T>>());
    std::visit([&](auto& chosen) { read(pair[1], chosen); }, value);
  } else if constexpr (kIs<T, std::optional>) {
    value.reset();
    if (!in.is_nil()) read(in, value.emplace());
  } else if constexpr (kIs<T, std::shared_ptr>) {
    value = in.is_nil() ? nullptr : std::make_shared<typename T::element_type>();
    if (value) read(in, *value);
  } else if constexpr (kIs<T, std::pair>) {
    read(elements(in, 2)[0], value.first);
    read(elements(in, 2)[1], value.second);
  } else if constexpr (Collection<T>) {
    value.clear();
    for (const auto& element : elements(in)) read_into(element, value);
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(in.as<std::underlying_type_t<T>>());
  } else if constexpr (std::same_as<T, Duration>) {
    value = Duration(in.as<Duration::rep>());
  } else if constexpr (std::same_as<T, Instant>) {
    value = Instant(Duration(in.as<Duration::rep>()));
  } else if constexpr (std::floating_point<T>) {
    in.convert(value);
    if (value >= 0x1p64) throw msgpack::type_error();  // msgpack overflows in writing 2^64.
  } else {
    in.convert(value);
  }
}

inline constexpr std::size_t kDeepest = 24;

}  // namespace packing

template <typename Message>
Bytes encode(const Message& message) {
  packing::Sink sink;
  packing::Packer out(sink);
  packing::write(out, message);
  return std::move(sink.bytes);
}

template <typename Message>
Status decode_into(std::span<const std::byte> bytes, Message& message) {
  try {
    const std::size_t size = bytes.size();  // Nothing in a message is longer than the message.
    std::size_t used = 0;
    const auto parsed =
        msgpack::unpack(reinterpret_cast<const char*>(bytes.data()), size, used, nullptr, nullptr,
                        msgpack::unpack_limit(size, 0, size, size, 0, packing::kDeepest));
    if (used != size) throw msgpack::type_error();
    packing::read(parsed.get(), message);
    return {};
  } catch (const std::exception& problem) {
    return Error(ErrorKind::system, std::string("malformed message: ") + problem.what());
  }
}

template <typename Message>
Result<Message> decode(std::span<const std::byte> bytes) {
  Message message;
  SF_TRY(decode_into(bytes, message));
  return message;
}

}  // namespace standfast::wire
