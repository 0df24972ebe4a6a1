// Any collective with inputs of its own and a known result.
#pragma once

#include <utility>

#include "program.hpp"

namespace program {

using standfast::Collective;

inline constexpr auto kCollectives = [] {
  std::array<Collective, static_cast<std::size_t>(Collective::reduce_scatterv) + 1> all{};
  for (std::size_t i = 0; i < all.size(); ++i) all.at(i) = static_cast<Collective>(i);
  return all;
}();

inline Collective kind_of(const Arguments& arguments) {
  return kCollectives.at(arguments.number("kind", 0));
}

/// What a collective does, as its documentation says.
struct Shape {
  using enum Collective;
  explicit Shape(Collective of_kind) : kind(of_kind) {}

  [[nodiscard]] bool is(std::initializer_list<Collective> kinds) const {
    return std::ranges::count(kinds, kind) > 0;
  }

  Collective kind;
  bool has_data = !is({barrier, fan_in, fan_out});
  bool varied = is({allgatherv, gatherv, scatterv, alltoallv, reduce_scatterv});
  bool reduces = is({allreduce, reduce, reduce_scatter, reduce_scatterv});
  bool from_root = is({broadcast, scatter, scatterv, fan_out});
  bool to_root = is({reduce, gather, gatherv, fan_in});
  bool input_in_parts =
      is({scatter, scatterv, alltoall, alltoallv, reduce_scatter, reduce_scatterv});
  bool output_in_parts = is({allgather, allgatherv, gather, gatherv, alltoall, alltoallv});
};

/// The inputs differ by rank, receiver, position and `salt`. The salt also chooses the root and, in
/// a v-form, a rank that has nothing and whether the parts lie backwards with gaps. Salt 0 gives
/// root 0 and neither. A buffer that a rank does not use is null.
class Trial {
 public:
  enum class Place : std::uint8_t { apart, in };

  Trial(const standfast::Group& group, Collective kind, std::size_t count, int salt = 0,
        Place place = Place::apart)
      : shape_(kind), rank_(group.rank()), size_(group.size()), count_(count), salt_(salt) {
    const bool reads = shape_.has_data && (!shape_.from_root || rank_ == root());
    const bool writes = shape_.has_data && (!shape_.to_root || rank_ == root());
    if (reads) lay_out(input_, shape_.input_in_parts, [&](int to) { return flow(rank_, to); });
    if (writes)
      lay_out(output_, shape_.output_in_parts, [&](int from) { return flow(from, rank_); });

    in_place_ = reads && writes && (place == Place::in || kind == Collective::broadcast);
    Side& whole = shape_.input_in_parts ? input_ : output_;
    Side& other = shape_.input_in_parts ? output_ : input_;
    whole.allocate();
    if (!in_place_) {
      other.allocate();
    } else {
      other.data = shape_.input_in_parts == shape_.output_in_parts ? whole.data : whole.part(rank_);
    }
    refill(0);
  }

  [[nodiscard]] standfast::Call call() const {
    return {.kind = shape_.kind,
            .input = input_.data,
            .output = output_.data,
            .root = root(),
            .input_parts = parts(input_),
            .output_parts = parts(output_)};
  }

  /// New inputs in the same buffers.
  void refill(int round) {
    round_ = round;
    for (int to = 0; to < std::ssize(input_.counts); ++to) series(rank_, to).write(input_.part(to));
  }

  void require_input_untouched() const {
    for (int to = 0; to < std::ssize(input_.counts) && !in_place_; ++to) {
      require(series(rank_, to).is_in(input_.part(to)), "the input is untouched in " + describe());
    }
  }

  void require_right() const {
    require_input_untouched();
    for (int part = 0; part < std::ssize(output_.counts); ++part) {
      require(expected(part).is_in(output_.part(part)), "the output is right in " + describe());
      if (!gapped() || !shape_.output_in_parts) continue;
      require(output_.data[output_.offsets[part] - 1] == -1, "a gap is untouched in " + describe());
    }
  }

 private:
  /// Elements in equal steps, so that sums are known too. It does not repeat within 16 GiB.
  struct Series {
    std::uint32_t first = 0;
    std::uint32_t step = 0;

