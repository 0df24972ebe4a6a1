"""Each parallel style ends with the bits of a plain loop, whatever is killed and when."""

import collections
import itertools
import json
import os
import sys

import pytest
from clusters import Cluster
from python_jobs import HERE, SCRIPTS, launch

SCRIPT = SCRIPTS / "train_styles.py"
STEPS = 8
KILLS = ["1:0:backward", "0:0:update", "0:2:forward", "1:4:backward", "1:7:update"]
IN_EVALUATION = ["0:1:evaluation forward", "0:3:save", "1:3:gather", "0:5:gather"]
long = pytest.mark.long


def train(style, folder, *arguments, ranks=2, flags=("--spares", 1), inject=()):
    return launch(
        SCRIPT,
        style,
        folder,
        *arguments,
        ranks=ranks,
        flags=flags,
        inject=inject,
        torch=True,
        fork=True,
    )


def assert_same_bits(outcome, ranks, lost):
    plain = outcome.succeeded().by_rank("plain")
    assert len(plain) == ranks and outcome.by_rank("protected") == plain
    assert len(outcome.events("replaced")) == lost, outcome.stderr
    assert "warning from rank" not in outcome.stderr and "UserWarning" not in outcome.stderr


def most_repeated(outcome):
    """The most committed steps that one fault made a rank run again."""
    indices = collections.defaultdict(list)
    for each in outcome.reports("committed"):
        indices[each["rank"]].append(each["value"])
    return max(a - b + 1 for own in indices.values() for a, b in itertools.pairwise(own))


def case(style, ranks, snapshots, *marks):
    return pytest.param(style, ranks, snapshots, id=style, marks=marks)


@pytest.mark.parametrize(
    ("style", "ranks", "snapshots"),
    [
        case("fsdp", 2, True),
        case("fsdp_from_meta_with_mixed_precision_and_accumulation", 2, True, long),
        case("fsdp_loaded_from_rank_0", 3, True, long),
        case("fsdp_with_a_teacher_that_is_not_protected", 2, True, long),
        case("hsdp", 4, False),
        case("hsdp_with_norms_in_the_update", 4, True, long),
        case("tensor_parallel", 2, True, long),
        case("fsdp_over_tensor_parallel", 4, True, long),
        case("zero", 2, True),
        case("pipeline", 2, True),
        case("pipeline_interleaved", 2, True, long),
        case("pipeline_over_fsdp", 4, True, long),
        case("pipeline_over_ddp", 4, False, long),
        case("gan", 2, True, long),
        case("ddp", 2, False, long),
        case("ddp_with_bucket_views_autocast_and_a_hook", 2, False, long),
        case("ddp_with_power_sgd", 2, True, long),
        case("ddp_with_a_static_graph", 2, False, long),
        case("ddp_with_a_plateau", 2, True, long),
        case("ddp_with_synchronised_statistics", 2, False, long),
        case("ddp_with_sync_batch_norm", 2, False, pytest.mark.gpu),
        case("ddp_over_subgroups", 4, False, long),
        case("ddp_compiled", 2, False, long),
    ],
)
def test_kills_in_forward_backward_and_update(style, ranks, snapshots, tmp_path):
    kills = [*KILLS, "3:3:forward", "2:6:backward"] if ranks == 4 else KILLS
    outcome = train(style, tmp_path, "--die", *kills, ranks=ranks)
    assert_same_bits(outcome, ranks, len(kills))
    # A kill in the update costs that step if and only if the job is in snapshot mode.
    assert most_repeated(outcome) == snapshots
    if style.startswith("pipeline"):  # Inferring shapes takes a loss too, after every repair.
        assert max(outcome.by_rank("losses").values()) == 2 * STEPS


@long
def test_a_kill_between_the_collectives_of_an_update(tmp_path):
    outcome = train("hsdp_with_norms_in_the_update", tmp_path, "--die", "2:3:norm", ranks=4)
    assert_same_bits(outcome, 4, 1)


