"""What some operators need: elements with an index, and arrays for a user's function."""

from collections.abc import Callable
from typing import Any

from standfast._errors import InvalidArgument

_INDEX_OFFSET = 8


def located(values: Any, index: Any) -> Any:
    """A new NumPy array for "minloc" and "maxloc", with the fields `value` and `index`.

    `index` is one integer, such as the rank, or one for each value.
    """
    import numpy

    values = numpy.asarray(values)
    if values.dtype.kind not in "biuf" or values.itemsize > _INDEX_OFFSET:
        raise InvalidArgument(
            f"located() takes real numbers of at most 64 bits, not {values.dtype}"
        )
    pairs = numpy.zeros(values.shape, _located_dtype(values.dtype.name))
    pairs["value"] = values
    numpy.copyto(pairs["index"], index)
    return pairs


def _located_dtype(value: str) -> Any:
    import numpy

    return numpy.dtype(
        {"names": ["value", "index"], "formats": [value, "int64"], "offsets": [0, _INDEX_OFFSET]}
    )


def on_bytes(
    function: Callable[[Any, Any], Any], array: object, type_name: str, width: int
) -> Callable[[bytearray, bytearray], None]:
    """For the native module: `function` on elements like those of `array`, from left to left."""
    import numpy

    dtype: numpy.dtype[Any]
    if isinstance(array, numpy.ndarray):
        dtype = array.dtype
    elif type_name == "byte":
        dtype = numpy.dtype(f"V{width}")
    elif numpy.dtype(type_name).itemsize == width:
        dtype = numpy.dtype(type_name)
    else:
        dtype = _located_dtype(type_name)

    def combine(left: bytearray, right: bytearray) -> None:
        target = numpy.frombuffer(left, dtype)
        result = function(target, numpy.frombuffer(right, dtype))
        if numpy.shape(result) != target.shape:
            raise TypeError(
                f"an operator must return an array of shape {target.shape}, like its arguments, "
                f"not a {type(result).__name__} of shape {numpy.shape(result)}"
            )
        numpy.copyto(target, result)

    return combine
