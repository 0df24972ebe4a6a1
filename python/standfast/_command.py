"""The `standfast` console script, which hands over to the native command."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    command = Path(__file__).parent / "bin" / "standfast"
    os.environ.setdefault("STANDFAST_PYTHON", sys.executable)
    # Python ignores these two, and an ignored signal stays so across exec.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    try:
        os.execv(command, [str(command), *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"standfast: cannot run {command}: {error.strerror}")
