"""Hosts in namespaces of their own, since every launcher listens on all addresses that it finds."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from python_jobs import Outcome
from real_jobs import send, state_of, until


def _namespace_of(pid):
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/{pid}/ns/net")
    return None


class Host:
    """A network, a name and an /etc/hosts of its own. It can reach nothing outside."""

    def __init__(self, name, folder):
        self.name, self.folder = name, folder
        self._children = []
        set_up = f"hostname {name} && mount --bind hosts /etc/hosts && ip link set lo up && echo"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "sh", "-c", f"{set_up} && exec cat"],
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"\n"
        self.pid = self._holder.pid
        self._namespace = _namespace_of(self.pid)
        assert self._namespace not in (None, _namespace_of("self"))
        self.enter = ["nsenter", f"--target={self.pid}", "--net", "--uts", "--mount"]

    def ip(self, words):
        subprocess.run([*self.enter, "ip", *words.split()], check=True)

    def start(self, *words, folder, env, **streams):
        command = [str(word) for word in (*self.enter, f"--wd={folder}", *words)]
        streams = {"stdin": subprocess.DEVNULL, **streams}
        child = subprocess.Popen(command, env=env, start_new_session=True, **streams)
        self._children.append(child)
        return child

    def processes(self):
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        here = {pid for pid in pids if _namespace_of(pid) == self._namespace}
        return {pid for pid in here - {self.pid} if state_of(pid) not in ("", "Z")}

    def close(self):
        self._holder.communicate()
        for child in self._children:
            child.wait()


class Cluster:
    """Host `a`, whose only network is loopback, or else `a`, `b` and so on, on one switch."""

    def __init__(self, folder, names):
        self.folder = folder
        self.env = {"PATH": f"{Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin"}
        self.residents = set()
        network = "127.0.1" if len(names) == 1 else "192.0.2"
        addresses = [f"{network}.{number + 1}" for number in range(len(names))]
        lines = [f"{address} {name}\n" for address, name in zip(addresses, names, strict=True)]
        (folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *lines]))
        self.hosts = [Host(name, folder) for name in names]
        if len(names) == 1:
            # With no address but 127.0.0.1, getaddrinfo finds nothing for AI_ADDRCONFIG.
            self.hosts[0].ip("address add 127.0.1.1/8 dev lo")
            return
        first = self.hosts[0]
        first.ip("link add eth0 type bridge")
        for host in self.hosts[1:]:
            first.ip(f"link add to-{host.name} type veth peer name eth0 netns {host.pid}")
            first.ip(f"link set to-{host.name} master eth0 up")
        for host, address in zip(self.hosts, addresses, strict=True):
            host.ip(f"address add {address}/24 dev eth0")
            host.ip("link set eth0 up")

    def processes(self):
        return set().union(*(host.processes() for host in self.hosts)) - self.residents

    def sweep(self):
        """Ends what a failed test has left."""
        while left := self.processes():
            for pid in left:
                send(pid, signal.SIGKILL)

    def close(self):
        self.residents = set()
        self.sweep()
        for host in self.hosts:
            host.close()


class Launch:
    """One job: the commands that start it, and all that they print."""

    def __init__(self, cluster, folder, **settings):
        folder.mkdir(exist_ok=True)
        self.cluster, self.folder = cluster, folder
        self.commands = []
        home = str(cluster.folder)
        self._env = {"HOME": home, "TMPDIR": home, **cluster.env}
        self._env |= {f"STANDFAST_{name.upper()}": str(value) for name, value in settings.items()}
        for name in ("out", "err"):
            (folder / name).touch()

    def start(self, *words, host=0, env=None):
        env = self._env | {name: str(value) for name, value in (env or {}).items()}
        with (self.folder / "out").open("a") as out, (self.folder / "err").open("a") as err:
            on = self.cluster.hosts[host]
            self.commands.append(
                on.start(*words, folder=self.folder, env=env, stdout=out, stderr=err)
            )
        return self

    def so_far(self):
        def whole_lines(path: Path):
            text = path.read_text(errors="replace") if path.exists() else ""
            return text[: text.rfind("\n") + 1]

        out, err, events = (whole_lines(self.folder / name) for name in ("out", "err", "events"))
        statuses = [command.poll() for command in self.commands]
        status = None if None in statuses else max(statuses, key=abs)
        return Outcome(status, out, err, [json.loads(line) for line in events.splitlines()])

    def until(self, condition):
        return until(lambda: condition(self.so_far()), lambda: self.so_far().stderr)

    def reported(self, topic, count):
        """Waits for so many reports. Returns their pids, by rank."""
        self.until(lambda seen: len(seen.reports(topic)) >= count)
        return {report["rank"]: report["pid"] for report in self.so_far().reports(topic)}

    def open_gate(self, name):
        (self.folder / name).touch()

    def wait(self):
        self.until(lambda seen: seen.status is not None)
        return self.so_far()

    def finish(self):
        """Waits for the end, which must leave no process on any host."""
        self.wait()
        self.until(lambda _: not self.cluster.processes())
        return self.so_far()