def saved_in(folder):
    """The index of a distributed checkpoint has its path and a random name in it."""
    files = [each for each in folder.glob("*/*") if each.name != ".metadata"]
    return {str(each.relative_to(folder)): each.read_bytes() for each in files}


@pytest.mark.parametrize("style", ["ddp", "fsdp", pytest.param("zero", marks=long)])
def test_kills_in_evaluation_leave_the_same_metrics_and_files(style, tmp_path):
    arguments = ["--evaluate", "--die", *IN_EVALUATION, "1:2:forward", "0:4:update"]
    outcome = train(style, tmp_path, *arguments, inject=["kill:rank=0,step=5,at=after"])
    assert_same_bits(outcome, 2, len(IN_EVALUATION) + 3)
    assert len(outcome.by_rank("protected")[0]["metrics"]) == 3
    assert max(each["value"] for each in outcome.reports("committed")) == 5
    assert most_repeated(outcome) == (style != "ddp")
    assert outcome.reports("loaded")
    saved = saved_in(tmp_path / "protected")
    assert len(saved) == 3 * 3 and saved == saved_in(tmp_path / "plain")
    assert len(list(tmp_path.glob("protected/*/.metadata"))) == 3


@long
@pytest.mark.parametrize("style", ["pipeline", "pipeline_over_fsdp"])
def test_kills_in_a_pipeline_s_evaluation(style, tmp_path):
    ranks = 2 if style == "pipeline" else 4
    kills = ["0:1:evaluation forward", "1:2:forward", "1:3:evaluation forward", "0:4:backward"]
    outcome = train(style, tmp_path, "--evaluate", "--die", *kills, ranks=ranks)
    assert_same_bits(outcome, ranks, len(kills))


@long
@pytest.mark.parametrize(
    ("style", "ranks", "shards"),
    [
        ("fsdp", 2, {"replicated": 1, "model": 2, "optimizer": 2}),
        ("zero", 2, {"replicated": 1, "optimizer": 2}),
        ("pipeline", 2, {"replicated": 2}),
        ("hsdp", 4, {"replicated": 1, "model": 2, "optimizer": 2}),
        # Its plain layers are on the mesh "dp" alone.
        ("fsdp_over_tensor_parallel", 4, {"replicated": 2, "model": 4, "optimizer": 4}),
    ],
)
def test_a_job_resumes_from_its_checkpoint(style, ranks, shards, tmp_path):
    flags = ["--spares", 0, "--checkpoint-dir", tmp_path / "kept", "--verify-every", 1]
    train(style, tmp_path, "--steps", 3, ranks=ranks, flags=flags).succeeded()
    (manifest,) = tmp_path.glob("kept/view-*-step-000000003/manifest.json")
    sets = json.loads(manifest.read_text())["sets"]
    assert {each["name"]: len(each["writers"]) for each in sets} == shards
    outcome = train(style, tmp_path, "--die", "1:5:backward", ranks=ranks, flags=flags)
    assert_same_bits(outcome, ranks, 1)
    assert min(each["value"] for each in outcome.reports("committed")) == 3
    assert not outcome.events("reported")


@long
@pytest.mark.parametrize("moment", ["forward", "backward", "update"])
@pytest.mark.parametrize("style", ["ddp", "fsdp"])
def test_a_host_is_lost(style, moment, tmp_path):
    node = int(moment == "backward")
    program = [SCRIPT, style, tmp_path, "--wait-at", f"{node}:4:{moment}"]
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    env = {"PYTHONPATH": path, "STANDFAST_PYTHON": sys.executable}
    with Cluster(*program, hosts=(1, 1), standbys=1, env=env) as cluster:
        cluster.assembled()
        cluster.until(lambda seen: seen.reports("waiting"))
        cluster.kill(cluster.hosts[node])
        (tmp_path / "go").touch()
        outcome = cluster.finish()
    assert_same_bits(outcome, 2, 1)
    assert len(outcome.events("host_lost")) == 1
