"""What a repeated `execute` costs when its kernel costs nothing."""

import torch

from benchmarks import definitions
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race

EAGER = "eager x + x"


def run(settings: Settings) -> None:
    x = torch.ones(2, 4)
    array = x.numpy()
    rope_inputs = [torch.ones(shape) for shape in [(1, 1, 32), (1, 1, 16), (1, 8), (1, 8)]]
    doubling, rope = definitions.doubling(), definitions.llama_rope(rope_inputs)
    seconds = race(
        {
            EAGER: lambda: x + x,
            "execute x + x, on PyTorch": lambda: doubling.execute([x]),
            "execute x + x, on NumPy": lambda: doubling.execute([array]),
            "execute RoPE, on PyTorch": lambda: rope.execute(rope_inputs),
        }
    )
    table = Table("Overhead of a call on tiny tensors", ["us", "ratio"])
    for name, time in seconds.items():
        table.add_row(name, [1e6 * time, time / seconds[EAGER]])
