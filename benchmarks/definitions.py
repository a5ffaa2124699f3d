"""The programs that are written directly as a `FusionDefinition`."""

from collections.abc import Callable, Sequence

import frit


def llama_rope(inputs: Sequence[object]) -> frit.FusionDefinition:
    """`programs.llama_rope`, for float32 inputs of any size."""
    with frit.FusionDefinition() as fd:
        q, k, cos, sin = map(fd.from_array, inputs)
        head_size = cos.size(1)
        half = head_size // 2
        for projected in (q, k):
            heads = fd.ops.reshape(projected, [projected.size(0), projected.size(1), -1, head_size])
            x = fd.ops.transpose(heads, 1, 2)
            fd.add_output(x * cos + fd.ops.cat([-x[..., half:], x[..., :half]], -1) * sin)
    return fd


def doubling() -> frit.FusionDefinition:
    return _chain(1, lambda ops, x: x + x)


def operators(count: int) -> frit.FusionDefinition:
    """One chain of `count` elementwise operators, which nothing folds."""
    return _chain(count // 4, lambda ops, x: abs(x * x - x) * 0.5)


def layers(count: int) -> frit.FusionDefinition:
    """Identical gated layers, each of which writes its result to memory."""
    return _chain(count, lambda ops, x: ops.segment_set(x + ops.silu(x) * ops.flip(x, [1])))


def stencils(count: int) -> frit.FusionDefinition:
    """Three-point stencils. With each inlined in the next, the code would grow exponentially."""
    return _chain(count, lambda ops, x: ops.pad(x[:, :-2] + x[:, 1:-1] + x[:, 2:], [1, 1]) / 3)


def cat(count: int) -> frit.FusionDefinition:
    """Joins `count` matrices, whose widths are known only at run time."""
    with frit.FusionDefinition() as fd:
        fd.add_output(fd.ops.cat([fd.define_tensor([-1, -1]) for _ in range(count)], 1))
    return fd


def _chain(
    count: int, step: Callable[[frit.Operators, frit.Tensor], frit.Tensor]
) -> frit.FusionDefinition:
    with frit.FusionDefinition() as fd:
        x = fd.define_tensor([-1, -1])
        for _ in range(count):
            x = step(fd.ops, x)
        fd.add_output(x)
    return fd
