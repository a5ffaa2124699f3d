"""``fd.fusion`` and ``fd.fec``: nvFuser's views of a definition's graph and of its kernels."""

import contextlib
from collections.abc import Sequence
from typing import Any

from frit.graph.values import Tensor, Value
from frit.nvfuser import guards, values
from frit.nvfuser.definition import Definition
from frit.nvfuser.listing import Listing
from frit.nvfuser.meshes.mesh import Sharding
from frit.nvfuser.missing import CommunicatorBackend
from frit.nvfuser.operators import Operators
from frit.nvfuser.transcript import Transcript
from frit.report import stats
from frit.runtime.validation import tolerances
from frit.support.arguments import wrong_type
from frit.support.errors import BadValueError


class Fusion:
    """The values of a definition, as its calls made them."""

    def __init__(self, definition: Definition | None = None) -> None:
        """A new one is empty. Define it under a `FusionGuard`."""
        self._definition = Definition() if definition is None else definition
        self._added_inputs = 0

    @property
    def _ops(self) -> Operators:
        return self._definition._defined_ops()

    @property
    def _transcript(self) -> Transcript:
        return self._ops._transcript

    def add_input(self, input: Value) -> None:
        """Only checks: to define a tensor, or a scalar with no value, already makes it an input."""
        waiting = self.inputs()[self._added_inputs :]
        if not waiting or input is not waiting[0]:
            raise BadValueError(
                f"add_input: {input!r} is not input {self._added_inputs} of the fusion; add each "
                "input once, in the order of their definition"
            )
        self._added_inputs += 1

    def add_output(self, output: Value, alias_input: Tensor | None = None) -> None:
        self._definition.add_output(output, alias_input=alias_input)

    def inputs(self) -> list[values.Value]:
        return [self._ops._value(index) for index in self._transcript.inputs]

    def outputs(self) -> list[values.Value]:
        """The values that `execute` returns."""
        return [self._ops._value(index) for index in self._transcript.outputs]

    def vals(self) -> list[values.Value]:
        return [self._ops._value(index) for index in range(len(self._transcript.handles))]

    def print_math(self, from_outputs_only: bool = True) -> str:
        """The lines of ``repr(fd)``, or only those that some output or check needs."""
        calls = self._transcript.calls
        if from_outputs_only:
            outputs = [call for call in calls if call.method in ("add_output", "ops.check")]
            roots = [index for call in outputs for index in call.operands]
            calls = self._transcript.calls_behind(roots) + outputs
        return "".join(f"{line}\n" for line in Listing(self._transcript.calls).lines(calls))

    def print_kernel(self) -> str:
        """The source of the last call's kernels. Frit has no kernel until it has seen inputs."""
        inputs = self._definition._history.last_inputs("print_kernel")
        return FusionExecutorCache(self).get_cuda_kernel(inputs)


class FusionGuard(contextlib.AbstractContextManager["FusionGuard"]):
    """Makes a fusion the current one while the guard lives, or until its ``with`` block ends."""

    def __init__(self, fusion: Fusion) -> None:
        self._definition = _definition_of(fusion, "FusionGuard")
        guards.guard(self, self._definition)

    def __exit__(self, *exception: object) -> None:
        guards.release(self)


class FusionExecutorCache:
    """The kernels of a definition. The flags that choose among nvFuser's texts are ignored."""

    def __init__(self, fusion: Fusion, fusion_id: int = 0, auto_schedule: bool = True) -> None:
        self._definition = _definition_of(fusion, "FusionExecutorCache")

    def fusion(self) -> Fusion:
        return Fusion(self._definition)

    def execute(self, inputs: Sequence[object], device: object = None, **options: Any) -> list[Any]:
        return self._definition.execute(inputs, device=device, **options)

    def is_compiled(self, inputs: Sequence[object], device: object = 0) -> bool:
        """Whether the fusion has run, and `inputs` need no new kernel. Compiles any new one."""
        if not self._definition._history.has_run:
            return False
        before = _kernels_loaded()
        self._definition.explain(inputs)
        return _kernels_loaded() == before

    def get_cuda_kernel(
        self, inputs: Sequence[object], intrinsic_code: bool = False, device: object = 0
    ) -> str:
        """The source of the kernels that would run: CUDA C++, or for CPU inputs LLVM IR."""
        return "\n".join(kernel.source for kernel in self._definition.explain(inputs).kernels)

    def get_scheduled_ir(
        self, inputs: Sequence[object], tensor_transforms: bool = False, device: object = 0
    ) -> str:
        """The `table` of the report from `FusionDefinition.explain`."""
        return self._definition.explain(inputs).table()

    def get_most_recent_scheduled_ir(self, tensor_transforms: bool = False) -> str:
        history = self._definition._history
        return self.get_scheduled_ir(history.last_inputs("get_most_recent_scheduled_ir"))

    def get_val_tolerances(self, args: Sequence[object]) -> list[tuple[float, float]]:
        """For each output, the least absolute and relative errors that `validate` allows."""
        return [tolerances(output._handle.dtype) for output in self.fusion().outputs()]

    def get_output_shardings(self) -> list[Sharding]:
        """One for each output, or none if no tensor is on a mesh."""
        return self._definition._output_shardings()


class MultiDeviceExecutorParams:
    """Its fields choose among nvFuser's libraries and streams, and are ignored."""

    backend_type = CommunicatorBackend.nccl
    number_of_streams = 4
    use_allocation_cache = offset_stream_indexing_by_rank = inter_stream_synchronization = False


class MultiDeviceExecutor:
    def __init__(self, fusion: Fusion, params: MultiDeviceExecutorParams | None = None) -> None:
        self._definition = _definition_of(fusion, "MultiDeviceExecutor")

    def run(self, args: Sequence[object]) -> list[Any]:
        return self._definition._finish().run(args, None)


class KernelExecutor:
    """Runs one fusion. Frit schedules it, so nvFuser's numbers and parameters are ignored."""

    def __init__(self, *numbers: int, **named_numbers: int) -> None:
        self._definition: Definition | None = None

    def compile(
        self, fusion: Fusion, args: Sequence[object] = (), *parameters: object, **named: object
    ) -> None:
        """Without `args`, the kernels are compiled by the first `run`."""
        definition = _definition_of(fusion, "KernelExecutor.compile")
        if len(args) != 0:
            definition.explain(args)
        self._definition = definition

    def is_compiled(self) -> bool:
        return self._definition is not None

    def run(self, args: Sequence[object], *parameters: object, **named: object) -> list[Any]:
        if self._definition is None:
            raise BadValueError("KernelExecutor.run: there is nothing to run; call compile first")
        return self._definition.execute(args)


def _definition_of(fusion: object, operator: str) -> Definition:
    if not isinstance(fusion, Fusion):
        raise wrong_type(operator, "the fusion", "a frit.Fusion, such as fd.fusion", fusion)
    return fusion._definition


def _kernels_loaded() -> int:
    totals = stats()
    return totals.kernels_compiled + totals.disk_cache_hits
