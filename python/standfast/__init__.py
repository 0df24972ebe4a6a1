"""Standfast: collectives that never hang on a lost rank, and a training loop that outlives one.

Importing it loads neither PyTorch nor NumPy.
"""

from standfast._errors import (
    Aborted,
    Error,
    Excluded,
    InvalidArgument,
    Mismatch,
    NotFound,
    PeerFailed,
    Timeout,
)
from standfast._job import Job
from standfast._native import (
    ANY_TAG,
    INJECT_BYTES,
    Counter,
    Envelope,
    Group,
    Notice,
    Persistent,
    Wakeup,
    Window,
    Work,
    job_id,
    replaced,
)
from standfast._operators import located
from standfast._phases import Phases
from standfast._process import init
from standfast._protect import protect
from standfast._replicas import Replicated, Sharded
from standfast._step import Step
from standfast._store import Extent, Location, Pending, Store, store

__all__ = [
    "ANY_TAG",
    "INJECT_BYTES",
    "Aborted",
    "Counter",
    "Envelope",
    "Error",
    "Excluded",
    "Extent",
    "Group",
    "InvalidArgument",
    "Job",
    "Location",
    "Mismatch",
    "NotFound",
    "Notice",
    "PeerFailed",
    "Pending",
    "Persistent",
    "Phases",
    "Replicated",
    "Sharded",
    "Step",
    "Store",
    "Timeout",
    "Wakeup",
    "Window",
    "Work",
    "init",
    "job_id",
    "located",
    "protect",
    "replaced",
    "store",
]
