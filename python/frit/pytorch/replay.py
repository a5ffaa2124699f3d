"""A region as PyTorch's own operators: for a build with no CPU back end, and for a bug report."""

from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch import fx

from frit.pytorch.metadata import example
from frit.pytorch.region import Fusion, Item
from frit.pytorch.sizes import expression, hint
from frit.runtime.repro import attach_script, repro_script
from frit.support.errors import InternalError


def as_module(fusion: Fusion, inputs: Sequence[Any]) -> fx.GraphModule:
    """Gives what `fusion.program` would, for inputs of these sizes."""
    graph, symbols = fx.Graph(), _symbol_values(fusion, inputs)
    copies: dict[object, fx.Node] = {
        source: graph.placeholder(f"input{position}")
        for position, source in enumerate(fusion.inputs)
    }

    def value_of(size: Any) -> Any:
        known = expression(size).subs(symbols) if isinstance(size, torch.SymInt) else None
        return int(known) if known is not None and known.is_Integer else hint(size)

    def copy_of(node: fx.Node) -> Any:
        if node in copies:
            return copies[node]
        if not isinstance(x := example(node), torch.Tensor):
            return value_of(x)
        if Item(node) in copies:
            return graph.call_function(torch.tensor, (copies[Item(node)],), {"dtype": x.dtype})
        # The region reads only its layout.
        layout = tuple([value_of(n) for n in numbers] for numbers in (x.shape, x.stride()))
        options: dict[str, Any] = {"dtype": x.dtype, "device": str(x.device)}
        return graph.call_function(torch.empty_strided, layout, options)

    for node in fusion.region.body:
        copies[node] = graph.node_copy(node, copy_of)
    graph.output([copies[node] for node in fusion.region.outputs])
    return fx.GraphModule(torch.nn.Module(), graph)


def attach_region(error: InternalError, fusion: Fusion, inputs: Sequence[Any]) -> None:
    imports = ["import torch", "from math import inf, nan", "from torch import device"]
    source = f"{as_module(fusion, inputs).code.strip()}\n"
    is_dynamic = bool(_symbol_values(fusion, inputs))
    call = f'torch.compile(forward, backend="frit", dynamic={is_dynamic})(None, *inputs)'
    attach_script(error, lambda given: repro_script(imports, source, given, call), inputs)


def _symbol_values(fusion: Fusion, inputs: Sequence[Any]) -> dict[sympy.Expr, int]:
    values = {}
    for source, given in zip(fusion.inputs, inputs, strict=True):
        if isinstance(source, sympy.Symbol):
            values[source] = given
        elif isinstance(source, fx.Node) and isinstance(given, torch.Tensor):
            values.update(zip(map(expression, example(source).shape), given.shape, strict=True))
    return {symbol: value for symbol, value in values.items() if symbol.is_Symbol}
