"""A call with its memory fixed, to run again and again."""

import sys
from collections.abc import Sequence
from typing import Any

from frit import _core
from frit.report import Report
from frit.runtime import updates
from frit.runtime.arrays import is_pytorch
from frit.runtime.program import Program
from frit.support.errors import BadValueError

# Kept for ever: a caller's CUDA graph holds their addresses, and nothing tells when it is freed.
_in_graphs: set[_core.CapturedCall] = set()


class CommandBuffer:
    """What `FusionDefinition.capture` returns. It keeps its inputs and outputs alive."""

    def __init__(
        self, program: Program, inputs: Sequence[object], device: _core.Device | None
    ) -> None:
        targets = program.admit(inputs, "capture")
        self._inputs = updates.flattened(inputs) if isinstance(inputs, list | tuple) else []
        # A replay must see later changes to the inputs, so none may be read through a copy.
        for position, given in enumerate(self._inputs):
            if reason := updates.why_indirect(given):
                error = BadValueError(f"capture: input {position} {reason}")
                program.withdraw(error)
                raise error
        self._call = _core.CapturedCall(program.executable, inputs, device)
        self._program, self._device = program, device
        self._targets = targets
        self._is_random = program.executable.is_random
        self._importer = self._call.importer
        self._outputs = program.with_returned_inputs(list(self._call.outputs), targets)
        self._versioned = _written_tensors(self._call.outputs, self._inputs, targets)

    def replay(self) -> list[Any]:
        """Runs the call on what its input arrays hold now, and returns the same outputs each time.

        Numbers among the inputs keep the values that they were captured with. Random operators
        draw anew. On a GPU it queues its work on PyTorch's current stream, and returns. Inside
        `torch.cuda.graph`, that work joins the graph.
        """
        seed = self._program.draw_seed(self._inputs, self._device) if self._is_random else None
        if self._versioned:
            # First, since a replay that raises an error may have written them too.
            sys.modules["torch"].autograd.graph.increment_version(self._versioned)
        self._call.replay(seed)
        if self._call.is_in_callers_graph:
            _in_graphs.add(self._call)
        if self._importer is None:
            return self._outputs.copy()
        # Another library may copy what it imports.
        imported = [self._importer(array) for array in self._call.outputs]
        return self._program.with_returned_inputs(imported, self._targets)

    @property
    def graph_count(self) -> int:
        """How many CUDA graphs a replay launches. On the CPU there are none."""
        return self._call.graph_count

    def explain(self) -> Report:
        """Describes its plan. On a GPU, the cuts say what runs between graphs, and why."""
        is_on_gpu = self._device is not None and not self._device.is_cpu
        return self._program.explain(self._inputs, "cuda" if is_on_gpu else None)


def _written_tensors(
    outputs: list[Any], inputs: Sequence[Any], targets: dict[int, Any]
) -> list[Any]:
    """The written tensors that autograd may have saved. A view shares its input's version."""
    if not any(map(is_pytorch, [*outputs, *targets.values()])):
        return []
    read = {x.untyped_storage().data_ptr() for x in inputs if is_pytorch(x)}
    own = [x for x in outputs if is_pytorch(x) and x.untyped_storage().data_ptr() not in read]
    return [x for x in [*own, *targets.values()] if is_pytorch(x) and not x.is_inference()]
