// Every type and operator, on every target of this machine, against the scalar reference.
#include "kernels/reduce.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "kernels/guarded.hpp"
#include "kernels/reference.hpp"
#include "kernels/target.hpp"

namespace standfast::kernels {
namespace {

using testing::Guarded;

struct Case {
  DataType type;
  Op op;
};

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  for (std::size_t type = 0; type < detail::kTypes.size(); ++type) {
    for (std::size_t op = 0; op < detail::kOps.size(); ++op) {
      const Case next{static_cast<DataType>(type), static_cast<Op>(op)};
      if (can_reduce(next.type, next.op)) cases.push_back(next);
    }
  }
  return cases;
}

constexpr int kOwn = -1;
constexpr int kNone = -2;

/// Where the buffers lie, and how they are passed.
struct Layout {
  std::size_t skew = 0;  ///< Of the output from a cache line; the others get multiples of it.
  int output = kOwn;     ///< The input that it is, or kOwn.
  int echo = kOwn;       ///< The input that it is, kOwn or kNone.
  Store store = Store::cached;
  std::size_t chunk = 1 << 30;  ///< Elements for each call.
};

/// kNone becomes the index of no buffer.
std::size_t index_of(int place, std::size_t own) { return place == kOwn ? own : place; }

/// Reduces copies of `contents`, which are the inputs and then two more buffers, and returns them.
std::vector<Guarded> run(const Target& target, Case what, const std::vector<Bytes>& contents,
                         const Layout& layout) {
  const std::size_t ranks = contents.size() - 2;
  const std::size_t output = index_of(layout.output, ranks);
  std::vector<Guarded> buffers;
  buffers.reserve(contents.size());
  for (std::size_t i = 0; i < contents.size(); ++i) {
    buffers.emplace_back(contents[i], layout.skew * (i == output ? 1 : i + 2));
  }

  const std::size_t element = element_bytes(what.type, what.op);
  const std::size_t count = contents[0].size() / element;
  for (std::size_t first = 0; first == 0 || first < count; first += layout.chunk) {
    const auto at = [&](std::size_t i) { return buffers[i].data() + first * element; };
    std::vector<const std::byte*> inputs(ranks);
    for (std::size_t i = 0; i < ranks; ++i) inputs[i] = at(i);
    std::byte* echo = layout.echo == kNone ? nullptr : at(index_of(layout.echo, ranks + 1));
    reduce(target, {what.type, what.op, inputs, std::min(layout.chunk, count - first), at(output),
                    echo, layout.store});
  }
  return buffers;
}

class Reduce : public ::testing::TestWithParam<Case> {
 protected:
  static std::size_t element() { return element_bytes(GetParam().type, GetParam().op); }

  std::vector<Bytes> random_inputs(std::size_t ranks, std::size_t count) {
    std::vector<Bytes> inputs(ranks);
    const auto draw =
        is_located(GetParam().op) ? testing::random_located : testing::random_elements;
    for (Bytes& input : inputs) input = draw(GetParam().type, count, random_);
    return inputs;
  }

  /// Element i of the inputs is the i-th of all ways to choose `ranks` special values.
  static std::vector<Bytes> special_inputs(std::size_t ranks) {
    const auto values = testing::special_elements(GetParam().type, GetParam().op);
    std::size_t count = 1;
    for (std::size_t rank = 0; rank < ranks; ++rank) count *= values.size();
    std::vector<Bytes> inputs(ranks, Bytes(count * element()));
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t rank = 0, rest = i; rank < ranks; ++rank, rest /= values.size()) {
        std::memcpy(&inputs[rank][i * element()], values[rest % values.size()].data(), element());
      }
    }
    return inputs;
  }

  /// Whether every target gives the reference's bits, and writes nothing else.
  static ::testing::AssertionResult matches(const std::vector<Bytes>& inputs,
                                            const Layout& layout = {}) {
    const auto [type, op] = GetParam();
    const Bytes result =
        testing::with_one_nan(type, testing::reference_reduce(type, op, inputs), op);
    std::vector<Bytes> before = inputs;
    before.resize(inputs.size() + 2, Bytes(result.size(), std::byte{0x5a}));

    for (const Target* target : supported_targets()) {
      const std::vector<Guarded> buffers = run(*target, GetParam(), before, layout);
      for (std::size_t i = 0; i < buffers.size(); ++i) {
        const bool written = i == index_of(layout.output, inputs.size()) ||
                             i == index_of(layout.echo, inputs.size() + 1);
        const Bytes after = buffers[i].contents();
        const bool right =
            written ? testing::with_one_nan(type, after, op) == result : after == before[i];
        if (right && buffers[i].guards_intact()) continue;
        return ::testing::AssertionFailure()
               << target->name << " left wrong bits in or beside buffer " << i << ", given "
               << inputs.size() << " inputs of " << result.size() << " bytes at skew "
               << layout.skew;
      }
    }
    return ::testing::AssertionSuccess();
  }

 private:
  std::mt19937_64 random_{20240};
};

