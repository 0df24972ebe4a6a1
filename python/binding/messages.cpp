// Tagged send, inject, receive and probe. A bad argument is this rank's error alone, raised at
// once.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "group.hpp"
#include "interpreter.hpp"
#include "values.hpp"

namespace standfast::python {
namespace {

using Any = nb::handle;

/// What send, recv and probe share.
struct Terms {
  Match match;
  std::optional<Seconds> timeout;
  bool wait = true;
};

Terms parse_terms(Any source, Any tag, Any ignore, Any timeout, Any wait) {
  Terms terms{{std::nullopt, parse_unsigned(tag, "tag"), parse_unsigned(ignore, "ignore")},
              parse_timeout(timeout),
              parse_truth(wait)};
  if (!source.is_none()) terms.match.source = parse_rank(source, "source");
  return terms;
}

/// A send or an inject, ready to go.
struct Outgoing {
  Outgoing() = default;
  Outgoing(const PythonGroup& self, Any array, Any to, Any counter)
      : rank(parse_rank(to, "to")), counting(self.ties, counter, "counter") {
    cargo.load(std::make_shared<const Array>(array, "the array", Access::read), nullptr,
               counting.ties);
  }

  int rank = 0;
  Counting counting;
  Cargo cargo;
};

nb::object send(const PythonGroup& self, Any array, Any to, Any tag, Any counter, Any timeout,
                Any wait) {
  refuse_if_exiting();
  const Visit visit;
  Terms terms;
  Outgoing message;
  parse_or_raise("send", [&] {
    message = {self, array, to, counter};
    terms = parse_terms(Py_None, tag, nb::int_(0), timeout, wait);
  });
  const Group group = message.counting.on(*self.group);
  const Input data = message.cargo.input();
  if (!terms.wait) {
    return std::make_shared<Flight>()->launch(
        Traffic::send, self.group, std::move(message.cargo), false,
        [&] { return group.start_send(data, message.rank, terms.match.tag, terms.timeout); });
  }
  run_with(message.cargo,
           [&] { return group.send(data, message.rank, terms.match.tag, terms.timeout); });
  return nb::none();
}

void inject(const PythonGroup& self, Any array, Any to, Any tag, Any counter) {
  refuse_if_exiting();
  const Visit visit;
  std::uint64_t number = 0;
  Outgoing message;
  parse_or_raise("inject", [&] {
    message = {self, array, to, counter};
    number = parse_unsigned(tag, "tag");
  });
  const Group group = message.counting.on(*self.group);
  const Input data = message.cargo.input();
  run_with(message.cargo, [&] { return group.inject(data, message.rank, number); });
}

nb::object recv(const PythonGroup& self, Any array, Any source, Any tag, Any ignore, Any counter,
                Any timeout, Any wait) {
  refuse_if_exiting();
  const Visit visit;
  Terms terms;
  Counting counting;
  Cargo cargo;
  parse_or_raise("recv", [&] {
    terms = parse_terms(source, tag, ignore, timeout, wait);
    counting = {self.ties, counter, "counter"};
    cargo.load(nullptr, std::make_shared<const Array>(array, "the array", Access::write),
               counting.ties);
  });
  const Group group = counting.on(*self.group);
  const Output data = cargo.output();
  const Envelope blank{terms.match.source.value_or(-1), terms.match.tag, 0};
  if (!terms.wait || cargo.is_counted_copy()) {
    return std::make_shared<Flight>(blank)->launch(
        Traffic::receive, self.group, std::move(cargo), terms.wait,
        [&] { return group.start_recv(data, terms.match, terms.timeout); });
  }
  const Result<Envelope> outcome =
      unlocked([&] { return group.recv(data, terms.match, terms.timeout); });
  settle();
  const Envelope envelope = outcome.ok() ? outcome.value() : blank;
  require(cargo.deliver(outcome.ok() ? Status() : outcome.error(), envelope.bytes));
  return nb::cast(envelope, nb::rv_policy::copy);
}

std::optional<Envelope> probe(const PythonGroup& self, Any source, Any tag, Any ignore, Any timeout,
                              Any wait) {
  refuse_if_exiting();
  const Visit visit;
  Terms terms;
  parse_or_raise("probe", [&] { terms = parse_terms(source, tag, ignore, timeout, wait); });
  if (!terms.wait) return require(unlocked([&] { return self.group->try_probe(terms.match); }));
  return require(unlocked([&] { return self.group->probe(terms.match, terms.timeout); }));
}

std::string describe(const Envelope& envelope) {
  return "Envelope(source=" + std::to_string(envelope.source) +
         ", tag=" + std::to_string(envelope.tag) + ", size=" + std::to_string(envelope.bytes) + ")";
}

}  // namespace

void bind_messages(nb::module_& module, nb::class_<PythonGroup, Issuer>& group) {
  module.attr("ANY_TAG") = kAnyTag;
  module.attr("INJECT_BYTES") = kInjectBytes;
  nb::class_<Envelope>(module, "Envelope", "Says what a receive or a probe has matched.")
      .def_ro("source", &Envelope::source, "The sender's rank in the group.")
      .def_ro("tag", &Envelope::tag)
      .def_ro("size", &Envelope::bytes, "In bytes.")
      .def("__repr__", &describe);

  const auto source = any("source") = nb::none();
  const auto tag = any("tag") = 0;
  const auto ignore = any("ignore") = 0;
  const auto counter = any("counter") = nb::none();
  const auto timeout = any("timeout") = nb::none();
  const auto wait = any("wait") = true;
  group
      .def("send", &send, any("array"), any("to"), tag, nb::kw_only(), counter, timeout, wait,
           "Sends the array's bytes, and returns when it is free.")
      .def("inject", &inject, any("array"), any("to"), tag, nb::kw_only(), counter,
           "A send of at most INJECT_BYTES. The array is free on return.")
      .def("recv", &recv, any("array"), source, tag, nb::kw_only(), ignore, counter, timeout, wait,
           "Receives into the array, from any rank if `source` is None. Returns an Envelope.")
      .def("probe", &probe, source, tag, nb::kw_only(), ignore, timeout, wait,
           "The Envelope of what recv would take. With wait=False, None if nothing has come.");
}

}  // namespace standfast::python
