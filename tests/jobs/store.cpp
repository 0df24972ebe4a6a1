// One namespace of a job whose other one is in Python: see test_store.py.

#include "program.hpp"

namespace {

using namespace standfast;
using namespace program;

constexpr int kThreads = 4;

template <typename T>
void expect(Store& store, Who owner, const std::string& key, const T& wanted) {
  const Value value = store.get(owner, key, Seconds(0)).value();
  require(value.as<T>().value() == wanted && value == Value(wanted),
          key + " arrives as it was put");
  require(!value.as<std::uint32_t>().ok(), key + " is not converted");
}

void exchange_types(Store& store, Who peer) {
  const Bytes bytes{std::byte{0}, std::byte{255}};
  store.put("int8", std::int8_t{-8}).value();
  store.put("uint16", std::uint16_t{16}).value();
  store.put("int64", std::int64_t{-64}).value();
  store.put("float32", 0.5F).value();
  store.put("float64", 0.25).value();
  store.put("string", "text").value();
  store.put("bytes", bytes).value();
  store.commit().value();
  const PendingFence fence =
      store.start_fence({.ranks = {Who::in(1), Who::in(0)}, .collect = true});
  fence.wait().value();
  require(fence.test(), "a fence stays done");
  expect(store, peer, "int8", std::int8_t{-8});
  expect(store, peer, "uint16", std::uint16_t{16});
  expect(store, peer, "int64", std::int64_t{-64});
  expect(store, peer, "float32", 0.5F);
  expect(store, peer, "float64", 0.25);
  expect(store, peer, "string", std::string("text"));
  expect(store, peer, "bytes", bytes);
}

void exchange_in_threads(Store& store, Who peer) {
  in_threads(kThreads, [&](int thread) {
    for (int round = 0; round < 10; ++round) {
      const int number = round * kThreads + thread;
      const PendingGet pending = store.start_get(peer, json(number));
      store.put(json(number), number).value();
      store.commit().value();
      require(pending.wait().value() == Value(number), "each thread gets its own answer");
    }
  });
}

}  // namespace

int main() {
  Job job = init().value();
  Store& store = job.store();
  const Location self = store.locate(job.world().rank()).value();
  const Extent own = store.extent(self.space).value();
  exchange_types(store, Who::in(1, 0));
  exchange_in_threads(store, Who::in(self.space, own.size() - 1 - self.space_rank));
  store.fence().value();

  const PendingGet never = store.start_get(0, "never");
  job.leave();
  require(never.test() && !never.wait().ok(), "leaving ends a get");
  report(self.rank, "done", own.ranks);
}
