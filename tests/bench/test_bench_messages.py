"""The part `messages` of `make bench`. No peer is needed, and no speed is judged."""

import subprocess
import sys

import launching
import messages
import perftest_pair
import pytest
from contenders import OURS, Contender
from launching import BENCH
from ratios import Launch
from rounds import Race

OPEN = launching.Enclosure("none")

# Rank 1 of a library whose messages are all ones and whose puts never land.
BROKEN_LIBRARY = """
#include "traffic.hpp"
using traffic::Words;
struct Broken {
  std::vector<std::uint64_t> memory;
  int rank() const { return 1; }
  void send(Words) {}
  void receive(Words words) { std::ranges::fill(words, 1); }
  void start_send(Words) {}
  void start_receive(Words) {}
  void wait_all() {}
  Words open_window(std::size_t words) { memory.resize(words); return memory; }
  void put(Words, std::size_t) {}
  void flush() {}
  void see_puts() {}
};
int main(int count, char** command) {
  Broken library;
  traffic::Workload(library, traffic::read_plan({command, command + count})).run();
}
"""


def test_every_row_runs_alone():
    flags = ["--only=messages", "--alone", "--launch-ms=1", "--burst=100"]
    output = launching.run([sys.executable, BENCH / "compare.py", *flags])
    results = [line.split() for line in output.splitlines() if line.startswith("  ")]
    both = ["blocking", "posted"]
    assert [words[::2] for words in results] == [["blocking"], both, both, both, ["flushed"]]


def test_every_pattern_notices_wrong_data(tmp_path):
    source = tmp_path / "broken.cpp"
    source.write_text(BROKEN_LIBRARY)
    program = launching.build_program(str(source), tmp_path / "broken", [f"-I{BENCH}", "-O0"])
    for pattern in {row.pattern for row in messages.ROWS.values()}:
        with pytest.raises(launching.BenchError, match="a word that arrived is wrong"):
            launching.run([program, pattern, "0", "64"], limit=30)


def test_a_launch_is_judged_by_its_quickest_way():
    ours = Contender(OURS, ["printf", "a warning\\nresult slow 9\\nresult quick 4\\n"], {})
    race = messages.measure([ours, Contender("silent", ["true"], {})], 1, OPEN)
    assert [launch.times for launch in race.launches] == [{"slow": 9, "quick": 4, messages.BEST: 4}]
    assert race.left_out == ["silent"]


def report(row, *runs):
    launches = [
        Launch(name, number, distance, distance, {"way": time, messages.BEST: time})
        for name, distance, times in runs
        for number, time in enumerate(times)
    ]
    return " ".join(messages.report(messages.ROWS[row], Race(launches)).split())


def test_peers_are_reported_apart_and_the_target_is_judged_against_the_best():
    text = report("put", (OURS, 50, [20, 20]), ("create", 50, [40, 60]), ("allocate", 50, [10, 10]))
    assert "create 2 20.8 (16.7 to 25.0) 2.50x 2.00 to 3.00" in text
    assert text.endswith("best peer, allocate: 0.50x. The target of 1.00x is missed.")


def test_a_verdict_says_what_it_rests_on():
    assert report("stream", (OURS, 50, [10, 10]), ("A", 50, [12, 16])).endswith(
        "1.40x. The target of 1.30x is met, within the spread."
    )
    assert report("rate", (OURS, 50, [1]), ("A", 200, [6])).startswith("NOT like with like")
    assert report("rate", (OURS, 50, [1])).endswith("the target is not judged.")


def test_the_time_of_ucx_perftest_is_the_median_of_its_overall_rates():
    rows = [f"test,1000,0.3,0.4,0.4,20,20,1,{rate}" for rate in (1e6, 4e6, 5e6)]
    assert perftest_pair.nanoseconds("\n".join(["batch,iterations", *rows])) == 250


def test_a_server_that_ends_early_is_not_waited_for():
    command = [sys.executable, BENCH / "perftest_pair.py", "false", "1"]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=30)
    assert result.stderr == "the server of ucx_perftest ended with status 1\n"
