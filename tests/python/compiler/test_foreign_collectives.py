"""A foreign collective runs on while later steps do, so none of them may touch its memory."""

import ctypes
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from frit import DataType, _core
from frit.graph.builder import Graph, GraphBuilder
from frit.runtime.program import Program

ROWS, COLUMNS = 6, 40


class SlowLibrary:
    """Of one rank. It spoils the target at the start, and delivers only when it is awaited."""

    def __init__(self):
        self.in_flight = self.most_in_flight = 0

    def collective(self, ops, x, kind):
        kind = _core.CollectiveKind[kind]
        return ops._wrap(_core.foreign_collective(x._handle, kind, 1, self.start))

    def start(self, transfer, _device):
        length = 4 * transfer.count
        sent = ctypes.string_at(transfer.source, length)
        if transfer.target != transfer.source:
            ctypes.memset(transfer.target, 0xFF, length)
        before = [ctypes.string_at(x, length) for x in (transfer.source, transfer.target)]
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)

        def wait():
            assert [
                ctypes.string_at(x, length) for x in (transfer.source, transfer.target)
            ] == before
            ctypes.memmove(transfer.target, sent, length)
            self.in_flight -= 1

        return wait


def random_program(seed, collective):
    """Reads and writes rows of two buffers, of which the first is an input that it updates."""
    draw = random.Random(seed)
    graph = Graph(ops := GraphBuilder())
    shape = draw.choice([[ROWS, COLUMNS], [-1, COLUMNS]])
    inputs = [graph.define_tensor(shape, DataType.Float) for _ in range(2)]
    buffers, rows = list(inputs), [inputs[1][:1]]
    for _ in range(draw.randrange(4, 30)):
        which, row, x, y = draw.randrange(2), draw.randrange(ROWS), rows[-1], draw.choice(rows)
        kind = draw.choice(["all_reduce", "reduce_scatter", "all_gather", "all_to_all"])
        match draw.randrange(7):
            case 0 | 1:
                rows.append(buffers[which][row : row + 1])
            case 2 | 3:
                rows.append(collective(ops, draw.choice([x, y]), kind))
            case 4:
                rows.append(x + ops.max(y, [1], True))
            case _:
                update = draw.choice([x, collective(ops, y, kind)])
                buffers[which] = ops.dynamic_update_slice(buffers[which], update, [row, 0])
    for output in buffers[1], *draw.sample(rows, min(2, len(rows))):
        graph.add_output(ops.set(output))
    graph.add_update(inputs[0], buffers[0])
    return Program(graph.fusion)


@pytest.mark.parametrize("first", range(0, 600, 40))
@pytest.mark.sweep(every=15)
def test_random_programs_give_what_they_would_with_no_overlap(first):
    library = SlowLibrary()
    for seed in range(first, first + 40):
        results = []
        for collective in library.collective, lambda ops, x, kind: x:
            inputs = list(np.arange(2 * ROWS * COLUMNS, dtype="f").reshape(2, ROWS, COLUMNS))
            results.append([*random_program(seed, collective).run(inputs, None), *inputs])
        for ours, expected in zip(*results, strict=True):
            assert_array_equal(ours, expected, f"seed {seed}")
        assert library.in_flight == 0
    assert 1 < library.most_in_flight <= 8
