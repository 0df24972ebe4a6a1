"""Waiting by descriptor and in asyncio, failure handlers, Ctrl-C and the interpreter's exit."""

import asyncio
import os
import queue
import select
import signal
import threading

import numpy as np
import pytest
from python_jobs import (
    DEADLINE,
    check_on_ranks,
    interrupt_when_waiting,
    on_ranks,
    raised,
    refused,
    report,
    run,
)

import standfast


def is_readable(wakeup, seconds=DEADLINE):
    with select.epoll() as epoll:
        epoll.register(wakeup, select.EPOLLIN)
        return bool(epoll.poll(seconds))


def check_epoll(world):
    other, wakeup, counter = 1 - world.rank, standfast.Wakeup(), standfast.Counter()
    matrix, window = np.zeros((2, 2)), world.window(np.zeros(1))

    def wakes_after(cause):
        assert not is_readable(wakeup, 0)
        world.barrier()
        cause()
        assert is_readable(wakeup)
        wakeup.clear()

    world.recv(matrix[:, 0], other, wait=False, counter=counter)
    wakeup.watch(counter, 1)
    wakes_after(lambda: world.inject(np.ones(2), other))
    assert matrix.tolist() == [[1, 0], [1, 0]]
    wakeup.watch(work := world.recv(np.zeros(100_000), other, wait=False))
    wakes_after(lambda: world.send(np.ones(100_000), other, wait=False))
    assert work.test()
    wakeup.watch(window)
    wakes_after(lambda: window.put(1, other, immediate=4))
    assert window.notice(wait=False).immediate == 4
    for past in (lambda: wakeup.watch(work), lambda: wakeup.watch(counter, 1), wakeup.ring):
        wakes_after(past)
    refused("takes a Work", wakeup.watch, world)
    refused("threshold must be", wakeup.watch, counter)
    refused("only a Counter", wakeup.watch, work, 1)
    window.close()


