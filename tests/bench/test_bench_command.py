"""`standfast bench`, as a user types it."""

import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STANDFAST = ROOT / "build/bin/standfast"
QUICK = ["-n", "1", "-w", "0"]

# A world of one whose allreduce of floats does nothing, which is right only in place.
IDLE_PEER = """
extern "C" const char* standfast_peer_join(int*, int*) { return "idle"; }
extern "C" const char* standfast_peer_run(const void*) { return nullptr; }
extern "C" void standfast_peer_leave() {}
"""


def standfast(*words):
    command = [STANDFAST, *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


def report(*flags, collective="allreduce"):
    result = standfast("bench", collective, "--json", *QUICK, *flags)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def test_the_table_has_the_columns_of_nccl_tests():
    result = standfast("bench", "allreduce", "-b", "4K", "-e", "8K", *QUICK)
    assert result.returncode == 0
    lines = [line.split() for line in result.stdout.splitlines()]
    figures = ["time", "algbw", "busbw", "#wrong"]
    assert ["#", "out-of-place", "in-place"] in lines
    assert ["#", "size", "count", "type", "redop", "root", *figures, *figures] in lines
    rows = [line for line in lines if line[0] != "#"]
    assert [[*row[:5], row[8], *row[12:]] for row in rows] == [
        ["4096", "1024", "float", "sum", "-1", "0", "0"],
        ["8192", "2048", "float", "sum", "-1", "0", "0"],
    ]
    assert "# Out of bounds values : 0 OK\n" in result.stdout


def test_json_gives_rates_that_follow_from_the_time():
    result = report("--nproc-per-node", "3", "--sizes", "64K", "--iters", "7")
    assert (result["collective"], result["ranks"], result["wrong"]) == ("allreduce", 3, 0)
    [row] = result["results"]
    assert (row["size"], row["count"], row["type"], row["redop"]) == (65536, 16384, "float", "sum")
    for figures in (row["out_of_place"], row["in_place"]):
        assert (figures["iters"], figures["wrong"]) == (7, 0)
        assert figures["algbw"] == pytest.approx(65536 / figures["time_us"] / 1000)
        assert figures["busbw"] == pytest.approx(figures["algbw"] * 4 / 3)


@pytest.mark.parametrize(
    ("collective", "parts", "redop", "root", "bus_factor"),
    [
        ("allreduce", 1, "max", -1, 4 / 3),
        ("reduce", 1, "max", 2, 1),
        ("broadcast", 1, "none", 2, 1),
        *[(f"allgather{v}", 3, "none", -1, 2 / 3) for v in ("", "v")],
        *[(f"gather{v}", 3, "none", 2, 2 / 3) for v in ("", "v")],
        *[(f"scatter{v}", 3, "none", 2, 2 / 3) for v in ("", "v")],
        *[(f"alltoall{v}", 3, "none", -1, 2 / 3) for v in ("", "v")],
        *[(f"reduce_scatter{v}", 3, "max", -1, 2 / 3) for v in ("", "v")],
    ],
)
def test_each_collective_is_right_on_three_ranks(collective, parts, redop, root, bus_factor):
    result = report("--ranks=3", "--sizes=0,12,1000,1M", "-r2", "-omax", collective=collective)
    assert (result["collective"], result["wrong"]) == (collective, 0)
    for asked, row in zip((0, 12, 1000, 1 << 20), result["results"], strict=True):
        count = asked // 4 // parts
        assert (row["size"], row["count"]) == (4 * count * parts, count)
        assert (row["redop"], row["root"]) == (redop, root)
        figures = row["in_place"]
        assert figures["busbw"] == pytest.approx(
            bus_factor * row["size"] / figures["time_us"] / 1e3
        )


@pytest.mark.parametrize(("collective", "root"), [("barrier", -1), ("fan_in", 2), ("fan_out", 2)])
def test_a_collective_without_data_has_one_row(collective, root):
    [row] = report("--ranks=3", "--root=2", "-dall", "-oall", collective=collective)["results"]
    assert (row["size"], row["type"], row["redop"], row["root"]) == (0, "none", "none", root)
    assert row["in_place"]["time_us"] > 0


@pytest.mark.parametrize(
    ("flags", "sizes"),
    [
        ("-e 40", [8, 16, 32]),
        ("-b 8 -e 1k -f 8", [8, 64, 512]),
        ("--sizes 1Ki,2k,4kib", [1024, 2048, 4096]),
        ("--minbytes 1KiB --maxbytes 2KB --stepbytes 512B", [1024, 1536, 2048]),
        ("-b 1m -e 1MIB", [1 << 20]),
        ("--sizes 0,7,1.5K", [0, 4, 1536]),
    ],
)
def test_sizes(flags, sizes):
    assert [row["size"] for row in report("--ranks=1", *flags.split())["results"]] == sizes


def test_every_type_and_operator_gives_the_expected_result():
    result = report("--ranks=3", "--sizes=9000", "-d", "all", "-o", "ALL")
    assert len({(row["type"], row["redop"]) for row in result["results"]}) == 12 * 5
    assert result["wrong"] == 0


@pytest.mark.parametrize(("type_", "op"), [("half", "prod"), ("float16", "product")])
def test_names_are_those_of_nccl_tests_or_of_the_library(type_, op):
    [row] = report("--ranks=1", "--sizes=8", "--datatype", type_, "--op", op)["results"]
    assert (row["type"], row["redop"], row["count"]) == ("half", "prod", 4)


def test_under_standfast_run_it_is_one_of_the_ranks():
    bench = [STANDFAST, "bench", "allreduce", "--json", "--sizes=64K", *QUICK]
    assert json.loads(standfast("run", "-n", "3", *bench).stdout)["ranks"] == 3
    result = standfast("run", "-n", "1", *bench, "--ranks=2")
    assert result.returncode != 0
    assert "--ranks is 2, but the launcher started 1" in result.stderr


@pytest.mark.skipif(not 2 <= len(os.sched_getaffinity(0)) <= 16, reason="needs 2 to 16 cores")
def test_ranks_are_bound_only_if_they_fit():
    result = report("--sizes=64K")
    assert (result["ranks"], result["bound"]) == (2, True)
    assert not report("--sizes=64K", f"--ranks={len(os.sched_getaffinity(0)) + 1}")["bound"]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_cache_line():
    assert json.loads(standfast("bench", "cache-line", "--json").stdout)["time_ns"] > 0


def test_a_wrong_result_is_counted_and_fails_the_command(tmp_path):
    peer = tmp_path / "idle.so"
    compiler = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", peer]
    subprocess.run(compiler, input=IDLE_PEER, text=True, check=True)
    result = standfast("bench", "allreduce", "--peer", peer, "--sizes=64K", *QUICK)
    assert (result.returncode, result.stderr) == (1, "standfast: 16384 elements were wrong\n")
    assert "# Out of bounds values : 16384 FAILED\n" in result.stdout


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("", "needs a benchmark"),
        ("allreduse", "bench has no command 'allreduse'; did you mean allreduce?"),
        ("--json allreduce", "a collective or cache-line first, not '--json'"),
        ("allreduce --gpus 2", "--gpus"),
        ("allreduce -b", "--minbytes"),
        ("allreduce -b 8X", "--minbytes takes a size"),
        ("allreduce --maxbytes=-8", "--maxbytes takes a size"),
        ("allreduce -e nan", "--maxbytes takes a size"),
        ("allreduce -e 99999999999T", "--maxbytes takes a size"),
        ("allreduce -e 1000T", "do not fit"),
        ("allreduce -b 2K -e 1K", "is more than --maxbytes"),
        ("allreduce -f 1", "--stepfactor takes a whole number"),
        ("allreduce -i 0", "--stepbytes is at least 1"),
        ("allreduce -i 1", "more than 10000 sizes"),
        ("allreduce -f 2 -i 1M", "not both"),
        ("allreduce --sizes 8,", "--sizes takes a size"),
        ("allreduce --sizes 8 -b 8", "takes the place of"),
        ("allreduce -n 0", "--iters takes a whole number"),
        ("allreduce -w few", "--warmup_iters takes a whole number"),
        ("allreduce --ranks 0", "--ranks takes a whole number"),
        ("allreduce -d quad", "--datatype is one of"),
        ("allreduce -o xor", "--op is one of"),
        ("gather -r 2", "--root is 2, but the last rank is 1"),
        ("gather --root=-1", "--root takes a whole number"),
        ("allreduce --peer ./missing.so", "missing.so"),
    ],
)
def test_bad_flags_get_one_line(words, complaint):
    result = standfast("bench", *words.split())
    assert (result.returncode, result.stdout) == (2, "")
    [line] = result.stderr.splitlines()
    assert line.startswith("standfast: ")
    assert complaint in line
