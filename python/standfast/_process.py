"""This process's membership of the job, from `init` to the interpreter's exit."""

import atexit
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable, Mapping

from standfast import _native

_LONGEST_CAUSE = 400
_PLACE = ("RANK", "LOCAL_RANK", "ROLE_RANK", "GROUP_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE")

_joining = threading.Lock()
_membership: _native.Membership | None = None
_member_pid = 0
_first_pid = os.getpid()

#: Called at exit with the exception that ended the script, or None, while collectives still work.
before_leaving: list[Callable[[BaseException | None], None]] = []
#: Called at exit once every collective has ended.
after_leaving: list[Callable[[], None]] = []
#: An exception, and what to print if it ends the script.
instead_of_traceback: tuple[BaseException, str] | None = None


def init() -> _native.Group:
    """Joins the job, and returns the group of all its ranks. Later calls return the same group.

    Without a launcher the world has one rank.
    """
    return membership().world


def first_rank() -> int:
    """As messages number this rank, even after the job has shrunk."""
    world = init()
    return world.world_ranks[world.rank]


def membership() -> _native.Membership:
    global _membership, _member_pid
    if _membership is None:
        with _joining:
            if _membership is None:
                _membership, _member_pid = _native.join(), os.getpid()
                sys.excepthook = functools.partial(_report_uncaught, sys.excepthook)
                _read_place()
    return _membership


def has_joined() -> bool:
    return _membership is not None


def may_shrink(size: int) -> bool:
    """Whether --min-ranks lets a job of so many ranks go on with fewer."""
    return int(os.environ.get("STANDFAST_MIN_RANKS", size)) < size


def join_announced(announcement: Mapping[str, str]) -> None:
    """Joins the job of the processes that have told each other this, whatever started them."""
    variables = {f"STANDFAST_ANNOUNCED_{name}": value for name, value in announcement.items()}
    for inherited in (*_PLACE, "STANDFAST_JOB_ID") if "STANDFAST_AGENT" in os.environ else ():
        os.environ.pop(inherited, None)
    os.environ.update(variables)
    try:
        membership()
        _native.job_id()  # It is kept from now on.
    finally:
        for name in variables:
            del os.environ[name]


def _read_place() -> None:
    """Joining may have set variables with setenv, which os.environ does not see."""
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    for name in _PLACE:
        if (value := getenv(name.encode())) is not None:
            os.environb[name.encode()] = value
    if not _native.replaced():
        os.environ.pop("STANDFAST_REPLACEMENT", None)


def failure_of(error: BaseException | None) -> str:
    """Completes the others' "rank 2 ..."."""
    if error is None:
        return ""
    first_line = str(error).strip().partition("\n")[0][:_LONGEST_CAUSE]
    cause = f"raised {type(error).__name__}" + (f": {first_line}" if first_line else "")
    return cause.encode(errors="replace").decode()


def fail(error: BaseException) -> None:
    """Tells the other ranks now. The interpreter's exit may be far off: it waits for threads."""
    if _membership is not None and os.getpid() == _member_pid:
        _membership.report(failure_of(error))


def _report_uncaught(
    previous: Callable[..., object], kind: object, error: BaseException, trace: object
) -> None:
    if instead_of_traceback and error is instead_of_traceback[0]:
        print(instead_of_traceback[1], file=sys.stderr, flush=True)
    else:
        previous(kind, error, trace)
    # With no other thread the exit follows at once, and its handlers may still want collectives.
    waited_for = [thread for thread in threading.enumerate() if not thread.daemon]
    if len(waited_for) > 1 and not hasattr(sys, "ps1"):
        fail(error)


# Handlers run last to first, so those that the script registers can still use collectives.
@atexit.register
def leave() -> None:
    if _membership is None and os.getpid() == _first_pid:
        _native.exit_without_job()
    if _membership is None or os.getpid() != _member_pid:
        return
    error = getattr(sys, "last_value", None)
    failure = ""
    try:
        failure = failure_of(error)
        for close in list(before_leaving):
            close(error)
    finally:
        _membership.leave(failure)
        for finish in after_leaving:
            finish()
