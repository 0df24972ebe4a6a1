"""Hosts find each other, in any order, and strangers stay out."""

import itertools
import random
import socket
import subprocess

import pytest
from clusters import KEY, Cluster, free_port, run_on_hosts
from real_jobs import COMMAND, DEADLINE, HEALTHY, PROTECTED, QUICK_HEARTBEAT, Job, run, until

PLACE = "echo $RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $GROUP_RANK $GROUP_WORLD_SIZE"
SAY_PLACE = ("sh", "-c", PLACE)
ENV = {"STANDFAST_KEY": KEY}


def lines(outcome):
    return sorted(outcome.succeeded().stdout.splitlines())


def port_of(cluster):
    return int(cluster.endpoints.rpartition(":")[2])


def connect(port):
    """Waits until something listens there."""

    def attempt():
        try:
            return socket.create_connection(("127.0.0.1", port))
        except ConnectionRefusedError:
            return None

    return until(attempt)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_hosts_start_in_any_order(order):
    with Cluster(*SAY_PLACE, hosts=(1, 2, 1), start=False) as cluster:
        for node in order[:-1]:
            cluster.add(node)
            connect(port_of(cluster)).close()
        cluster.add(order[-1])
        assert lines(cluster.finish()) == [
            "0 0 4 1 0 3",
            "1 0 4 2 1 3",
            "2 1 4 2 1 3",
            "3 0 4 1 2 3",
        ]


@pytest.mark.parametrize(
    "flags",
    [
        "--nnodes=2 --rdzv_backend=c10d --rdzv_endpoint=localhost:{port} --rdzv_id=7",
        "--nnodes 2:2 --master-addr 127.0.0.1 --master-port {port} --node-rank {node}",
        "--nnodes 2 --master-addr ::1 --rdzv-id job",
        "--nnodes 2 --rdzv-endpoint [::1]:{port}",
    ],
)
def test_torchruns_flags(flags):
    port, script = free_port(), "echo $RANK $MASTER_ADDR:$MASTER_PORT $STANDFAST_JOB_ID"

    def host(node):
        return Job(
            "sh", "-c", script, ranks=1, flags=flags.format(node=node, port=port).split(), env=ENV
        )

    with host(1) as second, host(0) as first:
        (one,), (other,) = lines(first.finish()), lines(second.finish())
    assert {one[0], other[0]} == {"0", "1"} and one[1:] == other[1:]
    assert f":{port} " not in one


def test_half_the_hosts_come_by_ipv4_and_half_by_ipv6():
    port = free_port()
    with Cluster(HEALTHY, "pipelined", hosts=(1, 1, 1, 1), start=False) as cluster:
        for node in range(4):
            cluster.add(node, endpoints=f"{('127.0.0.1', '[::1]')[node % 2]}:{port}")
        assert len(cluster.finish().succeeded().by_rank("done")) == 4


def test_ranks_are_numbered_namespace_by_namespace():
    program = ("sh", "-c", "echo a $RANK", ":", "-n", 2, "sh", "-c", "echo b $RANK")
    outcome = run_on_hosts(*program, hosts=(1, 1))
    assert lines(outcome) == ["a 0", "a 1", "b 2", "b 3", "b 4", "b 5"]


def test_a_colon_after_two_dashes_is_an_argument():
    assert run("--", "echo", "a", ":", "b", ranks=1).stdout == "a : b\n"


def test_ranks_that_two_hosts_name_are_refused_on_both():
    outcome = run_on_hosts("true", hosts=([0, 1], [1, 2]))
    assert outcome.status == 2 and outcome.stderr.count("both name rank 1") == 2


def test_all_hosts_exit_with_the_status_of_the_rank_that_failed():
    outcome = run_on_hosts("sh", "-c", "exit $((RANK == 3 ? 7 : 0))")
    assert outcome.status == 7 and outcome.stderr.count("the job failed: rank 3 ") == 2


