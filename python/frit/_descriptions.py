"""The methods with which nvFuser's scripts look at a definition and at its last call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from frit import _arguments
from frit._caches import FusionCache
from frit._history import History, required
from frit._inspection import Fusion, FusionExecutorCache
from frit._repro import repro_script
from frit._segments import segments
from frit._transcript import function_source
from frit._validation import tolerances

if TYPE_CHECKING:
    from frit._definition import FusionDefinition
    from frit._profiling import FusionProfile


class Descriptions:
    """A part of `FusionDefinition`."""

    _history: History

    segment_index_space_maps: dict[FusionDefinition, dict[int, int]]
    """After `segment`: for each one, the `index` here of each of its inputs and outputs."""

    @property
    def fusion(self) -> Fusion:
        return Fusion(cast("FusionDefinition", self))

    @property
    def fec(self) -> FusionExecutorCache:
        return FusionExecutorCache(self.fusion)

    def id(self) -> int:
        """The same for definitions that were made by the same calls."""
        return FusionCache.get()._id_of(self._lines())

    def __repr__(self) -> str:
        """A function that rebuilds the definition, under both of nvFuser's names for it."""
        name = f"nvfuser_fusion_id{self.id()}"
        return f"\n{function_source(name, self._lines())}\n\nnvfuser_fusion = {name}\n"

    def repro_script_for(self, inputs: Sequence[object] | None = None) -> str:
        """A script that rebuilds the definition, and runs it on random inputs like these."""
        if inputs is not None:
            _arguments.sequence(inputs, "repro_script_for", "the inputs")
        return repro_script(self._lines(), inputs)

    def last_repro_script(self) -> str:
        remedy = "execute with save_repro_inputs=True"
        return required(self._history.script, "last_repro_script", remedy)

    def profile(self) -> FusionProfile:
        return required(self._history.profile, "profile", "execute with profile=True")

    def debug_output(self) -> str | None:
        """What FRIT_DUMP printed in the last call with `capture_debug_output`."""
        return self._history.debug_output

    def fusion_ir(self) -> str:
        return self.fusion.print_math()

    def cuda_code_for(
        self, inputs: Sequence[object], intrinsic_code: bool = False, **ignored: bool
    ) -> str:
        """The source of the kernels that would run: CUDA C++, or for CPU inputs LLVM IR."""
        return self.fec.get_cuda_kernel(inputs)

    def last_cuda_code(self, intrinsic_code: bool = False, **ignored: bool) -> str:
        return self.cuda_code_for(self._history.last_inputs("last_cuda_code"))

    def scheduled_fusion_ir_for(
        self, inputs: Sequence[object], tensor_transforms: bool = False, **ignored: bool
    ) -> str:
        """The text of `explain`."""
        return self.fec.get_scheduled_ir(inputs)

    def last_scheduled_fusion_ir(self, tensor_transforms: bool = False, **ignored: bool) -> str:
        return self.scheduled_fusion_ir_for(self._history.last_inputs("last_scheduled_fusion_ir"))

    def segment(self, inputs: Sequence[object]) -> list[FusionDefinition]:
        """Definitions that, run in order on tensors of these shapes, do what this one does.

        Each is one kernel, unless a single operator needs several. It is empty if the whole is one.
        """
        whole = cast("FusionDefinition", self)
        found = segments(whole, inputs) if len(whole.explain(inputs).kernels) > 1 else []
        self.segment_index_space_maps = {part.definition: part.origins for part in found}
        return list(self.segment_index_space_maps)

    def getValTolerances(self, inputs: Sequence[object]) -> list[tuple[float, float]]:  # noqa: N802
        """For each output, the least absolute and relative errors that `validate` allows."""
        return [tolerances(output._handle.dtype) for output in self.fusion.outputs()]

    def _lines(self) -> list[str]:
        return cast("FusionDefinition", self)._defined_ops()._transcript.lines()
