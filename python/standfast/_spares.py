"""The process that spares are forked from: `python -m standfast._spares FD PROGRAM...`.

PROGRAM is `script.py ARGS...` or `-m module ARGS...`. FD is a sequenced-packet socket to the agent.
Each request on it is a worker's number, with the descriptors of that worker's standard output and
error. The reply is "WORKER PID". The spare waits for a rank and then runs the program.
"""

import atexit
import builtins
import gc
import importlib.machinery
import os
import runpy
import socket
import sys
import types
from collections.abc import Callable
from pathlib import Path

import standfast


def _preload() -> Callable[[], None]:
    """Imports what a replacement would spend seconds on. Returns what each spare then runs."""
    try:
        from standfast.torch import _warm
    except ImportError:
        return lambda: None
    _warm.preload()
    return _warm.prepare_spare


def _fork_orphan() -> int:
    """Like os.fork, but the child's parent is the agent, which reaps all orphans below it."""
    reader, writer = os.pipe()
    middle = os.fork()
    if middle == 0:
        try:
            orphan = os.fork()
            if orphan == 0:
                os.close(reader)
                os.close(writer)
                return 0
            os.write(writer, str(orphan).encode())
        except OSError as error:
            print(f"standfast: cannot fork a spare: {error}", file=sys.stderr)
        os._exit(0)
    os.close(writer)
    os.waitpid(middle, 0)
    reply = os.read(reader, 32)
    os.close(reader)
    if not reply:
        sys.exit(1)
    return int(reply)


def _serve(agent: socket.socket) -> bool:
    """Returns True in each spare, and False in this process once the agent has hung up."""
    while True:
        request, outputs, _, _ = socket.recv_fds(agent, 32, 2)
        if not request:
            return False
        pid = _fork_orphan()
        if pid == 0:
            os.environ["STANDFAST_WORKER"] = request.decode()
            os.dup2(outputs[0], 1)
            os.dup2(outputs[1], 2)
        for output in outputs:
            os.close(output)
        if pid == 0:
            return True
        agent.send(b"%s %d" % (request, pid))


def _run(program: list[str], source: bytes) -> None:
    """Does what the interpreter does with these arguments. `source` is the script's, if any."""
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    try:
        if program[0] == "-m":
            sys.argv = ["-m", *program[2:]]
            vars(runpy)["_run_module_as_main"](program[1])
        else:
            sys.argv = program
            path = os.path.join(os.getcwd(), program[0])
            loader = importlib.machinery.SourceFileLoader("__main__", path)
            vars(main).update(__file__=path, __cached__=None, __loader__=loader)
            exec(compile(source, path, "exec"), vars(main))
    except Exception as error:
        # Reported here, so that the traceback starts in the program.
        trace = error.__traceback__.tb_next if error.__traceback__ else None
        sys.last_type, sys.last_value, sys.last_traceback = type(error), error, trace
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        sys.exit(1)


def main() -> None:
    descriptor, *program = sys.argv[1:]
    source = b""
    if program[0] != "-m":
        # Read now, so that editing the script while the job runs does not change a replacement.
        source = Path(program[0]).read_bytes()
        if not getattr(sys.flags, "safe_path", False):
            sys.path[0] = os.path.dirname(os.path.realpath(program[0]))
    gc.disable()  # Collections would take a third of the imports' time, and find little.
    prepare_spare = _preload()
    # A full collection would visit every preloaded object, and so copy the page that holds it.
    gc.freeze()
    gc.enable()
    atexit.register(gc.unfreeze)  # Some extension modules report what is left as a leak.
    with socket.socket(fileno=int(descriptor)) as agent:
        try:
            is_spare = _serve(agent)
        except ConnectionError:
            is_spare = False
    if not is_spare:
        os._exit(0)  # Nothing here needs finalising, and PyTorch takes long over it.
    prepare_spare()
    try:
        standfast.init()
    except standfast.Excluded:
        os._exit(0)  # The job has ended with no need of this spare.
    _run(program, source)


if __name__ == "__main__":
    main()
