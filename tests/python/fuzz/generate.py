"""Grows a program a statement at a time, running it eagerly on the inputs of every call."""

import contextlib
import random
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_map_only

from fuzz import operators
from fuzz.blanks import COMPLEX, DTYPES, FLOAT8, FLOATS, UNSIGNED, Blanks
from fuzz.harness import REFUSALS, attempt
from fuzz.program import (
    Input,
    PerCall,
    Program,
    Statement,
    new_scope,
    shape_in_each_call,
    spell,
    spell_shape,
    variables,
)


@dataclass(frozen=True)
class Scale:
    extents: tuple[int, ...]
    # Of the first input, and of any tensor.
    fewest_elements: int
    most_elements: int
    # Whether inputs may be invalid, empty, not finite or overlapping, and vary between calls.
    has_corners: bool


_SMALL_EXTENTS = 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 5, 6, 6, 7, 8, 8, 12, 13, 16, 17, 32, 37
_LARGE_EXTENTS = 1, 2, 3, 4, 8, 12, 16, 32, 50, 64, 128, 197, 256, 768, 1000, 4096, 32000, 500_000
SMALL = Scale(_SMALL_EXTENTS, 0, 20_000, has_corners=True)
LARGE = Scale(_LARGE_EXTENTS, 300_000, 8_000_000, has_corners=False)

_HIGHEST_RANK = 5
_TRIES = 6

# Each table, and its share of the statements that make a tensor.
TABLES = [
    (operators.ARITHMETIC, 16),
    (operators.FUNCTIONS, 14),
    (operators.VIEWS, 14),
    (operators.READING_VIEWS, 4),
    (operators.MOVEMENT, 18),
    (operators.REDUCTIONS, 14),
    (operators.WINDOWS, 5),
    (operators.INDEXING, 6),
    (operators.SCATTERS, 6),
    (operators.FOREIGN, 8),
    (operators.NUMBERS, 7),
    (operators.HALVES, 5),
    (operators.SORTS, 7),
    (operators.COMPLEX, 2),
    (operators.STORAGE_DTYPES, 3),
]


@dataclass(frozen=True)
class Theme:
    """Dtypes that few operators take, so a program has either many of them or few."""

    dtypes: Sequence[torch.dtype] = ()
    # Added to `TABLES`.
    tables: Sequence[tuple[list[str], int]] = ()


_THEMES = [
    (Theme(), 65),
    (Theme(COMPLEX * 9, [(operators.COMPLEX, 70)]), 25),
    (Theme((FLOAT8 + UNSIGNED) * 5, [(operators.STORAGE_DTYPES, 50)]), 10),
]


def generate(seed: int, scale: Scale = SMALL) -> Program:
    """A program that depends on its arguments alone, for one version of PyTorch."""
    draft = Draft(seed, scale)
    draft.may_be_invalid = draft.random.random() < 0.2 and scale.has_corners
    update_share = draft.random.choice([0, 0, 0.2, 0.4, 0.4])
    for _ in range(draft.random.randint(3, 9)):
        if draft.random.random() < update_share:
            draft.add_update()
        elif draft.has_gradients and draft.random.random() < 0.06:
            draft.add_stateful_step()
        else:
            (table,) = draft.random.choices(*zip(*TABLES, *draft.theme.tables, strict=True))
            draft.add(draft.random.choice(table))
    program = draft.finish()
    # Not if it overwrites a tensor that autograd has saved, say.
    lacks_derivative = _raises(program) and not _raises(program.without_gradients())
    return program.without_gradients() if lacks_derivative else program


def _raises(program: Program) -> bool:
    function, inputs = program.load()
    with warnings.catch_warnings(action="ignore"):
        return "error" in attempt(function, inputs(0))


