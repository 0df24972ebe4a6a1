#include "state/checkpoint/format.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "base/limits.hpp"
#include "base/try.hpp"
#include "kernels/checksum.hpp"
#include "state/checkpoint/names.hpp"

namespace standfast::state::checkpoint {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "arrays are stored as they lie");

constexpr std::string_view kFormat = "standfast checkpoint";
constexpr std::string_view kMetadata = "__metadata__";
constexpr std::size_t kHeaderBytes = 100'000'000;  // The safetensors package opens no longer one.

/// By DataType. A complex128 is a pair of F64, since safetensors has no such type.
constexpr std::array<std::string_view, detail::kTypes.size()> kDtypes{
    "U8",  "BOOL", "I8",  "U8",   "I16", "U16", "I32", "U32",
    "I64", "U64",  "F16", "BF16", "F32", "F64", "C64", "F64"};

std::string hex(std::uint64_t value) { return fmt::format("{:016x}", value); }

/// Begins a JSON object whose other bytes are `rest`.
std::string opening_for(std::string_view rest) {
  return fmt::format(R"({{"xxh3": "{}",)", hex(kernels::checksum(std::as_bytes(std::span(rest)))));
}

Bytes bytes_of(std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

Result<std::string> text_of(const Json& json, int indent, std::size_t limit) {
  try {
    std::string text = json.dump(indent);
    if (text.size() < limit) return text;
    return Error(ErrorKind::invalid_argument, "the state has too many arrays to list");
  } catch (const Json::type_error&) {
    return Error(ErrorKind::invalid_argument, "the name of a set or an array is not UTF-8");
  }
}

Result<Bytes> wrap(Json json, const Head& head, const Files& files) {
  json["format"] = kFormat;
  json["version"] = kVersion;
  json["view"] = number(head.stamp.view);  // The library writes every enumeration as signed.
  json["step"] = number(head.stamp.step);
  json["size"] = head.size;
  json["members"] = head.members;
  json["verified"] = head.verified;
  json["position"] = head.position;
  json["stopping"] = head.stopping;
  json["stride"] = head.interludes.stride;
  json["interludes_done"] = head.interludes.done;
  json["files"] = Json::object();
  for (const auto& [name, digest] : files) {
    json["files"][name] = {{"bytes", digest.bytes}, {"xxh3", hex(digest.checksum)}};
  }
  const Result<std::string> text = text_of(json, 1, kSmallFileBytes / 2);
  SF_TRY(text);
  const std::string rest = text.value().substr(1) + "\n";
  return bytes_of(opening_for(rest) + rest);
}

/// The library's own conversion would take a fraction too, and wrap what does not fit.
std::uint64_t whole(const Json& json, std::uint64_t most = UINT64_MAX) {
  if (json.is_number_unsigned() && json.get<std::uint64_t>() <= most)
    return json.get<std::uint64_t>();
  throw std::invalid_argument("it has a number that is not whole, or is out of range");
}

std::uint32_t count_of(const Json& json) {
  return static_cast<std::uint32_t>(whole(json, limits::kRanks));
}
Rank rank_of(const Json& json) { return rank_at(whole(json, limits::kRanks - 1)); }

template <typename Read>
auto list_of(const Json& json, Read read) {
  std::vector<decltype(read(json))> list;
  for (const Json& each : json.get_ref<const Json::array_t&>()) list.push_back(read(each));
  return list;
}

std::vector<Rank> ranks_of(const Json& json) { return list_of(json, rank_of); }

Head head_of(const Json& json) {
  const auto or_zero = [&](const char* key) { return json.contains(key) ? whole(json[key]) : 0; };
  return {{ViewId{whole(json.at("view"))}, Step{whole(json.at("step"))}},
          whole(json.at("size")),
          ranks_of(json.at("members")),
          json.at("verified").get<bool>(),
          whole(json.at("position")),
          json.at("stopping").get<bool>(),
          {or_zero("stride"), or_zero("interludes_done")}};
}

Files files_of(const Json& json) {
  Files files;
  for (const auto& [name, file] : json.at("files").get_ref<const Json::object_t&>()) {
    if (!writer_of(name)) throw std::invalid_argument("it lists a file that no rank writes");
    files[name] = {whole(file.at("bytes")),
                   std::stoull(file.at("xxh3").get<std::string>(), nullptr, 16)};
  }
  return files;
}

DataType type_named(const std::string& name) {
  for (std::size_t type = 0; type < kDtypes.size(); ++type) {
    if (name_of(static_cast<DataType>(type)) == name) return static_cast<DataType>(type);
  }
  throw std::invalid_argument("it has an unknown type");
}

Json json_of(const Share& share) {
  Json arrays = Json::array();
  for (const auto& [place, label] : share.items) {
    arrays.push_back({{"place", place},
                      {"name", label.name},
                      {"type", name_of(label.type)},
                      {"shape", label.shape},
                      {"bytes", label.bytes}});
  }
  return {{"name", share.set},    {"shard", share.shard},         {"shards", share.shards},
          {"total", share.total}, {"describes", share.describes}, {"arrays", std::move(arrays)}};
}

Share share_of(const Json& json) {
  Share share{json.at("name").get<std::string>(), count_of(json.at("shard")),
              count_of(json.at("shards")), whole(json.at("total")),
              json.at("describes").get<bool>()};
  for (const Json& array : json.at("arrays")) {
    share.items.push_back(
        {whole(array.at("place")),
         {array.at("name").get<std::string>(), type_named(array.at("type").get<std::string>()),
          list_of(array.at("shape"), [](const Json& extent) { return whole(extent); }),
          whole(array.at("bytes"))}});
  }
  return share;
}

/// The checksum comes first, so that a flipped bit cannot pass for a later version.
template <typename T>
Result<T> unwrap(std::span<const std::byte> bytes, std::string_view file, T (*read)(const Json&)) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const std::size_t opening = opening_for({}).size();
  if (text.size() < opening || !text.starts_with(opening_for(text.substr(opening)))) {
    return Error(ErrorKind::system, fmt::format("{} fails its checksum", file));
  }
  try {
    const Json json = Json::parse(text);
    const auto version = whole(json.at("version"));
    if (version == kVersion) return read(json);
    return Error(ErrorKind::invalid_argument,
                 fmt::format("it has format version {}, and this Standfast reads only version {}",
                             version, kVersion));
  } catch (const std::exception& problem) {
    return Error(ErrorKind::system, fmt::format("{} is malformed: {}", file, problem.what()));
  }
}

}  // namespace

