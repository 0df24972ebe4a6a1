"""Runs train.py twice on four ranks, kills a rank in the second run, and compares the bits."""

import argparse
import dataclasses
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

RANKS = 4
TRAIN = Path(__file__).with_name("train.py")
STANDFAST = [sys.executable, "-c", "from standfast._command import main; main()"]


@dataclasses.dataclass
class Run:
    hashes: dict[int, str]
    events: list[dict[str, Any]]

    def first(self, name: str) -> dict[str, Any]:
        for event in self.events:
            if event["event"] == name:
                return event
        sys.exit(f'FAILED: the run has no "{name}" event')

    def hash(self) -> str:
        if len(self.hashes) != RANKS or len(set(self.hashes.values())) != 1:
            sys.exit(f"FAILED: the ranks of one run do not agree on a hash: {self.hashes}")
        return self.hashes[0]


def train(flags: list[str], arguments: list[str]) -> Run:
    """Runs the script, showing its output as it comes."""
    hashes = {}
    shown = set()
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "events.jsonl")
        command = [*STANDFAST, "run", "-n", str(RANKS), "--events", str(log), *flags]
        with subprocess.Popen(
            [*command, str(TRAIN), *arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as job:
            for line in job.stdout or ():
                if found := re.fullmatch(r"rank (\d+) ends with hash (\w+)\n", line):
                    hashes[int(found[1])] = found[2]
                elif line not in shown:  # Every rank has the same complaint about a bad file.
                    shown.add(line)
                    print(f"    {line}", end="", flush=True)
        if job.returncode != 0:
            sys.exit(f"FAILED: the run ended with status {job.returncode}")
        return Run(hashes, [json.loads(line) for line in log.read_text().splitlines()])


def tell_story(run: Run) -> None:
    kill, fault, spare = run.first("injected"), run.first("fault"), run.first("replaced")
    repair, recovered = run.first("repair"), run.first("recovered")
    process = "a waiting spare" if spare["warm"] else "a new process"
    story = [
        (kill, f"SIGKILL was sent to rank {kill['rank']} (pid {kill['pid']})"),
        (fault, f"the agent saw that rank {fault['rank']} {fault['cause']}"),
        (spare, f"{process} (pid {spare['pid']}) became rank {spare['rank']}"),
        (repair, f"the survivors began to send it the state for step {repair['step']}"),
        (recovered, f"step {recovered['step']} was committed on all {RANKS} ranks"),
    ]
    print("\nWhat happened")
    for event, text in sorted(story, key=lambda entry: entry[0]["time"]):
        print(f"    {(event['time'] - kill['time']) * 1000:6.1f} ms  {text}")
    print(f"\nKill to next committed step: {(recovered['time'] - kill['time']) * 1000:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--text", help="a UTF-8 file to train on; by default, Python's reference")
    parser.add_argument("--steps", type=int, default=120, help="steps in each run (120)")
    parser.add_argument("--rank", type=int, default=2, choices=range(RANKS), help="the one to kill")
    args = parser.parse_args()
    if args.steps < 1:
        parser.error("--steps must be 1 or more")
    arguments = [f"--steps={args.steps}"] + ([] if args.text is None else [f"--text={args.text}"])
    halfway = args.steps // 2

    print(f"Run 1 of 2: {RANKS} ranks, no fault", flush=True)
    clean = train(["--spares", "0"], arguments)
    print(f"\nRun 2 of 2: the same, but rank {args.rank} is killed in step {halfway}", flush=True)
    kill = f"kill:rank={args.rank},step={halfway}"
    killed = train(["--spares", "1", "--inject", kill], arguments)

    tell_story(killed)
    print("\nHash of the final weights and optimizer state")
    print(f"    no fault       {clean.hash()}")
    print(f"    with the kill  {killed.hash()}")
    if clean.hash() != killed.hash():
        sys.exit("FAILED: the two runs differ")
    print("The two runs ended with the same bits.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
