"""What a command buffer saves when kernels cost next to nothing."""

import torch

import frit
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race

KERNELS = 100
EAGER = "eager PyTorch"


def run(settings: Settings) -> None:
    x = torch.ones(2, 4)
    with frit.FusionDefinition() as fd:
        step = total = fd.from_array(x)
        for _ in range(KERNELS):
            # The cut keeps each addition a kernel of its own.
            total = fd.ops.segment_set(total + step)
        fd.add_output(total)

    def eager() -> torch.Tensor:
        total = x
        for _ in range(KERNELS):
            total = total + x
        return total

    buffer = fd.capture([x])
    launches = frit.stats().launches
    torch.testing.assert_close(buffer.replay()[0], eager())
    assert frit.stats().launches - launches == KERNELS
    seconds = race({EAGER: eager, "execute": lambda: fd.execute([x]), "replay": buffer.replay})
    table = Table(f"{KERNELS} additions of tiny tensors, a kernel each", ["us", "ratio"])
    for name, time in seconds.items():
        table.add_row(name, [1e6 * time, time / seconds[EAGER]])
