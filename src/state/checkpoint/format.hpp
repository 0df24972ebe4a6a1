// Stored format version 1, as docs/checkpoints.md describes it. Every later version must read it.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/checkpoint/folder.hpp"
#include "state/own.hpp"
#include "state/portion.hpp"
#include "wire/loop.hpp"

namespace standfast::state::checkpoint {

inline constexpr std::uint64_t kVersion = 1;

/// By name. An empty file is left out, here and on disk.
using Files = std::map<std::string, Digest>;

/// What all ranks say alike.
struct Head {
  wire::Stamp stamp{};
  std::uint64_t size = 0;  ///< That the job began with.
  std::vector<Rank> members{};
  bool verified = false;
  std::uint64_t position = 0;
  bool stopping = false;
  Interludes interludes{};
};

/// What one rank has written of its shard of one set.
struct Share {
  struct Item {
    std::uint64_t place = 0;  ///< Among all the shard's arrays.
    Label label;
  };

  std::string set;
  std::uint32_t shard = 0;
  std::uint32_t shards = 1;
  std::uint64_t total = 0;    ///< The arrays that the shard has.
  bool describes = false;     ///< The shard's description is this rank's.
  std::vector<Item> items{};  ///< In the order in which they end the file.
};

/// What one rank has written.
struct Index {
  Head head;
  Rank rank{};
  bool stop_requested = false;
  std::vector<Share> shares{};  ///< By set, or none.
  Files files{};
};

struct Manifest {
  struct Set {
    std::string name;
    std::vector<std::vector<Rank>> writers;  ///< By shard: the ranks that have a share of it.
  };

  Head head;
  std::vector<Set> sets{};
  Files files{};  ///< All but the manifest.
};

Result<Bytes> encode(const Index& index);
Result<Bytes> encode(const Manifest& manifest);

// A later version is an invalid argument. Any other error is damage.
Result<Index> decode_index(std::span<const std::byte> text, std::string_view file);
Result<Manifest> decode_manifest(std::span<const std::byte> text);

/// What comes before the arrays in a safetensors file.
Result<Bytes> safetensors_header(const Share& share);

}  // namespace standfast::state::checkpoint
