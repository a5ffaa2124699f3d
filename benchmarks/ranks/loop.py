"""The loop that slices a stack, reduce-scatters the slice and writes the result."""

from typing import Any

import frit

ITERATIONS = 16
COLUMNS = 1024
ROUNDS = 15


def define_loop(stack: Any, result: Any) -> frit.FusionDefinition:
    plane = [1, *stack.shape[1:]]
    with frit.FusionDefinition() as fd:
        ops, source, target = fd.ops, fd.from_array(stack), fd.from_array(result)

        def iteration(i: frit.Scalar, buffer: frit.Tensor) -> list[frit.Tensor]:
            block = ops.reduce_scatter(ops.dynamic_slice(source, [i, 0, 0], plane), dim=1)
            return [ops.dynamic_update_slice(buffer, block, [i, 0, 0])]

        fd.add_output(ops.for_loop(ITERATIONS, iteration, [target])[0], alias_input=target)
    return fd
