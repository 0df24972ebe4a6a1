"""Notes the time in a log like trial.hpp's, then becomes the command that it is given.

    note_start.py LOG COMMAND...

So the time to make a launch's network is not counted as its launcher's.
"""

import os
import sys
import time

if __name__ == "__main__":
    with open(sys.argv[1], "w") as log:
        log.write(f"start {time.monotonic()}\n")
    os.execvp(sys.argv[2], sys.argv[2:])
