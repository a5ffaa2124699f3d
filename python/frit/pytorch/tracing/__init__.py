"""From the graph that Dynamo captured to functional ATen graphs that do what eager PyTorch does.

AOTAutograd traces with fake tensors, and so runs none of eager's kernels. It misses their errors,
mistakes some of their layouts, and assumes that a later call's inputs overlap as the first's do.

    trace           runs AOTAutograd, and decides which calls its graphs may serve
    oversight       sees each operator as the program calls it, and holds it to its rehearsal
    rehearsal       runs eager's kernel on small stand-ins, to learn its errors and layouts
    dead_code       keeps an operator whose result is not used, if it may raise an error
    subscripts      keeps such a subscript, which Dynamo itself would drop
    python_kernels  uses eager's kernel where PyTorch's own imitation of it differs
    storages        finds the updates after which `as_strided` would read other elements
    overlaps        finds the inputs that share memory with an updated one
    eager           runs a whole graph in PyTorch, where its traced form would be wrong
    tangents        lays out the gradients of results as the results are
    foreach         takes apart the operators on lists of tensors
    recomputation   splits a training graph into its forward and backward halves
"""

from frit.pytorch.tracing.subscripts import keep_unused_subscripts
from frit.pytorch.tracing.trace import Boxed, trace

__all__ = ["Boxed", "trace"]

keep_unused_subscripts()
