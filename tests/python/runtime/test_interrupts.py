"""Ctrl-C ends long work, and leaves the definition usable."""

import contextlib
import os
import signal
import threading

import numpy as np
import pytest
from backends import on_both
from fusions import define, interpret

import frit

X = np.zeros(4, np.int64)
ENDLESS = 2**60


@contextlib.contextmanager
def signalled_once(counter, handler=signal.default_int_handler):
    """Sends SIGINT as soon as one of `frit.stats()` has risen, which shows that work has begun."""
    before, done = getattr(frit.stats(), counter), threading.Event()

    def watch():
        while not done.wait(0.001):
            if getattr(frit.stats(), counter) > before:
                os.kill(os.getpid(), signal.SIGINT)
                return

    watcher, earlier = threading.Thread(target=watch), signal.signal(signal.SIGINT, handler)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        signal.signal(signal.SIGINT, earlier)


@contextlib.contextmanager
def interrupted_by_an_alarm():
    """For work that holds the interpreter's lock, or launches nothing."""
    earlier = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)


def counting():
    return define(lambda ops, x, n: ops.for_loop(n, lambda i, y: y + 1, x), X, 0)


def many_kernels(count):
    def body(ops, x):
        for k in range(count):
            x = ops.segment_set(x + (1_000_000 + k))
        return x

    return define(body, X), sum(range(1_000_000, 1_000_000 + count))


@on_both
def test_a_loop_is_interrupted():
    fd = counting()
    fd.execute([X, 2])
    with interrupted_by_an_alarm():
        fd.execute([X, ENDLESS])
    assert fd.execute([X, 3])[0].tolist() == [3] * 4


def test_the_interpreter_is_interrupted():
    with interrupted_by_an_alarm():
        interpret(counting(), [X, ENDLESS])


def test_a_replay_is_interrupted():
    x, count = np.zeros(2**22), 100_000
    fd = define(lambda ops, x: ops.for_loop(count, lambda i, y: ops.lgamma(y) + 3, x), x)
    buffer, before = fd.capture([x]), frit.stats().launches
    with pytest.raises(KeyboardInterrupt), signalled_once("launches"):
        buffer.replay()
    assert frit.stats().launches - before < count


def test_a_compilation_is_interrupted():
    count, before = 400, frit.stats().kernels_compiled
    fd, total = many_kernels(count)
    with pytest.raises(KeyboardInterrupt), signalled_once("kernels_compiled"):
        fd.execute([X])
    assert frit.stats().kernels_compiled - before < count
    assert fd.execute([X])[0].tolist() == [total] * 4


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_handler_that_returns_may_use_the_definition_and_fork():
    fd, total = many_kernels(100)
    seen = []

    def handler(*_):
        seen.append(fd.execute([X])[0].tolist())
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)

    with signalled_once("kernels_compiled", handler):
        seen.append(fd.execute([X])[0].tolist())
    assert seen == [[total] * 4] * 2
