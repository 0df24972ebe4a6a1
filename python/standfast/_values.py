"""Python's values, as the store holds them: a form, the name of a type, and bytes."""

import struct
import sys
from typing import Any

from standfast._errors import InvalidArgument

Packed = tuple[int, str, bytes]

# standfast::Value::Form.
_NUMBER, _PLAIN_NUMBER, _STRING, _BYTES = range(4)

_FORMATS = {
    "bool": "=?",
    "int8": "=b",
    "uint8": "=B",
    "int16": "=h",
    "uint16": "=H",
    "int32": "=i",
    "uint32": "=I",
    "int64": "=q",
    "uint64": "=Q",
    "float16": "=e",
    "float32": "=f",
    "float64": "=d",
}


def _plain(name: str, value: float) -> Packed:
    return _PLAIN_NUMBER, name, struct.pack(_FORMATS[name], value)


def pack(value: Any) -> Packed:
    numpy = sys.modules.get("numpy")
    # It comes first, since NumPy's float64 is a float.
    if numpy and isinstance(value, numpy.generic) and value.dtype.name in _FORMATS:
        return _NUMBER, value.dtype.name, value.tobytes()
    if isinstance(value, bool):
        return _plain("bool", value)
    if isinstance(value, int):
        if not -(2**63) <= value < 2**64:
            raise InvalidArgument(f"an integer of {value.bit_length()} bits does not fit the store")
        return _plain("int64" if value < 2**63 else "uint64", value)
    if isinstance(value, float):
        return _plain("float64", value)
    if isinstance(value, str):
        try:
            return _STRING, "byte", value.encode(errors="surrogateescape")
        except UnicodeError as error:
            raise InvalidArgument(f"the value is not valid text: {error}") from None
    if isinstance(value, bytes | bytearray | memoryview):
        return _BYTES, "byte", bytes(value)
    raise InvalidArgument(
        f"a value must be a bool, an integer, a float, a str or bytes, not {type(value).__name__}"
    )


def unpack(packed: Packed) -> Any:
    form, name, data = packed
    if form == _BYTES:
        return data
    if form == _STRING:
        return data.decode(errors="surrogateescape")
    if form == _NUMBER:
        try:
            import numpy

            return numpy.frombuffer(data, name)[0]
        except ImportError:
            pass  # Python's own numbers hold every value, though not its width.
    return struct.unpack(_FORMATS[name], data)[0]
