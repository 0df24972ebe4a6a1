// A protected loop whose every byte follows from the step, so that it can tell whether a checkpoint
// has given it the right ones. The checkpoint of format 1 beside it was written by this program.
//
//   steps=6  paced (rank 0 waits for the gate "goSTEP" in each step)
//   slow         each step takes a while, and the gate "nan" brings a numerical fault
//   plain=1      only the set "dense", without its array of each type
//   rows=3       of the array "layer.weight"         shift=0   of the experts
//   rename=OLD   an array or a set gets another name, which is `to`
//   nan=STEP back_to=STEP   a numerical fault; with again=STEP, a second one that names no step
//   log=1 halt= die= fail= caching=1 misread=TEXT victim=RANK   see FileFaults

#include <numeric>

#include "file_faults.hpp"

namespace {

using namespace standfast;
using namespace program;

constexpr std::uint64_t kRise = 3;  // Of each byte in each step.

class Model final : public State {
 public:
  Model(const Arguments& arguments, int rank, int size) : arguments_(arguments), rank_(rank) {
    const std::uint64_t rows = arguments.number("rows", 3);
    add_set({.name = "dense"}, 0);
    add("odd", DataType::uint8, {5});
    add("layer.weight", DataType::float32, {rows, 4});
    add("../up/\"é\"", DataType::int16, {2});
    if (arguments.number("plain") == 1) return;
    add("scalar", DataType::float64, {});
    add("empty", DataType::int32, {0, 2});
    for (DataType type{}; is_known(type);
         type = static_cast<DataType>(static_cast<int>(type) + 1)) {
      add(std::string(name_of(type)), type, {2, 3});
    }
    const int shift = arguments.number("shift", 0);
    add_set({.name = "../experts", .count = 2, .shift = shift},
            shift == 1 ? rank / 2 : rank % (size / 2));
    add("layer.weight", DataType::bfloat16, {2, 2, 2});
    add("gate", DataType::float32, {3});
    add_set({.name = "sharded", .count = 1}, rank);
    add("rows", DataType::int64, {static_cast<std::uint64_t>(rank) + 1});
    add_set({.name = "bare"}, 0);
  }

  void update() {
    for (Shard& shard : shards_) {
      ++shard.updates;
      for (Tensor& tensor : shard.tensors) {
        for (std::byte& byte : tensor.bytes) byte = tensor.fit(static_cast<unsigned>(byte) + kRise);
      }
    }
  }

  void take_step() { ++steps_taken_; }

  [[nodiscard]] bool is_at(std::uint64_t step) const {
    return std::ranges::all_of(shards_, [&](const Shard& shard) {
      return shard.updates == step && std::ranges::all_of(shard.tensors, [&](const Tensor& tensor) {
               return tensor.bytes == tensor.at(step);
             });
    });
  }

  [[nodiscard]] int steps_taken() const { return steps_taken_; }

  Bytes save_own() override { return bytes_of({rank_, steps_taken_}); }
  Status load_own(std::span<const std::byte> saved) override {
    steps_taken_ = count_in(saved, rank_);
    return {};
  }

  std::vector<Replicas> sets() override { return sets_; }

  Replica lend(std::size_t set) override {
    Shard& shard = shards_[set];
    Replica replica{bytes_of({shard.number, static_cast<int>(shard.updates)}), {}};
    for (Tensor& tensor : shard.tensors) {
      replica.arrays.push_back({tensor.name, tensor.type, tensor.shape, tensor.bytes});
    }
    return replica;
  }

  Result<std::vector<Array>> make_room(std::size_t set,
                                       std::span<const std::byte> description) override {
    shards_[set].offered = count_in(description, shards_[set].number);
    return lend(set).arrays;
  }

  Status adopt(std::size_t set) override {
    shards_[set].updates = shards_[set].offered;
    return {};
  }

 private:
  struct Tensor {
    [[nodiscard]] std::byte fit(std::uint64_t value) const {
      return static_cast<std::byte>(value % (type == DataType::boolean ? 2 : 256));
    }
    [[nodiscard]] Bytes at(std::uint64_t step) const {
      Bytes due(std::reduce(shape.begin(), shape.end(), size_of(type), std::multiplies()));
      for (std::size_t i = 0; i < due.size(); ++i) due[i] = fit(seed + 7 * i + kRise * step);
      return due;
    }

