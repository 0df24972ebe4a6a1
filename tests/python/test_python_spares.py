"""A forked spare runs the program as the interpreter would."""

import pytest
from python_jobs import SCRIPTS, launch

KILLS = ["kill:rank=1,step=1", "kill:rank=1,step=4"]


def run_with_spares(*program, **options):
    outcome = launch(
        *program, ranks=2, flags=["--spares", "2"], inject=KILLS, cwd=SCRIPTS.parent, **options
    )
    assert [event["warm"] for event in outcome.events("replaced")] == [True, True]
    return outcome


@pytest.mark.parametrize(
    "program", [["scripts/describe_process.py"], ["-m", "scripts.describe_process"]], ids=" ".join
)
def test_a_spare_looks_like_the_process_that_it_replaces(program):
    outcome = run_with_spares(*program, "--flag", "two words").succeeded()
    holders = [each["value"] for each in outcome.reports("process") if each["rank"] == 1]
    assert [replaced for replaced, _ in holders] == [False, True, True]
    assert holders[0][1] == holders[1][1] == holders[2][1]
    assert len({each["value"] for each in outcome.reports("random")}) == 4
    assert outcome.by_rank("atexit") == {0: False, 1: True}


def test_a_forked_first_holder_looks_like_one_that_starts_afresh():
    def processes(fork):
        outcome = run_with_spares("scripts/describe_process.py", fork=fork).succeeded()
        assert sorted(event["rank"] for event in outcome.events("started")) == [0, 1]
        assert len({each["value"] for each in outcome.reports("random")}) == 4
        reports = sorted(outcome.reports("process"), key=lambda each: each["rank"])
        return [(each["value"][0], {**each["value"][1], "job": None}) for each in reports]

    assert processes(fork=True) == processes(fork=False)


def test_a_spares_traceback_starts_in_the_script_and_fails_the_job():
    outcome = run_with_spares("scripts/describe_process.py", "raise")
    frames = [line for line in outcome.stderr.splitlines() if line.startswith("  File ")]
    assert len(frames) == 1 and "describe_process.py" in frames[0]
    assert "KeyError: 'after the loop'" in outcome.stderr and outcome.status != 0
    assert outcome.by_rank("atexit")[1] is True
