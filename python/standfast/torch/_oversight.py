"""The protected loop's view of the supervised calls."""

import contextlib
import math
import threading
from collections.abc import Callable, Iterator

from standfast import _native
from standfast._errors import Error
from standfast.torch import _inner, _record
from standfast.torch._call import Flight

_MOST_STRIKES = 3  # Failures of the other backend alone, with no commit. Then the process ends.


class Oversight:
    """The process's supervised calls, on all groups. Any thread may call."""

    def __init__(self) -> None:
        #: Until the protected loop begins.
        self.setting_up = True
        self.budget = _record.Budget()
        self.under_way: set[Flight] = set()
        self.last_on_device: threading.Event | None = None
        self._report: Callable[[str], None] | None = None
        self._strikes = 0

    @property
    def replaying(self) -> bool:
        return self.setting_up and _native.replaced()

    @contextlib.contextmanager
    def watching(self, report: Callable[[str], None]) -> Iterator[None]:
        """Lasts as long as the loop. `report` is for a link fault."""
        self.drain()
        self.setting_up, self._report = False, report
        try:
            yield
        finally:
            self._report = None

    def drain(self) -> None:
        """No call may be under way at a vote, or outlast its step into a repair."""
        for flight in list(self.under_way):
            flight.wait_for(math.inf)

    def step_ended(self, committed: bool) -> None:
        self.drain()
        if committed:
            self._strikes = 0

    def report(self, why: str) -> bool:
        """False outside the loop."""
        if (report := self._report) is None:
            return False
        self._strikes += 1
        if self._strikes == _MOST_STRIKES:
            _inner.end_process(f"{why}, for the third time in a row")
        try:
            report(why)
        except Error:
            return False
        return True


oversight = Oversight()