    std::string name;
    DataType type;
    std::vector<std::uint64_t> shape;
    std::uint64_t seed;
    Bytes bytes{};
  };

  struct Shard {
    int number = 0;
    std::uint64_t updates = 0;  ///< It travels in the description.
    std::uint64_t offered = 0;
    std::vector<Tensor> tensors{};
  };

  /// Whose it is, and a count.
  using Pair = std::array<std::int32_t, 2>;

  static Bytes bytes_of(const Pair& pair) {
    const auto bytes = std::as_bytes(std::span(pair));
    return {bytes.begin(), bytes.end()};
  }

  static int count_in(std::span<const std::byte> bytes, int owner) {
    Pair pair{};
    require(bytes.size() == sizeof(pair), "opaque bytes keep their size");
    std::ranges::copy(bytes, std::as_writable_bytes(std::span(pair)).begin());
    require(pair[0] == owner, "opaque bytes come back to their owner");
    return pair[1];
  }

  [[nodiscard]] std::string named(const std::string& name) const {
    return name == arguments_.text("rename") ? arguments_.text("to") : name;
  }

  void add_set(Replicas set, int shard) {
    set.name = named(set.name);
    sets_.push_back(std::move(set));
    shards_.push_back({shard});
  }

  void add(const std::string& name, DataType type, std::vector<std::uint64_t> shape) {
    Shard& shard = shards_.back();
    const std::uint64_t seed = 11 * shard.tensors.size() + 37 * shard.number + 101 * sets_.size();
    Tensor& tensor = shard.tensors.emplace_back(Tensor{named(name), type, std::move(shape), seed});
    tensor.bytes = tensor.at(0);
  }

  const Arguments& arguments_;
  int rank_;
  int steps_taken_ = 0;
  std::vector<Replicas> sets_;
  std::vector<Shard> shards_;
};

/// The two faults come one after the other, and each once.
bool reports_nan(Loop& loop, const Arguments& arguments, int& faults) {
  const int due = arguments.number(faults == 0 ? "nan" : "again");
  const bool asked = faults == 0 && is_open("nan");
  if (!asked && (faults > 1 || static_cast<int>(loop.index()) != due)) return false;
  std::optional<std::uint64_t> back_to;
  if (faults++ == 0 && !asked) back_to = arguments.number("back_to");
  loop.report(FaultKind::numerical, "the loss is NaN", back_to).value();
  return true;
}

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments(argc, argv);
  FileFaults& disk = file_faults();
  disk.log = arguments.number("log") == 1;
  disk.halt = arguments.number("halt");
  disk.die = arguments.number("die");
  disk.caching = arguments.number("caching") == 1;
  Job job = init().value();
  const int rank = disk.rank = job.world().rank();
  if (rank == arguments.number("victim")) disk.misread = arguments.text("misread");

  Model model(arguments, rank, job.world().size());
  const std::uint64_t total = arguments.number("steps", 6);
  int faults = 0;
  const Status outcome = job.protect(model).run({.total = total}, [&](Loop& loop) {
    const auto step = static_cast<std::int64_t>(loop.index());
    require(model.is_at(step), "the state is that of step " + std::to_string(step));
    report(rank, "step", step);
    report(rank, "position", static_cast<std::int64_t>(loop.position()));
    disk.fail = arguments.number("fail");  // Not before, where it would end the job.
    if (rank == 0 && arguments.text("mode") == "paced") {
      await_gate(("go" + std::to_string(step)).c_str());
    }
    if (arguments.text("mode") == "slow") std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (rank == 0 && reports_nan(loop, arguments, faults)) return Status();
    model.take_step();
    if (loop.commit()) model.update();
    return Status();
  });
  report(rank, "outcome", outcome);
  report(rank, "untouched", model.is_at(0) ? 1 : 0);
  if (!outcome.ok()) return 1;
  require(model.is_at(total), "the state is that of the end");
  report(rank, "taken", model.steps_taken());
  return 0;
}
