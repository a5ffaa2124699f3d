"""`FusionDefinition`, and the methods with which scripts look at it and at its last call."""

from __future__ import annotations

from collections.abc import Sequence

from frit.nvfuser.caches.caches import FusionCache
from frit.nvfuser.copying import Copyable
from frit.nvfuser.history import required
from frit.nvfuser.inspection import Fusion, FusionExecutorCache
from frit.nvfuser.replay import replay
from frit.nvfuser.segments import segments
from frit.nvfuser.transcript import function_source
from frit.runtime.profiling import FusionProfile
from frit.support.arguments import integer, wrong_type
from frit.support.errors import BadValueError, Unsupported


class FusionDefinition(Copyable):
    """A tensor program, written with nvFuser's API.

    Define it in a ``with`` block, or in a subclass's `definition`. A call that raises an error
    changes nothing. Once it is defined, any number of threads may execute it at once.
    """

    segment_index_space_maps: dict[FusionDefinition, dict[int, int]]
    """After `segment`: for each one, the `index` here of each of its inputs and outputs."""

    def __init__(
        self,
        id: int | None = None,
        max_length: int = 9999,
        use_multidevice_executor: bool = False,
        backend_type: object = None,
    ) -> None:
        """With the `id` of an earlier definition, it starts as a copy. The rest are ignored."""
        super().__init__()
        if id is not None:
            replay(FusionCache.get()._lines_of(integer(id, "FusionDefinition", "id")), self)

    @property
    def fusion(self) -> Fusion:
        return Fusion(self)

    @property
    def fec(self) -> FusionExecutorCache:
        return FusionExecutorCache(self.fusion)

    def id(self) -> int:
        """The same for definitions that have the same `repr`."""
        return FusionCache.get()._id_of(self._lines())

    def __repr__(self) -> str:
        """A function that rebuilds the definition, under both of nvFuser's names for it."""
        name = f"nvfuser_fusion_id{self.id()}"
        return f"\n{function_source(name, self._lines())}\n\nnvfuser_fusion = {name}\n"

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
        """The `table` of the report from `explain`."""
        return self.fec.get_scheduled_ir(inputs)

    def last_scheduled_fusion_ir(self, tensor_transforms: bool = False, **ignored: bool) -> str:
        return self.scheduled_fusion_ir_for(self._history.last_inputs("last_scheduled_fusion_ir"))

    def segment(self, inputs: Sequence[object]) -> list[FusionDefinition]:
        """Definitions that, run in order on tensors of these shapes, do what this one does.

        They are cut where its kernels are. The list is empty if the whole is one kernel.
        """
        report = self.explain(inputs)
        if self._shardings:
            raise Unsupported("segment: a sharded definition cannot be cut into others")
        is_cut = len(report.kernels) > 1
        found = segments(self, report, inputs, FusionDefinition) if is_cut else {}
        self.segment_index_space_maps = found
        return list(found)

    def getValTolerances(self, inputs: Sequence[object]) -> list[tuple[float, float]]:  # noqa: N802
        return self.fec.get_val_tolerances(inputs)


def clone(original: FusionDefinition, copy: FusionDefinition) -> None:
    """Makes the calls that defined `original` on `copy`, which must be empty."""
    for role, given in ("the original", original), ("the copy", copy):
        if not isinstance(given, FusionDefinition):
            raise wrong_type("clone", role, "a frit.FusionDefinition", given)
    if copy.ops._transcript.calls:
        raise BadValueError("clone: the copy is already defined; pass a new FusionDefinition")
    # Not `_lines`, whose values would have other indices.
    replay(original._defined_ops()._transcript.lines(), copy)
