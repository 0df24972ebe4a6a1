// Builds the tree of any number of inputs out of a target's loops.
#include "kernels/reduce.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/processor.hpp"
#include "kernels/target.hpp"

namespace standfast::kernels {
namespace {

using Inputs = std::span<const std::byte* const>;

/// A tree of several passes is reduced a block at a time, so that its inner nodes stay in the
/// first-level cache.
constexpr std::size_t kBlockBytes = 1024;
using Block = std::array<std::byte, kBlockBytes>;

/// Reduces one block of two or more inputs. The tree splits at powers of two, so runs of
/// fan_in^k inputs are subtrees, and the tree above them has the shape of a tree over that many
/// inputs. At the limit of 512 inputs this takes at most 18 blocks of stack.
template <std::size_t kFanIn>
void reduce_block(const Kernel& kernel, Inputs inputs, std::size_t offset, std::size_t bytes,
                  const Destination& to) {
  std::size_t run = 1;
  while (run * kFanIn < inputs.size()) run *= kFanIn;

  alignas(kCacheLine) std::array<Block, kFanIn> partial;
  std::array<const std::byte*, kFanIn> subtrees{};
  std::size_t count = 0;
  for (std::size_t first = 0; first < inputs.size(); first += run, ++count) {
    const Inputs subtree = inputs.subspan(first, std::min(run, inputs.size() - first));
    if (subtree.size() == 1) {
      subtrees[count] = subtree.front() + offset;
    } else {
      reduce_block<kFanIn>(kernel, subtree, offset, bytes, {.output = partial[count].data()});
      subtrees[count] = partial[count].data();
    }
  }
  kernel.combine[count](subtrees.data(), bytes, to);
}

void reduce_in_blocks(const Kernel& kernel, const Reduction& reduction) {
  const auto tree = kernel.fan_in == kMaxFanIn ? reduce_block<kMaxFanIn> : reduce_block<2>;
  const std::size_t element = element_bytes(reduction.type, reduction.op);
  const std::size_t total = reduction.count * element;
  const std::size_t ranks = std::max(reduction.ranks, reduction.inputs.size());

  // A short first block starts the others on the output's cache lines.
  const std::size_t skew = reinterpret_cast<std::uintptr_t>(reduction.output) % kCacheLine;
  std::size_t limit = kBlockBytes - (skew & ~(element - 1));
  for (std::size_t offset = 0; offset < total; offset += limit, limit = kBlockBytes) {
    const std::size_t bytes = std::min(limit, total - offset);
    const Destination to{reduction.output + offset,
                         reduction.echo != nullptr ? reduction.echo + offset : nullptr,
                         reduction.store};
    if (kernel.divide == nullptr) {
      tree(kernel, reduction.inputs, offset, bytes, to);
    } else {
      alignas(kCacheLine) Block sum;
      tree(kernel, reduction.inputs, offset, bytes, {.output = sum.data()});
      kernel.divide(sum.data(), bytes, static_cast<int>(ranks), to);
    }
  }
}

/// The tree of one input is that input, in the form of a result.
void reduce_one(const Target& target, const Kernel& kernel, const Reduction& reduction,
                std::size_t bytes) {
  const std::byte* input = reduction.inputs.front();
  if (kernel.normalize != nullptr) {
    const std::array twice{input, input};
    kernel.normalize(twice.data(), bytes, {reduction.output, reduction.echo, reduction.store});
    return;
  }
  if (reduction.output != input) copy(target, reduction.output, input, bytes, reduction.store);
  if (reduction.echo != nullptr && reduction.echo != input) {
    copy(target, reduction.echo, input, bytes, Store::cached);
  }
}

}  // namespace

bool can_reduce(DataType type, Op op) {
  return is_known(type) && is_known(op) && best_target().kernel(type, op).fan_in != 0;
}

void reduce(const Target& target, const Reduction& reduction) {
  const Kernel& kernel = target.kernel(reduction.type, reduction.op);
  const std::size_t inputs = reduction.inputs.size();
  const std::size_t bytes = reduction.count * element_bytes(reduction.type, reduction.op);

  const StandardFloatMode mode;
  if (inputs == 1) {
    reduce_one(target, kernel, reduction, bytes);
  } else if (inputs <= kernel.fan_in && kernel.divide == nullptr) {
    kernel.combine[inputs](reduction.inputs.data(), bytes,
                           {reduction.output, reduction.echo, reduction.store});
  } else {
    reduce_in_blocks(kernel, reduction);
  }
  if (reduction.store == Store::streaming) fence_streaming_stores();
}

void reduce(const Reduction& reduction) { reduce(best_target(), reduction); }

}  // namespace standfast::kernels
