"""Which module each step belongs to, and which numbered modules are equal layers."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import TypeAlias

from frit.report.records import Plan, StepReport

Path: TypeAlias = tuple[str, ...]
"""A module's path, split at its dots."""

# The primitives that most of a kernel's time goes to, the costlier first.
_HEAVY = ("matmul", "reduce")


def owner(step: StepReport) -> Path:
    """The module that holds all of a step's GEMMs, or else the one with most of its work."""
    gemms, reductions = ([x.module for x in step.operators if x.primitive == y] for y in _HEAVY)
    if gemms:
        levels = zip(*map(_split, gemms), strict=False)
        return tuple(x[0] for x in itertools.takewhile(lambda x: len(set(x)) == 1, levels))
    modules = reductions or [op.module for op in step.operators if not op.is_view] or [step.module]
    return _split(Counter(modules).most_common(1)[0][0])


class Layers:
    """Gives equal layers one pattern: `layers.3.mlp` is `layers.*.mlp`, or `layers.{1-5}.mlp` if
    the other layers differ.

    Layers are compared by their operators and not by their kernels, since the first and the last
    layer fuse with other neighbours than the rest do.
    """

    def __init__(self, plan: Plan) -> None:
        heavy: dict[Path, set[Hashable]] = defaultdict(set)
        light: dict[Path, set[Hashable]] = defaultdict(set)
        for module, is_heavy, work in _operators(plan):
            for depth, name in enumerate(module, 1):
                if name.isdecimal():
                    (heavy if is_heavy else light)[module[:depth]].add((module[depth:], work))

        groups: dict[Path, dict[Hashable, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for layer, content in (light | heavy).items():
            groups[layer[:-1]][frozenset(content)].append(layer)
        self._names: dict[Path, str] = {}
        for siblings in groups.values():
            for equal in siblings.values():
                if len(equal) > 1:
                    name = "*" if len(siblings) == 1 else _ranges([int(x[-1]) for x in equal])
                    self._names.update(dict.fromkeys(equal, name))

    def pattern(self, module: Path) -> Path:
        return tuple(self._names.get(module[:depth], x) for depth, x in enumerate(module, 1))


def _operators(plan: Plan) -> Iterator[tuple[Path, bool, Hashable]]:
    """Each operator's module, whether it is heavy, and its name with its operands' shapes."""
    shapes = {tensor.name: tuple(tensor.shape) for tensor in plan.tensors}
    for step in plan.steps:
        values = [shapes[name] for name in step.inputs]
        if step.module:
            yield _split(step.module), True, (step.name, *(shapes[x] for x in step.outputs))
        values += [tuple(op.shape) for op in step.operators]
        for op in step.operators:
            if op.primitive in _HEAVY:
                yield _split(op.module), True, (op.name, *(values[k] for k in op.operands))
            elif not op.is_view:
                yield _split(op.module), False, (op.name, tuple(op.shape))


def _split(module: str) -> Path:
    return tuple(module.split(".")) if module else ()


def _ranges(numbers: list[int]) -> str:
    """Such as "{0,2-5}"."""
    places = itertools.groupby(enumerate(sorted(numbers)), lambda x: x[1] - x[0])
    runs = [[number for _, number in run] for _, run in places]
    return "{" + ",".join(f"{x[0]}-{x[-1]}" if len(x) > 1 else str(x[0]) for x in runs) + "}"
