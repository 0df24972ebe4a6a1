"""`make soak`: a long run under random faults, and what kills cost in throughput.

STANDFAST_TEST_MINUTES sets the length of the first, and STANDFAST_TEST_SEEDS its seed.
"""

import collections
import json
import os
import random
import re
import signal
import time

from clusters import Cluster
from networks import Network, needs_root
from real_jobs import PROTECTED, Job, proc, send, until
from steering import unique_name
from watching import ask

pytestmark = needs_root

MINUTES = float(os.environ.get("STANDFAST_TEST_MINUTES", "20"))
SEED = int(os.environ.get("STANDFAST_TEST_SEEDS", "1"))
SHAPE = (2, 2, 2)
STATE = ("count=20000", "groups=1")
FAULTS = ("kill", "freeze", "link reset", "host loss", "controller loss")
MOST_GROWTH = {"KiB": 4096, "descriptors": 8}


class Soak:
    """Three hosts and a standby, each in a namespace. A lost host comes back as a standby."""

    def __init__(self, network, step_ms):
        self._network, self._name = network, unique_name()
        self.cluster = Cluster(
            *(PROTECTED, "soak", f"steps={2**31 - 1}", f"pace={step_ms}", *STATE),
            hosts=SHAPE,
            flags=["--name", self._name, "--heartbeat-timeout", 2],
            endpoints=",".join(network.endpoint(host) for host in range(4)),
            start=False,
        )
        self._hosts = [
            self.cluster.add(host if host < 3 else None, via=network.inside(host))
            for host in range(4)
        ]
        self._agents = [host.agent() for host in self._hosts]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.cluster.__exit__()

    def status(self):
        done = ask("status", self._name, "--json", via=self._network.inside(0))
        return json.loads(done.stdout) if done.returncode == 0 else None

    def await_health(self):
        """Until all hosts are there, and all ranks have then made some steps."""
        first = None

        def look():
            nonlocal first
            time.sleep(0.05)
            seen = self.status()
            agents = [host["agent"] for host in seen["hosts"] if host["answered"]] if seen else []
            if sorted(agents) != sorted(self._agents) or seen["phase"] != "looping":
                first = None
                return None
            steps = [rank["step"] or 0 for rank in seen["ranks"]]
            first = first or max(steps)
            return seen if min(steps) > first + 3 else None

        return until(look, lambda: f"{self.status()}\n{self.cluster.so_far().stderr[-4000:]}")

    def strike(self, fault, seen, chance, spared=()):
        """Returns whether it had a victim. Processes that are `spared` live on."""
        if fault in ("kill", "freeze"):
            victim = chance.choice([r["pid"] for r in seen["ranks"] if r["pid"] not in spared])
            send(victim, signal.SIGKILL if fault == "kill" else signal.SIGSTOP)
            return True
        if fault == "link reset":
            return self._network.reset_links(chance.randrange(4)) > 0
        victims = [
            self._agents.index(host["agent"])
            for host in seen["hosts"]
            if host["controller"] == (fault == "controller loss") and host["agent"] not in spared
        ]
        if victims:
            self._replace_host(chance.choice(victims))
        return bool(victims)

    def _replace_host(self, host):
        self.cluster.kill(self._hosts[host])
        until(lambda: not self._hosts[host].processes())
        self._hosts[host] = self.cluster.add(None, via=self._network.inside(host))
        self._agents[host] = self._hosts[host].agent()

    def finish(self):
        """Checks the bits against those of a clean run on one host, and returns the steps."""
        self.cluster.open_gate("stop")
        outcome = self.cluster.finish().succeeded()
        (last,) = set(outcome.by_rank("last").values())
        with Job(PROTECTED, "soak", f"steps={last + 1}", *STATE, ranks=sum(SHAPE)) as clean:
            clean.launcher.wait(60 * MINUTES)
            assert outcome.by_rank("bits") == clean.finish().succeeded().by_rank("bits")
        assert len(outcome.by_rank("bits")) == sum(SHAPE)
        return last + 1


def footprint(pid):
    memory = sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s+(\d+)", proc(pid, "status"))))
    return {"KiB": memory, "descriptors": len(os.listdir(f"/proc/{pid}/fd"))}


def check_flat(name, samples):
    """Compares the peaks of the first and the last quarter."""
    quarter = len(samples) // 4
    for unit, allowed in MOST_GROWTH.items():
        values = [sample[unit] for sample in samples]
        parts = [values[at * quarter : (at + 1) * quarter] for at in range(3)] + [values[-quarter:]]
        print(f"{name}, {unit} by quarter:", ", ".join(f"{min(p)} to {max(p)}" for p in parts))
        assert max(parts[-1]) <= max(parts[0]) + allowed


def test_random_faults_leave_the_bits_and_the_footprint_as_they_were():
    chance, made = random.Random(SEED), collections.Counter()
    samples = collections.defaultdict(list)
    with Network(4) as network, Soak(network, step_ms=50) as soak:
        seen = soak.await_health()
        # A leak shows only in a process that lives long, so two are spared in the first half.
        elders = {"an old agent": seen["hosts"][2]["agent"], "an old rank": seen["ranks"][5]["pid"]}
        began = time.monotonic()
        while (share := (time.monotonic() - began) / (60 * MINUTES)) < 1:
            elders = elders if share < 0.5 else {}
            for name, pid in elders.items():
                samples[name].append(footprint(pid))
            samples["all agents"] += [footprint(host["agent"]) for host in seen["hosts"]]
            samples["all ranks"] += [footprint(rank["pid"]) for rank in seen["ranks"]]
            time.sleep(chance.uniform(0.5, 3))
            while not soak.strike(fault := chance.choice(FAULTS), seen, chance, elders.values()):
                pass
            made[fault] += 1
            seen = soak.await_health()
        steps = soak.finish()
    print(f"\n{steps} steps with the clean run's bits, and {made.total()} faults: {dict(made)}")
    print(f"`status` counted {seen['faults']} lost ranks and {seen['repairs']} repairs")
    assert set(made) == set(FAULTS)
    for name, each in samples.items():
        check_flat(name, each)


def steps_a_second(kills):
    """Over a minute."""
    chance = random.Random(SEED)
    with Network(4) as network, Soak(network, step_ms=50) as soak:
        first = seen = soak.await_health()
        began = time.monotonic()
        for turn in range(4):
            if kills:
                soak.strike("kill", seen, chance)
            time.sleep(began + 15 * (turn + 1) - time.monotonic())
            seen = until(soak.status)
        rate = (seen["step"] - first["step"]) / (time.monotonic() - began)
        assert seen["repairs"] == (4 if kills else 0)
        soak.finish()
    return rate


def test_a_kill_every_15_s_leaves_95_percent_of_the_throughput():
    clean, struck = steps_a_second(kills=False), steps_a_second(kills=True)
    print(f"\n{clean:.2f} steps a second, and {struck:.2f} with kills: {struck / clean:.1%}")
    assert struck >= 0.95 * clean
