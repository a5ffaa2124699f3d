"""The `torch.compile` backend.

`tracing` makes a functional ATen graph, and for training a second one for the gradients.
Each then goes through these steps:

    placement   which operators Frit runs, and why the others stay in PyTorch
    partition   the fused regions, and their order among PyTorch's operators
    precision   where a chain of halves is rounded
    region      a graph of Frit's for each region, by the rules in `lowerings`
    compiler    one Python function that calls the regions and the operators
"""

from frit.pytorch.compiler import backend
from frit.pytorch.reporting import explain

__all__ = ["backend", "explain"]
