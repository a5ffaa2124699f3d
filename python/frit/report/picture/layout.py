"""Places the nodes of an acyclic graph in rows, so that its edges run down and seldom cross."""

from __future__ import annotations

import bisect
import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

_COLUMN_GAP = 12
_ROW_GAP = 16
# A row gap grows with how far its edges run sideways, up to this, so that they stay apart.
_WIDEST_ROW_GAP = 44
_SWEEPS = 8


@dataclass(eq=False)
class Box:
    width: float
    height: float
    sources: list[Box] = field(default_factory=list)
    """The boxes from which edges come."""
    x: float = 0
    """`x` and `y` are the position of its centre."""
    y: float = 0


@dataclass(frozen=True)
class Edge:
    """The part of an edge between two rows. Edges from one box share what they can."""

    source: Box
    points: tuple[tuple[float, float], ...]
    """Its start, the two ends of its bend, and its end."""
    arrives: bool


@dataclass(frozen=True)
class Layout:
    width: float
    height: float
    edges: list[Edge]


@dataclass(eq=False)
class _Slot:
    """A box, or a place where the edges from a box pass through a row."""

    box: Box
    is_passing: bool
    above: list[_Slot] = field(default_factory=list)
    below: list[_Slot] = field(default_factory=list)
    x: float = 0

    @property
    def width(self) -> float:
        return 2 if self.is_passing else self.box.width

    @property
    def height(self) -> float:
        return 0 if self.is_passing else self.box.height


def arrange(boxes: Sequence[Box]) -> Layout:
    """Sets the position of each box, which must come after its sources."""
    rows = _rows(boxes, _depths(boxes))
    _order(rows)
    _spread(rows)
    _straighten(rows)
    left = min(slot.x - slot.width / 2 for row in rows for slot in row)
    for slot in itertools.chain(*rows):
        slot.x -= left

    edges, bottom, middle = [], 0.0, 0.0
    for row in rows:
        runs = [abs(slot.x - above.x) for slot in row for above in slot.above]
        top = bottom + (min(_ROW_GAP + max(runs) / 10, _WIDEST_ROW_GAP) if runs else 0)
        height = max(slot.height for slot in row)
        for slot in row:
            if not slot.is_passing:
                slot.box.x, slot.box.y = slot.x, top + height / 2
            for position, above in enumerate(sorted(slot.above, key=lambda other: other.x)):
                port = (position + 0.5) / len(slot.above) - 0.5
                x = slot.x + port * min(slot.width * 0.7, 24 * len(slot.above))
                start, end = middle + above.height / 2, top + (height - slot.height) / 2
                points = (above.x, start), (above.x, bottom), (x, top), (x, end)
                edges.append(Edge(above.box, points, not slot.is_passing))
        middle, bottom = top + height / 2, top + height
    return Layout(max(slot.x + slot.width / 2 for row in rows for slot in row), bottom, edges)


def _depths(boxes: Sequence[Box]) -> dict[Box, int]:
    """Each box goes as high as it can, unless it can sink to its readers with all its sources."""
    depths: dict[Box, int] = {}
    readers: dict[Box, list[Box]] = {box: [] for box in boxes}
    for box in boxes:
        depths[box] = max((depths[source] + 1 for source in box.sources), default=0)
        for source in box.sources:
            readers[source].append(box)
    is_loose: dict[Box, bool] = {}
    for box in boxes:
        is_loose[box] = all(is_loose[x] and len(readers[x]) == 1 for x in box.sources)
    for box in reversed(boxes):
        if readers[box] and is_loose[box]:
            depths[box] = min(depths[reader] for reader in readers[box]) - 1
    return depths


def _rows(boxes: Sequence[Box], depths: dict[Box, int]) -> list[list[_Slot]]:
    rows: list[list[_Slot]] = [[] for _ in range(max(depths.values()) + 1)]
    trails: dict[Box, list[_Slot]] = {}

    def link(above: _Slot, below: _Slot) -> None:
        above.below.append(below)
        below.above.append(above)

    for box in boxes:
        slot = _Slot(box, is_passing=False)
        for source in dict.fromkeys(box.sources):
            trail, length = trails[source], depths[box] - depths[source]
            while len(trail) < length:
                passing = _Slot(source, is_passing=True)
                link(trail[-1], passing)
                rows[depths[source] + len(trail)].append(passing)
                trail.append(passing)
            link(trail[length - 1], slot)
        rows[depths[box]].append(slot)
        trails[box] = [slot]
    return [row for row in rows if row]