class Draft:
    def __init__(self, seed: int, scale: Scale = SMALL) -> None:
        self.random = random.Random(seed)
        self._seed, self._scale = seed, scale
        # With None, the first call is static, and the second makes dynamic what has changed.
        self._dynamic = self.random.choices([False, True, None], [80, 15, 5])[0]
        self.calls = self.random.choice([1, 2]) if self._dynamic is False else 3
        if not scale.has_corners:
            self.calls = 1
        self.has_gradients = self.random.random() < 0.22
        (self.theme,) = self.random.choices(*zip(*_THEMES, strict=True))
        self.dtypes = [*DTYPES, *self.theme.dtypes]
        # Whether to keep one thing that eager refuses, and whether that has happened.
        self.may_be_invalid = self.is_invalid = False
        self._inputs: list[Input] = []
        self._statements: list[Statement] = []
        self._tensors: list[str] = []
        self._scopes = [new_scope(call=call) for call in range(self.calls)]
        rank = self.random.choice([0, *[1, 2, 2, 2, 3, 3, 3, 4] * 3])
        while True:
            shape = [self.extent() for _ in range(rank if scale.has_corners else max(rank, 1))]
            elements = torch.Size(map(max, shape)).numel()
            if scale.fewest_elements <= elements <= scale.most_elements // 4:
                break
        dtypes = [x for x in self.dtypes if x in FLOATS + COMPLEX or not self.has_gradients]
        self._add_tensor(shape, self.random.choice(dtypes))

    def shape(self, name: str) -> list[PerCall]:
        return shape_in_each_call([scope[name] for scope in self._scopes])

    def dtype(self, name: str) -> torch.dtype:
        return self._scopes[0][name].dtype

    def repeats_elements(self, name: str) -> bool:
        return any(_repeats_elements(scope[name]) for scope in self._scopes)

    def pick(self) -> str:
        """Mostly a recent tensor, so that chains form."""
        made = [x.name for x in self._statements if x.name] or self._tensors[:1]
        return self.random.choice(self.random.choice([made[-1:], made[-3:], self._tensors]))

    def extent(self) -> PerCall:
        is_empty = self.random.random() < 0.02 and self._scale.has_corners
        first = 0 if is_empty else self.random.choice(self._scale.extents)
        if self._dynamic is False or self.calls == 1 or first < 2 or self.random.random() < 0.4:
            return (first,) * self.calls
        # Multiples keep a reshape valid.
        return first, first * 2, self.random.choice([first * 3, first + 1, first + 2, 2, 1])

    def layout(self, rank: int, may_repeat: bool = True, lazy: str | None = None) -> str:
        if self.random.random() < 0.45:
            return ""
        order = list(reversed(range(rank)))
        if self.random.random() < 0.5:
            self.random.shuffle(order)
        # No guard covers the offset, so a compiled graph meets new ones.
        offsets = tuple(self.random.randrange(5) for _ in range(self.calls))
        options = [("step=2", 0.15), ("gap=3", 0.25), (f"offset={spell(offsets)}", 0.4)]
        if rank and may_repeat:
            options.append((f"repeated={self.random.randrange(rank)}", 0.12))
        if lazy:
            options.append((f"lazy={lazy}", 0.4 if lazy == "torch.conj" else 0.03))
        return ", ".join([str(order), *(x for x, share in options if self.random.random() < share)])

    def require_modest(self, shape: list[PerCall]) -> None:
        if (
            not self._scale.has_corners
            and torch.Size(map(max, shape)).numel() > self._scale.most_elements
        ):
            raise ValueError("too large an operand")

    def operand(self, shape: list[PerCall], dtype: torch.dtype) -> str:
        self.require_modest(shape)
        known = [x for x in self._tensors if self.dtype(x) == dtype and self.shape(x) == shape]
        if known and self.random.random() < 0.6:
            return self.random.choice(known)
        return self._add_tensor(shape, dtype)

    def add_input(self, values: str, layout: str = "", requires_grad: bool = False) -> str:
        new = Input(f"x{len(self._inputs)}", values, layout, requires_grad)
        self._run(new)
        self._inputs.append(new)
        return new.name

    def add_index(self, values: str, layout: str) -> str:
        """Perhaps out of range in the last call. The draft runs on a valid one, and goes on."""
        name = self.add_input(values, layout)
        if self._spoils_index():
            bad = f"spoiled({values}, {self.random.choice([99_999, -99_999])})"
            values = f"{bad} if call == {self.calls - 1} else {values}"
            self._inputs[-1] = replace(self._inputs[-1], values=values)
        return name

    def _add_tensor(self, shape: list[PerCall], dtype: torch.dtype) -> str:
        shares = [60, 35, 5 * (self._scale.has_corners and not dtype.is_complex)]
        kind = self.random.choices(["quarters", "normal", "special"], shares)[0]
        seed = self.random.randrange(1000)
        values = f"numbers({spell_shape(shape)}, {dtype}, {seed} + call, {kind!r})"
        requires_grad = self.has_gradients and dtype in FLOATS + COMPLEX
        requires_grad &= self.random.random() < 0.8
        lazy = "torch.conj" if dtype.is_complex else "torch._neg_view" if dtype in FLOATS else None
        layout = self.layout(len(shape), lazy=lazy)
        self._tensors.append(self.add_input(values, layout, requires_grad))
        return self._tensors[-1]

    def add(self, template: str, x: str | None = None, is_update: bool = False) -> str | None:
        """Gives the tensor made or updated, unless PyTorch refused each try."""
        for _ in range(_TRIES):
            subject, inputs, tensors = x or self.pick(), len(self._inputs), len(self._tensors)
            name = None if is_update else f"t{len(self._statements)}"
            statement = None
            try:
                statement = Statement(name, template.format_map(Blanks(self, subject)))
                self._rehearse(statement)
                self._run(statement)
                is_valid = is_update or self._is_modest(name)
            except REFUSALS:
                is_valid = False
                if statement and self._keeps_refused(statement):
                    self._statements.append(Statement(None, statement.source))
                    return None
            if is_valid:
                self._statements.append(statement)
                self._tensors += [name] if name else []
                return name or subject
            del self._inputs[inputs:], self._tensors[tensors:]
        return None

    def _rehearse(self, statement: Statement) -> None:
        """At real sizes, a result that is too large might not fit memory."""
        if self._scale.has_corners or statement.name is None:
            return
        with FakeTensorMode(allow_non_fake_inputs=True), warnings.catch_warnings(action="ignore"):
            scope = tree_map_only(torch.Tensor, _fake, self._scopes[0])
            exec(str(statement), scope)
        self.require_modest([(extent,) for extent in scope[statement.name].shape])
        x = scope[variables(statement.source)[0]] if variables(statement.source) else None
        if "@" in statement.source or "attention" in statement.source:
            self.require_modest([(extent,) for extent in (*x.shape[:-1], *x.shape[-2:-1])])

    def _keeps_refused(self, statement: Statement) -> bool:
        """Mostly what tracing accepts, since Dynamo raises the other errors itself."""
        if not self.may_be_invalid or self.is_invalid:
            return False
        with FakeTensorMode(allow_non_fake_inputs=True), contextlib.suppress(Exception):
            exec(str(statement), tree_map_only(torch.Tensor, _fake, self._scopes[0]))
            self.is_invalid = True
        self.is_invalid |= self.random.random() < 0.03
        return self.is_invalid

    def _spoils_index(self) -> bool:
        spoils = self.may_be_invalid and not self.is_invalid and self.random.random() < 0.5
        self.is_invalid |= spoils
        return spoils

    def add_stateful_step(self) -> None:
        """Reads a buffer and then updates it, as a running average does."""
        x = self.pick()
        values = f"numbers({spell_shape(self.shape(x))}, {self.dtype(x)}, call)"
        state = self.add_input(values, self.layout(len(self.shape(x)), may_repeat=False))
        self.add(f"{{x}} * {state}.{self.random.choice(['clone', 'neg', 'cos'])}()", x)
        self.add("{x}.add_({k})", state, is_update=True)

    def add_update(self) -> None:
        """Through a few views, which later statements may read too."""
        target = self.random.choice([self._tensors[0], self._tensors[0], self.pick(), self.pick()])
        if self._scopes[0][target].requires_grad and target.startswith("x"):
            target = self.add("{x} * 2", target) or target
        elif target.startswith("x") and self.random.random() < 0.2 and self._scale.has_corners:
            self._add_alias(target)
        for _ in range(self.random.choice([0, 0, 1, 1, 1, 2, 3])):
            view = self._choose(target, operators.VIEWS, operators.COMPLEX_VIEWS)
            target = self.add(view, target) or target
        if not self.repeats_elements(target):
            update = self._choose(target, operators.UPDATES, operators.COMPLEX_UPDATES)
            self.add(update, target, is_update=True)

    def _choose(self, name: str, general: list[str], for_complex: list[str]) -> str:
        is_special = self.dtype(name).is_complex and self.random.random() < 0.5
        return self.random.choice(for_complex if is_special else general)

    def _add_alias(self, name: str) -> None:
        """Another argument in the same memory, perhaps only after the call that is traced."""
        views = ["", "[1:]", "[..., ::2]", ".transpose(0, -1)"] if self.shape(name) else [""]
        if self.dtype(name).is_complex:
            views += [".conj()", ".imag"]
        later = f"{name}[...] if call else {name}.clone()"
        earlier = f"{name}.clone() if call else {name}[...]"
        choices = [later, later, earlier, *(name + x for x in views)]
        if self.shape(name):
            choices += [f"{name}.narrow(0, min(call, {name}.size(0)) // 2, {name}.size(0) // 2)"]
        self._tensors.append(self.add_input(self.random.choice(choices)))

    def _run(self, line: Input | Statement) -> None:
        """An update that fails in a later call stays in the earlier ones. Only shapes matter."""
        code = compile(str(line), "<draft>", "exec")
        with warnings.catch_warnings(action="ignore"):
            for scope in self._scopes:
                exec(code, scope)

    def _is_modest(self, name: str) -> bool:
        results = [scope[name] for scope in self._scopes]
        is_empty, most = results[0].numel() == 0, self._scale.most_elements
        return (
            len({(x.ndim, x.dtype) for x in results}) == 1
            and all(x.numel() <= most and x.ndim <= _HIGHEST_RANK for x in results)
            # Eager's own kernels disagree on complex infinities.
            and all(x.isfinite().all() for x in results if x.is_complex())
            and not (is_empty and self.random.random() < 0.8)
        )

    def finish(self) -> Program:
        read = {name for x in self._statements for name in variables(x.source)}
        outputs = [x.name for x in self._statements if x.name and x.name not in read]
        if self.is_invalid:
            # What is not returned must raise its error too.
            outputs = [name for name in outputs if self.random.random() < 0.7]
        outputs += self.random.choices(self._tensors, k=self.random.choice([0, 0, 1, 2]))
        self.random.shuffle(outputs)
        parts = self._inputs, self._statements, outputs, range(self.calls)
        return Program(self._seed, *map(tuple, parts), self._dynamic)


def _fake(x: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype)


def _repeats_elements(x: torch.Tensor) -> bool:
    span = 1
    for stride, extent in sorted(zip(x.stride(), x.shape, strict=True)):
        if extent > 1 and stride < span:
            return True
        span += stride * max(extent - 1, 0)
    return False
