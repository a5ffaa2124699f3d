"""Frit's calls inside, and beside, a stream capture that the caller has begun."""

import contextlib
import gc
from ctypes import byref, c_ulonglong, c_void_p

import driver
import numpy as np
import pytest
from fusions import define
from numpy.testing import assert_array_equal

import frit
from frit.runtime import devices

X = np.arange(24, dtype=np.float32).reshape(4, 6)
NON_BLOCKING, STRICTEST_MODE = 1, 0


def new_stream():
    stream = c_void_p()
    with driver.context_of(0):
        driver.call("cuStreamCreate", byref(stream), NON_BLOCKING)
    return stream


@contextlib.contextmanager
def capturing(stream):
    """Gives the handle that the graph will have. Ending a spoilt capture raises an error."""
    graph = c_void_p()
    with driver.context_of(0):
        driver.call("cuCtxSynchronize")
        driver.call("cuStreamBeginCapture_v2", stream, STRICTEST_MODE)
        try:
            yield graph
        finally:
            driver.call("cuStreamEndCapture", stream, byref(graph))


def launch(graph):
    executable = c_void_p()
    with driver.context_of(0):
        driver.call("cuGraphInstantiateWithFlags", byref(executable), graph, c_ulonglong(0))
        driver.call("cuGraphLaunch", executable, None)


def on_gpu(x):
    return frit.Array.copy_of(x, "cuda")


def test_other_streams_work_and_tidy_up_without_spoiling_a_capture():
    x = on_gpu(X)
    (shared,) = define(lambda ops, x: x + 0.25, x).execute([x])
    shared.__dlpack__(stream=new_stream().value)
    gc.collect()
    with capturing(new_stream()):
        del shared
        for addend in (0.5, 0.75, 1.25):
            (y,) = define(lambda ops, x, addend=addend: ops.segment_set(x) + addend, x).execute([x])
            gc.collect()
    assert_array_equal(y, X + 1.25)


def test_a_replay_joins_the_graph_and_outlives_its_buffer(monkeypatch):
    x, stream = on_gpu(X), new_stream()
    with frit.FusionDefinition() as fd:
        total = fd.from_array(x)
        fd.add_output(fd.ops.segment_set(total * 2) + 1, alias_input=total)
    buffer = fd.capture([x])
    with capturing(stream) as graph, monkeypatch.context() as patch:
        patch.setattr(devices, "current_stream", lambda _index: stream.value)
        buffer.replay()
    del buffer, fd, total
    gc.collect()
    frit.release_memory()
    assert_array_equal(x, X)
    launch(graph)
    launch(graph)
    assert_array_equal(x, 4 * X + 3)


def test_a_replay_that_draws_a_seed_is_refused_and_the_capture_goes_on(monkeypatch):
    x, stream = on_gpu(X), new_stream()
    buffer = define(lambda ops, x: x + ops.rand_like(x), x).capture([x])
    monkeypatch.setattr(devices, "current_stream", lambda _index: stream.value)
    with capturing(stream), pytest.raises(frit.Unsupported, match="the same random numbers"):
        buffer.replay()
