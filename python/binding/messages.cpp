// Tagged send, receive and probe. A bad argument is this rank's error alone, raised at once.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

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

/// What the three calls share.
struct Terms {
  Match match;
  std::optional<Seconds> timeout;
  bool wait = true;
};

template <typename SetUp>
void set_up(const char* call, SetUp work) {
  const std::string refusal = refusal_of(work);
  if (!refusal.empty()) raise({ErrorKind::invalid_argument, call + (": " + refusal)});
}

Terms parse_terms(Any source, Any tag, Any ignore, Any timeout, Any wait) {
  Terms terms{{std::nullopt, parse_unsigned(tag, "tag"), parse_unsigned(ignore, "ignore")},
              parse_timeout(timeout),
              parse_truth(wait)};
  if (!source.is_none()) terms.match.source = parse_rank(source, "source");
  return terms;
}

nb::object send(const PythonGroup& self, Any array, Any to, Any tag, Any timeout, Any wait) {
  refuse_if_exiting();
  const Visit visit;
  int rank = 0;
  Terms terms;
  Cargo cargo;
  set_up("send", [&] {
    rank = parse_rank(to, "to");
    terms = parse_terms(Py_None, tag, nb::int_(0), timeout, wait);
    cargo.load(std::make_shared<const Array>(array, "the array", Access::read), nullptr);
  });
  const Input data = cargo.input();
  if (!terms.wait) {
    return std::make_shared<Flight>()->launch(Traffic::send, self.group, std::move(cargo), [&] {
      return self.group->start_send(data, rank, terms.match.tag, terms.timeout);
    });
  }
  const Status outcome =
      unlocked([&] { return self.group->send(data, rank, terms.match.tag, terms.timeout); });
  settle();
  require(cargo.deliver(outcome));
  return nb::none();
}

nb::object recv(const PythonGroup& self, Any array, Any source, Any tag, Any ignore, Any timeout,
                Any wait) {
  refuse_if_exiting();
  const Visit visit;
  Terms terms;
  Cargo cargo;
  set_up("recv", [&] {
    terms = parse_terms(source, tag, ignore, timeout, wait);
    cargo.load(nullptr, std::make_shared<const Array>(array, "the array", Access::write));
  });
  const Output data = cargo.output();
  const Envelope blank{terms.match.source.value_or(-1), terms.match.tag, 0};
  if (!terms.wait) {
    return std::make_shared<Flight>(blank)->launch(
        Traffic::receive, self.group, std::move(cargo),
        [&] { return self.group->start_recv(data, terms.match, terms.timeout); });
  }
  const Result<Envelope> outcome =
      unlocked([&] { return self.group->recv(data, terms.match, terms.timeout); });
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
  set_up("probe", [&] { terms = parse_terms(source, tag, ignore, timeout, wait); });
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
  nb::class_<Envelope>(module, "Envelope", "Says what a receive or a probe has matched.")
      .def_ro("source", &Envelope::source, "The sender's rank in the group.")
      .def_ro("tag", &Envelope::tag)
      .def_ro("size", &Envelope::bytes, "In bytes.")
      .def("__repr__", &describe);

  const auto source = any("source") = nb::none();
  const auto tag = any("tag") = 0;
  const auto ignore = any("ignore") = 0;
  const auto timeout = any("timeout") = nb::none();
  const auto wait = any("wait") = true;
  group
      .def("send", &send, any("array"), any("to"), tag, nb::kw_only(), timeout, wait,
           "Sends the array's bytes, and returns when it is free.")
      .def("recv", &recv, any("array"), source, tag, nb::kw_only(), ignore, timeout, wait,
           "Receives into the array, from any rank if `source` is None. Returns an Envelope.")
      .def("probe", &probe, source, tag, nb::kw_only(), ignore, timeout, wait,
           "The Envelope of what recv would take. With wait=False, None if nothing has come.");
}

}  // namespace standfast::python
