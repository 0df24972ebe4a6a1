"""The parts of `make bench` about faults and PyTorch, and its launching. No peer is needed."""

import random
import subprocess
import sys
from pathlib import Path

import launching
import protection
import pytest
import recovery
import repair
import torch_backend
from contenders import OURS
from launching import BENCH
from ratios import Launch
from rounds import Race
from tables import MIB
from targets import Score, Target


def log_of(*entries):
    return [dict(zip(("event", "rank", "update", "time"), x, strict=True)) for x in entries]


def test_recovery_lasts_until_the_slowest_rank_has_stepped():
    log = log_of(("kill", 1, 8, 10), ("update", 0, 7, 10.5), ("update", 1, 8, 11))
    found = recovery.read_recovery(log + log_of(("update", 0, 8, 12)), 2)
    assert found == recovery.Recovery(2, 2, 2, 0, 0)
    with pytest.raises(launching.BenchError, match="only 0 of 1 ranks"):
        recovery.read_recovery(log, 2)


def test_a_restart_from_a_checkpoint_loses_steps():
    before = [("update", 1, 7, 9), ("kill", 1, 8, 10), ("update", 0, 7, 10.5)]
    again = [("update", rank, step, 8 + step + rank) for step in (7, 8) for rank in (0, 1)]
    assert recovery.read_recovery(log_of(*before, *again), 2) == recovery.Recovery(5, 6, 7, 1, 0)


def test_survivors_that_go_on_alone_are_timed_apart():
    alone = log_of(("kill", 1, 8, 10), *(("update", 0, step, 3 + step) for step in range(8, 12)))
    found = recovery.read_recovery(alone + log_of(("update", 1, 11, 15)), 2)
    assert found == recovery.Recovery(1, 5, 1, 0, 3)
    with pytest.raises(launching.BenchError, match="rank 1 made no update"):
        recovery.read_recovery(alone, 2)


def test_a_run_with_no_kill_is_no_recovery():
    with pytest.raises(launching.BenchError, match="0 kills"):
        recovery.read_recovery(log_of(("update", 0, 1, 1)), 1)


def test_the_recovery_ratio_is_of_medians():
    ours = [recovery.Recovery(time, time, time, 0, 0) for time in (0.1, 0.2, 0.5)]
    restarts = [recovery.Recovery(time, time, 2 * time, 10, 0) for time in (4, 5, 6)]
    rejoins = [recovery.Recovery(0.1, 8, 0.1, 0, 70)]
    results = {OURS: ours, recovery.TORCHRUN: restarts, recovery.TORCHFT: rejoins}
    text = " ".join(recovery.report(results).split())
    assert "all ranks, ms 200 (100 to 500) 5,000 (4,000 to 6,000) 8,000 (8,000 to 8,000)" in text
    assert "ratio (spread) 25.0x (12.0 to 40.0) 0.5x (0.5 to 1.0) kill to a step of all" in text
    assert "steps lost 0 10 0 steps without the lost rank 0 0 70" in text
    assert recovery.scores(results) == [
        Score(Target.RECOVERY, "a step of all ranks", 25, 12, 40, recovery.TORCHRUN),
        Score(Target.STEPS_LOST, "", 0, 0, 0),
    ]


def test_only_torchft_may_fail_and_gets_one_line(capsys):
    def fail():
        raise launching.BenchError("`command` ended with status 1:\nTraceback\nImportError: why")

    done = recovery.Recovery(1, 1, 1, 0, 0)
    assert recovery.measure({OURS: lambda: done, recovery.TORCHFT: fail}, 2) == {OURS: [done] * 2}
    assert capsys.readouterr().out == "torchft is left out from here on: ImportError: why\n..\n"
    with pytest.raises(launching.BenchError, match="why"):
        recovery.measure({OURS: fail}, 1)


def test_every_rank_must_print_its_hash():
    output = "rank 1 ends with hash b2\nstep 3\nrank 0 ends with hash a1\n"
    assert recovery.read_hashes(output, 2) == ["a1", "b2"]
    with pytest.raises(launching.BenchError, match="2 of 3 ranks"):
        recovery.read_hashes(output, 3)


@pytest.mark.parametrize("wrong", [1.001, float("nan")])
def test_weights_may_differ_from_gloos_only_by_rounding(wrong):
    assert torch_backend.distance([0, 1], [2**-20, 1]) == 2**-20
    with pytest.raises(launching.BenchError, match="1 final weights differ"):
        torch_backend.distance([0, wrong], [0, 1])


