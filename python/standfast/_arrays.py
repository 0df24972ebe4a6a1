"""Kinds of array, as protected state needs to see them: a layout and some memory."""

import array
import sys
from collections.abc import Hashable
from typing import Any, Protocol


class ArrayKind(Protocol):
    name: str
    #: Whether scripts change the size of such an array in place.
    resizable: bool

    def owns(self, value: object) -> bool: ...

    def layout(self, value: Any) -> list[Any]:
        """JSON for `allocate`. Raises TypeError, saying why, if the array cannot be protected."""

    def label(self, layout: list[Any]) -> tuple[str, list[int]]:
        """The name of the elements' type, and the shape."""

    def address(self, value: Any) -> Hashable:
        """Equal for two arrays that are views of the same elements."""

    def allocate(self, layout: list[Any]) -> Any: ...

    def dense(self, value: Any) -> Any:
        """The array itself, or a copy if its memory is not its elements in C order."""

    def memory(self, value: Any) -> memoryview:
        """The bytes of a dense array, valid for as long as the array lives."""

    def assign(self, target: Any, source: Any) -> None: ...


class NumpyArrays:
    name = "numpy"
    resizable = False

    def owns(self, value: object) -> bool:
        numpy = sys.modules.get("numpy")
        return numpy is not None and type(value) in (numpy.ndarray, numpy.memmap)

    def layout(self, value: Any) -> list[Any]:
        if value.dtype.hasobject or value.dtype.names:
            raise TypeError(f"is an array of dtype {value.dtype}, which is not plain data")
        return [value.dtype.str, list(value.shape), "F" if value.flags.fnc else "C"]

    def label(self, layout: list[Any]) -> tuple[str, list[int]]:
        import numpy

        return str(numpy.dtype(layout[0])), layout[1]

    def address(self, value: Any) -> Hashable:
        return value.__array_interface__["data"], value.dtype, value.shape, value.strides

    def allocate(self, layout: list[Any]) -> Any:
        import numpy

        dtype, shape, order = layout
        return numpy.empty(shape, dtype, order)

    def dense(self, value: Any) -> Any:
        return value if value.flags.c_contiguous else value.copy("C")

    def memory(self, value: Any) -> memoryview:
        return memoryview(value.ravel().view("u1"))

    def assign(self, target: Any, source: Any) -> None:
        if target.flags.writeable:
            target[...] = source


class BuiltinArrays:
    """array.array and bytearray."""

    name = "builtin"
    resizable = True

    def owns(self, value: object) -> bool:
        return type(value) in (array.array, bytearray)

    def layout(self, value: Any) -> list[Any]:
        return [getattr(value, "typecode", None), memoryview(value).nbytes]

    def label(self, layout: list[Any]) -> tuple[str, list[int]]:
        typecode = layout[0] or "B"
        width = array.array(typecode).itemsize
        family = "float" if typecode in "fd" else "int" if typecode in "bhilq" else "uint"
        return f"{family}{8 * width}", [layout[1] // width]

    def address(self, value: Any) -> Hashable:
        return id(value)

    def allocate(self, layout: list[Any]) -> Any:
        typecode, size = layout
        return bytearray(size) if typecode is None else array.array(typecode, bytes(size))

    def dense(self, value: Any) -> Any:
        return value

    def memory(self, value: Any) -> memoryview:
        return memoryview(value).cast("B")

    def assign(self, target: Any, source: Any) -> None:
        target[:] = source
