"""An outside program picks the strategy, and whatever it does, the job ends in a known way."""

import functools
import json
import os
import shlex
import signal
import sys
from pathlib import Path

import pytest
from clusters import Cluster
from real_jobs import BUILD, PROTECTED, Job, run, send
from steering import unique_name

SCRIPTED = BUILD / "tests" / "jobs" / "scripted_orchestrator"
EXAMPLE = Path(__file__).parents[2] / "examples" / "orchestrator.py"
KILL = "kill:rank=1,step=3"

READY = """read -r line; echo '{"ready": true}'; """
# Leaves the offer's id in $id.
OFFERED = READY + """read -r line; id=${line#*'"id":'}; id=${id%%,*}; """


@functools.cache
def clean_bits():
    return run(PROTECTED).succeeded().by_rank("bits")


def shell(script):
    return shlex.join(["sh", "-c", script])


def answering(line):
    """ID in the line stands for the offer's."""
    return shell(OFFERED + f"""echo {shlex.quote(line)} | sed "s/ID/$id/"; cat >/dev/null""")


def orchestrated(command, *flags, inject=(KILL,), **options):
    return run(PROTECTED, flags=["--orchestrator", command, *flags], inject=inject, **options)


def heard(outcome, topic):
    prefix = f"orchestrator {topic} "
    lines = outcome.stderr.splitlines()
    return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]


def strategies(outcome):
    return [(event["strategy"], event["by"]) for event in outcome.events("strategy")]


def warnings(outcome):
    return [event["text"] for event in outcome.events("warning")]


def check_repaired(outcome, by="orchestrator"):
    assert outcome.succeeded().by_rank("bits") == clean_bits()
    assert strategies(outcome) == [("replace", by)]
    return outcome


def check_ended(outcome, reason):
    assert outcome.status not in (0, 75), outcome.stderr
    assert outcome.events("repair") == []
    errors = outcome.by_rank("outcome")
    assert sorted(errors) == [0, 2, 3], outcome.stderr
    for error in errors.values():
        assert error["text"].partition("the orchestrator ")[2].startswith(reason), error


def test_it_hears_the_registration_the_offer_and_the_end():
    name = unique_name()
    outcome = check_repaired(orchestrated(f"{SCRIPTED} replace", "--name", name))
    assert heard(outcome, "registered") == [name]
    (offer,) = map(json.loads, heard(outcome, "offer"))
    (fault,) = offer["faults"]
    assert (offer["step"], fault["rank"], fault["kind"]) == (3, 1, "process")
    assert fault["text"].startswith("rank 1 (host ")
    assert fault["text"].endswith("was killed by SIGKILL")
    assert (offer["strategies"][0], offer["strategies"][-1]) == ("replace", "exit")
    assert heard(outcome, "ended") == ["0"]
    assert warnings(outcome) == []


def test_the_lines_are_as_documented():
    script = """read -r line; echo "$line" >&2; echo '{"ready": true}'; cat >&2"""
    outcome = orchestrated(shell(script), "--name", name := unique_name(), inject=()).succeeded()
    host = os.uname().nodename
    assert [json.loads(line) for line in outcome.stderr.splitlines()] == [
        {"type": "register", "protocol": 1, "name": name, "host": host, "timeout": 30},
        {"type": "end", "status": 0, "reason": ""},
    ]


def test_a_rank_that_it_calls_faulty_is_not_a_source():
    outcome = orchestrated(f"{SCRIPTED} replace+2")
    assert outcome.succeeded().by_rank("bits") == clean_bits()
    (repair,) = outcome.events("repair")
    assert repair["targets"] == [1, 2]
    assert set(repair["sources"]) <= {0, 3}


def test_blank_lines_crlf_a_split_line_and_a_late_answer_are_fine():
    script = (
        OFFERED + """printf '{"id": %s, "refuse": ""}\\n\\n \\r\\n{"id": %s,' $((id - 1)) $id; """
    )
    script += """sleep 0.05; printf '"strategy": "replace"}\\r\\n'; cat >/dev/null"""
    assert warnings(check_repaired(orchestrated(shell(script)))) == []


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("./absent", "was not started: cannot run './absent': no such file"),
        ("absent.py", "was not started: cannot run 'absent.py': no such file"),
        (f"{SCRIPTED} unreachable", ("exited with status 3", "has ended")),
        (f"{SCRIPTED} unwilling", "refused: its script says so"),
        ("cat", "gave a malformed answer: there is no key 'host', in '{"),
        ("yes", "gave a malformed answer: it is not a JSON object, in 'y'"),
        ("cat /dev/zero", "gave a malformed answer: a line is longer than 65536 bytes"),
    ],
    ids=lambda value: str(value).rpartition("/")[2][:24],
)
def test_without_a_registration_the_built_in_policy_applies(command, cause):
    outcome = orchestrated(command, env={"STANDFAST_PYTHON": sys.executable})
    (warning,) = warnings(check_repaired(outcome, by="policy"))
    start = "the built-in policy applies, since the orchestrator "
    assert warning.partition(start)[2].startswith(cause), warning


def test_a_registration_has_a_deadline():
    outcome = orchestrated("sleep 1000", "--orchestrator-timeout", "100ms")
    (warning,) = warnings(check_repaired(outcome, by="policy"))
    assert warning.endswith("the orchestrator did not answer within 100 ms")


