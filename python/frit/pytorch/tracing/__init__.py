"""From the graph that Dynamo captured to functional ATen graphs that do what eager PyTorch does.

AOTAutograd traces with fake tensors, and so runs none of eager's kernels. It misses their errors,
mistakes some of their layouts, and assumes that a later call's inputs overlap as the first's do.

    trace           runs AOTAutograd
    admission       decides which calls its graphs may serve
    bypass          calls a graph without AOTAutograd's wrappers, where they have nothing to do
    ahead_of_time   lets `aot_compile` store them
    oversight       the dispatch mode, which checks each operator against its rehearsal
    rehearsal       runs eager's kernel on small stand-ins, to learn its errors and layouts
    layouts         gives results and their gradients the layouts that eager gives them
    dead_code       keeps an operator whose result is not used, if it may raise an error
    python_kernels  uses eager's kernel where PyTorch's own imitation of it differs
    storages        finds the updates that `as_strided` or `unfold` would get wrong
    overlaps        finds the inputs that share memory with an updated one
    foreach         decomposes the operators on lists of tensors
    recomputation   splits a training graph into its forward and backward halves
"""

from frit.pytorch.tracing.dead_code import keep_unused_subscripts
from frit.pytorch.tracing.trace import Boxed, trace, trace_inference

__all__ = ["Boxed", "trace", "trace_inference"]

keep_unused_subscripts()
