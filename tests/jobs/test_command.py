"""What `standfast run` takes, what it gives the ranks, and what it prints."""

import json
import os
import subprocess
import sys

import pytest
from real_jobs import COMMAND, HEALTHY, PROTECTED, Job, name_of, run

PRINT_ARGUMENTS = ("sh", "-c", 'printf "<%s>" "$@"', "sh")


def variables(*flags, env=None):
    """Each rank's variables, in the order of the ranks."""
    program = ("sh", "-c", 'env | sed "s/^/$RANK /"')
    found = {}
    for line in run(*program, ranks=None, flags=flags, env=env).succeeded().stdout.splitlines():
        rank, _, setting = line.partition(" ")
        name, _, value = setting.partition("=")
        found.setdefault(int(rank), {})[name] = value
    return [found[rank] for rank in range(len(found))]


def test_ranks_get_torchruns_variables():
    ranks = variables("-n", 3, env={"RANK": "7", "STANDFAST_REPLACEMENT": "1", "MINE": "kept"})
    assert len(ranks) == 3
    for rank, seen in enumerate(ranks):
        assert {seen[name] for name in ("RANK", "LOCAL_RANK", "ROLE_RANK")} == {str(rank)}
        assert {seen[f"{kind}WORLD_SIZE"] for kind in ("", "LOCAL_", "ROLE_")} == {"3"}
        assert (seen["GROUP_RANK"], seen["MASTER_ADDR"], seen["MINE"]) == ("0", "127.0.0.1", "kept")
        assert int(seen["MASTER_PORT"]) == int(ranks[0]["MASTER_PORT"]) > 0
        assert "STANDFAST_REPLACEMENT" not in seen


def test_a_users_thread_count_is_kept():
    assert variables("-n", 2, env={"OMP_NUM_THREADS": "5"})[0]["OMP_NUM_THREADS"] == "5"


@pytest.mark.parametrize("dash", ["-", "_"])
def test_torchruns_flags(dash):
    flags = "nproc-per-node=2 nnodes=1 node-rank=0 master-addr=localhost master-port=29511"
    flags += " max-restarts=4 rdzv-id=mine rdzv-backend=c10d role=trainer standalone"
    first, _ = variables(*("--" + flag.replace("-", dash) for flag in flags.split()))
    assert (first["MASTER_ADDR"], first["MASTER_PORT"]) == ("localhost", "29511")
    assert (first["TORCHELASTIC_RUN_ID"], first["ROLE_NAME"]) == ("mine", "trainer")
    assert first["TORCHELASTIC_MAX_RESTARTS"] == "4"


def test_a_flag_beats_our_variable_which_beats_torchruns():
    theirs = {"PET_NPROC_PER_NODE": "2"}
    both = {**theirs, "STANDFAST_NPROC_PER_NODE": "3"}
    assert len(variables()) == 1
    assert len(variables(env=theirs)) == 2
    assert len(variables(env=both)) == 3
    assert len(variables("-n4", env=both)) == 4
    assert len(variables("-n", "auto")) == len(os.sched_getaffinity(0))


def test_a_fault_can_come_from_a_variable():
    env = {"STANDFAST_INJECT": "kill:rank=1,step=2", "STANDFAST_SPARES": "0"}
    outcome = run(PROTECTED, env=env).succeeded()
    assert [(event["rank"], event["warm"]) for event in outcome.events("replaced")] == [(1, False)]


@pytest.mark.parametrize(
    "arguments",
    [
        ["-n", "9", "--help", "--version", "--events=x", "-m"],
        ["--", "a", "--", "++", "run", "bench"],
        ["", "two words", "[a,b]", '"quoted"', "-1", "-", "$HOME"],
    ],
)
@pytest.mark.parametrize("separator", [[], ["--"]])
def test_arguments_are_passed_on_untouched(separator, arguments):
    outcome = run(*separator, *PRINT_ARGUMENTS, *arguments, ranks=1).succeeded()
    assert outcome.stdout == "".join(f"<{word}>" for word in arguments) + "\n"


@pytest.mark.parametrize("name", ["run", "bench"])
def test_a_program_may_have_the_name_of_a_subcommand(tmp_path, name):
    (tmp_path / name).symlink_to("/bin/echo")
    outcome = run(name, "it", "ran", ranks=1, env={"PATH": str(tmp_path)})
    assert outcome.succeeded().stdout == "it ran\n"


