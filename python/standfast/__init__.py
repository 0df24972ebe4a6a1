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
from standfast._job import Job, protect
from standfast._native import Group, Work, job_id, replaced
from standfast._process import init
from standfast._step import Step

__all__ = [
    "Aborted",
    "Error",
    "Excluded",
    "Group",
    "InvalidArgument",
    "Job",
    "Mismatch",
    "NotFound",
    "PeerFailed",
    "Step",
    "Timeout",
    "Work",
    "init",
    "job_id",
    "protect",
    "replaced",
]
