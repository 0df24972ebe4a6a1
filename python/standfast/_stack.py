"""What `standfast why` shows of a rank. A thread of the library calls it."""

import sys
import threading
import traceback

_INNERMOST = 16


def describe() -> str:
    """The stack of each thread that the script would wait for at its exit."""
    frames = sys._current_frames()
    parts = []
    for thread in threading.enumerate():
        if not thread.daemon and (frame := frames.get(thread.ident or 0)) is not None:
            parts.append(f"{thread.name} (most recent call last):\n")
            parts += traceback.format_stack(frame, _INNERMOST)
    return "".join(parts).encode(errors="backslashreplace").decode()