TEST_P(Reduce, FollowsTheTreeForAnyNumberOfInputs) {
  for (const std::size_t ranks : {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 13, 16, 17, 31, 64, 65, 73, 512}) {
    ASSERT_TRUE(matches(random_inputs(ranks, 64 / element() + 3)));
  }
}

TEST_P(Reduce, HandlesEveryLengthAroundItsVectors) {
  for (std::size_t count = 0; count <= 330 / element(); ++count) {
    ASSERT_TRUE(matches(random_inputs(2, count)));
  }
}

TEST_P(Reduce, HandlesLengthsAroundItsBlocks) {
  for (const std::size_t bytes : {1000, 1008, 1016, 1024, 1032, 1040, 3080}) {
    ASSERT_TRUE(matches(random_inputs(9, bytes / element()), {.skew = 24}));
  }
}

TEST_P(Reduce, NeedsNoAlignmentWithEitherStore) {
  for (const std::size_t ranks : {1, 2, 3, 9}) {
    for (const std::size_t bytes : {16, 1200}) {
      const auto inputs = random_inputs(ranks, bytes / element());
      for (const std::size_t skew : {0, 1, 2, 4, 8, 16, 32, 63}) {
        ASSERT_TRUE(matches(inputs, {.skew = skew, .echo = kNone}));
        ASSERT_TRUE(matches(inputs, {.skew = skew, .store = Store::streaming}));
      }
    }
  }
}

TEST_P(Reduce, MayWriteOverItsInputs) {
  for (const int ranks : {1, 2, 3, 9}) {
    const auto inputs = random_inputs(ranks, 1100 / element());
    for (const Store store : {Store::cached, Store::streaming}) {
      ASSERT_TRUE(matches(inputs, {8, 0, kNone, store}));
      ASSERT_TRUE(matches(inputs, {8, 0, ranks - 1, store}));
      ASSERT_TRUE(matches(inputs, {8, ranks - 1, kOwn, store}));
      ASSERT_TRUE(matches(inputs, {8, kOwn, 0, store}));
    }
  }
}

TEST_P(Reduce, HandlesSpecialValuesInVectorsAndAlone) {
  for (const std::size_t ranks : {1, 2, 3}) {
    if (ranks == 3 && is_located(GetParam().op)) continue;  // Eight times as many, and no rounding.
    const auto inputs = special_inputs(ranks);
    ASSERT_TRUE(matches(inputs));
    ASSERT_TRUE(matches(inputs, {.chunk = 1}));
  }
}

TEST_P(Reduce, GivesTheSameBitsHoweverTheBufferIsCut) {
  const auto inputs = random_inputs(5, 300);
  for (const std::size_t chunk : {1, 7, 33, 129}) ASSERT_TRUE(matches(inputs, {.chunk = chunk}));
}

INSTANTIATE_TEST_SUITE_P(Kernels, Reduce, ::testing::ValuesIn(all_cases()), [](const auto& each) {
  return std::string(name_of(each.param.type)) + "_" + std::string(name_of(each.param.op));
});

}  // namespace
}  // namespace standfast::kernels
