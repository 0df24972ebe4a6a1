"""Runs a server and a client of `ucx_perftest` on loopback, each on a core of its own.

    perftest_pair.py PROGRAM REPEATS FLAG...

It prints `result mean NANOSECONDS` as traffic.hpp does: the median over the repeats of the time of
one operation. One command starts both ends, so that they are in one network namespace.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

TEST = "test"
LISTENING = "0A"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def listens(port: int) -> bool:
    """Without connecting, since the server takes its first connection for the client."""
    sockets = map(str.split, Path("/proc/self/net/tcp").read_text().splitlines())
    return any(row[1].endswith(f":{port:04X}") and row[3] == LISTENING for row in sockets)


def nanoseconds(output: str) -> float:
    """The last column is the overall rate of messages. A ping-pong counts as two."""
    rows = [line.split(",") for line in output.splitlines() if line.startswith(f"{TEST},")]
    if not rows:
        sys.exit(f"ucx_perftest printed no result:\n{output}")
    return median(1e9 / float(row[-1]) for row in rows)


def run_pair(program: str, batch: str) -> str:
    cores = sorted(os.sched_getaffinity(0))[:2]
    port = free_port()
    command = [program, "-b", batch, "-p", str(port), "-f", "-v"]
    with subprocess.Popen([*command, "-c", str(cores[-1])], stdout=sys.stderr) as server:
        try:
            while server.poll() is None and not listens(port):
                time.sleep(0.01)
            if server.returncode is not None:
                sys.exit(f"the server of ucx_perftest ended with status {server.returncode}")
            return subprocess.check_output([*command, "-c", str(cores[0]), "127.0.0.1"], text=True)
        finally:
            server.kill()


def main() -> None:
    program, repeats, *flags = sys.argv[1:]
    with tempfile.NamedTemporaryFile("w") as batch:
        batch.write(f"{TEST} {' '.join(flags)}\n" * int(repeats))
        batch.flush()
        print("result mean", nanoseconds(run_pair(program, batch.name)))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that both ends are ended too.
    main()
