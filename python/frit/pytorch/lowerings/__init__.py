"""How each ATen operator is written in Frit.

Operators are lowered here and not decomposed during tracing. So an operator that stays in PyTorch
stays whole, every node keeps the strides that eager gives it, and no cast is added to the user's.
"""

# Importing these registers their rules.
from frit.pytorch.lowerings import (  # noqa: F401
    activations,
    arithmetic,
    attention,
    collectives,
    factories,
    losses,
    matmul,
    movement,
    norms,
    padding,
    reductions,
    scans,
    softmax,
    strided,
    view_copies,
    views,
)
from frit.pytorch.lowerings.draws import sampling  # noqa: F401
from frit.pytorch.lowerings.dtypes import complex_numbers, float8  # noqa: F401
from frit.pytorch.lowerings.indexing import gathers, scatters, subscripts  # noqa: F401
from frit.pytorch.lowerings.order import distances, sorts  # noqa: F401
from frit.pytorch.lowerings.registry import Kind, find_lowering, lowering_of, may_raise
from frit.pytorch.lowerings.windows import convolution, pooling  # noqa: F401

__all__ = ["Kind", "find_lowering", "lowering_of", "may_raise"]
