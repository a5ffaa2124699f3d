"""Frit beside other threads, forked children, and libraries that bring their own LLVM."""

import importlib.util
import multiprocessing
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from fusions import define, run
from torch.utils.data import DataLoader

import frit

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


def test_eight_threads_compile_and_run_one_definition():
    fd = define(lambda ops, x: ops.sum(x * 2, [1]), np.ones((2, 2)))
    together = threading.Barrier(8)

    def work(thread):
        together.wait()
        inputs = [np.full((thread + 1, 3**power), thread, np.float64) for power in range(11)]
        return all((fd.execute([x])[0] == 2 * x.sum(1)).all() for x in inputs * 5)

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))


def test_a_long_call_lets_other_threads_run():
    x = np.ones(2**22)
    fd = define(lambda ops, x: ops.lgamma(x + 0.5), x)
    fd.execute([x])
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: (go.wait(), ran.append(True)))
    other.start()
    # The interpreter then changes threads only where one gives up its lock.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(fd.execute([x]) and ran for _ in range(50))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def scales_rightly(factor):
    x = np.arange(2**20)
    return (run(lambda ops, x: x * factor, x) == x * factor).all()


def exit_status_of_child(factor):
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(0 if scales_rightly(factor) else 1)
    )
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode


def test_a_forked_child_runs_kernels():
    assert scales_rightly(3)
    assert exit_status_of_child(4) == 0


def test_threads_execute_one_definition_at_once():
    fd = define(lambda ops, x: x * 2, torch.ones(2))
    inputs = [torch.arange(float(10**power)) for power in range(7)] * 2
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda x: fd.execute([x])[0], inputs))
    assert all(torch.equal(y, x * 2) for x, y in zip(inputs, outputs, strict=True))


def test_a_child_may_be_forked_while_another_thread_compiles():
    done = threading.Event()

    def compile_until_done():
        factor = 100
        while not done.is_set():
            assert scales_rightly(factor := factor + 1)

    with ThreadPoolExecutor(1) as pool:
        compiling = pool.submit(compile_until_done)
        try:
            statuses = [exit_status_of_child(factor) for factor in range(5, 13)]
        finally:
            done.set()
        compiling.result()
    assert statuses == [0] * 8


def test_a_child_may_be_forked_while_another_thread_lists_its_definitions():
    is_locked = threading.Event()

    def list_slowly():
        with frit.FusionCache.get()._lock:
            is_locked.set()
            time.sleep(0.2)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(list_slowly)
        is_locked.wait()
        assert exit_status_of_child(13) == 0


def test_what_is_compiled_while_pytorch_flushes_subnormals_keeps_them_later():
    x = np.ones(4, np.float32)
    torch.set_flush_denormal(True)
    try:
        fd = define(lambda ops, x: x * 1e-40, x)
        fd.execute([x])
    finally:
        torch.set_flush_denormal(False)
    assert fd.execute([x])[0][0] == np.float32(1e-40) != 0


def test_a_data_loaders_workers_run_kernels():
    rows = torch.arange(4.0)[:, None].expand(4, 2**18)
    fd = define(lambda ops, x: ops.mean(x, [1]), rows)
    fd.execute([rows])
    loader = DataLoader(
        rows,
        batch_size=2,
        num_workers=2,
        collate_fn=lambda batch: fd.execute([torch.stack(batch)])[0],
        multiprocessing_context="fork",
    )
    assert torch.cat(list(loader)).tolist() == [0, 1, 2, 3]


USES = {
    "frit": """
import frit, numpy
with frit.FusionDefinition() as fd:
    fd.add_output(fd.define_tensor([-1], dtype=frit.DataType.Int) * factor)
assert fd.execute([numpy.arange(2**20)])[0][5] == 5 * factor
""",
    "torch": "import torch; assert (torch.ones(2**20) * factor).sum() == factor * 2**20",
    "triton": "import triton._C.libtriton as library; library.llvm.init_targets()",
    "jax": "import jax; assert jax.jit(lambda x: x * factor)(2.0) == 2 * factor",
    "numba": "import numba; assert numba.njit(lambda x, y: x * y)(2, factor) == 2 * factor",
}


@pytest.mark.parametrize("other", [name for name in USES if name != "frit"])
@pytest.mark.parametrize("step", [1, -1], ids=["after frit", "before frit"])
@pytest.mark.sweep(every=3)
def test_another_compiler_shares_the_process(other, step):
    if importlib.util.find_spec(other) is None:
        pytest.skip(f"{other} is not installed")
    pair = "\n".join([USES["frit"], USES[other]][::step])
    subprocess.run([sys.executable, "-c", f"factor = 2\n{pair}\nfactor = 3\n{pair}"], check=True)
