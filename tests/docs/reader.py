"""Types the manual's commands as a reader would, and has what they take for granted."""

import re
import sys
from pathlib import Path

from clusters import free_port
from manual import ROOT
from python_jobs import hide_torch
from real_jobs import BUILD, until
from terminal import Terminal

STAND_IN = Path(__file__).with_name("stand_in.py")
SCRIPTS = ["train.py", "package/train.py", "examples/train.py", "examples/hugging_face.py"]
EXECUTABLES = ["solver", "monitor"]

CERTIFICATE = "openssl req -x509 -nodes -newkey ed25519 -days 1"
# Each is made before a command that names it. A file of events is any that ends in .jsonl.
FILES = {
    r"host\.pem": f"{CERTIFICATE} -subj /CN=authority -out authority.pem -keyout authority.key; "
    f"{CERTIFICATE} -subj /CN=host -out host.pem -keyout host.key -CA authority.pem "
    "-CAkey authority.key",
    r"(?<=report )\S+\.jsonl": "standfast run -n 2 --events {} --inject kill:rank=1,step=9 "
    "train.py",
}


class Reader(Terminal):
    """It is in a checkout with no PyTorch, in which stand_in.py plays every program."""

    def __init__(self, folder):
        super().__init__(folder)
        for name in SCRIPTS:
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).symlink_to(STAND_IN)
        for name in EXECUTABLES:
            (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" "{STAND_IN}" "$@"\n')
            (folder / name).chmod(0o755)
        (folder / "examples/orchestrator.py").symlink_to(ROOT / "examples/orchestrator.py")
        (folder / ".venv").symlink_to(sys.prefix)
        (folder / "build").symlink_to(BUILD)
        hide_torch(folder)
        # Starting Python anew for each rank would take most of these tests' time.
        self.variables |= {"PYTHONPATH": str(folder), "STANDFAST_FORK_RANKS": "1"}
        self._hold = folder / "hold"
        self._ports = {}
        self._held = []

    def _prepared(self, line):
        """Makes the files that the line reads, and moves it off what other programs may have."""
        for pattern, recipe in FILES.items():
            if (named := re.search(pattern, line)) and not (self.folder / named[0]).exists():
                self.run(recipe.format(named[0]))
        line = re.sub(r"(?<=--rdzv-endpoint )\S+", self._on_loopback, line)
        line = re.sub(r"(?<=--serve )\S+", "127.0.0.1:0", line)
        line = re.sub(r"(?<=--name )\S+", self.name, line)
        return re.sub(r"(?<= )/(?=opt/|shared/)", f"{self.folder}/", line)

    def _on_loopback(self, endpoints):
        ports = [self._ports.setdefault(each, free_port()) for each in endpoints[0].split(",")]
        return ",".join(f"127.0.0.1:{port}" for port in ports)

    def _on_each_host(self, line, **variables):
        hosts = re.search(r"--nnodes (\d+)", line)
        line = self._prepared(line)
        return [self.start(line, **variables) for _ in range(int(hosts[1]) if hosts else 1)]

    def type(self, line, status=0, **variables):
        """Runs it to its end, on as many hosts as it asks for."""
        output = "".join(each.finish(status) for each in self._on_each_host(line, **variables))
        assert "was never reached" not in output
        return output

    def leave_running(self, line):
        """The job stays in its loop until `end_jobs`."""
        self._hold.touch()
        hosts = self._on_each_host(line.removesuffix("&"), DOCS_HOLD=str(self._hold))
        self._held += hosts
        for host in hosts:
            host.await_output("looping")
        return ""

    def ask_a_job(self, line):
        """The one that the block has started, or else a new one. Watching lasts until its end."""
        if not self._held:
            self.leave_running("standfast run -n 4 --checkpoint-dir saved train.py")
        if not re.search(r"--watch|--serve", line):
            return self.type(line)
        watcher = self.start(self._prepared(line))
        until(watcher.output)
        self.end_jobs()
        return watcher.finish()

    def stand_by(self, line):
        events = self.folder / "standby.jsonl"
        events.touch()
        (standby,) = self._on_each_host(line, STANDFAST_EVENTS=str(events))
        self._held.append(standby)
        until(lambda: events.read_text().count("host_joined") == len(self._held), standby.output)
        return ""

    def end_jobs(self):
        self._hold.unlink(missing_ok=True)
        while self._held:
            self._held.pop().finish()
