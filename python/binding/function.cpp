#include "function.hpp"

#include <nanobind/stl/string_view.h>

#include <cstring>
#include <utility>

#include "interpreter.hpp"
#include "values.hpp"

namespace standfast::python {
namespace {

void discard(nb::object* function) {
  const Guest guest;
  if (!guest.admitted()) static_cast<void>(function->release());  // The process is about to end.
  delete function;
}

/// The function gets copies, since it may keep them.
Status apply(const nb::object& function, void* left, const void* right, std::size_t bytes) {
  const Guest guest;
  if (!guest.admitted()) return Error(ErrorKind::aborted, "this process has left the job");
  try {
    const nb::bytearray result(left, bytes);
    function(result, nb::bytearray(right, bytes));
    if (result.size() != bytes) return Error(ErrorKind::aborted, "it resized its argument");
    std::memcpy(left, result.data(), bytes);
    return {};
  } catch (nb::python_error& error) {
    const Error failure(ErrorKind::aborted, "it " + raised(error));
    error.discard_as_unraisable("the operator of a reduction");  // Shows the traceback.
    return failure;
  }
}

}  // namespace

std::shared_ptr<const Combine> combine_with(nb::handle function, nb::handle array,
                                            Element element) {
  nb::object on_bytes =
      nb::module_::import_("standfast._operators")
          .attr("on_bytes")(function, array, name_of(element.type), element.bytes);
  const std::shared_ptr<nb::object> kept(new nb::object(std::move(on_bytes)), discard);
  return std::make_shared<const Combine>([=](void* left, const void* right, std::size_t count) {
    return apply(*kept, left, right, count * element.bytes);
  });
}

std::function<void(const Error&)> handler_with(nb::handle function) {
  const std::shared_ptr<nb::object> kept(new nb::object(nb::borrow(function)), discard);
  return [kept](const Error& loss) {
    const Guest guest;
    if (!guest.admitted()) return;
    try {
      (*kept)(exception_for(loss));
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("a failure handler");
    }
  };
}

}  // namespace standfast::python