def test_gloo_is_judged_at_8_bytes_at_16_mib_and_by_the_step():
    rows = ["8 B of bf16", "1 MiB of bf16", "16 MiB of bf16", "DDP step"]
    ours = Launch(OURS, 0, 50, 50, dict.fromkeys(rows, 2))
    gloo = Launch("Gloo", 0, 50, 50, dict(zip(rows, (40, 20, 10, 4), strict=True)))
    assert [(x.target, x.case, x.middle) for x in torch_backend.scores(Race([ours, gloo]))] == [
        (Target.GLOO_TINY, "bf16", 20),
        (Target.GLOO_LARGE, "bf16", 5),
        (Target.DDP_STEP, "", 2),
    ]


def twin_times(added, noise):
    """Steps of about 50 ms on a machine that drifts, which must cancel within each pair."""
    draw = random.Random(1)
    plain = [0.04 + 0.0002 * step for step in range(101)]
    protected = [time + added + draw.gauss(0, noise) for time in plain]
    return {"whole": [protected, plain], "outside": [protected, plain], "control": [plain, plain]}


@pytest.mark.parametrize(
    ("added", "noise", "verdict"),
    [(0.0005, 0.001, "met"), (0.0015, 0.001, "missed"), (0.0005, 0.01, "not resolved")],
)
def test_the_cost_of_protect_is_judged_by_its_whole_interval(added, noise, verdict):
    *judged, control = protection.Cost([twin_times(added, noise)]).report().splitlines()[2:]
    assert [line.endswith(f"  {verdict}") for line in judged] == [True] * 3
    assert control.endswith("+0.00% to +0.00%")


def test_the_cost_of_protect_is_that_of_the_slowest_rank():
    cost = protection.Cost([twin_times(0, 0), twin_times(0.002, 0)])
    assert [score.middle for score in cost.scores] == pytest.approx([0.04] * 3)
    text = " ".join(cost.report().split())
    assert "takes 50.0 ms" in text
    assert "whole step, mean +2.00 +4.00% +4.00% to +4.00% missed" in text


def test_an_outage_lasts_until_the_slowest_rank_has_a_good_allreduce():
    log = "kill 10\ngood 10.25\nright 1\ngood 10.5\nright 1\n"
    assert repair.outage(repair.read_log(log, 2)) == 500
    with pytest.raises(launching.BenchError, match="2 ranks ended with right state, not 3"):
        repair.read_log(log, 3)
    with pytest.raises(launching.BenchError, match="one kill"):
        repair.outage(repair.read_log(log.removeprefix("kill 10\n"), 2))


def test_every_trial_of_a_repair_runs_and_finds_its_state_right():
    rig = repair.rig(launching.Enclosure("none"))
    scores = []
    times, replaced = repair.kills(rig, None, MIB, 1, scores)
    assert "shrink, 8 B" in times
    assert [len(replaced[0][who]) for who in ("survivor", "replacement")] == [3, 1]
    assert len(repair.copies(rig, MIB, scores).splitlines()) == 4
    assert [score.target for score in scores] == [Target.SNAPSHOT, *[Target.TRANSFER] * 2]


def test_a_failed_or_endless_launch_ends_the_comparison():
    with pytest.raises(launching.BenchError, match="status 3:\nwhy"):
        launching.run(["sh", "-c", "echo why >&2; exit 3"])
    with pytest.raises(launching.BenchError, match="did not end"):
        launching.run(["sleep", "1000"], limit=0.05)


def test_the_namespace_has_only_a_working_loopback():
    enclosure = launching.in_namespace() or pytest.skip("network namespaces are not permitted")
    script = """
import os, socket
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname())
print(os.readlink("/proc/self/ns/net"))
"""
    inside = enclosure.run([sys.executable, "-c", script], {}).strip()
    assert inside != str(Path("/proc/self/ns/net").readlink())


def test_congestion_control_is_set_only_in_a_new_namespace():
    setting = Path("/proc/sys/net/ipv4/tcp_congestion_control")
    enclosure = launching.in_namespace("reno") or pytest.skip("reno cannot be set in a namespace")
    assert enclosure.run(["cat", setting], {}) == "reno\n"
    assert launching.in_namespace("nonesuch") is None
    with pytest.raises(launching.BenchError, match="this network is not new"):
        enclosure.run([sys.executable, BENCH / "raise_loopback.py", "reno", "true"], {})


def test_without_a_namespace_a_wildcard_address_becomes_loopback(tmp_path):
    script = "import socket; s = socket.socket(); s.bind(('', 0)); print(s.getsockname()[0])"
    enclosure = launching.by_preloading(tmp_path)
    assert enclosure.run([sys.executable, "-c", script], {}) == "127.0.0.1\n"


@pytest.mark.parametrize(
    "flag", ["--rounds=0", "--ranks=2,x", "--sizes=8X", "--only=all", "--fast"]
)
def test_bad_flags_get_one_line(flag):
    command = [sys.executable, BENCH / "compare.py", flag]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    [line] = result.stderr.splitlines()
    assert result.returncode != 0
    assert flag.partition("=")[0] in line
