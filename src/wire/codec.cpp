#include "wire/codec.hpp"

#include <exception>
#include <msgpack.hpp>
#include <string>
#include <type_traits>

#include "wire/messages.hpp"

namespace standfast::wire {
namespace {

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
void write(Packer& out, const T& value) {
  if constexpr (HasFields<T>) {
    out.pack_array(std::tuple_size_v<decltype(value.fields())>);
    std::apply([&](const auto&... field) { (write(out, field), ...); }, value.fields());
  } else if constexpr (kIs<T, std::variant>) {
    out.pack_array(2).pack(value.index());
    std::visit([&](const auto& chosen) { write(out, chosen); }, value);
  } else if constexpr (kIs<T, std::optional>) {
    value ? write(out, *value) : static_cast<void>(out.pack_nil());
  } else if constexpr (kIs<T, std::vector> && !std::same_as<T, Bytes>) {
    out.pack_array(static_cast<std::uint32_t>(value.size()));
    for (const auto& element : value) write(out, element);
  } else if constexpr (std::is_enum_v<T>) {
    out.pack(number(value));
  } else if constexpr (std::same_as<T, Duration>) {
    out.pack(value.count());
  } else {
    out.pack(value);
  }
}

std::span<const msgpack::object> elements(const msgpack::object& in,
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
void read(const msgpack::object& in, T& value) {
  if constexpr (HasFields<T>) {
    [[maybe_unused]] auto next = elements(in, std::tuple_size_v<decltype(value.fields())>).begin();
    std::apply([&](auto&... field) { (read(*next++, field), ...); }, value.fields());
  } else if constexpr (kIs<T, std::variant>) {
    const auto pair = elements(in, 2);
    choose(value, pair[0].as<std::size_t>(), std::make_index_sequence<std::variant_size_v<T>>());
    std::visit([&](auto& chosen) { read(pair[1], chosen); }, value);
  } else if constexpr (kIs<T, std::optional>) {
    if (!in.is_nil()) read(in, value.emplace());
  } else if constexpr (kIs<T, std::vector> && !std::same_as<T, Bytes>) {
    for (const auto& element : elements(in)) read(element, value.emplace_back());
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(in.as<std::underlying_type_t<T>>());
  } else if constexpr (std::same_as<T, Duration>) {
    value = Duration(in.as<Duration::rep>());
  } else {
    in.convert(value);
  }
}

constexpr std::size_t kDeepest = 8;

}  // namespace

template <typename Message>
Bytes encode(const Message& message) {
  Sink sink;
  Packer out(sink);
  write(out, message);
  return std::move(sink.bytes);
}

template <typename Message>
Result<Message> decode(std::span<const std::byte> bytes) {
  try {
    const std::size_t size = bytes.size();  // Nothing in a message is longer than the message.
    std::size_t used = 0;
    const auto parsed =
        msgpack::unpack(reinterpret_cast<const char*>(bytes.data()), size, used, nullptr, nullptr,
                        msgpack::unpack_limit(size, 0, size, size, 0, kDeepest));
    if (used != size) throw msgpack::type_error();
    Message message;
    read(parsed.get(), message);
    return message;
  } catch (const std::exception& problem) {
    return Error(ErrorKind::system, std::string("malformed message: ") + problem.what());
  }
}

template Bytes encode(const FromRank&);
template Bytes encode(const ToRank&);
template Bytes encode(const Manifest&);
template Bytes encode(const Record&);
template Result<FromRank> decode(std::span<const std::byte>);
template Result<ToRank> decode(std::span<const std::byte>);
template Result<Manifest> decode(std::span<const std::byte>);
template Result<Record> decode(std::span<const std::byte>);

}  // namespace standfast::wire
