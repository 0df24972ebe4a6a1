"""An orchestrator that gives each rank two chances, and then has the job save itself and end.

    standfast run -n 4 --checkpoint-dir saved --orchestrator examples/orchestrator.py train.py

A rank that keeps failing points to bad hardware, which someone should look at before the job goes
on. Standard output is for answers only.
"""

import collections
import json
import sys

CHANCES = 2


def answer(**fields: object) -> None:
    print(json.dumps(fields), flush=True)


def main() -> None:
    failures: collections.Counter[int] = collections.Counter()
    for line in sys.stdin:
        message = json.loads(line)
        if message["type"] == "register":
            answer(ready=True)
        elif message["type"] == "offer":
            ranks = {fault["rank"] for fault in message["faults"]}
            failures.update(ranks)
            strategy = message["strategies"][0]  # What the built-in policy would take.
            if any(failures[rank] > CHANCES for rank in ranks):
                strategy = "dump" if "dump" in message["strategies"] else "exit"
            print(f"orchestrator: {strategy}, for ranks {sorted(ranks)}", file=sys.stderr)
            answer(id=message["id"], strategy=strategy)


if __name__ == "__main__":
    main()
