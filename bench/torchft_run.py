"""What torchft needs around a script: its Lighthouse, and a restart of a replica that is killed.

    torchft_run.py REPLICAS SCRIPT [ARGUMENT...]

Each replica group is one process, which finds its number in RANK.
"""

import os
import signal
import subprocess
import sys

from torch._C._distributed_c10d import TCPStore
from torchft.coordination import LighthouseServer  # type: ignore[import-not-found]
from torchft_settings import HEARTBEAT_TIMEOUT_MS, JOIN_TIMEOUT_MS, QUORUM_TICK_MS


def supervise(replicas: int, command: list[str], variables: dict[str, str]) -> None:
    running: dict[int, tuple[int, subprocess.Popen[bytes]]] = {}

    def start(rank: int) -> None:
        process = subprocess.Popen(command, env={**os.environ, **variables, "RANK": str(rank)})
        running[process.pid] = rank, process

    try:
        for rank in range(replicas):
            start(rank)
        while running:
            ended = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
            assert ended is not None  # Only a call that does not block gives None.
            rank, process = running.pop(ended.si_pid)
            if process.wait() == -signal.SIGKILL:
                start(rank)
            elif process.returncode != 0:
                sys.exit(1)  # Its own last words stay the last line.
    finally:
        for _, process in running.values():
            process.kill()
            process.wait()


def main(replicas: int, script: list[str]) -> None:
    lighthouse = LighthouseServer(
        bind="127.0.0.1:0",
        min_replicas=replicas - 1,
        join_timeout_ms=JOIN_TIMEOUT_MS,
        quorum_tick_ms=QUORUM_TICK_MS,
        heartbeat_timeout_ms=HEARTBEAT_TIMEOUT_MS,
    )
    store = TCPStore("127.0.0.1", 0, is_master=True, wait_for_workers=False)
    variables = {
        "TORCHFT_LIGHTHOUSE": f"http://127.0.0.1:{lighthouse.address().rpartition(':')[2]}",
        "WORLD_SIZE": str(replicas),
        "MASTER_PORT": str(store.port),
    }
    supervise(replicas, [sys.executable, *script], variables)
    lighthouse.shutdown()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the replicas are ended too.
    main(int(sys.argv[1]), sys.argv[2:])
