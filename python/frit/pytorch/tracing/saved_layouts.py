"""Lets kernels choose the layouts of the tensors that a network of convolutions saves.

Nobody else sees those, so activations stay channels-last from the forward pass into the backward.
"""

from torch import fx

from frit.pytorch.aliases import readers_of, views_of
from frit.pytorch.metadata import free_layout
from frit.pytorch.placement import Role, is_update, place
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import Symbols


def free_saved_layouts(forward: fx.Graph, backward: fx.Graph, result_count: int) -> None:
    """The first `result_count` outputs of `forward` are the program's own."""
    convolutions = forward.find_nodes(op="call_function", target=aten.convolution.default)
    if not convolutions:
        return
    roles = {**place(forward, Symbols(forward)).roles, **place(backward, Symbols(backward)).roles}
    if all(roles[node] is not Role.FUSED for node in convolutions):
        return
    output = forward.output_node()
    results: list[fx.Node] = list(output.args[0])  # type: ignore[arg-type]
    received = {node.name: node for node in backward.find_nodes(op="placeholder")}
    for saved in results[result_count:]:
        if (
            roles[saved] is not Role.FUSED
            or saved.name not in received
            or saved in results[:result_count]
        ):
            continue
        views = set(views_of(saved)) - {saved}
        readers = (readers_of(saved) - {output}) | readers_of(received[saved.name])
        is_private = all(roles[x] is Role.FUSED and not is_update(x) for x in readers)
        if is_private and all(
            roles[x] is Role.VIEW and output not in x.users
            for x in views | set(views_of(received[saved.name])[1:])
        ):
            free_layout(saved)