Result<Bytes> encode(const Index& index) {
  Json sets = Json::array();
  for (const Share& share : index.shares) sets.push_back(json_of(share));
  return wrap(
      {{"rank", index.rank}, {"stop_requested", index.stop_requested}, {"sets", std::move(sets)}},
      index.head, index.files);
}

Result<Bytes> encode(const Manifest& manifest) {
  Json sets = Json::array();
  for (const auto& [name, writers] : manifest.sets) {
    sets.push_back({{"name", name}, {"writers", writers}});
  }
  return wrap({{"sets", std::move(sets)}}, manifest.head, manifest.files);
}

Result<Index> decode_index(std::span<const std::byte> text, std::string_view file) {
  return unwrap<Index>(text, file, [](const Json& json) {
    Index index{head_of(json), rank_of(json.at("rank")), json.at("stop_requested").get<bool>()};
    for (const Json& set : json.at("sets")) index.shares.push_back(share_of(set));
    index.files = files_of(json);
    return index;
  });
}

Result<Manifest> decode_manifest(std::span<const std::byte> text) {
  return unwrap<Manifest>(text, kManifest, [](const Json& json) {
    Manifest manifest{.head = head_of(json), .files = files_of(json)};
    for (const Json& set : json.at("sets")) {
      manifest.sets.push_back(
          {set.at("name").get<std::string>(), list_of(set.at("writers"), ranks_of)});
    }
    return manifest;
  });
}

Result<Bytes> safetensors_header(const Share& share) {
  Json header;
  header[std::string(kMetadata)] = {{"set", share.set}, {"shard", std::to_string(share.shard)}};
  std::uint64_t offset = 0;
  for (const auto& [place, label] : share.items) {
    if (label.name == kMetadata) {
      return Error(ErrorKind::invalid_argument,
                   fmt::format("safetensors allows no array the name {}", kMetadata));
    }
    std::vector<std::uint64_t> shape = label.shape;
    if (label.type == DataType::complex128) shape.push_back(2);
    header[label.name] = {{"dtype", kDtypes.at(number(label.type))},
                          {"shape", shape},
                          {"data_offsets", {offset, offset + label.bytes}}};
    offset += label.bytes;
  }
  constexpr std::size_t kWord = sizeof(std::uint64_t);
  Result<std::string> text = text_of(header, -1, kHeaderBytes - kWord);
  SF_TRY(text);
  const std::uint64_t length = (text.value().size() + kWord - 1) / kWord * kWord;
  text.value().resize(length, ' ');
  return bytes_of(std::string(reinterpret_cast<const char*>(&length), kWord) + text.value());
}

}  // namespace standfast::state::checkpoint
