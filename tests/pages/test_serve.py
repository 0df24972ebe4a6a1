"""`standfast status --serve`: its metrics, its page, and what it refuses."""

import contextlib
import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import uuid

import pytest
from markup import GARBLED, MARKUP, MENDED, stayed_text
from real_jobs import BUILD, COMMAND, DEADLINE, FAULTY, PROTECTED, Job, send, until
from steering import PACED, STEPS, unique_name

PROMTOOL = BUILD / "prometheus/usr/bin/promtool"
ESCAPED = MARKUP.replace("\\", "\\\\").replace('"', '\\"')


class Server:
    def __init__(self, process):
        self.process = process
        line = process.stderr.readline()
        found = re.fullmatch(r"standfast: the job's status is at (http://127.0.0.1:(\d+)/)\n", line)
        assert found, line
        self.url, self.port = found[1], int(found[2])

    def ask(self, path, method="GET", **options):
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE)
        with contextlib.closing(client):
            client.request(method, path, **options)
            reply = client.getresponse()
            return reply.status, reply.read().decode()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), DEADLINE)

    def metrics(self):
        lines = self.ask("/metrics")[1].split("\n")[:-1]
        samples = (line.rpartition(" ") for line in lines if not line.startswith("#"))
        return {name.removeprefix("standfast_"): float(value) for name, _, value in samples}

    def check_metrics(self):
        text = self.ask("/metrics")[1]
        tool = shutil.which(PROMTOOL)
        assert tool, "there is no promtool: run `make test-tools`"
        subprocess.run([tool, "check", "metrics"], input=text.encode(), check=True)


def serve_words(job, address="0"):
    return [COMMAND, "status", "--serve", address, "--name", job.events("job")[0]["id"]]


