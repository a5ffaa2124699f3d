"""Operands and checks for tests of matrix products."""

import torch
from fusions import define

DTYPES = [torch.float32, torch.float64, torch.bfloat16, torch.float16]


def whole(*shape, dtype=torch.float32, seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    return torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def laid_out(x, layout):
    """The same matrix, dense along its "rows" or "columns", "strided" or "misaligned"."""
    rows, columns = x.shape
    storage = {
        "rows": lambda: x.new_empty(rows, columns),
        "columns": lambda: x.new_empty(columns, rows).T,
        "strided": lambda: x.new_zeros(rows, 3 * columns)[:, ::3],
        "misaligned": lambda: x.new_zeros(rows, columns + 3)[:, 1:-2],
    }
    return storage[layout]().copy_(x)


def assert_exact(ours, expected):
    torch.testing.assert_close(ours, expected, rtol=0, atol=0, equal_nan=True)


def assert_multiplies(sizes, dtype, layouts=("rows", "columns"), static=True):
    """Returns the definition and its inputs."""
    m, k, n = sizes
    a = laid_out(whole(m, k, dtype=dtype), layouts[0])
    b = laid_out(whole(k, n, dtype=dtype, seed=1), layouts[1])
    fd = define(lambda ops, a, b: ops.matmul(a, b), a, b, static=static)
    (product,) = fd.execute([a, b])
    assert_exact(product, (a.double() @ b.double()).to(dtype))
    return fd, [a, b]