    void write(std::span<std::int32_t> elements) const {
      std::uint32_t next = first;
      for (std::int32_t& element : elements) element = std::exchange(next, next + step);
    }
    [[nodiscard]] bool is_in(std::span<const std::int32_t> elements) const {
      std::uint32_t next = first;
      std::uint32_t difference = 0;
      for (const std::uint32_t element : elements)
        difference |= element ^ std::exchange(next, next + step);
      return difference == 0;
    }
  };

  struct Side {
    std::vector<std::uint64_t> counts;
    std::vector<std::uint64_t> offsets;
    std::size_t length = 0;
    std::vector<std::int32_t> memory;
    std::span<std::int32_t> data;

    void allocate() {
      memory.assign(length, -1);
      data = memory;
    }
    [[nodiscard]] std::span<std::int32_t> part(int index) const {
      return data.subspan(offsets[index], counts[index]);
    }
  };

  [[nodiscard]] int root() const { return salt_ % size_; }
  [[nodiscard]] bool gapped() const { return shape_.varied && salt_ % 2 == 1; }

  /// How many elements go from one rank to another.
  [[nodiscard]] std::size_t flow(int from, int to) const {
    if (!shape_.varied) return count_;
    const int idle = (salt_ % (size_ + 1)) - 1;
    if ((shape_.output_in_parts && from == idle) || (shape_.input_in_parts && to == idle)) return 0;
    return count_ + (shape_.output_in_parts ? from : 0) + (shape_.input_in_parts ? to : 0);
  }

  void lay_out(Side& side, bool in_parts, const std::function<std::size_t(int)>& count_of) const {
    const int parts = in_parts ? size_ : 1;
    const bool gaps = in_parts && gapped();
    side.counts.resize(parts);
    side.offsets.resize(parts);
    for (int i = 0; i < parts; ++i) {
      const int part = gaps ? parts - 1 - i : i;
      side.offsets[part] = side.length + (gaps ? 1 : 0);
      side.counts[part] = count_of(part);
      side.length = side.offsets[part] + side.counts[part];
    }
  }

  [[nodiscard]] standfast::Parts parts(const Side& side) const {
    return {side.counts, gapped() ? side.offsets : std::span<const std::uint64_t>()};
  }

  [[nodiscard]] Series series(int from, int part) const {
    return {static_cast<std::uint32_t>(salt_ + (101 * from) + (1009 * part) + (10'007 * round_)),
            static_cast<std::uint32_t>((2 * from) + 3)};
  }

  [[nodiscard]] Series expected(int part) const {
    const int own = shape_.input_in_parts ? rank_ : 0;
    if (!shape_.reduces) return series(shape_.from_root ? root() : part, own);
    Series sum;
    for (int from = 0; from < size_; ++from) {
      sum = {sum.first + series(from, own).first, sum.step + series(from, own).step};
    }
    return sum;
  }

  [[nodiscard]] std::string describe() const {
    return "collective " + json(static_cast<int>(shape_.kind)) + " of " + std::to_string(count_) +
           " elements with salt " + json(salt_) + " on rank " + json(rank_);
  }

  Shape shape_;
  int rank_;
  int size_;
  std::size_t count_;
  int salt_;
  int round_ = 0;
  bool in_place_ = false;
  Side input_;
  Side output_;
};

/// Requires that the group gives a right sum.
inline void require_usable(const standfast::Group& group, std::size_t count) {
  const Trial trial(group, Collective::allreduce, count, 7);
  group.run(trial.call()).value();
  trial.require_right();
}

/// Runs every collective: blocking with separate buffers, and then non-blocking in place.
inline void require_all_right(const standfast::Group& group, std::size_t count, int salt) {
  for (const Collective kind : kCollectives) {
    for (const Trial::Place place : {Trial::Place::apart, Trial::Place::in}) {
      const Trial trial(group, kind, count, salt + static_cast<int>(place), place);
      (place == Trial::Place::apart ? group.run(trial.call()) : group.start(trial.call()).wait())
          .value();
      trial.require_right();
    }
  }
}

}  // namespace program
