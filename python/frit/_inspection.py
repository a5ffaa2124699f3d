"""``fd.fusion`` and ``fd.fec``: nvFuser's views of a definition's graph and of its kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from frit import _core
from frit._missing import Missing

if TYPE_CHECKING:
    from frit._definition import FusionDefinition
    from frit._values import Value


class Fusion:
    """The values of a definition, as its calls made them."""

    def __init__(self, definition: FusionDefinition) -> None:
        self._definition = definition
        self._ops = definition._defined_ops()
        self._transcript = self._ops._transcript

    def inputs(self) -> list[Value]:
        return [self._ops._value(index) for index in self._transcript.inputs]

    def outputs(self) -> list[Value]:
        """Those that `execute` returns."""
        return [self._ops._value(index) for index in self._transcript.outputs]

    def vals(self) -> list[Value]:
        return [self._ops._value(index) for index in range(len(self._transcript.handles))]

    def print_math(self, from_outputs_only: bool = True) -> str:
        """A line for each call, or only for each that some output needs."""
        calls = self._transcript.calls
        if from_outputs_only:
            outputs = [call for call in calls if call.method == "add_output"]
            roots = [index for call in outputs for index in call.operands]
            calls = self._transcript.calls_behind(roots) + outputs
        return "".join(f"{call.line}\n" for call in calls)

    def print_kernel(self) -> str:
        """The source of the last call's kernels. Frit has no kernel until it has seen inputs."""
        inputs = self._definition._history.last_inputs("print_kernel")
        return FusionExecutorCache(self).get_cuda_kernel(inputs)


class FusionExecutorCache:
    """The kernels of a definition. The flags that choose among nvFuser's texts are ignored."""

    def __init__(self, fusion: Fusion) -> None:
        self._definition = fusion._definition

    def fusion(self) -> Fusion:
        return Fusion(self._definition)

    def execute(self, inputs: Sequence[object], device: object = None, **options: Any) -> list[Any]:
        return self._definition.execute(inputs, device=device, **options)

    def is_compiled(self, inputs: Sequence[object], device: object = 0) -> bool:
        """Whether the fusion has run, and `inputs` need no new kernel. Asking compiles any."""
        if not self._definition._history.has_run:
            return False
        before = _core.stats().kernels_compiled
        self._definition.explain(inputs)
        return _core.stats().kernels_compiled == before

    def get_cuda_kernel(
        self, inputs: Sequence[object], intrinsic_code: bool = False, device: object = 0
    ) -> str:
        """The source of the kernels that would run: CUDA C++, or for CPU inputs LLVM IR."""
        return "\n".join(kernel.source for kernel in self._definition.explain(inputs).kernels)

    def get_scheduled_ir(
        self, inputs: Sequence[object], tensor_transforms: bool = False, device: object = 0
    ) -> str:
        """The text of `FusionDefinition.explain`."""
        return str(self._definition.explain(inputs))

    def get_most_recent_scheduled_ir(self, tensor_transforms: bool = False) -> str:
        history = self._definition._history
        return self.get_scheduled_ir(history.last_inputs("get_most_recent_scheduled_ir"))

    get_output_shardings = Missing("device meshes")
