"""What fills the blanks of a template."""

from __future__ import annotations

import math
from functools import cached_property
from typing import TYPE_CHECKING

import torch

from fuzz.program import PerCall, spell, spell_shape

if TYPE_CHECKING:
    from fuzz.generate import Draft

FLOATS = [torch.float32, torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16]
DTYPES = [
    *FLOATS,
    *FLOATS,
    torch.bool,
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
]
COMPLEX = [torch.complex64, torch.complex64, torch.complex128]
FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2]
UNSIGNED = [torch.uint16, torch.uint32, torch.uint64]
_INTEGERS = DTYPES[-5:]

# At and beyond the limits of each dtype.
_EXTREMES = [
    *(-1, 0, 127, 128, -129, 255, 256, -256, 1000, 32768, 65520, 2**31, -(2**31) - 1, 2**32 + 5),
    *(2**63 - 1, 2**63, -(2**63), 0x9E3779B97F4A7C15, -1e9, 1e39, 1e-50, 255.5, 2j, True),
    *("torch.inf", "torch.nan"),
]


class Blanks:
    """For one statement about the tensor `x`. A blank that it has twice is drawn once."""

    def __init__(self, draft: Draft, x: str) -> None:
        self.x = x
        self._draft, self._random = draft, draft.random
        self._shape, self._dtype = draft.shape(x), draft.dtype(x)
        self._rank = len(self._shape)
        choose = self._random.choice
        self.axis = self._random.randrange(max(self._rank, 1))
        self.dim = self.axis - choose([0, 0, self._rank])
        self.other_dim = (self.axis + choose([1, -1])) % max(self._rank, 1)
        self.permutation = self._random.sample(range(self._rank), self._rank)
        self.dims = self.permutation[: choose([1, 1, 2, 3])]
        self.before = ":, " * self.axis
        self.n = f"{x}.size({self.dim})"
        self.i, self.k, self.other_k = (
            self._random.randint(-3, 3),
            choose([1, 2, 3]),
            choose([1, 2, 3]),
        )
        self.flag, self.piece = choose([False, True]), choose([0, -1])
        self.number = choose([-2, -1, 1, 2, 3, 300, 0.5, -1.5, 0.1, 2.0, True])
        self.extreme, self.other_extreme = (f"({choose(_EXTREMES)})" for _ in range(2))
        self.half = choose([torch.bfloat16, torch.float16])
        self.dtype, self.floating = choose(draft.dtypes), choose(FLOATS)
        self.complex, self.float8 = choose(COMPLEX), choose(FLOAT8)
        self.unsigned, self.integer = choose(UNSIGNED), choose(_INTEGERS + UNSIGNED)
        self.complex_number = choose(["1j", "(-2j)", "(0.5 - 1.5j)", "(2 + 0j)"])
        self.reduction = repr(choose(["none", "mean", "sum"]))
        self.repeats = [choose([1, 1, 2, 3]) for _ in range(self._rank + choose([0, 0, 1]))]
        self.widths = [choose([-1, 0, 0, 1, 1, 2, 3]) for _ in range(choose([2, 2, 4]))]

    def __getitem__(self, blank: str) -> object:
        return getattr(self, blank)

    def _constant(self, extent: int) -> PerCall:
        return (extent,) * self._draft.calls

    def _with(self, axis: int, extent: PerCall) -> list[PerCall]:
        return [*self._shape[:axis], extent, *self._shape[axis + 1 :]]

    # Numbers

    @cached_property
    def parameter(self) -> str:
        """A small integer that is an argument of the program."""
        values = tuple(self._random.choice([0, 1, 2, 2, 3, 4]) for _ in range(self._draft.calls))
        return self._draft.add_input(spell(values))

    @cached_property
    def subscript(self) -> str:
        entries = []
        for axis in range(self._random.randint(1, max(self._rank, 1))):
            half = f"{self.x}.size({axis}) // 2"
            slices = [
                "1:",
                ":-1",
                "::2",
                "1::2",
                "1:3",
                "-2:",
                ":1",
                "2::3",
                f":{half}",
                f"{half}:",
            ]
            entries.append(
                self._random.choice([":", ":", ":", ":", "0", "-1", "1", "None", *slices])
            )
        return ", ".join(entries)

    @cached_property
    def shape(self) -> str:
        """Another, of as many elements."""
        extents = [f"{self.x}.size({axis})" for axis in self.permutation[1:]]
        divisors = [
            n
            for n in range(2, 9)
            if math.gcd(*map(math.prod, zip(*self._shape, strict=True))) % n == 0
        ]
        if self.flag and divisors:
            extents = [str(self._random.choice(divisors))]
        extents.insert(self._random.randint(0, len(extents)), "-1")
        return f"[{', '.join(extents)}]"

    # Operands

    @property
    def nonempty(self) -> str:
        """`x`, for the operators to which eager gives a wrong shape if it is empty."""
        if any(0 in extent for extent in self._shape):
            raise ValueError(f"{self.x} is empty")
        return self.x

    @property
    def distinct(self) -> str:
        """`x`, for the operators that write into a copy with its strides."""
        if self._draft.repeats_elements(self.x):
            raise ValueError(f"{self.x} overlaps itself")
        return self.x

    def _narrower(self) -> list[PerCall]:
        """A shape that broadcasts to that of `x`."""
        if self._random.random() < 0.5:
            return self._shape
        shape = [self._random.choice([n, n, self._constant(1)]) for n in self._shape]
        return shape[self._random.randint(0, self._rank) :]

    @cached_property
    def y(self) -> str:
        """Perhaps any tensor at all, which may or may not broadcast."""
        if self._random.random() < 0.5:
            return self._draft.pick()
        return self._draft.operand(self._narrower(), self._random.choice([self._dtype, self.dtype]))

    @cached_property
    def fitting(self) -> str:
        return self._draft.operand(self._narrower(), self._dtype)

    @cached_property
    def alike(self) -> str:
        return self._draft.operand(self._shape, self._dtype)

    @cached_property
    def mask(self) -> str:
        return self._draft.operand(self._narrower(), torch.bool)

    @cached_property
    def integers(self) -> str:
        return self._draft.operand(self._shape, self._random.choice(_INTEGERS))

    def _among(self, dtypes: list[torch.dtype]) -> str:
        """`x` if it has one of these, or else a tensor of its shape that does."""
        if self._dtype in dtypes:
            return self.x
        return self._draft.operand(self._shape, self._random.choice(dtypes))

    @cached_property
    def z(self) -> str:
        return self._among(COMPLEX)

    @cached_property
    def part(self) -> str:
        """Fit to be a part of a complex number."""
        return self._among([torch.float32, torch.float64])

    @cached_property
    def naturals(self) -> str:
        return self._among(UNSIGNED)

    @cached_property
    def float8s(self) -> str:
        return self._among(FLOAT8)

    @property
    def columns(self) -> str:
        return self._draft.operand(self._shape[-1:], self._dtype)

    @property
    def channels(self) -> str:
        return self._draft.operand(self._shape[1:2], self._dtype)

    @property
    def matrix(self) -> str:
        return self._draft.operand([*self._shape[-1:], self._draft.extent()], self._dtype)

    @cached_property
    def levels(self) -> str:
        """A quantised weight, for `x`."""
        dtype = self._random.choice([torch.int8, torch.uint8])
        return self._draft.operand([self._draft.extent(), *self._shape[-1:]], dtype)

    @property
    def nibbles(self) -> str:
        halves = f"[{self.levels} & 15, {self.levels} >> 4]"
        return self._random.choice(
            [f"torch.cat({halves}, -1)", f"torch.stack({halves}, -1).flatten(-2)"]
        )

    # For convolution and pooling, with `x` as the image

    @property
    def spatial(self) -> int:
        if not 3 <= self._rank <= 5:
            raise ValueError(f"{self.x} is not an image")
        return self._rank - 2

    @cached_property
    def window(self) -> int:
        return self._random.choice([1, 2, 3, 3])

    @property
    def padding(self) -> int:
        return self._random.choice([0, 1, 1, 2])

    def _weight(self, filters: PerCall, channels: PerCall) -> str:
        window = [self._constant(self._random.choice([1, 2, 3, 3])) for _ in range(self.spatial)]
        return self._draft.operand([filters, channels, *window], self._dtype)

    @property
    def filters(self) -> str:
        return self._weight(self._draft.extent(), self._shape[min(self.spatial, 1)])

    @property
    def depthwise(self) -> str:
        return self._weight(self._shape[min(self.spatial, 1)], self._constant(1))

    # For attention, with `x` as the query

    @cached_property
    def _key_shape(self) -> list[PerCall]:
        count = self._constant(self._random.choice([16, 50, 200, 290]))
        return [*self._shape[:-2], count, *self._shape[-1:]]

    @cached_property
    def keys(self) -> str:
        return self._draft.operand(self._key_shape, self._dtype)

    @cached_property
    def values(self) -> str:
        return self._draft.operand(self._key_shape, self._dtype)

    @property
    def as_heads(self) -> str:
        return f"{self.x}[None]"

    @property
    def score_mask(self) -> str:
        keys = f"torch.arange({self.keys}.size(-2))"
        distance = f"({keys} - {self.k} * torch.arange({self.x}.size(-2))[:, None])"
        if self._random.random() < 0.25:
            return self._draft.operand([*self._shape[-2:-1], self._key_shape[-2]], torch.bool)
        return self._random.choice(
            [f"({distance} {test})" for test in ("<= 0", "> 0", "< 99", "> 120")]
        )

    # Indices along `dim`

    @cached_property
    def _extent(self) -> PerCall:
        return self._shape[self.axis] if self._rank else self._constant(1)

    @cached_property
    def _count(self) -> PerCall:
        return tuple(map(min, self._extent, self._draft.extent()))

    def _indices(self, shape, end: PerCall, is_signed=False, unique_along=None) -> str:
        low = spell(tuple(-n * is_signed for n in end))
        seed = self._random.randrange(1000)
        values = f"indices({spell_shape(shape)}, {low}, {spell(end)}, {seed}, {unique_along})"
        layout = self._draft.layout(len(shape), may_repeat=unique_along is None)
        return self._draft.add_index(values, layout)

    @cached_property
    def rows(self) -> str:
        """A slice of `x` for each entry of an index."""
        return self._draft.operand(self._with(self.axis, self._count), self._dtype)

    @property
    def index(self) -> str:
        return self._indices([self._count], self._extent)

    @property
    def signed_index(self) -> str:
        return self._indices([self._count], self._extent, is_signed=True)

    @property
    def unique_index(self) -> str:
        return self._indices([self._count], self._extent, self.i < -1, unique_along=0)

    @property
    def first_index(self) -> str:
        return self._indices([self._draft.extent()], [*self._shape, self._extent][0], True)

    @property
    def places(self) -> str:
        return self._indices(self._with(self.axis, self._count), self._extent)

    @property
    def unique_places(self) -> str:
        shape = self._with(self.axis, self._count)
        return self._indices(shape, self._extent, unique_along=self.axis)

    @property
    def pair(self) -> str:
        """A subscript with two tensors, which broadcast."""
        entries = [":"] * self._rank
        shapes = [self._count], [self._constant(self.k), self._constant(1)][self.flag :]
        for axis, shape in zip(self.permutation, shapes, strict=False):
            entries[axis] = self._indices(shape, self._shape[axis], is_signed=True)
        return ", ".join(entries) or "..."

    @property
    def classes(self) -> str:
        """The targets of a loss."""
        shape = [*self._shape[:1], *self._shape[2:]]
        return self._indices(shape, [*self._shape, self._extent, self._extent][1])
