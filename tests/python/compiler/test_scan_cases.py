"""Long scans run a tile at a time."""

import pytest
import torch
from backends import on_cpu
from fusions import define, interpret

pytestmark = on_cpu

SCANS = {
    "cumsum": lambda ops, x: ops.cumsum(x, 0),
    "drawdown": lambda ops, x: ops.cummax(x, 0) - x,
    "two": lambda ops, x: ops.cumsum(ops.cumsum(x, 0), 0),
    "reversed": lambda ops, x: ops.flip(ops.cumsum(x, 0), [0]),
    "shifted": lambda ops, x: (total := ops.cumsum(x, 0))[1:] - total[:-1],
}


@pytest.mark.parametrize("static", [False, True], ids=["dynamic", "static"])
@pytest.mark.parametrize("shape", [(300_001,), (100_000, 3), (4099, 70)], ids=str)
@pytest.mark.parametrize("scan", SCANS.values(), ids=SCANS)
def test_a_long_scan_keeps_its_order(scan, shape, static):
    x = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    fd = define(scan, x, static=static)
    for given in (x, x[:-1234]) if not static else (x,):
        torch.testing.assert_close(fd.execute([given]), interpret(fd, [given]), rtol=0, atol=0)


def test_a_long_scan_holds_only_a_tile():
    x = torch.ones(1 << 20, 3)
    (kernel,) = define(SCANS["cumsum"], x, static=True).explain([x]).kernels
    assert max(loop.extent for loop in kernel.loops if loop.stage == 1) <= 1024
