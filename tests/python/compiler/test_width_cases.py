"""A CPU's accesses are full width at any offset. A GPU's are each as wide as its own alignment."""

from collections.abc import Callable
from dataclasses import dataclass

import emulator
import pytest
import torch
from backends import on_both, on_cuda
from device_array import DeviceArray
from programs import accesses, assert_vectorised, cut, define, divisors, extents, fuse, noise

import frit

LONG = 2**20
HEADS = (4, 1, 1)


@dataclass
class Case:
    program: Callable
    make_inputs: Callable
    # The least width of each tensor's accesses on a GPU.
    on_gpu: dict[str, int]
    scheduler: str = "resize"
    shapes: list | None = None
    # The loops that are left once axes have merged.
    extents: list[int] | None = None


def at_three_offsets(ops, x):
    y = ops.sin(x)
    return cut(ops, y, 0, 4, 128) + cut(ops, y, 0, 2, 126) + cut(ops, y, 0, 0, 124)


def packed_heads(ops, q, k, v):
    groups = ops.permute(ops.cat([q, k, v], 2), [0, 3, 1, 2, 4])
    return ops.reshape(groups, [1, ops.size(q, 3), 6144])


CASES = {
    "sliced by 4": Case(
        lambda ops, x: cut(ops, ops.sin(x), 0, 4, -4),
        lambda: [noise(LONG)],
        {"in0": 4, "out0": 4},
    ),
    "padded by 4": Case(
        lambda ops, x: ops.pad(ops.sin(x), [4, 4]), lambda: [noise(LONG)], {"in0": 4, "out0": 4}
    ),
    "padded by 2": Case(
        lambda ops, x: ops.pad(ops.sin(x), [2, 2]), lambda: [noise(LONG)], {"in0": 2, "out0": 2}
    ),
    "slices at three offsets": Case(at_three_offsets, lambda: [noise(128)], {"in0": 2, "out0": 4}),
    "a tiny inner axis merges with a sliced outer one": Case(
        lambda ops, x: cut(ops, ops.sin(x), 0, 2, -2),
        lambda: [noise(LONG, 2)],
        {"in0": 4, "out0": 4},
        extents=[2 * (LONG - 4)],
    ),
    "the axes inside a broadcast merge": Case(
        lambda ops, x, y: x + y,
        lambda: [noise(100, 14, 2, 14), noise(100, 1, 2, 14)],
        {"in0": 4, "in1": 4, "out0": 4},
        scheduler="pointwise",
        extents=[100, 14, 28],
    ),
    "packed heads of bfloat16": Case(
        packed_heads,
        lambda: [
            noise(1, 8, n, 21, 128, dtype=torch.bfloat16, seed=i) for i, n in enumerate(HEADS)
        ],
        {"in0": 8, "in1": 8, "in2": 8, "out0": 8},
        shapes=[[1, 8, n, -1, 128] for n in HEADS],
    ),
    "an input that starts one element into its buffer": Case(
        lambda ops, x, y: cut(ops, ops.sin(x) + y, 0, 4, -4),
        lambda: [noise(1025)[1:], noise(1024, seed=1)],
        {"in0": 1, "in1": 4, "out0": 4},
    ),
}

each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES.keys())


@on_both
@each_case
def test_each_access_has_its_own_width(case):
    inputs = case.make_inputs()
    kernel = fuse(case.scheduler, case.program, *inputs, shapes=case.shapes)
    assert not divisors(kernel)
    assert case.extents in (None, extents(kernel))
    assert_vectorised(kernel, dtype=inputs[0].dtype, on_gpu=case.on_gpu)


@on_cuda
def test_one_slice_at_an_odd_offset_does_not_narrow_the_others():
    kernel = fuse("resize", at_three_offsets, noise(128))
    assert [access.vector_width for access in accesses(kernel, "in0")] == [4, 2, 4]


@pytest.mark.cuda
@pytest.mark.emulator
@each_case
def test_the_instructions_that_run_have_those_widths(case):
    inputs = case.make_inputs()
    arrays = {f"in{position}": DeviceArray.copy_of(x) for position, x in enumerate(inputs)}
    (arrays["out0"],) = define(case.program, inputs, case.shapes).execute(list(arrays.values()))
    for tensor, least in case.on_gpu.items():
        traffic, itemsize = emulator.traffic(arrays[tensor]), arrays[tensor].dtype.itemsize
        counts = traffic.store_bytes if tensor == "out0" else traffic.load_bytes
        moved = dict(zip(emulator.ACCESS_BYTES, counts, strict=True))
        wide = sum(count for size, count in moved.items() if size >= least * itemsize)
        # A vector that straddles an edge goes in pieces.
        assert wide >= 0.999 * sum(counts) > 0, (tensor, moved)


@pytest.mark.parametrize("factor", [1 + 2**-8, 1 + 2**-9, 1.37, -3e38, 2**-9, float("nan")])
def test_every_bfloat16_is_widened_and_rounded_in_its_own_lane(factor):
    x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(torch.bfloat16)
    with frit.FusionDefinition() as fd:
        wide = fd.ops.cast(fd.from_array(x), frit.DataType.Float)
        fd.add_output(fd.ops.cast(wide * factor, frit.DataType.BFloat16))
    expected = (x.float() * factor).bfloat16()
    torch.testing.assert_close(fd.execute([x])[0], expected, rtol=0, atol=0, equal_nan=True)