@contextlib.contextmanager
def serving(job):
    with subprocess.Popen(serve_words(job), stderr=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


def test_a_job_serves_its_own_page_until_it_ends():
    with Job(FAULTY, "scattered", flags=["--serve", "0"]) as job:
        job.reported("placed")
        url = job.until(
            lambda seen: re.search(r"status is at (http://127.0.0.1:\d+/)", seen.stderr)
        )[1]
        with contextlib.closing(http.client.HTTPConnection(url[7:-1], timeout=DEADLINE)) as client:
            client.request("GET", "/status.json")
            assert json.load(client.getresponse())["id"] == job.events("job")[0]["id"]
        for gate in ("start", "come"):
            job.open_gate(gate)
        job.finish().succeeded()


@pytest.fixture(scope="module")
def stuck():
    """Ranks that wait for rank 1, and their server."""
    with Job(FAULTY, "scattered", flags=["--name", MARKUP]) as job:
        job.reported("placed")
        job.open_gate("start")
        with serving(job) as server:
            yield job, server


def release(job, steps):
    for step in range(steps):
        job.open_gate(f"go{step}")


def test_the_metrics_and_the_page_follow_a_job_to_its_end(browser):
    name = unique_name()
    options = {"flags": ["--name", name, "--spares", 1], "inject": ["kill:rank=2,step=3"]}
    with Job(PROTECTED, *PACED, **options) as job, serving(job) as server:
        release(job, 2)
        browser.open(server.url)
        before = {"Step": "2", "Ranks": "4", "Hosts": "1", "Spares": "1", "Faults": "0"}
        browser.until(lambda: before.items() <= browser.tiles().items())
        assert browser.each("h1, #phase") == [name, "looping"]

        release(job, 6)
        after = {"Step": "6", "Faults": "1", "Repairs": "1"}
        browser.until(lambda: after.items() <= browser.tiles().items())
        assert browser.tiles()["Useful time"].endswith("%")
        assert "was killed by SIGKILL" in browser.each("#faults li")[0]
        assert browser.rows("ranks")[2][2] == str(job.events("replaced")[0]["pid"])
        assert browser.errors == []
        assert all(url.startswith((server.url, "data:")) for url in browser.requests)

        server.check_metrics()
        metrics = server.metrics()
        expected = {"up": 1, "step": 6, "ranks": 4, "faults_total": 1, "repairs_total": 1}
        assert expected.items() <= metrics.items()
        assert metrics['phase{phase="looping"}'] == 1
        assert metrics['rank_operations_total{rank="1"}'] > 0
        assert 0 <= metrics["useful_ratio"] <= 1

        release(job, STEPS)
        job.finish().succeeded()
        assert server.process.wait(DEADLINE) == 0
        assert server.process.stderr.read() == ""
        browser.until(lambda: "may have ended" in browser.each("#trouble")[0])


def test_the_page_says_who_waits_for_whom_and_keeps_names_as_text(browser, stuck):
    browser.open(stuck[1].url)
    wait = re.compile(r"rank 0 waits for ranks 1-3 in barrier")
    browser.until(lambda: any(map(wait.match, browser.each("#waits li"))))
    assert "1" in browser.each("#map .blamed")
    assert browser.each("h1") == [MARKUP]
    assert stayed_text(browser)


def test_every_text_of_the_page_stays_text(browser, stuck):
    job, text = json.loads(stuck[1].ask("/status.json")[1]), MARKUP + "\nmore"
    job["hosts"][0]["name"] = job["ranks"][0]["host"] = job["ranks"][0]["activity"] = text
    job["ranks"][0]["quiet_seconds"] = 0
    job["last_faults"] = [text]
    job["waits"] = [{"ranks": [0], "awaited": [1], "operation": text}]
    job["stragglers"] = [{"rank": 1, "share": 0.25, "seconds_per_step": 0.03}]
    browser.open(stuck[1].url)
    shown = browser.evaluate(
        f"showJob({json.dumps(job)}); "
        "[document.querySelector('main').textContent, document.images.length]"
    )
    assert (shown[0].count(text), shown[1]) == (5, 0)
    assert "rank 1 keeps the others waiting for 25.0% of the time, 30 ms a step" in shown[0]


def test_a_name_stays_one_label(stuck):
    job, server = stuck
    server.check_metrics()
    assert f'job_info{{name="{ESCAPED}",id="{job.events("job")[0]["id"]}"}}' in server.metrics()


def test_a_host_name_of_two_lines_stays_text(browser):
    if subprocess.run(["unshare", "--uts", "true"], capture_output=True, check=False).returncode:
        pytest.skip("this user cannot name a host")
    rename = "import os, socket, sys; socket.sethostname(os.fsencode(sys.argv[1])); "
    rename += "os.execv(sys.argv[2], sys.argv[2:])"
    via = ["unshare", "--uts", sys.executable, "-c", rename, GARBLED + "\nx"]
    with Job(FAULTY, "late", "victim=0", ranks=1, via=via) as job, serving(job) as server:
        server.check_metrics()
        assert any(f'host="{ESCAPED}\ufffd\ufffd\\nx"' in name for name in server.metrics())
        browser.open(server.url)
        assert browser.until(lambda: browser.rows("hosts"))[0][0] == MENDED + "\nx"
        assert stayed_text(browser)


def test_clients_share_one_look(stuck):
    # The time for which a rank has been quiet is another in each look.
    looks = [stuck[1].ask("/status.json") for _ in range(20)]
    assert len(set(looks)) < len(looks)
    until(lambda: stuck[1].ask("/status.json") != looks[-1])
    assert all(rank["stack"] is None for rank in json.loads(looks[0][1])["ranks"])


@pytest.mark.parametrize("method", ["POST", "PUT", "DELETE", "PATCH", "OPTIONS"])
def test_other_methods_are_refused(stuck, method):
    head = f"{method} /metrics HTTP/1.1\r\nHost: localhost\r\nContent-Length: 50000\r\n\r\n"
    with stuck[1].connect() as client:
        client.sendall(head.encode() + b"x" * 50_000)
        assert client.recv(12) == b"HTTP/1.1 405"


def test_paths(stuck):
    assert stuck[1].ask("/metrics", "HEAD") == (200, "")
    assert stuck[1].ask("/status.json?x=1")[0] == 200
    assert stuck[1].ask("/../README.md")[0] == 404
    assert stuck[1].ask("/", headers={"Range": "bytes=0-,0-,0-"}) == stuck[1].ask("/")


def test_only_the_names_of_loopback_are_answered(stuck):
    for host in ("localhost", "LOCALHOST:8000", "127.0.0.1:1", "[::1]:9400"):
        assert stuck[1].ask("/status.json", headers={"Host": host})[0] == 200
    for host in ("example.test", "localhost.example.test:80", "127.0.0.1.example.test", "[x"):
        assert stuck[1].ask("/status.json", headers={"Host": host})[0] == 403


def test_long_garbled_and_unfinished_requests_hold_up_nobody(stuck):
    server = stuck[1]
    with server.connect() as idle:
        idle.sendall(b"GET / HT")
        assert server.ask("/", headers={"Cookie": "x" * 20_000})[0] == 200
        assert server.ask("/", headers={"Cookie": "x" * 40_000})[0] == 431
        with server.connect() as garbled:
            garbled.sendall(b"\xff\x00 \r\n\r\n")
            assert garbled.recv(12) == b"HTTP/1.1 400"
        assert idle.recv(1) == b""


def test_a_stopped_agent_is_down_but_has_not_left():
    with Job(FAULTY, "late", "victim=0", ranks=1) as job, serving(job) as server:
        send(job.agent(), signal.SIGSTOP)
        until(lambda: server.metrics() == {"up": 0})
        assert server.ask("/status.json")[0] == 503
        send(job.agent(), signal.SIGCONT)
        until(lambda: server.metrics()["up"] == 1)


def refusal(words):
    done = subprocess.run(words, capture_output=True, text=True, timeout=DEADLINE, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    return done.stderr


def test_what_cannot_be_served_is_named(stuck):
    job, server = stuck
    assert "Address already in use" in refusal(serve_words(job, str(server.port)))
    for address in ("", "70000", "127.0.0.1", "::1", ":0", "127.0.0.1:0,127.0.0.1:0"):
        assert "--serve" in refusal(serve_words(job, address))
    assert "--watch" in refusal([*serve_words(job), "--watch"])
    assert "no running job" in refusal([*serve_words(job)[:-1], uuid.uuid4().hex])
