"""Lists of batches, and loaders whose place is state, without PyTorch."""

import functools

import pytest
from plain_loaders import Lines, keep_a_file, read, resume_by_itself, save_by_itself
from python_jobs import on_ranks, raised, run
from wishes import named

import standfast


@pytest.fixture(autouse=True)
def _no_spares(monkeypatch):
    """These ranks start sooner than the process that spares come from."""
    monkeypatch.setenv("STANDFAST_SPARES", "0")


def final_of(*arguments, **options):
    return run(read, *arguments, ranks=2, **options).succeeded().by_rank("final")


def outline(final):
    """Of each step: its epoch, whether it is last, and the round and number of its batches."""
    return [(*step[1:3], [tuple(batch[:2]) for batch in step[3]]) for step in final["steps"]]


# A step commits between any two, or else both ranks could be lost at once.
KILLS = [
    "kill:rank=0,step=0",
    "kill:rank=1,step=1,at=collective",
    "kill:rank=1,step=2,at=update",
    "kill:rank=0,step=4,at=collective",
    "kill:rank=0,step=5,at=update",
]


def survive(*arguments):
    """The clean run's reports, which are those of one with KILLS too."""
    clean = final_of(*arguments)
    outcome = run(read, *arguments, ranks=2, inject=KILLS).succeeded()
    assert len(outcome.events("replaced")) == len(KILLS)
    assert outcome.by_rank("final") == clean
    return clean


@pytest.mark.parametrize("kind", ["Shuffled", "SizedLines"])
def test_lists_are_shorter_at_an_epochs_end_and_come_again_after_a_kill(kind):
    final = survive(kind, [7, 7], {"epochs": 2, "batches": 3})[0]
    shapes = [(epoch, last, len(batches)) for epoch, last, batches in outline(final)]
    assert shapes == [(e, size == 1, size) for e in range(2) for size in (3, 3, 1)]
    assert final["ends"] == [[2, 0], [5, 1]]
    singly = final_of(kind, [7, 7], {"total": 14})[0]
    assert [each for step in final["steps"] for each in step[3]] == [s[3] for s in singly["steps"]]


@on_ranks(ranks=1)
def test_start_and_total_count_steps_of_several_batches(world):
    steps = standfast.protect().steps("abcde", start=2, total=5, batches=2)
    assert [(step.index, step.epoch, step.last, "".join(item)) for step, item in steps] == [
        (2, 0, True, "e"),
        (3, 1, False, "ab"),
        (4, 1, True, "cd"),
    ]