def test_python_scripts_and_modules(tmp_path):
    script = tmp_path / "show.py"
    script.write_text("#!/bin/echo\nimport json, sys; print(json.dumps(sys.argv[1:]))")
    script.chmod(0o755)
    env = {"STANDFAST_PYTHON": sys.executable, "PYTHONPATH": str(tmp_path)}
    for program in ([script], ["-m", "show"]):
        outcome = run(*program, "-m", "x", ranks=1, env=env).succeeded()
        assert json.loads(outcome.stdout) == ["-m", "x"]
    assert run("--no-python", script, ranks=1, env=env).succeeded().stdout == f"{script}\n"


def test_output_comes_in_whole_lines_on_its_own_stream():
    script = """
        i=0; while [ $i -lt 300 ]; do printf "$RANK "; printf "$i"; echo; i=$((i + 1)); done
        head -c 200000 /dev/zero | tr '\\0' $RANK >&2"""
    outcome = run("sh", "-c", script).succeeded()
    lines = outcome.stdout.splitlines()
    for rank in "0123":
        assert [line for line in lines if line[0] == rank] == [f"{rank} {i}" for i in range(300)]
    assert sorted(outcome.stderr.splitlines()) == [rank * 200_000 for rank in "0123"]


def test_a_line_past_the_limit_is_passed_on_before_its_end():
    script = "head -c 1100000 /dev/zero; until [ -e end ]; do sleep .01; done; echo"
    with Job("sh", "-c", script, ranks=1, stdout=subprocess.PIPE) as job:
        early = job.launcher.stdout.read(1 << 20)
        job.open_gate("end")
        assert early + job.launcher.stdout.read() == bytes(1_100_000) + b"\n"
        job.finish().succeeded()


def test_the_last_output_is_not_lost_in_a_large_pipe():
    script = """if True:
        import fcntl, os
        fcntl.fcntl(1, fcntl.F_SETPIPE_SZ, 1 << 20)
        os.write(1, b"line\\n" * 200_000)
    """
    with Job(sys.executable, "-c", script, ranks=1, stdout=subprocess.PIPE) as job:
        job.events("exit")
        assert len(job.launcher.stdout.read()) == 1_000_000
        job.finish().succeeded()