@pytest.mark.parametrize("rank", range(3))
def test_fail_fast_ends_every_host_for_the_same_reason(rank):
    script = f"[ $RANK = {rank} ] && exit 7; exec sleep 600"
    flags = ["--fail-fast", "--heartbeat-timeout", 100]
    outcome = run_on_hosts("sh", "-c", script, hosts=(1, 1, 1), flags=flags)
    assert outcome.status == 1 and outcome.stderr.count(f"the job failed: rank {rank} ") == 3


def test_hosts_that_are_given_one_events_file_lose_none_of_their_events(tmp_path):
    run_on_hosts("true", hosts=(1, 1, 1), flags=["--events", tmp_path / "events"]).succeeded()
    assert [file.read_text().count('"started"') for file in tmp_path.iterdir()] == [1, 1, 1]


def test_a_host_that_never_comes_is_missed_by_the_deadline():
    with Cluster("true", hosts=(1, 1, 1), flags=["--join-timeout", 1], start=False) as cluster:
        cluster.add(0)
        outcome = cluster.finish()
    assert outcome.status == 2
    assert "did not start within 1 s: 1 of 3 hosts came" in outcome.stderr
    assert "(node rank 0)" in outcome.stderr


def test_a_joiner_that_is_killed_while_it_waits_is_in_no_view():
    with Cluster(*SAY_PLACE, hosts=(1, 1, 1), flags=QUICK_HEARTBEAT, start=False) as cluster:
        cluster.add(0)
        connect(port_of(cluster)).close()
        doomed = cluster.add(1)
        sockets = ["ss", "-Htn", "state", "established", f"dport = :{port_of(cluster)}"]
        until(lambda: subprocess.check_output(sockets))
        agent = doomed.agent()
        cluster.kill(doomed)
        cluster.add(2)
        cluster.add(1)
        outcome = cluster.finish()
    assert len(lines(outcome)) == 3 and outcome.events("fault") == []
    assert agent not in [event["agent"] for event in outcome.events("host_joined")]


@pytest.fixture
def running():
    """A job that stands in its second step, and must end well whatever the test has done."""
    with Cluster(PROTECTED, "paced", flags=QUICK_HEARTBEAT) as cluster:
        cluster.advance(1)
        yield cluster
        cluster.release(8)
        outcome = cluster.finish().succeeded()
        assert outcome.events("fault") == outcome.events("host_lost") == []


def stranger(cluster, *flags, program=PROTECTED, key=KEY):
    words = [COMMAND, "run", "--nnodes", 2, "--rdzv-endpoint", cluster.endpoints, *flags, program]
    done = subprocess.run(
        [str(word) for word in words],
        env={"STANDFAST_KEY": key},
        capture_output=True,
        text=True,
        timeout=DEADLINE,
        check=False,
    )
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("flags", "options", "word"),
    [
        ((), {"key": "another key, just as long"}, "key"),
        (("--rdzv-id", "other"), {}, "job"),
        ((), {"program": HEALTHY}, "job"),
    ],
)
def test_a_stranger_is_refused_and_both_sides_say_why(running, flags, options, word):
    assert word in stranger(running, *flags, **options).partition("failed:")[2]
    warnings = running.until(
        lambda seen: [e for host in running.hosts for e in host.so_far().events("warning")]
    )
    assert word in warnings[0]["text"]


def test_many_strangers_do_not_fill_the_log(running):
    for _ in range(16):
        stranger(running, key="another key, just as long")
    running.until(lambda seen: "16 callers so far" in seen.stderr)
    assert running.so_far().stderr.count(" away: ") <= 10


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--nnodes", 3), "its --nnodes is 3, and the job's is 2"),
        (("--node-rank", 1), "node rank 1 is held by host"),
        ((), "it runs `protected`, and the job runs `protected paced`"),
        (("--standby", "--encrypt"), "the job runs without"),
    ],
)
def test_a_host_that_does_not_fit_is_refused(running, flags, complaint):
    assert complaint in stranger(running, *flags)