async def exchange(world):
    other, counter, rounds = 1 - world.rank, standfast.Counter(), 200
    array, x = np.zeros(1, np.int64), np.ones(3)
    window = world.window(array, counter)

    async def rally():
        for turn in range(1, rounds + 1):
            if world.rank == 1:
                await counter.reached(turn)
            await window.put(turn, other, immediate=turn, wait=False)
            await counter.reached(turn, timeout=DEADLINE)

    async def listen():
        return [(await window.next_notice()).immediate for _ in range(rounds // 2)]

    receives = [world.recv(np.zeros(1), other, tag, wait=False) for tag in range(50)]
    waiting = asyncio.gather(*receives, listen(), listen(), rally())
    for tag in reversed(range(50)):
        await world.send(np.ones(1), other, tag, wait=False)
    assert await world.allreduce(x, wait=False) is None and (x == 2).all()
    *envelopes, some, others, _ = await waiting
    assert [each.tag for each in envelopes] == list(range(50))
    assert sorted(some + others) == list(range(1, rounds + 1))
    assert await window.fetch_add(0, world.rank, wait=False) == rounds

    with pytest.raises(standfast.Timeout, match=f"was {rounds} of 999"):
        await counter.reached(999, timeout=0.01)
    with pytest.raises(standfast.Timeout, match="notice"):
        await window.next_notice(timeout=0.01)
    late = world.recv(x, world.rank, wait=False)
    with pytest.raises(asyncio.TimeoutError):
        await asyncio.wait_for(late, 0.01)
    world.inject(x, world.rank)
    assert (await late).size == 24 and threading.active_count() == 1
    window.close()


def check_asyncio(world):
    for _ in range(2):
        asyncio.run(asyncio.wait_for(exchange(world), DEADLINE))


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_event_loops(transport):
    check_on_ranks(__name__, transport, ranks=2)


async def failures(*awaitables):
    return await asyncio.gather(*awaitables, return_exceptions=True)


def outlive_rank_3(world):
    """Rank 0 waits in epoll, rank 1 in asyncio, and rank 2 is idle."""
    counter, wakeup, calls = standfast.Counter(), standfast.Wakeup(), queue.Queue()
    window, rest = world.window(np.zeros(1), counter), world.split(world.rank == 3)
    world.on_failure(calls.put)
    work = world.recv(np.zeros(1), 3, wait=False)
    if world.rank == 3:
        for rank in range(3):
            world.recv(bytearray(), rank, tag=1)
        os.kill(os.getpid(), signal.SIGKILL)
    if world.rank == 0:
        wakeup.watch(work)
        world.inject(b"", 3, tag=1)
        assert is_readable(wakeup) and work.test()
        errors = [raised(work.wait), raised(counter.wait, 1), raised(window.fetch_add, 1, 3)]
    elif world.rank == 1:
        last = world.send(b"", 3, tag=1, wait=False)
        *errors, _ = asyncio.run(failures(work, counter.reached(1), window.next_notice(), last))
    else:
        world.inject(b"", 3, tag=1)
        errors = []
    errors.append(calls.get(timeout=DEADLINE))
    rest.barrier()
    assert calls.empty()
    report("errors", [[type(each).__name__, each.ranks, "SIGKILL" in str(each)] for each in errors])


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_every_way_of_waiting_names_a_killed_peer(transport):
    outcome = run(outlive_rank_3, flags=["--transport", transport])
    named = ["PeerFailed", [3], True]
    assert outcome.by_rank("errors") == {0: [named] * 4, 1: [named] * 4, 2: [named]}, outcome.stderr


@on_ranks(ranks=1)
def test_waits_answer_ctrl_c(world):
    counter, strided, one = standfast.Counter(), np.zeros(4)[::2], np.ones(1)
    window = world.window(np.zeros(1), counter)
    interrupt_when_waiting(lambda: counter.wait(1))
    interrupt_when_waiting(window.notice)
    interrupt_when_waiting(lambda: window.when(counter, 1).put(one, 0))
    interrupt_when_waiting(lambda: world.recv(strided, 0, counter=counter))
    world.send(np.ones(2), 0)
    assert world.probe(0).size == 16 and not strided.any()
    counter.add()
    assert window.fetch_add(0, 0) == 0

    class Slow(int):
        def __float__(self):
            signal.raise_signal(signal.SIGINT)

        real = property(lambda self: self)

    with pytest.raises(KeyboardInterrupt):  # While the arguments are being read.
        window.fetch_add(Slow(1), 0)


def exit_in_mid_flight(world):
    counter, inside = standfast.Counter(), threading.Event()
    window = world.window(np.zeros(10), counter)

    def wait_for_ever(*_):
        inside.set()
        report("ended", type(raised(standfast.Counter().wait, 1)).__name__)

    def write_for_ever():
        while True:
            window.put(np.ones(10), 0)

    if world.rank == 0:
        world.on_failure(wait_for_ever)
    else:
        world.on_failure(lambda error: (inside.set(), 1 / 0))
    if world.rank == 2:
        for rank in range(2):
            world.recv(bytearray(), rank)
        os.kill(os.getpid(), signal.SIGKILL)
    world.inject(b"", 2)
    assert inside.wait(DEADLINE)
    window.when(counter, 2**60).put(np.ones(1), 0, wait=False)
    for body in (write_for_ever, window.notice, lambda: standfast.Counter().wait(1)):
        threading.Thread(target=raised, args=(body,), daemon=True).start()


def test_handlers_windows_and_waiters_let_the_interpreter_exit():
    outcome = run(exit_in_mid_flight, ranks=3)
    assert outcome.by_rank("ended") == {0: "Aborted"}, outcome.stderr
    assert "ZeroDivisionError" in outcome.stderr
    assert sorted(outcome.by_rank("returned")) == [0, 1]
    assert [each["rank"] for each in outcome.events("fault")] == [2], outcome.all_events
