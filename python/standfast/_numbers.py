"""Plain numbers as the elements of a window. Types have the library's names, such as "float32"."""

import math
import numbers
import struct
from typing import Any

_FORMATS = {"float16": "e", "float32": "f", "float64": "d", "bfloat16": "f"}
_PARTS = {"complex64": "float32", "complex128": "float64"}


def encode(value: Any, type_name: str, size: int) -> bytes | str:
    """One element of `size` bytes, or the rest of a sentence on why `value` cannot be one."""
    if _is_record(type_name, size):
        try:
            data = memoryview(value).tobytes()
        except TypeError:
            data = b""
        return data if len(data) == size else f"must be the {size} bytes of one element"
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(number, numbers.Complex):
        return f"must be a number, not an object of type {type(value).__name__}"
    try:
        if part := _PARTS.get(type_name):
            return _real(number.real, part) + _real(number.imag, part)
        if number.imag != 0:
            raise ValueError
        if type_name in _FORMATS:
            return _real(number.real, type_name)
        return _whole(number.real, type_name, size)
    except OverflowError:
        return f"is out of range for {type_name}: {number!r}"
    except ValueError:
        return f"cannot be held exactly in {type_name}: {number!r}"


class Room:
    """Where an atomic puts the old value."""

    def __init__(self, type_name: str, size: int) -> None:
        self._type_name = type_name
        self.memory = bytearray(size)

    def read(self) -> bool | int | float | complex | bytes:
        name, data = self._type_name, bytes(self.memory)
        if _is_record(name, len(data)):
            return data
        if part := _PARTS.get(name):
            half = len(data) // 2
            return complex(_read_real(data[:half], part), _read_real(data[half:], part))
        if name in _FORMATS:
            return _read_real(data, name)
        whole = int.from_bytes(data, "little", signed=name.startswith("int"))
        return bool(whole) if name == "bool" else whole


def _is_record(type_name: str, size: int) -> bool:
    """Raw bytes, or a number with an index."""
    return type_name == "byte" or (size > 8 and type_name != "complex128")


def _whole(number: Any, type_name: str, size: int) -> bytes:
    if (whole := int(number)) != number:
        raise ValueError
    if type_name == "bool" and whole > 1:
        raise OverflowError
    return whole.to_bytes(size, "little", signed=type_name.startswith("int"))


def _real(number: Any, type_name: str) -> bytes:
    """A float is rounded to nearest even, as in any arithmetic. An int must stay the same."""
    real = float(number)
    if type_name == "bfloat16":
        data = struct.pack("<f", _rounded_to_bfloat16(real))[2:]
    else:
        data = struct.pack("<" + _FORMATS[type_name], real)
    held = _read_real(data, type_name)
    if held == 0 and number != 0:
        raise OverflowError
    if isinstance(number, int) and held != number:
        raise ValueError
    return data


def _rounded_to_bfloat16(real: float) -> float:
    if real == 0 or not math.isfinite(real):
        return real
    unit = max(math.frexp(real)[1] - 8, -133)  # The exponent of its last place.
    return math.ldexp(round(math.ldexp(real, -unit)), unit)


def _read_real(data: bytes, type_name: str) -> float:
    low_half = b"\0\0" if type_name == "bfloat16" else b""
    return float(struct.unpack("<" + _FORMATS[type_name], low_half + data)[0])