def test_a_job_runs_with_its_standard_streams_closed():
    outcome = run(HEALTHY, "pipelined", via=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    assert outcome.succeeded().events("exit")


@pytest.mark.parametrize(
    ("script", "status", "account"),
    [
        ("[ $RANK != 1 ] || exit 7", 7, "exited with status 7"),
        ("[ $RANK != 1 ] || kill -TERM $$", 143, "was killed by SIGTERM"),
    ],
)
def test_the_status_is_that_of_the_rank_that_failed(script, status, account):
    outcome = run("sh", "-c", script)
    assert outcome.status == outcome.events("exit")[0]["status"] == status
    assert outcome.stderr.endswith(f"the job failed: {name_of(outcome, 1)} {account}\n")


def test_a_variable_that_a_wrapper_drops_is_named():
    outcome = run("env", "-u", "STANDFAST_HEARTBEAT_TIMEOUT", HEALTHY, ranks=1)
    assert outcome.status != 0 and "STANDFAST_HEARTBEAT_TIMEOUT has not come" in outcome.stderr


def test_a_program_that_the_kernel_cannot_run(tmp_path):
    program = tmp_path / "orphan"
    program.write_text("#!/no/such/interpreter\n")
    program.chmod(0o755)
    outcome = run(program, ranks=1)
    assert outcome.status == 126
    assert f"did not start: cannot run '{program}'" in outcome.stderr.splitlines()[-1]


def test_a_full_disk_for_the_events_does_not_end_the_job():
    outcome = run("true", flags=["--events", "/dev/full"]).succeeded()
    assert outcome.stderr.startswith("standfast: warning: the events file ends here")


@pytest.mark.parametrize(
    ("line", "clue"),
    [
        ("", "no command"),
        ("walk", "walk"),
        ("run", "needs a program"),
        ("run -n 2", "needs a program"),
        ("run -n", "--nproc-per-node"),
        ("run no-such-program", "cannot run 'no-such-program': no such program"),
        ("run ./missing", "cannot run './missing': no such file"),
        ("run missing.py", "cannot run 'missing.py': no such file"),
        ("run -m no_such_module", "no such Python module"),
        ("run /etc/passwd", "not an executable file"),
        ("run /", "not an executable file"),
        ("run --bogus true", "no flag --bogus"),
        ("run -n 2 -x true", "no flag -x"),
        ("run -n 0 true", "not '0'"),
        ("run -n -1 true", "not '-1'"),
        ("run -n 2.5 true", "not '2.5'"),
        ("run -n 99999999999999999999 true", "from 1 to 512"),
        ("run -n 513 true", "from 1 to 512, not '513'"),
        ("run -n 512 true : true", "a job has at most 512 ranks, not 513"),
        ("run --nnodes 2:1025 true", "from 2 to 1024, not '1025'"),
        ("run --spares 65 true", "--spares takes a whole number from 0 to 64"),
        ("run --serve localhost true", "--serve takes PORT or HOST:PORT"),
        ("run --serve [::1] true", "--serve takes PORT or HOST:PORT"),
        ("run --serve 65536 true", "the port of --serve"),
        ("run --serve http://localhost:1 true", "HOST:PORT"),
        ("run --spares many true", "--spares"),
        ("run --max-restarts=-1 true", "--max-restarts"),
        ("run --master-port 65536 true", "--master-port"),
        ("run --timeout soon true", "'soon' is not a time"),
        ("run --timeout nan true", "'nan' is not a time"),
        ("run --heartbeat-timeout 1ms true", "at least 100 ms"),
        ("run --nnodes 2 true", "needs --rdzv-endpoint or --master-addr"),
        ("run --nnodes 2: true", "N or MIN:MAX"),
        ("run --nnodes 2 --rdzv-endpoint 127.0.0.1:1:2 true", "HOST:PORT"),
        ("run --nnodes 3:2 true", "--nnodes takes a whole number from 3"),
        ("run --nnodes 2 --node-rank 2 true", "--node-rank takes a whole number from 0 to 1"),
        ("run --nnodes 2 --rdzv-endpoint localhost:http true", "the port of --rdzv-endpoint"),
        ("run --nnodes 2 --rdzv-endpoint tcp://localhost:1 true", "HOST:PORT"),
        ("run --nnodes 2 --rdzv-endpoint [::1 true", "HOST:PORT"),
        ("run --nnodes 2 --rdzv-endpoint [[127.0.0.1]:1 true", "HOST:PORT"),
        ("run --nnodes 2 --rdzv-endpoint localhost:0 true", "port 0"),
        ("run --nnodes 2 --transport shm true", "one host"),
        ("run --ranks 0,1,0 true", "names rank 0 twice"),
        ("run -n 3 --ranks 0-1 true", "names 2 ranks, and -n is 3"),
        ("run --tls-cert c true", "go together"),
        ("run true :", "a program must follow"),
        ("run true : --spares 1 true", "--spares cannot follow"),
        ("run --transport pigeon true", "'pigeon'"),
        ("run --fail-fast=perhaps true", "--fail-fast"),
        ("run --events /no/such/folder/events true", "cannot write events"),
        ("run --checkpoint-dir /etc/passwd true", "it is not a folder"),
        ("run --checkpoint-every 1k true", "--checkpoint-every takes a whole number"),
        ("run --checkpoint-keep 0 true", "--checkpoint-keep takes a whole number from 1"),
        ("run --verify-every=-1 true", "--verify-every takes a whole number"),
        ("run -n 2 --min-ranks 3 true", "--min-ranks takes a whole number from 1 to 2"),
        ("run --grace never true", "'never' is not a time"),
        ("run --inject flip:rank=0,at=repair true", "only at=idle or at=update"),
        ("run -n 2 --inject kill:rank=2 true", "no rank 2"),
    ],
)
def test_a_mistake_gets_one_clear_line(tmp_path, line, clue):
    done = subprocess.run(
        [COMMAND, *line.split()],
        env={**os.environ, "STANDFAST_PYTHON": sys.executable},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    (complaint,) = done.stderr.splitlines()
    assert complaint.startswith("standfast: ")
    assert clue in complaint
    assert (done.returncode, done.stdout) == (2, "")
