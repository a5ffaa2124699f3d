"""Refuses a dynamic extent of 0 or 1 where the traced graph does not serve it.

Tracing takes each extent to be at least 2, and records no guard for that. Most models run just as
well on a batch of 1, so each such case is tried beside the module, on a slice of the example.
"""

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy
import torch
from torch import nn
from torch.export import ExportedProgram
from torch.utils._pytree import tree_leaves, tree_unflatten

from frit import _core
from frit.pytorch.export.definition import Definition
from frit.pytorch.export.program import FlatProgram
from frit.pytorch.metadata import tensors_in
from frit.pytorch.sizes import Size
from frit.runtime.program import Program
from frit.support.errors import Error

# The symbols that differ from the example's.
Case: TypeAlias = Mapping[sympy.Expr, int]

_ROUNDING = 1e-3
# How much further from eager than on the whole example the results may be, as in halves.
_SLACK = 8


def refuse_unserved(
    definition: Definition, program: FlatProgram, exported: ExportedProgram, model: object
) -> None:
    """`model` is what `exported` was traced from, or else `exported` itself."""
    symbols = definition.checks.possibly_small()
    if not symbols:
        return
    trial = _Trial(definition, program, exported, model)
    usual_error = functools.cache(lambda: trial.error({}))

    def is_served(case: Case) -> bool:
        error = trial.error(case)
        return error <= _ROUNDING or (error < math.inf and error <= _SLACK * usual_error())

    refused = [{x: n} for x in symbols for n in (1, 0) if not is_served({x: n})]
    all_ones = {x: 1 for x in symbols if {x: 1} not in refused}
    if len(all_ones) > 1 and not is_served(all_ones):
        refused.append(all_ones)
    for case in refused:
        definition.checks.exclude(case)


@dataclass
class _Trial:
    definition: Definition
    program: FlatProgram
    exported: ExportedProgram
    model: object

    def error(self, case: Case) -> float:
        """Of Frit's results and updates, relative to eager's. It is 0 if Frit raises an error."""
        if self.exported.example_inputs is None:
            return math.inf
        with torch.no_grad(), torch.random.fork_rng(devices=[]):
            try:
                ours = self._run_frit(self._inputs(case))
            except Error:
                return 0
            try:
                eager = self._run_eager(self._inputs(case))
            except Exception:
                return math.inf
        return max(map(_error, ours, eager), default=0) if len(ours) == len(eager) else math.inf

    @functools.cached_property
    def _frit(self) -> Program:
        """As it will be stored, which is without the operators' own tests of sizes."""
        return Program(_core.fusion_from(_core.graph_text(self.definition.fusion)))

    @functools.cached_property
    def _state(self) -> dict[str, torch.Tensor]:
        updated = (self.definition.arguments[k] for k in self._frit.executable.updated_inputs)
        return {name: x for name, x in updated if name not in self.program.inputs}

    @functools.cached_property
    def _module(self) -> nn.Module:
        return self.model if isinstance(self.model, nn.Module) else self.exported.module()

    def _inputs(self, case: Case) -> list[Any]:
        """Copies of the example's, cut to that case."""
        leaves = tree_leaves(self.exported.example_inputs)
        traced = zip(self.program.leaf_positions, self.program.inputs.values(), strict=True)
        values = {**self.definition.checks.example, **case}
        return [_cut(leaves[position], x, values) for position, x in traced]

    def _run_frit(self, inputs: list[Any]) -> list[torch.Tensor]:
        state = {name: x.clone() for name, x in self._state.items()}
        weights = [state.get(name, x) for name, x in self.definition.arguments[len(inputs) :]]
        return tensors_in([self._frit.run([*inputs, *weights], None), inputs, state])

    def _run_eager(self, inputs: list[Any]) -> list[torch.Tensor]:
        leaves = tree_leaves(self.exported.example_inputs)
        for position, x in zip(self.program.leaf_positions, inputs, strict=True):
            leaves[position] = x
        args, kwargs = tree_unflatten(leaves, self.exported.call_spec.in_spec)
        with _restoring(self._module, list(self._state.values())):
            results = self._module(*args, **kwargs)
            # A module may update a buffer by assigning another tensor.
            buffers = dict(self._module.named_buffers(remove_duplicate=False))
            state = [buffers.get(name, x) for name, x in self._state.items()]
            return [x.clone() for x in tensors_in([results, inputs, state])]


def _cut(real: Any, traced: Any, values: Case) -> Any:
    def value(size: Size) -> int:
        return size if isinstance(size, int) else int(size.node.expr.xreplace(values))

    if isinstance(traced, torch.SymInt):
        return value(traced)
    return real[tuple(slice(value(extent)) for extent in traced.shape)].detach().clone()


@contextlib.contextmanager
def _restoring(module: nn.Module, state: Sequence[torch.Tensor]) -> Iterator[None]:
    """Undoes writes to `state`, and assignments to attributes and buffers."""
    tables = [table for x in module.modules() for table in (vars(x), x._buffers)]
    entries, elements = list(map(dict, tables)), list(map(torch.clone, state))
    try:
        yield
    finally:
        for table, saved in zip(tables, entries, strict=True):
            table.clear()
            table.update(saved)
        for x, copy in zip(state, elements, strict=True):
            x.copy_(copy)


def _error(ours: torch.Tensor, eager: torch.Tensor) -> float:
    if (ours.shape, ours.dtype) != (eager.shape, eager.dtype):
        return math.inf
    ours, eager = ours.double(), eager.double()
    differs = (ours != eager) & ~(ours.isnan() & eager.isnan())
    if not differs.any():
        return 0
    error = (ours - eager)[differs].norm() / eager[eager.isfinite()].norm()
    return float(error.nan_to_num(math.inf, math.inf))
