"""The first screen of a report: where the time goes, and what PyTorch runs."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from frit.report.layers import Layers, Path, owner
from frit.report.records import Plan, Remark, StepReport
from frit.report.text import amount, duration, times

_MOST_MODULES = 14
_MOST_REASONS = 5
_LIST_WIDTH = 44


@dataclass(frozen=True)
class Section:
    heading: str
    columns: Sequence[str]
    """Empty if the rows need no headings."""
    rows: Sequence[Sequence[str]]
    numbers: int = 0
    """How many columns, from the left, hold numbers."""


def summarise(plan: Plan) -> list[Section]:
    layers = Layers(plan)
    sections = [_ranking(plan, layers), _fallbacks(plan, layers), _graph_breaks(plan)]
    return [section for section in sections if section.rows]


def summarise_cuts(plan: Plan) -> list[Section]:
    both = ("Why fusion stopped", plan.cuts), ("Copies", plan.copies)
    return [_by_reason(heading, remarks) for heading, remarks in both if remarks]


@dataclass
class _Total:
    """The steps of a module and its submodules, over all the layers that equal it."""

    weight: float = 0
    seconds: float = 0
    bytes: int = 0
    steps: int = 0
    instances: set[Path] = field(default_factory=set)
    own: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    """The weight of the steps that belong to no submodule, by their title."""


def _ranking(plan: Plan, layers: Layers) -> Section:
    is_timed = any(step.seconds is not None for step in plan.steps)
    totals = _totals(plan, layers, is_timed)
    whole = totals.pop((), _Total())
    if whole.steps < 2 and not is_timed:
        return Section("", [], [])

    # A module that only holds one other module adds nothing.
    hollow = {
        x[:-1] for x in totals if x[:-1] in totals and totals[x[:-1]].steps == totals[x].steps
    }
    ranked = sorted(totals.keys() - hollow, key=lambda x: (-totals[x].weight, x))
    shown = ranked[:_MOST_MODULES]

    def ancestry(module: Path) -> list[int]:
        """Sorting by it puts each module below its parent, the heaviest sibling first."""
        return [shown.index(x) for k in range(len(module)) if (x := module[: k + 1]) in shown]

    rows = [["share", "time", "moved", "steps", "module", "runs"]]
    for module in sorted(shown, key=ancestry):
        total = totals[module]
        name = times(".".join(module), len(total.instances)) if module[0] else "(top level)"
        titles = sorted(total.own, key=lambda title: -total.own[title])
        rows.append(
            [
                f"{total.weight / (whole.weight or 1):.0%}",
                duration(total.seconds),
                amount(total.bytes),
                str(total.steps),
                "  " * (len(ancestry(module)) - 1) + name,
                _listed(titles),
            ]
        )
    if len(ranked) > len(shown):
        rows.append(["", "", "", "", "", f"and {len(ranked) - len(shown)} smaller"])

    has_modules = any(module[0] for module in totals)
    kept = [True, is_timed, True, True, has_modules, True]
    rows = [[cell for cell, is_kept in zip(row, kept, strict=True) if is_kept] for row in rows]
    return Section(
        _ranking_heading(plan, whole, is_timed), rows[0], rows[1:], numbers=sum(kept[:4])
    )


def _ranking_heading(plan: Plan, whole: _Total, is_timed: bool) -> str:
    if is_timed:
        return f"Where the time goes ({duration(whole.seconds)}, measured)"
    has_loops = any(step.kind == "loop" for step in plan.steps)
    return f"Ranked by bytes moved (not timed{'; loop bodies count once' if has_loops else ''})"


def _totals(plan: Plan, layers: Layers, is_timed: bool) -> dict[Path, _Total]:
    """By pattern. A step outside every module is under ("", its title), and the whole under ()."""
    kernels = {kernel.name: kernel for kernel in plan.kernels}
    sizes = {tensor.name: tensor.bytes for tensor in plan.tensors}
    totals: dict[Path, _Total] = defaultdict(_Total)
    for step in plan.steps:
        if step.kind == "loop":  # The steps of its body follow it.
            continue
        if step.kind == "kernel":
            title, moved = kernels[step.name].label, kernels[step.name].bytes_moved
        else:
            title, moved = _title(step), sum(sizes[x] for x in step.inputs + step.outputs)
        seconds = step.seconds or 0
        weight = seconds if is_timed else moved
        module = owner(step)
        pattern = layers.pattern(module) or ("", title)
        totals[pattern].own[title] += weight
        for depth in range(len(pattern) + 1) if module else (0, 2):
            total = totals[pattern[:depth]]
            total.weight += weight
            total.seconds += seconds
            total.bytes += moved
            total.steps += 1
            total.instances.add(module[:depth])
    return dict(totals)


def _title(step: StepReport) -> str:
    if step.kind == "collective":
        return step.kind
    return f"{step.name.removesuffix('.default')} (PyTorch)"


def _fallbacks(plan: Plan, layers: Layers) -> Section:
    """One row for each operator and reason, the slowest first, and whole graphs before all."""
    counts = Counter((x.name, x.reason) for x in plan.fallbacks)
    steps: dict[tuple[str, str], list[StepReport]] = defaultdict(list)
    for step in plan.steps:
        steps[step.name, step.detail].append(step)

    def rank(key: tuple[str, str]) -> tuple[bool, float, int]:
        return bool(steps[key]), -sum(x.seconds or 0 for x in steps[key]), -counts[key]

    rows = [["operator", "module", "reason"]]
    for name, reason in sorted(counts, key=rank):
        modules = (".".join(layers.pattern(owner(step))) for step in steps[name, reason])
        rows.append([times(name, counts[name, reason]), _listed(filter(None, modules)), reason])
    if not any(row[1] for row in rows[1:]):
        rows = [[row[0], row[2]] for row in rows]
    return Section("Left to PyTorch", rows[0], rows[1:])


def _graph_breaks(plan: Plan) -> Section:
    rows = []
    for x in plan.graph_breaks:
        rows += [[f"{x.file}:{x.line}: {x.source}".removesuffix(": ")], [f"    {x.reason}"]]
    return Section(
        "Graph breaks (PyTorch runs the code outside graphs, which is not counted)", [], rows
    )


def _by_reason(heading: str, remarks: Sequence[Remark]) -> Section:
    sizes: dict[str, list[int]] = defaultdict(list)
    for remark in remarks:
        sizes[remark.reason].append(remark.bytes)
    reasons = sorted(sizes, key=lambda reason: -sum(sizes[reason]))
    rows = [[amount(sum(sizes[x])), str(len(sizes[x])), x] for x in reasons[:_MOST_REASONS]]
    if len(reasons) > len(rows):
        rows.append(["", "", f"and {len(reasons) - len(rows)} more"])
    return Section(heading, ["size", "tensors", "reason"], rows, numbers=2)


def _listed(names: Iterable[str]) -> str:
    """The first name, and as many more as fit."""
    distinct = list(dict.fromkeys(names))
    ends = itertools.accumulate(len(name) + 2 for name in distinct)
    count = max(1, sum(end <= _LIST_WIDTH for end in ends))
    return ", ".join(distinct[:count] + ["..."] * (len(distinct) > count))
