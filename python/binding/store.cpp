#include "store.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <cstdint>

#include "interpreter.hpp"
#include "standfast/store.hpp"
#include "values.hpp"

namespace standfast::python {
namespace {

using Name = std::pair<std::optional<int>, std::optional<int>>;

Who who_of(const Name& name) {
  return name.first ? Who::in(*name.first, name.second) : Who(name.second.value_or(-1));
}

std::optional<Seconds> timeout_of(nb::handle object) {
  try {
    return parse_timeout(object);
  } catch (const Refusal& refusal) {
    raise({ErrorKind::invalid_argument, refusal.what()});
  }
}

void put(Store& store, std::string_view key, std::uint8_t form, std::string_view type,
         const nb::bytes& data, std::uint8_t scope) {
  const auto* facts = std::ranges::find(detail::kTypes, type, &detail::TypeFacts::name);
  const Value value(Value::Form{form}, static_cast<DataType>(facts - detail::kTypes.begin()),
                    {data.c_str(), data.size()});
  require(unlocked([&] { return store.put(key, value, KeyScope{scope}); }));
}

PendingFence fence(Store& store, const std::vector<Name>& names, bool collect, nb::handle timeout) {
  FenceOptions options{.collect = collect, .timeout = timeout_of(timeout)};
  for (const Name& name : names) options.ranks.push_back(who_of(name));
  return unlocked([&] { return store.start_fence(options); });
}

PendingGet get(Store& store, const Name& owner, std::string_view key, nb::handle timeout) {
  return unlocked(
      [&, limit = timeout_of(timeout)] { return store.start_get(who_of(owner), key, limit); });
}

nb::tuple wait_for_value(const PendingGet& pending) {
  const Value value = require(unlocked([&] { return pending.wait(); }));
  return nb::make_tuple(static_cast<int>(value.form()), name_of(value.type()),
                        nb::bytes(value.data().data(), value.data().size()));
}

nb::tuple extent(const Store& store, std::optional<int> space) {
  const Extent found = require(store.extent(space));
  return nb::make_tuple(found.ranks, found.local_peers, found.hosts, found.spaces);
}

nb::tuple locate(const Store& store, const Name& name) {
  const Location found = require(store.locate(who_of(name)));
  return nb::make_tuple(found.rank, found.space, found.space_rank, found.local_rank,
                        found.host_index, found.host);
}

}  // namespace

void bind_store(nb::module_& module) {
  nb::class_<PendingFence>(module, "PendingFence")
      .def("test", &PendingFence::test)
      .def("wait",
           [](const PendingFence& self) { require(unlocked([&] { return self.wait(); })); });
  nb::class_<PendingGet>(module, "PendingGet")
      .def("test", &PendingGet::test)
      .def("wait", &wait_for_value);
  nb::class_<Store>(module, "Store")
      .def("put", &put)
      .def("commit", [](Store& self) { require(unlocked([&] { return self.commit(); })); })
      .def("fence", &fence, nb::arg("ranks"), nb::arg("collect"), any("timeout"))
      .def("get", &get, nb::arg("owner"), nb::arg("key"), any("timeout"))
      .def("extent", &extent, any("space"))
      .def("locate", &locate);
}

}  // namespace standfast::python
