"""How each ATen operator is written in Frit.

Operators are lowered here and not decomposed during tracing. So an operator that stays in PyTorch
stays whole, every node keeps the strides that eager gives it, and no cast is added to the user's.
"""

from frit.pytorch.lowerings import (
    activations,
    arithmetic,
    factories,
    losses,
    matmul,
    movement,
    norms,
    padding,
    reductions,
    sampling,
    scans,
    softmax,
    strided,
    view_copies,
    views,
)
from frit.pytorch.lowerings.indexing import gathers, scatters, subscripts
from frit.pytorch.lowerings.registry import Kind, Lowering, find_lowering, lowering_of, may_raise

__all__ = [
    "Kind",
    "Lowering",
    "activations",
    "arithmetic",
    "factories",
    "find_lowering",
    "gathers",
    "losses",
    "lowering_of",
    "matmul",
    "may_raise",
    "movement",
    "norms",
    "padding",
    "reductions",
    "sampling",
    "scans",
    "scatters",
    "softmax",
    "strided",
    "subscripts",
    "view_copies",
    "views",
]