def test_with_total_each_rank_goes_round_its_own_stream():
    finals = survive("Lines", [5, None], {"total": 6, "batches": 2})
    assert outline(finals[0]) == [
        ((2 * i + 1) // 5, i == 5, [divmod(2 * i, 5), divmod(2 * i + 1, 5)]) for i in range(6)
    ]
    assert outline(finals[1]) == [(0, i == 5, [(0, 2 * i), (0, 2 * i + 1)]) for i in range(6)]


def test_an_epoch_of_streams_ends_when_the_longest_does():
    finals = survive("Lines", [3, 5], {"epochs": 2, "batches": 2})
    for rank, size in enumerate([3, 5]):
        steps = outline(finals[rank])
        shapes = [(epoch, last, len(batches)) for epoch, last, batches in steps]
        assert shapes == [(e, size == 1, size) for e in range(2) for size in (2, 2, 1)]
        assert [each for step in steps for each in step[2]] == [divmod(i, size) for i in range(10)]
        assert finals[rank]["ends"] == [[2, 0], [5, 1]]


def test_a_stop_within_an_epoch_of_streams_runs_its_function_once():
    assert final_of("Lines", [2, 3], {"epochs": 9}, {"stop": 3})[0]["ends"] == [[2, 0], [3, 1]]


def test_a_replacement_does_not_read_the_stream_from_its_start():
    faults = ["kill:rank=1,step=6,at=collective"]
    outcome = run(read, "Lines", [None, None], {"total": 8}, ranks=2, inject=faults).succeeded()
    reads = [each["value"] for each in outcome.reports("read")]
    assert [number for replaced, _, number in reads if replaced] == [6, 7]


@pytest.mark.parametrize("keywords", [{"total": 10}, {"epochs": 2}], ids=str)
def test_a_stream_goes_back_to_a_snapshot(keywords):
    arguments = ("Lines", [3, 5], keywords, {"protect": {"snapshot_every": 4}})
    faults = ["kill:rank=0,step=3", "kill:rank=1,step=7", "kill:rank=0,step=9,at=update"]
    outcome = run(read, *arguments, ranks=2, inject=faults).succeeded()
    assert [event["step"] for event in outcome.events("repair")] == [0, 4, 8]
    assert outcome.by_rank("final") == final_of(*arguments)


@pytest.mark.parametrize("keywords", [{"total": 120}, {"epochs": 3}], ids=str)
def test_a_stream_resumes_from_a_dump_and_a_finished_job_takes_no_step(tmp_path, keywords):
    arguments, flags, name = ("Lines", [3, 40], keywords), ["--checkpoint-dir", tmp_path], named()
    options = {"name": name[1], "wishes": [[5, "dump"]]}
    assert run(read, *arguments, options, ranks=2, flags=flags + name).status == 75
    resumed = run(read, *arguments, ranks=2, flags=flags).succeeded()
    assert resumed.by_rank("final") == final_of(*arguments)
    assert [False, 0, 4] not in [each["value"] for each in resumed.reports("read")]
    assert final_of(*arguments, flags=flags) == resumed.by_rank("final")


def test_a_rerun_with_other_lists_is_refused(tmp_path):
    rerun = functools.partial(run, read, ranks=1, flags=["--checkpoint-dir", tmp_path])
    rerun("Shuffled", [5], {"total": 2}).succeeded()
    outcome = rerun("Shuffled", [5], {"total": 4, "batches": 2})
    assert "a step has 2 of the loader's batches, but had 1 when the state was" in outcome.stderr


@pytest.mark.parametrize("keywords", [{"total": 3}, {"epochs": 1}], ids=str)
def test_a_rank_with_an_empty_stream_ends_the_job(keywords):
    outcome = run(read, "Lines", [2, 0], keywords, ranks=2)
    assert outcome.status != 0 and not outcome.reports("final")
    assert "Every rank needs batches" in outcome.stderr


@on_ranks(ranks=1)
def test_what_a_stream_cannot_do_is_refused(world):
    def refusal(job, *arguments, **keywords):
        error = raised(lambda: list(job.steps(*arguments, **keywords)))
        assert type(error) is standfast.InvalidArgument
        return str(error)

    job, stream = standfast.protect(), Lines(3)
    assert "StatefulDataLoader" in refusal(job, iter("ab"), total=1)
    assert "batches= needs a loader" in refusal(job, total=1, batches=2)
    assert "batches must be a whole number, 1 or more" in refusal(job, "ab", total=1, batches=0)
    assert "which epoch a stream is in" in refusal(job, stream, epochs=2, start=1)
    assert "out of state=" in refusal(standfast.protect(state={"data": stream}), stream, total=1)
    job.after(print, every="epoch")
    assert "or a stream and epochs=" in refusal(job, stream, total=1)


@on_ranks(ranks=2, flags=["--min-ranks", 1])
def test_a_stream_is_refused_if_the_job_may_shrink(world):
    assert "only its own rank has" in str(raised(standfast.protect().steps, Lines(3), total=1))


def test_state_that_would_need_pickling_is_named():
    outcome = run(keep_a_file, ranks=1)
    assert outcome.status != 0 and "['file']: it is of type TextIOWrapper" in outcome.stderr


@pytest.mark.parametrize(
    ("kind", "saved", "expected"),
    [("Lines", 2, [[0, 2], [0, 3], [1, 0]]), ("SizedLines", 4, [[2, 0], [2, 1], [2, 2]])],
)
def test_with_start_a_loader_goes_on_from_where_the_script_has_put_it(kind, saved, expected):
    faults = ["kill:rank=0,step=8,at=collective", "kill:rank=1,step=9"]
    outcome = run(resume_by_itself, kind, saved, ranks=2, inject=faults).succeeded()
    assert len(outcome.events("replaced")) == 2
    assert outcome.by_rank("batches") == {0: expected, 1: expected}


def test_a_replacement_that_has_run_no_step_shows_the_script_its_loaders_state():
    faults = ["kill:rank=0,step=2,at=after", "kill:rank=1,step=4,at=update"]
    saved = run(save_by_itself, True, ranks=2, inject=faults).succeeded().by_rank("saved")
    assert saved == {0: [3, 5, 5], 1: [3, 5, 5]}
    saved = run(save_by_itself, False, ranks=2, inject=faults[1:]).succeeded().by_rank("saved")
    assert saved == {0: [5], 1: [5]}
