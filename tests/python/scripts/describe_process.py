"""Reports how the process looks from inside, to compare a spare with a first holder."""

import atexit
import os
import random
import sys

from python_jobs import await_spares, report

import standfast

facts = {
    "argv": sys.argv,
    "path": sys.path[0],
    "file": __file__,
    "globals": sorted(globals()),
    "name": __name__,
    "is_main": vars(sys.modules["__main__"]) is globals(),
    "spec": __spec__ and __spec__.name,
    "variables": [os.environ[name] for name in ("RANK", "LOCAL_RANK", "ROLE_RANK", "WORLD_SIZE")],
    "job": standfast.job_id(),
}
replaced = standfast.replaced()
report("process", [replaced, facts])
report("random", random.random())
atexit.register(report, "atexit", replaced)

await_spares(2)
for step in standfast.protect().steps(total=6):
    with step:
        pass

if replaced and "raise" in sys.argv:
    raise KeyError("after the loop")
