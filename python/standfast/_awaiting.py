"""The waits for asyncio. Each event loop has one Wakeup, so there is no thread and no polling."""

import asyncio
import weakref
from collections.abc import Callable
from typing import Any

from standfast._errors import Timeout
from standfast._native import Counter, Notice, Wakeup, Window, Work

#: Says whether a wait is over. If not, it has seen to it that the Wakeup will ring.
_Look = Callable[[], bool]


class _Waiters:
    """It belongs to its event loop's thread."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.wakeup = Wakeup()
        self._looks: dict[asyncio.Future[bool], _Look] = {}
        loop.add_reader(self.wakeup.fileno(), self._wake)

    async def until(self, look: _Look, deadline: float | None) -> bool:
        """False at the deadline, which is on the loop's clock."""
        if look():
            return True
        loop = asyncio.get_running_loop()
        future: asyncio.Future[bool] = loop.create_future()
        timer = None if deadline is None else loop.call_at(deadline, _resolve, future, False)
        self._looks[future] = look
        try:
            return await future
        finally:
            del self._looks[future]
            if timer is not None:
                timer.cancel()

    def _wake(self) -> None:
        self.wakeup.clear()
        for future, look in list(self._looks.items()):
            if not future.done() and look():
                future.set_result(True)


_by_loop: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Waiters]
_by_loop = weakref.WeakKeyDictionary()


def _resolve(future: asyncio.Future[bool], result: bool) -> None:
    if not future.done():
        future.set_result(result)


def _waiters() -> _Waiters:
    loop = asyncio.get_running_loop()
    if loop not in _by_loop:
        _by_loop[loop] = _Waiters(loop)
    return _by_loop[loop]


def _deadline(timeout: float | None) -> float | None:
    return None if timeout is None else asyncio.get_running_loop().time() + timeout


async def outcome(work: Work) -> Any:
    if not work.test():
        waiters = _waiters()
        waiters.wakeup.watch(work)
        await waiters.until(work.test, None)
    return work.wait()


async def reached(counter: Counter, threshold: int, timeout: float | None) -> None:
    waiters, deadline = _waiters(), _deadline(timeout)

    def look() -> bool:
        if not (over := counter.test(threshold)):
            waiters.wakeup.watch(counter, threshold)
        return over

    while not counter.test(threshold):  # A task that was woken first may have reset it.
        if not await waiters.until(look, deadline):
            raise Timeout(
                f"the wait for a counter failed: the count was {counter.value} of {threshold} "
                f"after {timeout:g} s"
            )
    counter.wait(threshold, timeout=0)


async def next_notice(window: Window, timeout: float | None) -> Notice:
    # Only this task takes a notice, so none is lost if it is cancelled.
    waiters, deadline = _waiters(), _deadline(timeout)
    notice: Notice | None
    while (notice := window.notice(wait=False)) is None:
        waiters.wakeup.watch(window)
        at_next_ring = iter((False, True)).__next__
        if not await waiters.until(at_next_ring, deadline):
            raise Timeout(f"the wait for a notice failed: none came in {timeout:g} s")
    return notice
