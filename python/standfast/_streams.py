"""Random number generators behind one interface."""

import array
import contextlib
import hashlib
import pickle
import random
import sys
import zlib
from collections.abc import Iterator, Mapping
from typing import Any, Protocol


class Stream(Protocol):
    def state_dict(self) -> Any: ...

    def load_state_dict(self, state: Any, /) -> None: ...

    def seed(self, seed: int) -> None: ...

    def origin(self) -> int:
        """A number that follows from how the script seeded this stream. It draws nothing."""


class PythonStream:
    """A random.Random, or the module that stands for the global one."""

    _has_flat_state = True

    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def state_dict(self) -> Any:
        version, words, gauss = self._generator.getstate()
        return version, array.array("I", words).tobytes(), gauss

    def load_state_dict(self, state: Any) -> None:
        version, words, gauss = state
        self._generator.setstate((version, tuple(array.array("I", words)), gauss))

    def seed(self, seed: int) -> None:
        self._generator.seed(seed)

    def origin(self) -> int:
        return zlib.crc32(self.state_dict()[1])


class RandomStateStream:
    """A numpy.random.RandomState, or the module that stands for the global one."""

    _has_flat_state = True

    def __init__(self, generator: Any) -> None:
        self._generator = generator

    def state_dict(self) -> Any:
        state = self._generator.get_state(legacy=False)
        if state["bit_generator"] != "MT19937":
            return state
        words = state["state"]
        return words["key"].tobytes(), words["pos"], state["has_gauss"], state["gauss"]

    def load_state_dict(self, state: Any) -> None:
        if isinstance(state, tuple):
            state = "MT19937", sys.modules["numpy"].frombuffer(state[0], "uint32"), *state[1:]
        self._generator.set_state(state)

    def seed(self, seed: int) -> None:
        self._generator.seed(seed % 2**32)

    def origin(self) -> int:
        return zlib.crc32(pickle.dumps(self.state_dict()))


class BitGeneratorStream:
    """What a numpy.random.Generator draws from."""

    def __init__(self, bits: Any) -> None:
        self._bits = bits

    def state_dict(self) -> Any:
        return self._bits.state

    def load_state_dict(self, state: Any) -> None:
        self._bits.state = state

    def seed(self, seed: int) -> None:
        self._bits.state = type(self._bits)(seed).state

    def origin(self) -> int:
        return zlib.crc32(pickle.dumps(self.state_dict()))


def global_streams() -> dict[str, Stream]:
    streams: dict[str, Stream] = {"Python's generator": PythonStream(random)}
    if "numpy" in sys.modules:
        streams["NumPy's generator"] = RandomStateStream(sys.modules["numpy"].random)
    return streams


def stream_of(value: object) -> Stream | None:
    if isinstance(value, random.Random):
        return PythonStream(value)
    numpy_random = sys.modules.get("numpy.random")
    if numpy_random and isinstance(value, numpy_random.RandomState):
        return RandomStateStream(value)
    if numpy_random and isinstance(value, numpy_random.Generator):
        return BitGeneratorStream(value.bit_generator)
    return None


def mix(*numbers: int) -> int:
    """A 63-bit seed that depends on all the numbers and their order."""
    digest = hashlib.blake2b(repr(numbers).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1


@contextlib.contextmanager
def borrowed(streams: Mapping[str, Stream], seeds: Mapping[str, int]) -> Iterator[None]:
    """Seeds the named streams for the block, and then puts them back as they were."""
    saved = {name: streams[name].state_dict() for name in seeds}
    try:
        for name, seed in seeds.items():
            streams[name].seed(seed)
        yield
    finally:
        for name, state in saved.items():
            streams[name].load_state_dict(state)
