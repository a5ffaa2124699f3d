"""The arrays that JAX and CuPy lend by DLPack, on a real GPU, where those are installed."""

import gc

import numpy as np
import pytest
from fusions import define
from numpy.testing import assert_allclose, assert_array_equal

import frit

pytestmark = pytest.mark.gpu

X = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture
def jax(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = pytest.importorskip("jax")
    if module.default_backend() != "gpu":
        pytest.skip("this JAX has no GPU")
    return module


def centred(ops, x):
    return x - ops.mean(x, [1], True)


def slowly(ops, x):
    """Gives `x + 300`, long after the call has returned."""
    return ops.for_loop(300, lambda _, y: [y + 1], [ops.full(x.shape(), 0.0, x.dtype())])[0] + x


def test_jax_gets_its_own_arrays_back(jax):
    x = jax.numpy.asarray(X)
    (y,) = define(centred, x).execute([x])
    assert isinstance(y, jax.Array)
    assert_allclose(np.asarray(y + 1), X - X.mean(1, keepdims=True) + 1)


def test_cupy_takes_the_outputs(cupy):
    x = cupy.asarray(X)[:, ::2]
    (y,) = define(centred, x).execute([x])
    assert_allclose(cupy.from_dlpack(y).get(), X[:, ::2] - X[:, ::2].mean(1, keepdims=True))


def test_an_input_that_is_dropped_at_once_is_not_reused_under_its_kernel(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.ones(1 << 24, cupy.float32)
        fd = define(slowly, x)
        fd.execute([x])
        (y,) = fd.execute([x])
        del x
        gc.collect()
        cupy.full(1 << 24, 7, cupy.float32)
        assert_array_equal(cupy.from_dlpack(y).get(), 301)


def test_an_update_is_seen_on_the_librarys_own_stream(cupy):
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros(1 << 24, cupy.float32)
        with frit.FusionDefinition() as fd:
            target = fd.from_array(x)
            fd.add_output(slowly(fd.ops, target), alias_input=target)
        for total in (300, 600):
            fd.execute([x])
            assert_array_equal(x.get(), total)


def test_free_memory_is_kept_across_a_synchronisation_until_it_is_released():
    one = frit.Array.copy_of(np.ones(1, np.float32), "cuda")
    fd = define(lambda ops, x: ops.expand(x, [1 << 26]) + 1, one)
    frit.release_memory()
    fd.execute([one])
    frit.synchronize()
    assert frit.release_memory() >= 3 << 26
