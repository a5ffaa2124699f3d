"""Grows a program a statement at a time, running it eagerly on the inputs of every call."""

import random
import warnings

import torch

from fuzz import operators
from fuzz.blanks import DTYPES, FLOATS, Blanks
from fuzz.harness import observe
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

_EXTENTS = [1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 5, 6, 6, 7, 8, 8, 12, 13, 16, 17, 32, 37]
_MOST_ELEMENTS = 20_000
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
    (operators.INDEXING, 6),
    (operators.SCATTERS, 6),
    (operators.FOREIGN, 8),
]


def generate(seed: int) -> Program:
    """A program that depends on `seed` alone, for one version of PyTorch."""
    draft = Draft(seed)
    update_share = draft.random.choice([0, 0, 0.2, 0.4, 0.4])
    for _ in range(draft.random.randint(3, 9)):
        if draft.random.random() < update_share:
            draft.add_update()
        else:
            (table,) = draft.random.choices(*zip(*TABLES, strict=True))
            draft.add(draft.random.choice(table))
    program = draft.finish()
    return program if _has_derivative(program) else program.without_gradients()


def _has_derivative(program: Program) -> bool:
    """Not if it overwrites a tensor that autograd has saved, say."""
    function, inputs = program.load()
    try:
        with warnings.catch_warnings(action="ignore"):
            observe(function, inputs(0))
    except RuntimeError:
        return False
    return True


class Draft:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self._seed = seed
        # With None, the first call is static, and the second makes dynamic what has changed.
        self._dynamic = self.random.choices([False, True, None], [80, 15, 5])[0]
        self.calls = self.random.choice([1, 2]) if self._dynamic is False else 3
        self._has_gradients = self.random.random() < 0.22
        self._inputs: list[Input] = []
        self._statements: list[Statement] = []
        self._tensors: list[str] = []
        self._scopes = [new_scope(call=call) for call in range(self.calls)]
        rank = self.random.choice([0, *[1, 2, 2, 2, 3, 3, 3, 4] * 3])
        while True:
            shape = [self.extent() for _ in range(rank)]
            if torch.Size(map(max, shape)).numel() <= _MOST_ELEMENTS // 4:
                break
        self._add_tensor(shape, self.random.choice(FLOATS if self._has_gradients else DTYPES))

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
        first = 0 if self.random.random() < 0.02 else self.random.choice(_EXTENTS)
        if self._dynamic is False or first < 2 or self.random.random() < 0.4:
            return (first,) * self.calls
        # Multiples keep a reshape valid.
        return first, first * 2, self.random.choice([first * 3, first + 1, first + 2, 2, 1])

    def layout(self, rank: int, may_repeat: bool = True) -> str:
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
        return ", ".join([str(order), *(x for x, share in options if self.random.random() < share)])

    def operand(self, shape: list[PerCall], dtype: torch.dtype) -> str:
        known = [x for x in self._tensors if self.dtype(x) == dtype and self.shape(x) == shape]
        if known and self.random.random() < 0.6:
            return self.random.choice(known)
        return self._add_tensor(shape, dtype)

    def add_input(self, values: str, layout: str = "", requires_grad: bool = False) -> str:
        new = Input(f"x{len(self._inputs)}", values, layout, requires_grad)
        self._run(new)
        self._inputs.append(new)
        return new.name

    def _add_tensor(self, shape: list[PerCall], dtype: torch.dtype) -> str:
        kind = self.random.choices(["quarters", "normal", "special"], [60, 35, 5])[0]
        seed = self.random.randrange(1000)
        values = f"numbers({spell_shape(shape)}, {dtype}, {seed} + call, {kind!r})"
        requires_grad = self._has_gradients and dtype in FLOATS and self.random.random() < 0.8
        self._tensors.append(self.add_input(values, self.layout(len(shape)), requires_grad))
        return self._tensors[-1]

    def add(self, template: str, x: str | None = None, is_update: bool = False) -> str | None:
        """Gives the tensor made or updated, unless PyTorch refused each try."""
        for _ in range(_TRIES):
            subject, inputs, tensors = x or self.pick(), len(self._inputs), len(self._tensors)
            name = None if is_update else f"t{len(self._statements)}"
            try:
                statement = Statement(name, template.format_map(Blanks(self, subject)))
                self._run(statement)
                is_valid = is_update or self._is_modest(name)
            except (RuntimeError, IndexError, ValueError, TypeError, AssertionError):
                is_valid = False
            if is_valid:
                self._statements.append(statement)
                self._tensors += [name] if name else []
                return name or subject
            del self._inputs[inputs:], self._tensors[tensors:]
        return None

    def add_update(self) -> None:
        """Through a few views, which later statements may read too."""
        target = self.random.choice([self._tensors[0], self._tensors[0], self.pick(), self.pick()])
        if self._scopes[0][target].requires_grad and target.startswith("x"):
            target = self.add("{x} * 2", target) or target
        elif target.startswith("x") and self.random.random() < 0.08:
            self._add_alias(target)
        for _ in range(self.random.choice([0, 0, 1, 1, 1, 2, 3])):
            target = self.add(self.random.choice(operators.VIEWS), target) or target
        if not self.repeats_elements(target):
            self.add(self.random.choice(operators.UPDATES), target, is_update=True)

    def _add_alias(self, name: str) -> None:
        """Another argument in the same memory, perhaps only after the call that is traced."""
        views = ["", "[1:]", "[..., ::2]", ".transpose(0, -1)"] if self.shape(name) else [""]
        later = f"{name}[...] if call else {name}.clone()"
        self._tensors.append(
            self.add_input(self.random.choice([later, *(name + x for x in views)]))
        )

    def _run(self, line: Input | Statement) -> None:
        """An update that fails in a later call stays in the earlier ones. Only shapes matter."""
        code = compile(str(line), "<draft>", "exec")
        with warnings.catch_warnings(action="ignore"):
            for scope in self._scopes:
                exec(code, scope)

    def _is_modest(self, name: str) -> bool:
        results = [scope[name] for scope in self._scopes]
        is_empty = results[0].numel() == 0
        return (
            len({(x.ndim, x.dtype) for x in results}) == 1
            and all(x.numel() <= _MOST_ELEMENTS and x.ndim <= _HIGHEST_RANK for x in results)
            and not (is_empty and self.random.random() < 0.8)
        )

    def finish(self) -> Program:
        read = {name for x in self._statements for name in variables(x.source)}
        outputs = [x.name for x in self._statements if x.name and x.name not in read]
        outputs += self.random.choices(self._tensors, k=self.random.choice([0, 0, 1, 2]))
        self.random.shuffle(outputs)
        parts = self._inputs, self._statements, outputs, range(self.calls)
        return Program(self._seed, *map(tuple, parts), self._dynamic)


def _repeats_elements(x: torch.Tensor) -> bool:
    span = 1
    for stride, extent in sorted(zip(x.stride(), x.shape, strict=True)):
        if extent > 1 and stride < span:
            return True
        span += stride * max(extent - 1, 0)
    return False
