"""Which step wrote each tensor that a step reads, and what the page calls them both."""

from __future__ import annotations

import re
import uuid
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from frit.report.layers import Layers, owner
from frit.report.records import KernelReport, Plan, StepReport, TensorReport
from frit.report.text import amount, times, type_text

_FAMILIES = {
    "matmul": "matmul",
    "chain": "matmul",
    "window": "rows",
    "reduction": "rows",
    "normalization": "rows",
    "scan": "rows",
    "sort": "rows",
}


@dataclass(eq=False)
class Value:
    """One version of a tensor, from one write until the next."""

    tensor: TensorReport
    writer: Step | None = None
    readers: list[Step] = field(default_factory=list)
    cut: str = ""
    """Why it goes through memory, if it is a cut."""
    copy: str = ""
    """Why it is copied, if it is."""

    @property
    def label(self) -> str:
        return self.tensor.label or self.tensor.name

    @property
    def type(self) -> str:
        return type_text(self.tensor.dtype, self.tensor.shape)

    @property
    def tooltip(self) -> str:
        facts = f"{self.label}: {self.type}, {amount(self.tensor.bytes)}"
        lines = [facts, f"{self.tensor.role} {self.tensor.name}", self.cut, self.copy]
        return "\n".join(filter(None, lines))


@dataclass(eq=False)
class Step:
    number: int
    anchor: str
    report: StepReport
    kernel: KernelReport | None
    reads: list[Value] = field(default_factory=list)
    writes: list[Value] = field(default_factory=list)
    count: int = 1
    """How many equal steps it stands for, itself included."""

    @property
    def heading(self) -> str:
        return times(self.title, self.count)

    @property
    def title(self) -> str:
        if self.kernel:
            return self.kernel.label
        return self.report.name.removeprefix("aten.").removesuffix(".default")

    @property
    def gemm_count(self) -> int:
        return sum(op.primitive == "matmul" for op in self.report.operators)

    @property
    def family(self) -> str:
        """The CSS class that gives it its colour."""
        if self.kernel is None:
            return "pytorch" if self.report.kind in ("fallback", "copy") else "other"
        return _FAMILIES.get(self.kernel.scheduler, "pointwise")

    @property
    def modules(self) -> list[str]:
        """The modules of its GEMMs first, and then the others by their number of operators."""
        operators = self.report.operators
        gemms = [op.module for op in operators if op.primitive == "matmul"]
        counts = Counter(op.module for op in operators if not op.is_view)
        paths = [self.report.module, *gemms, *(path for path, _ in counts.most_common())]
        return list(filter(None, dict.fromkeys(paths)))


class Flow:
    """In a large plan, a step that repeats an earlier one, as in an equal layer, is folded into it.

    Later steps then read its results from that earlier step.
    """

    def __init__(self, report: Plan) -> None:
        self.tensors = {tensor.name: tensor for tensor in report.tensors}
        self.steps: list[Step] = []
        # Two pictures in one notebook must not share an id, even if they are of one report.
        prefix = f"frit-{uuid.uuid4().hex[:12]}"
        kernels = {kernel.name: kernel for kernel in report.kernels}
        cuts, copies = ({r.name: r.reason for r in part} for part in (report.cuts, report.copies))
        latest: dict[str, Value] = {}
        layers = Layers(report)
        originals: dict[Hashable, Step] = {}
        for number, entry in enumerate(report.steps, 1):
            kernel = kernels.get(entry.name) if entry.kind == "kernel" else None
            step = Step(number, f"{prefix}-{number}", entry, kernel)
            original = originals.setdefault(self._likeness(step, layers), step)
            if original is not step and not report.is_small:
                original.count += 1
                names = (self.base(name).name for name in entry.outputs)
                latest.update(zip(names, original.writes, strict=True))
                continue
            for tensor in map(self.base, entry.inputs):
                value = latest.setdefault(tensor.name, Value(tensor))
                if step not in value.readers[-1:]:
                    value.readers.append(step)
                step.reads.append(value)
            for name in entry.outputs:
                tensor = self.base(name)
                value = Value(tensor, step, cut=cuts.get(name, ""), copy=copies.get(name, ""))
                latest[tensor.name] = value
                step.writes.append(value)
            self.steps.append(step)

    def _likeness(self, step: Step, layers: Layers) -> Hashable:
        """Equal for steps with the same operators, loops and shapes, in equal layers."""
        entry = step.report
        # A stored model has no modules, but its weights have their paths.
        paths = (self.base(name).label for name in entry.inputs)
        weights = [re.sub(r"\d+(?=\.)", "*", path) for path in paths if "." in path]
        types = [
            tuple((x.dtype, *x.shape) for x in map(self.tensors.__getitem__, names))
            for names in (entry.inputs, entry.outputs)
        ]
        roles = tuple(self.base(name).role for name in entry.outputs)
        # Not the source, in which each layer's dropout has its own random stream.
        loops = [(x.extent, x.binding) for x in step.kernel.loops] if step.kernel else []
        code = entry.detail, *(op.primitive for op in entry.operators), *loops
        return layers.pattern(owner(entry)), step.title, code, roles, *types, *weights

    def base(self, name: str) -> TensorReport:
        """The tensor that owns the memory."""
        tensor = self.tensors[name]
        while tensor.view_of:
            tensor = self.tensors[tensor.view_of]
        return tensor

    def reasons(self) -> dict[str, str]:
        """A mark for each reason to cut, in the order of first use."""
        found = dict.fromkeys(x.cut for step in self.steps for x in step.writes if x.cut)
        return {
            reason: chr(ord("a") + place % 26) * (1 + place // 26)
            for place, reason in enumerate(found)
        }