def _order(rows: list[list[_Slot]]) -> None:
    """Sorts each row by its neighbours' positions, sweeping down and up. Keeps the best order."""

    def number(row: list[_Slot]) -> None:
        for position, slot in enumerate(row):
            slot.x = position - len(row) / 2

    for row in rows:
        number(row)
    best, fewest = [list(row) for row in rows], _crossings(rows)
    for is_down in [False, True] * (_SWEEPS // 2):
        for row in rows if is_down else reversed(rows):
            keys = {
                slot: statistics.fmean(
                    other.x for other in (slot.above if is_down else slot.below) or [slot]
                )
                for slot in row
            }
            row.sort(key=keys.__getitem__)
            number(row)
        if (count := _crossings(rows)) < fewest:
            best, fewest = [list(row) for row in rows], count
    rows[:] = best


def _crossings(rows: list[list[_Slot]]) -> int:
    count = 0
    for row in rows:
        starts: list[float] = []
        for slot in row:
            count += sum(len(starts) - bisect.bisect(starts, above.x) for above in slot.above)
            for above in slot.above:
                bisect.insort(starts, above.x)
    return count


def _spread(rows: list[list[_Slot]]) -> None:
    """Draws each slot towards its neighbours: first those above or below it, then all."""
    for row in rows:
        _pack(row, [0.0] * len(row))
    for sweep in range(3 * _SWEEPS):
        is_down = sweep % 2 == 0
        # Without a pull to the middle, a long graph drifts sideways.
        pull = 0.85 if sweep < 2 * _SWEEPS else 1
        for row in rows if is_down else reversed(rows):
            targets = []
            for slot in row:
                near = slot.above if is_down else slot.below
                if sweep >= 2 * _SWEEPS or not near:
                    near = slot.above + slot.below
                targets.append(pull * statistics.median(other.x for other in near or [slot]))
            _pack(row, targets)


def _straighten(rows: list[list[_Slot]]) -> None:
    """Lines up the slots of each long edge, in runs as long as their neighbours leave room for."""
    trails: dict[Box, list[tuple[_Slot | None, _Slot, _Slot | None]]] = {}
    for row in rows:
        for left, slot, right in zip([None, *row], row, [*row[1:], None], strict=False):
            if slot.is_passing:
                trails.setdefault(slot.box, []).append((left, slot, right))

    def settle(run: list[_Slot], low: float, high: float) -> None:
        x = max(low, min(high, statistics.median(slot.x for slot in run)))
        for slot in run:
            slot.x = x

    # Long edges lie outside short ones, and make room for them by going first.
    for trail in 2 * sorted(trails.values(), key=len, reverse=True):
        run: list[_Slot] = []
        low, high = -math.inf, math.inf
        for left, slot, right in trail:
            least = left.x + _distance(left, slot) if left else -math.inf
            most = right.x - _distance(slot, right) if right else math.inf
            if run and max(low, least) > min(high, most) + 0.5:
                settle(run, low, high)
                run, low, high = [], -math.inf, math.inf
            run.append(slot)
            low, high = max(low, least), min(high, most)
        settle(run, low, high)


def _distance(left: _Slot, right: _Slot) -> float:
    """The least distance between the centres of neighbours."""
    return (left.width + right.width) / 2 + _COLUMN_GAP


def _pack(row: list[_Slot], targets: list[float]) -> None:
    """Puts the slots as near to `targets` as their order and widths allow, by least squares."""
    steps = itertools.starmap(_distance, itertools.pairwise(row))
    offsets = list(itertools.accumulate(steps, initial=0.0))
    # Slots that touch move as one group, to the mean of their targets.
    groups: list[tuple[float, int]] = []
    for target, offset in zip(targets, offsets, strict=True):
        total, count = target - offset, 1
        while groups and groups[-1][0] / groups[-1][1] > total / count:
            other_total, other_count = groups.pop()
            total, count = total + other_total, count + other_count
        groups.append((total, count))
    shifts = [total / count for total, count in groups for _ in range(count)]
    for slot, shift, offset in zip(row, shifts, offsets, strict=True):
        slot.x = shift + offset