def test_strays_go_unnoticed(running):
    junk = random.Random(1)
    strays = [connect(port_of(running)) for _ in range(40)]
    for stray in strays[:20]:
        stray.sendall(junk.randbytes(junk.choice([1, 30, 5000])))
    running.add(None)
    running.assembled()
    running.advance(3)
    assert running.so_far().events("warning") == []
    for stray in strays:
        stray.close()


def test_two_jobs_at_once_need_no_ports_or_names_chosen():
    def host(job):
        flags = ["--nnodes", 2, "--master-addr", "localhost"]
        return Job("sh", "-c", f"echo {job} $RANK", ranks=1, flags=flags, env=ENV)

    with host("a") as a0, host("b") as b0, host("b") as b1, host("a") as a1:
        said = [line for job in (a0, a1, b0, b1) for line in lines(job.finish())]
    assert sorted(said) == ["a 0", "a 1", "b 0", "b 1"]


def test_a_standby_may_hold_the_first_endpoint():
    with Cluster(*SAY_PLACE, hosts=(1, 1), start=False) as cluster:
        cluster.add(None)
        connect(port_of(cluster)).close()
        cluster.add(0)
        cluster.add(1)
        assert lines(cluster.finish()) == ["0 0 2 1 0 2", "1 0 2 1 1 2"]


def test_the_start_waits_a_moment_for_the_hosts_of_a_range():
    flags = ["--nnodes", "1:2", "--heartbeat-timeout", 100]
    with Cluster(*SAY_PLACE, hosts=(1, 1), flags=flags, start=False) as cluster:
        cluster.add(0)
        connect(port_of(cluster)).close()
        cluster.add(1)
        assert lines(cluster.finish()) == ["0 0 1 1 0 1"]


def test_a_port_that_another_program_holds_is_named():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        endpoint = f"127.0.0.1:{holder.getsockname()[1]}"
        outcome = run("true", flags=["--rdzv-endpoint", endpoint, "--join-timeout", 0.5], env=ENV)
    assert outcome.status == 2 and f"listen on {endpoint}: Address already in use" in outcome.stderr


def test_a_flag_whose_value_is_empty_is_refused():
    outcome = run("true", flags=["--nnodes", ""])
    assert outcome.status == 2 and "--nnodes" in outcome.stderr and "empty" in outcome.stderr


def test_key_files_as_editors_save_them(tmp_path):
    with Cluster(HEALTHY, "pipelined", hosts=(1, 1), start=False) as cluster:
        for node, text in enumerate((f"{KEY}!", f"\ufeff{KEY}!\r\n")):
            file = tmp_path / f"key {node}"
            file.write_bytes(text.encode())
            file.chmod(0o600)
            cluster.add(node, "--key-file", file, env={"STANDFAST_KEY": f"{KEY}{node}"})
        assert len(cluster.finish().succeeded().by_rank("done")) == 2


def test_certificates_take_the_place_of_the_key(tmp_path):
    certificate, key = tmp_path / "host.pem", tmp_path / "host.key"
    words = "openssl req -x509 -nodes -newkey ed25519 -subj /CN=host -days 1 -out"
    subprocess.run([*words.split(), certificate, "-keyout", key], check=True, capture_output=True)
    flags = ["--tls-cert", certificate, "--tls-key", key, "--tls-ca", certificate, "--encrypt"]
    with Cluster(HEALTHY, "pipelined", hosts=(1, 1), flags=flags, start=False) as cluster:
        for node in range(2):
            cluster.add(node, env={"STANDFAST_KEY": f"{KEY}{node}"})
        assert len(cluster.finish().succeeded().by_rank("done")) == 2


def test_hosts_that_share_a_home_need_no_set_up(tmp_path):
    port = free_port()
    flags = ["--nnodes", 2, "--rdzv-endpoint", f"localhost:{port}"]
    options = {"ranks": 1, "flags": flags, "env": {"HOME": str(tmp_path), "XDG_CONFIG_HOME": ""}}
    with Job("true", **options) as one, Job("true", **options) as other:
        assert one.finish().status == other.finish().status == 0
    assert (tmp_path / ".config/standfast/key").stat().st_mode & 0o777 == 0o600
