"""Has PyTorch run the whole of a graph that Dynamo captured."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch.fx._lazy_graph_module import _LazyGraphModule

_DEVICE_TYPES = ("cpu", "cuda")


def run_eagerly(module: fx.GraphModule, args: Sequence[Any]) -> Any:
    """The graph has a `with` block as two calls, so an error would leave the block's state set."""
    # Calling the module itself would print the graph's source beside each error.
    _LazyGraphModule.force_recompile(module)
    with_gradients, depth = torch.is_grad_enabled(), _autocast_depth()
    autocasts = [
        (x, torch.is_autocast_enabled(x), torch.get_autocast_dtype(x)) for x in _DEVICE_TYPES
    ]
    try:
        return module.forward(*args)
    except BaseException:
        torch.set_grad_enabled(with_gradients)
        for device_type, is_enabled, dtype in autocasts:
            torch.set_autocast_enabled(device_type, is_enabled)
            torch.set_autocast_dtype(device_type, dtype)
        for _ in range(_autocast_depth() - depth):
            if torch.autocast_decrement_nesting() == 0:
                torch.clear_autocast_cache()
        raise


def _autocast_depth() -> int:
    torch.autocast_increment_nesting()
    return torch.autocast_decrement_nesting()
