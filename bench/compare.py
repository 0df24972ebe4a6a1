"""Measures Standfast beside its peers. A ratio above 1 means that Standfast is faster."""

import io
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path

import fault_parts
import flags
import launching
import own_parts
import peer_parts
import peers
from launching import BENCH, LIBRARIES, ROOT, BenchError
from running import Run
from scoreboard import Scoreboard

PARTS = {
    "limits": own_parts.compare_with_limits,
    "allreduce": peer_parts.compare_allreduce,
    "huge-pages": peer_parts.compare_on_huge_pages,
    "collectives": peer_parts.compare_collectives,
    "tcp": peer_parts.compare_over_tcp,
    "messages": peer_parts.compare_messages,
    "start": peer_parts.compare_start,
    "trend": own_parts.compare_with_trend,
    "footprint": own_parts.measure_footprint,
    "torch": peer_parts.compare_torch,
    "protect": fault_parts.compare_protect,
    "recovery": fault_parts.compare_recovery,
    "repair": fault_parts.compare_repair,
}


def run_parts(parts: Mapping[str, Callable[[Run], None]], run: Run, file: Path) -> None:
    """A part that fails keeps the figures that it has, and the next one runs."""
    for name, part in parts.items():
        start = time.monotonic()
        try:
            part(run)
        except Exception as error:
            why = str(error) if isinstance(error, BenchError) else traceback.format_exc()
            print(f"The part `{name}` failed: {why}")
            run.board.failures[name] = why.strip().rpartition("\n")[2]
        except KeyboardInterrupt:
            run.board.failures[name] = "it was interrupted"
            raise
        finally:
            run.board.save(file)
        print(f"The part `{name}` took {time.monotonic() - start:.0f} s.")


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return f"{len(os.sched_getaffinity(0))} cores of {next(models, os.uname().machine)}"


def draw(figures: Path, folder: Path) -> None:
    variables = {"PYTHONPATH": str(peers.install_matplotlib())}
    print(launching.run([sys.executable, BENCH / "plots.py", figures, folder], variables), end="")


def main() -> int:
    args = flags.parse(__doc__, PARTS)
    chosen = {name: part for name, part in PARTS.items() if name in (args.only or PARTS)}
    # A run of some parts does not overwrite the figures of a whole one.
    file = args.load or LIBRARIES / f"{'-'.join(['figures', *(args.only or [])])}.json"
    if args.load:
        board = Scoreboard.load(file)
    else:
        if not launching.STANDFAST.exists():
            raise BenchError(f"{launching.STANDFAST} is missing: run `make setup`")
        enclosure = launching.in_namespace() or launching.by_preloading(LIBRARIES)
        board = Scoreboard(describe_machine(), list(chosen))
        print(f"{board.machine}. Load: {os.getloadavg()[0]:.1f}. Network: {enclosure.description}.")
        print("A ratio is the best peer's time over Standfast's: above 1, Standfast is faster.")
        run_parts(chosen, Run(args, enclosure, board), file)
    if board.scores or board.failures:
        print(f"\nThe targets, on {board.machine}\n{board.closing_table()}\nFigures: {file}")
    if args.docs or not args.only:
        draw(file, ROOT / "docs" if args.docs else LIBRARIES)
    return 1 if board.failures else 0


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a launch is ended too.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    try:
        sys.exit(main())
    except BenchError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
