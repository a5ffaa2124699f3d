"""nvFuser's API without a FusionDefinition: fusions, guards, free functions and executors."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from fusions import define, interpret

import frit
from frit import Fusion, FusionDefinition, FusionGuard, ops

X = torch.arange(6.0).reshape(2, 3)


def test_the_ops_module_finds_the_definition_of_its_arguments():
    fd = FusionDefinition()
    x = fd.from_pytorch(X)
    fd.add_output(ops.cat(tensors=[ops.neg(x), x]))
    assert torch.equal(interpret(fd, [X])[0], torch.cat([-X, X]))
    assert not hasattr(ops, "nothing")


def test_a_fusion_is_defined_while_its_guard_lives():
    fusion = Fusion()
    guard = FusionGuard(fusion)
    x, scale = frit.define_tensor([-1, 3]), frit.define_scalar()
    with pytest.raises(ValueError, match="is not input 0 of the fusion"):
        fusion.add_input(scale)
    fusion.add_input(x)
    fusion.add_input(scale)
    fusion.add_output(ops.add(x * scale, ops.iota(3)))
    del guard
    with pytest.raises(TypeError, match=r"no definition is open; call fd\.ops\.iota"):
        ops.iota(3)
    cache = frit.FusionExecutorCache(fusion, fusion_id=1, auto_schedule=True)
    torch.testing.assert_close(cache.execute([X, 2.0]), [2 * X + X[0]])
    assert cache.get_val_tolerances([X, 2.0]) == [(1e-5, 1e-5)]


def test_the_innermost_block_of_this_thread_is_current():
    inner = Fusion()
    with FusionDefinition() as outer, ThreadPoolExecutor(1) as pool:
        with FusionGuard(inner):
            ops.iota(1)
        ops.iota(2)
        assert "no definition is open" in str(pool.submit(ops.iota, 3).exception())
    assert inner.print_math(False) == "T0 = fd.ops.iota(1)\n"
    assert outer.fusion.print_math(False) == "T0 = fd.ops.iota(2)\n"
    with pytest.raises(TypeError, match=r"FusionGuard: the fusion must be a frit\.Fusion"):
        FusionGuard(outer)


def test_a_kernel_executor_runs_what_it_has_compiled():
    fd, executor = define(lambda ops, x: ops.cosh(x), X), frit.KernelExecutor()
    assert not executor.is_compiled()
    with pytest.raises(ValueError, match="call compile first"):
        executor.run([X])
    with pytest.raises(TypeError, match=r"such as fd\.fusion"):
        executor.compile(fd, [X])
    executor.compile(fd.fusion, [X])
    assert executor.is_compiled()
    compiled = frit.stats().kernels_compiled
    torch.testing.assert_close(executor.run([X]), [X.cosh()])
    assert frit.stats().kernels_compiled == compiled
