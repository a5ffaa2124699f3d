"""A large graph with dynamic shapes gets a few general plans, and equal layers are planned once."""

import os
import subprocess
import sys
import time

import numpy as np
import pytest

import frit
from frit import _core
from frit.graph.builder import Graph, GraphBuilder

SHAPES = [(8, 60), (2, 3), (3, 129), (32, 7), (1, 1), (1, 300), (16, 64), (5, 33)]
WEIGHT = np.random.default_rng(0).standard_normal((32, 32), np.float32) / 6


def deep_network(layers=13):
    graph = Graph(GraphBuilder())
    ops, x = graph.ops, graph.define_tensor([-1, -1, 32], frit.DataType.Float)
    weight = graph.define_tensor([32, 32], frit.DataType.Float)
    for _ in range(layers):
        x = ops.segment_set(ops.linear(x, weight))
        x = ops.segment_set(x - ops.mean(x, [1], keepdim=True) / 2)
    graph.add_output(x)
    graph.fusion.expect_varying_extents()
    return _core.Executable(graph.fusion)


def run(network, shape):
    x = np.random.default_rng(1).standard_normal((*shape, 32), np.float32)
    (result,) = network.run([x, WEIGHT], None)
    np.testing.assert_allclose(result, network.interpret([x, WEIGHT])[0], 1e-3, 1e-4)
    return result


def wait_for_plans(network):
    """An empty call fits no general plan, so it first sees all of them compiled."""
    network.run([np.ones((0, 0, 32), np.float32), WEIGHT], None)


def test_no_later_shape_compiles_anything():
    network = deep_network()
    run(network, (4, 20))
    wait_for_plans(network)
    before = frit.stats().compile_seconds
    for shape in SHAPES:
        run(network, shape)
    assert frit.stats().compile_seconds == before


def test_the_plans_come_with_no_further_call():
    network = deep_network()
    run(network, (4, 20))
    after_first, deadline = frit.stats().compile_seconds, time.monotonic() + 120
    while frit.stats().compile_seconds == after_first and time.monotonic() < deadline:
        time.sleep(0.01)
    assert frit.stats().compile_seconds > after_first
    wait_for_plans(network)


def test_results_do_not_depend_on_how_far_the_background_has_come():
    patient, hasty = deep_network(), deep_network()
    run(patient, (4, 20))
    wait_for_plans(patient)
    run(hasty, (4, 20))
    for shape in SHAPES:
        np.testing.assert_array_equal(run(hasty, shape), run(patient, shape))
    wait_for_plans(hasty)


def test_it_can_be_disabled(monkeypatch):
    monkeypatch.setenv("FRIT_DISABLE", "compile_ahead")
    network = deep_network()
    run(network, (4, 20))
    wait_for_plans(network)
    before = frit.stats().compile_seconds
    run(network, (3, 129))
    assert frit.stats().compile_seconds > before


@pytest.mark.parametrize("ending", ["", "del network", "os.fork() or run(network, (3, 129))"])
def test_a_process_may_exit_or_fork_meanwhile(ending):
    program = f"""
import os
from test_compiling_ahead import deep_network, run
network = deep_network()
run(network, (4, 20))
parent = os.getpid()
{ending}
if os.getpid() == parent and {"fork" in ending}:
    assert os.wait()[1] == 0
"""
    subprocess.run([sys.executable, "-c", program], cwd=os.path.dirname(__file__), check=True)


def test_equal_layers_are_scheduled_once(monkeypatch, capfd):
    monkeypatch.setenv("FRIT_DUMP", "schedule")
    monkeypatch.setenv("FRIT_DISABLE", "compile_ahead")
    network = deep_network(40)
    report = network.explain([np.ones((4, 20, 32), np.float32), WEIGHT], "")
    assert len(report.kernels) >= 80
    assert 0 < capfd.readouterr().err.count("(schedule: ") <= 8


def test_plans_on_disk_serve_a_later_process(tmp_path, monkeypatch):
    monkeypatch.setenv("FRIT_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("FRIT_CACHE_MIB")

    def serve(layers=30):
        network = deep_network(layers)
        results = [run(network, shape) for shape in [(4, 20), *SHAPES]]
        wait_for_plans(network)
        report = network.explain([np.ones((3, 129, 32), np.float32), WEIGHT], "")
        return results, [(x.loops, x.accesses, x.source) for x in report.kernels]

    def plan_files():
        files = (path for path in tmp_path.rglob("*") if path.is_file())
        return {x: x.stat().st_ino for x in files if b"\nplan " in x.read_bytes()[:100]}

    first, written = serve(), plan_files()
    assert len(written) > 2
    np.testing.assert_equal(serve(), first)
    assert plan_files() == written
    serve(31)
    assert len(plan_files()) > len(written)


def test_a_process_may_exit_while_the_background_first_uses_llvm(tmp_path):
    """The first plan of the later processes is on disk, but not all the others are."""
    program = "import time, test_compiling_ahead as t; n = t.deep_network(); t.run(n, (4, 20))"
    settings = {**os.environ, "FRIT_CACHE_DIR": str(tmp_path), "FRIT_CACHE_MIB": "64"}
    for pause in (0, 0.02, 0.05, 0.1):
        command = [sys.executable, "-c", f"{program}; time.sleep({pause})"]
        subprocess.run(command, cwd=os.path.dirname(__file__), env=settings, check=True)
