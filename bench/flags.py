"""The flags of `make bench`."""

import argparse
import re
from collections.abc import Collection
from pathlib import Path

import messages
from launching import BenchError


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def positives(text: str) -> list[int]:
    return [positive(item) for item in text.split(",")]


def size(text: str) -> int:
    """As `standfast bench` reads it."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?)(?:([KMGT])I?)?B?", text.strip().upper())
    if match is None:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size, such as 8, 64K or 128MiB")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " "))


def sizes(text: str) -> list[int]:
    return list(dict.fromkeys(map(size, text.split(","))))


def parse(description: str | None, parts: Collection[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, exit_on_error=False)
    add = parser.add_argument
    add("--only", choices=parts, action="append", help="just this part; may be repeated")
    add("--rounds", type=positive, help="launches of each contender (2 or 3, by part)")
    add("--ranks", type=positives, help="rank counts of the collectives and `footprint` (by part)")
    add("--sizes", type=sizes, help="sizes of every allreduce but those of `limits` (by part)")
    add("--huge-pages", action="store_true", help="run `allreduce` and `tcp` on huge pages")
    add("--row", choices=messages.ROWS, action="append", help="just these rows of `messages`")
    add("--alone", action="store_true", help="in `messages`, one launch of Standfast and no peer")
    add("--burst", type=positive, default=64, help="small messages or puts between waits (64)")
    add("--launch-ms", type=positive, default=200, help="of `messages`, or a size in `trend` (200)")
    add("--start-ranks", type=positive, default=64, help="the job's size in `start` (64)")
    add("--rest-ms", type=positive, default=2000, help="a rank's rest in `footprint` (2000)")
    add("--system-peers", action="store_true", help="use the system's MPIs, not conda-forge's")
    add("--pairs", type=positive, default=150, help="steps of each twin in `protect` (150)")
    add("--runs", type=positive, default=2, help="kills under each launcher (2)")
    add("--state-mib", type=positive, default=1024, help="a rank's state in `repair` (1024)")
    add("--docs", action="store_true", help="draw the plots in docs/")
    add("--load", type=Path, metavar="FILE", help="show a saved run's figures, and measure nothing")
    try:
        args, unknown = parser.parse_known_args()
    except argparse.ArgumentError as error:
        raise BenchError(str(error)) from None
    if unknown:
        raise BenchError(f"there is no flag {unknown[0]}; see --help")
    return args
