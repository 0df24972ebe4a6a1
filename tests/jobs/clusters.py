"""Starts several agents as one job, each a host of its own."""

import atexit
import contextlib
import functools
import itertools
import signal
import socket

from python_jobs import Outcome
from real_jobs import Job, send

KEY = "a key for the tests, and long enough for that"


BLOCK = 250


def _bound(port):
    """A socket that holds the port, or None."""
    with contextlib.suppress(OSError):
        return socket.create_server(("127.0.0.1", port))
    return None


@functools.cache
def _own_ports():
    """A block below those that the system or a job hands out. Holding its first port claims it."""
    first, claim = next((at, held) for at in range(5000, 10000, BLOCK) if (held := _bound(at)))
    atexit.register(claim.close)
    return itertools.cycle(range(first + 1, first + BLOCK))


def free_port():
    for port in itertools.islice(_own_ports(), BLOCK):
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


def merge(outcomes):
    """As one job's: all output, the first host's status, and each event once."""
    local = ("started", "spare_ready", "injected", "replaced")
    events = [e for outcome in outcomes for e in outcome.all_events if e["event"] in local]
    events += [e for e in outcomes[0].all_events if e["event"] not in local]
    return Outcome(
        outcomes[0].status,
        "".join(outcome.stdout for outcome in outcomes),
        "".join(outcome.stderr for outcome in outcomes),
        sorted(events, key=lambda event: event["time"]),
    )


class Cluster(Job):
    """Hosts on loopback that share a folder. It stands in for a Job.

    Each of `hosts` is a number of ranks, or a list of rank numbers. Each standby has room for the
    most that a host holds. With `start=False`, the test calls `add` for each host itself.
    """

    def __init__(
        self, *program, hosts=(2, 2), standbys=0, flags=(), start=True, endpoints=None, **options
    ):
        self.program, self.options, self.shape = program, options, hosts
        self.endpoints = endpoints or f"127.0.0.1:{free_port()}"
        self.flags = flags
        self.hosts, self.lost, self.folder = [], [], None
        self._stack = contextlib.ExitStack()
        for node in [*range(len(hosts)), *[None] * standbys] if start else []:
            self.add(node)

    def add(self, node, *flags, program=None, endpoints=None, env=None, **options):
        """Starts the host with this node rank, or a standby for None."""
        sizes = [held if isinstance(held, int) else len(held) for held in self.shape]
        place = ["--standby"] if node is None else ["--nnodes", len(sizes), "--node-rank", node]
        if node is not None and not isinstance(self.shape[node], int):
            place += ["--ranks", ",".join(map(str, self.shape[node]))]
        options = {**self.options, **options}
        options["env"] = {"STANDFAST_KEY": KEY, **options.get("env", {}), **(env or {})}
        host = Job(
            *(program or self.program),
            ranks=max(sizes) if node is None else sizes[node],
            flags=["--rdzv-endpoint", endpoints or self.endpoints, *place, *self.flags, *flags],
            folder=self.folder,
            **options,
        )
        self.folder = host.folder
        self.hosts.append(self._stack.enter_context(host))
        return host

    def __exit__(self, *_):
        self._stack.close()

    def living(self):
        return [host for host in self.hosts if host not in self.lost]

    def processes(self):
        return [pid for host in self.hosts for pid in host.processes()]

    def signal_host(self, host, number):
        """To all its processes, as at one moment. The host then counts as lost."""
        self.lost.append(host)
        # The launcher comes last: its end would wake the agent, which would take its leave.
        pids = sorted(host.processes(), key=lambda pid: pid == host.launcher.pid)
        for each in (signal.SIGSTOP, number):
            for pid in pids:
                send(pid, each)

    def kill(self, host):
        self.signal_host(host, signal.SIGKILL)

    def assembled(self):
        """Waits until every living host knows of all the others."""
        for host in self.living():
            agents = {other.agent() for other in self.living()}
            host.until(lambda seen, a=agents: a <= {e["agent"] for e in seen.events("host_joined")})

    def advance(self, step):
        """Lets a paced job run until rank 0 waits in this step."""
        self.release(step)
        self.until(lambda seen: any(report["value"] == step for report in seen.reports("waiting")))

    def release(self, steps):
        for step in range(steps):
            self.open_gate(f"go{step}")

    def so_far(self):
        return merge([host.so_far() for host in self.living() + self.lost])

    def finish(self):
        """Waits for the living hosts, which must all end alike."""
        outcomes = [host.finish() for host in self.living()]
        merged = merge(outcomes + [host.so_far() for host in self.lost])
        assert len({outcome.status for outcome in outcomes}) == 1, merged.stderr
        return merged


def run_on_hosts(*program, **options):
    with Cluster(*program, **options) as cluster:
        return cluster.finish()