def test_a_signal_ends_the_wait_for_a_registration():
    flags = ["--orchestrator", shell("echo waiting >&2; cat >/dev/null")]
    with Job(PROTECTED, flags=[*flags, "--orchestrator-timeout", "1h"]) as job:
        job.until(lambda seen: "waiting" in seen.stderr)
        send(job.launcher.pid, signal.SIGINT)
        outcome = job.finish()
    assert (outcome.status, outcome.events("started")) == (130, [])


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("replace", "it is not a JSON object, in 'replace'"),
        ("[" * 30000 + "]" * 30000, "it is not a JSON object"),
        ("x" * 70000, "a line is longer than 65536 bytes"),
        ('{"id": ID, "strategy": "reboot"}', "there is no strategy 'reboot'"),
        ('{"id": ID, "strategy": 1}', "the strategy is not a string"),
        ('{"strategy": "replace"}', """the offer's "id" is missing"""),
        ('{"id": 99, "strategy": "replace"}', """the open offer's "id" is"""),
        ('{"id": ID}', "it needs just one of"),
        ('{"id": ID, "strategy": "replace", "fualty": [2]}', "there is no key 'fualty'"),
        ('{"id": ID, "strategy": "replace", "faulty": [-1]}', '"faulty" is not a list of ranks'),
    ],
    ids=lambda value: value[:32],
)
def test_a_malformed_answer_is_a_refusal(line, problem):
    check_ended(orchestrated(answering(line)), f"gave a malformed answer: {problem}")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("refuse", "refused: its script says so"),
        ("retry", "picked retry, which was not offered"),
        ("replace+4", "named rank 4, which the job does not have"),
        ("die", ("was killed by SIGKILL", "has ended")),
    ],
)
def test_a_refusal_a_strategy_that_was_not_offered_or_its_death_ends_the_job(answer, reason):
    check_ended(orchestrated(f"{SCRIPTED} {answer}"), reason)


def test_silence_ends_the_job():
    outcome = orchestrated(f"{SCRIPTED} silent", "--orchestrator-timeout", "2s")
    check_ended(outcome, "did not answer within 2 s")
    assert len(heard(outcome, "offer")) == 1


@pytest.mark.parametrize("fault", [False, True])
def test_its_death_between_offers_matters_only_at_a_fault(fault):
    flags = ["--orchestrator", shell(READY + "exit 3")]
    with Job(PROTECTED, "wait", "at=2", "victim=0", flags=flags, inject=[KILL] * fault) as job:
        (warning,) = job.events("warning")
        job.open_gate("go")
        outcome = job.finish()
    cause = warning["text"].removeprefix("the orchestrator ").partition(",")[0]
    # Before Linux 6.15, a status is lost if the process is reaped first.
    assert cause in ("exited with status 3", "has ended")
    if fault:
        check_ended(outcome, cause)
    else:
        assert outcome.succeeded().by_rank("bits") == clean_bits()


def test_one_that_chatters_and_will_not_end_is_ended_with_its_children():
    flags = ["--orchestrator", shell(READY + "echo a; echo b; sleep 1000 & wait")]
    with Job(PROTECTED, "wait", "at=2", "victim=0", flags=flags) as job:
        job.events("warning")
        job.open_gate("go")
        outcome = job.finish()
    assert warnings(outcome.succeeded()) == [
        "the orchestrator writes to standard output unasked, which is ignored"
    ]


def test_its_command_is_split_as_a_shell_would_with_nothing_expanded():
    script = shlex.quote("""printf '<%s>' "$@" >&2; """ + READY + "cat >/dev/null")
    words = r"""  a\ b "c \"d\" \e" 'f \g' '' h"i"'j' $HOME * ; """
    outcome = orchestrated(f"sh -c {script} sh {words}", inject=()).succeeded()
    assert outcome.stderr == r"""<a b><c "d" \e><f \g><><hij><$HOME><*><;>""" + "\n"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--orchestrator", "sh -c 'x"], "--orchestrator has a ' that is not closed"),
        (["--orchestrator", " "], "--orchestrator names no program"),
        (["--orchestrator-timeout", "0.5ms"], "--orchestrator-timeout is at least 1 ms"),
    ],
)
def test_bad_flags(flags, complaint):
    outcome = run(PROTECTED, flags=flags)
    assert (outcome.status, outcome.stderr) == (2, f"standfast: {complaint}\n")


def test_one_host_has_it_and_the_fault_is_on_another():
    with Cluster(PROTECTED, start=False, inject=[KILL]) as cluster:
        cluster.add(0)
        cluster.add(1, "--orchestrator", f"{SCRIPTED} replace")
        outcome = check_repaired(cluster.finish())
    assert len(heard(outcome, "offer")) == 1


def test_the_example_has_the_job_dumped_at_a_third_failure(tmp_path):
    flags = ["--checkpoint-dir", tmp_path]
    kills = [f"kill:rank=1,step={step}" for step in (1, 3, 5)]
    outcome = orchestrated(EXAMPLE, *flags, inject=kills, env={"STANDFAST_PYTHON": sys.executable})
    assert outcome.status == 75, outcome.stderr
    assert [strategy for strategy, _ in strategies(outcome)] == ["replace", "replace", "dump"]
    assert "orchestrator: dump, for ranks [1]" in outcome.stderr
    rerun = run(PROTECTED, flags=flags).succeeded()
    assert rerun.by_rank("bits") == clean_bits()
    assert min(report["value"] for report in rerun.reports("committed")) == 5
