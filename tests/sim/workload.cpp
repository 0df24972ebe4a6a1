#include "sim/workload.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "kernels/reference.hpp"

namespace standfast::sim {
namespace {

constexpr std::byte kGuard{0xA5};

}  // namespace

Task::Task(Collective kind, DataType element, Op op, std::size_t elements, std::size_t ranks,
           std::mt19937_64& random)
    : call{.kind = kind, .op = op, .root = static_cast<int>(random() % ranks)},
      count(kind == Collective::barrier ? 0 : elements),
      type(element),
      in_place(kind == Collective::broadcast || random() % 2 == 0) {
  while (inputs.size() < ranks) inputs.push_back(testing::random_elements(type, count, random));
  if (kind == Collective::allreduce) expected = testing::reference_reduce(type, op, inputs);
  if (kind == Collective::broadcast) expected = inputs[index_of(Rank{call.root})];
  if (kind == Collective::allgather) {
    for (const Bytes& input : inputs) expected.insert(expected.end(), input.begin(), input.end());
  }
}

Attempt::Attempt(Process& process, const Task& task)
    : process_(process),
      task_(task),
      input_(task.inputs[index_of(process.place().rank)]),
      output_(task.expected.size() + 2, kGuard) {
  Call call = task.call;
  call.input = {input_.data(), task.count, task.type};
  call.output = {&output_[1], task.expected.size() / size_of(task.type), task.type};
  if (task.in_place) {
    const std::size_t part =
        call.kind == Collective::allgather ? index_of(process.place().rank) : 0;
    std::byte* own = &output_[1 + (part * input_.size())];
    std::ranges::copy(input_, own);
    call.input.data = own;
  }
  operation_ = std::make_unique<engine::Operation>(wire::kind_of(call.kind), call, process.place());
  process.start(*operation_);
}

Status Attempt::finish() {
  Status status = process_.wait(*operation_);
  EXPECT_TRUE(input_ == task_.inputs[index_of(process_.place().rank)]);
  EXPECT_TRUE(output_.front() == kGuard && output_.back() == kGuard);
  if (status.ok()) {
    const Bytes output(output_.begin() + 1, output_.end() - 1);
    EXPECT_TRUE(testing::with_one_nan(task_.type, output) ==
                testing::with_one_nan(task_.type, task_.expected))
        << wire::name_of(operation_->signature.kind) << " of " << task_.count << " "
        << name_of(task_.type) << " on rank " << process_.rank() << " of " << process_.place().size;
  }
  return status;
}

}  // namespace standfast::sim
