"""How each ATen operator is written in Frit.

Operators are lowered here and not decomposed during tracing. So an operator that stays in PyTorch
stays whole, every node keeps the strides that eager gives it, and no cast is added to the user's.
"""

from frit.pytorch.lowerings import (
    activations,
    arithmetic,
    factories,
    indexing,
    losses,
    matmul,
    movement,
    norms,
    padding,
    reductions,
    sampling,
    softmax,
    views,
)
from frit.pytorch.lowerings.registry import Kind, Lowering, find_lowering

__all__ = [
    "Kind",
    "Lowering",
    "activations",
    "arithmetic",
    "factories",
    "find_lowering",
    "indexing",
    "losses",
    "matmul",
    "movement",
    "norms",
    "padding",
    "reductions",
    "sampling",
    "softmax",
    "views",
]
