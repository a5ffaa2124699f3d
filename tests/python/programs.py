"""Tensor programs that are written once, and run both as a fusion and in PyTorch.

A program is a function ``program(ops, *inputs)`` that returns a tensor or a tuple of them. ``ops``
is a definition's ``fd.ops``, or ``TorchOps``.
"""

import re

import torch

import frit

FRIT_DTYPES = {
    torch.float32: frit.DataType.Float,
    torch.float16: frit.DataType.Half,
    torch.bfloat16: frit.DataType.BFloat16,
    torch.int64: frit.DataType.Int,
}
TORCH_DTYPES = {ours: theirs for theirs, ours in FRIT_DTYPES.items()}

# What the narrowest vectors, of 16 bytes, hold.
LEAST_WIDTH = {torch.float32: 4, torch.float16: 8, torch.bfloat16: 8}

# An end for a slice that is past any axis.
END = 2**31


class TorchOps:
    """The part of ``fd.ops`` that the programs use."""

    cat = torch.cat
    cos = torch.cos
    flatten = torch.flatten
    permute = torch.permute
    reshape = torch.reshape
    sin = torch.sin
    size = torch.Tensor.size
    transpose = torch.transpose
    unsqueeze = torch.unsqueeze
    expand = torch.Tensor.expand
    pad = torch.nn.functional.pad
    exp = torch.exp
    rsqrt = torch.rsqrt
    where = torch.where
    iota = torch.arange
    sum = torch.sum
    mean = torch.mean
    max = torch.amax
    min = torch.amin
    any = torch.any
    argmax = torch.argmax
    argmin = torch.argmin
    var_mean = torch.var_mean
    cumsum = torch.cumsum
    softmax = torch.softmax
    log_softmax = torch.log_softmax
    take_along_axis = torch.take_along_dim
    layer_norm = staticmethod(torch.nn.functional.layer_norm)
    rms_norm = staticmethod(torch.nn.functional.rms_norm)

    @staticmethod
    def index_select(x, index, dim):
        return x.index_select(dim, index)

    @staticmethod
    def scatter_add(x, index, source, dim):
        return x.scatter_add(dim, index, source)

    @staticmethod
    def welford(x, dims):
        variance, mean = torch.var_mean(x, dims, correction=0)
        count = x.numel() // mean.numel()
        return mean, variance * count, torch.full(mean.shape, count)

    @staticmethod
    def cast(x, dtype):
        return x.to(TORCH_DTYPES[dtype])

    @staticmethod
    def slice(x, starts, ends, steps):
        return x[tuple(map(slice, starts, ends, steps))]


def cut(ops, x, axis, start, end=END, step=1):
    """``x[start:end:step]`` along one axis."""
    starts, ends, steps = [0] * x.ndim, [ops.size(x, i) for i in range(x.ndim)], [1] * x.ndim
    starts[axis], ends[axis], steps[axis] = start, end, step
    return ops.slice(x, starts, ends, steps)


def noise(*shape, dtype=torch.float32, seed=0):
    """Normal values that depend only on the shape and the seed."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def reversed_in_memory(x):
    """The same values, with the first axis the fastest."""
    axes = list(reversed(range(x.ndim)))
    return x.permute(axes).contiguous().permute(axes)


def as_list(results):
    return list(results) if isinstance(results, tuple) else [results]


def define(program, inputs, shapes=None):
    """``program`` as a fusion: for these very sizes, or for ``shapes``, where -1 is any size."""
    with frit.FusionDefinition() as fd:

        def declare(value, shape):
            if isinstance(value, int):
                return fd.define_scalar(dtype=frit.DataType.Int)
            if shape is None:
                return fd.from_pytorch(value, static_sizes=True)
            return fd.define_tensor(shape=shape, dtype=FRIT_DTYPES[value.dtype])

        arguments = map(declare, inputs, shapes or [None] * len(inputs))
        for output in as_list(program(fd.ops, *arguments)):
            fd.add_output(output)
    return fd


def assert_answer(fd, program, inputs):
    torch.testing.assert_close(fd.execute(inputs), as_list(program(TorchOps, *inputs)))


def only_kernel(fd, inputs, scheduler):
    """The report of the one kernel that runs, which needs no intermediate."""
    report = fd.explain(inputs)
    assert [kernel.scheduler for kernel in report.kernels] == [scheduler], str(report)
    assert report.intermediate_bytes == 0, str(report)
    return report.kernels[0]


def fuse(scheduler, program, *inputs, shapes=None):
    """Checks the answer of ``program``, and returns its ``only_kernel``."""
    fd = define(program, inputs, shapes)
    assert_answer(fd, program, list(inputs))
    return only_kernel(fd, list(inputs), scheduler)


def planned(program, *inputs, shapes=None):
    """Checks the answer of ``program``, and returns its report.

    The order of a sum changes its rounding, so PyTorch works the answer out in float64.
    """
    fd = define(program, inputs, shapes)
    precise = [x.double() if x.dtype == torch.float32 else x for x in inputs]
    expected = as_list(program(TorchOps, *precise))
    for ours, theirs in zip(fd.execute(inputs), expected, strict=True):
        wanted = theirs.float() if theirs.dtype == torch.float64 else theirs
        torch.testing.assert_close(ours, wanted, rtol=1e-4, atol=1e-3, equal_nan=True)
    report = fd.explain(inputs)
    assert all(cut.reason for cut in report.cuts), str(report)
    assert report.cuts or not report.intermediate_bytes, str(report)
    return report


def schedulers(report):
    return [kernel.scheduler for kernel in report.kernels]


def assert_one_kernel(report, *allowed):
    """There is one kernel, from one of the ``allowed`` schedulers, and no intermediate."""
    assert schedulers(report) in [[scheduler] for scheduler in allowed], str(report)
    assert report.intermediate_bytes == 0, str(report)


def assert_passes_over(report, x, passes):
    """Memory sees ``passes`` tensors of the size of ``x``, and little besides."""
    assert report.bytes_moved <= (passes + 0.25) * x.nbytes, str(report)
    assert report.intermediate_bytes <= x.nbytes / 8, str(report)


def kernels_compiled_by(fd, program, calls):
    """Checks the answer for each list of inputs in ``calls``, and counts what that compiled."""
    before = frit.stats().kernels_compiled
    for inputs in calls:
        assert_answer(fd, program, inputs)
    return frit.stats().kernels_compiled - before


def extents(kernel):
    """Of the loops, outermost first."""
    return [loop.extent for loop in kernel.loops]


def accesses(kernel, *tensors):
    """Those of ``tensors``, which all have some; with none named, all of the kernel's."""
    found = [access for access in kernel.accesses if not tensors or access.tensor in tensors]
    assert found
    assert {access.tensor for access in found} >= set(tensors)
    return found


def assert_vectorised(kernel, *tensors, dtype=torch.float32, patterns=("dense",), on_gpu=None):
    """A CPU's vectors are full at any offset, but a GPU's must be aligned.

    ``on_gpu`` has the widths that alignment leaves there: one for all tensors, or some by name.
    """
    narrower = (on_gpu or {}) if kernel.launches else {}
    for access in accesses(kernel, *tensors):
        full = LEAST_WIDTH[dtype]
        least = narrower if isinstance(narrower, int) else narrower.get(access.tensor, full)
        assert access.pattern in patterns or (least == 1 and access.pattern == "scalar"), access
        assert access.vector_width >= least, access


def divisors(kernel):
    """The right side of each ``/`` and ``%`` in the kernel's indices."""
    indices = " ".join(access.index for access in accesses(kernel))
    return set(re.findall(r"[/%]\s*\(*(\w+)", indices))
