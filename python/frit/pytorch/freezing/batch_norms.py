"""Folds a batch norm into the convolution before it, by scaling its filters and moving its bias."""

import functools

import torch
from torch import fx

from frit.pytorch.freezing.constants import Constants
from frit.pytorch.metadata import example
from frit.pytorch.schemas import argument, aten


def fold_batch_norms(fused: list[fx.Node], constants: Constants) -> None:
    for conv in fused:
        if conv.target is aten.convolution.default and (norm := _norm_to_fold(conv, constants)):
            _fold(conv, norm, constants)


def _norm_to_fold(conv: fx.Node, constants: Constants) -> fx.Node | None:
    """Not in halves, whose filters would be rounded again."""
    norm, *others = conv.users or [conv]
    if others or norm.target is not aten._native_batch_norm_legit_no_training.default:
        return None
    weights = [x for x in (*conv.args[1:3], *norm.args[1:5]) if isinstance(x, fx.Node)]
    is_foldable = (
        all(x in constants for x in weights)
        and constants.fits_its_weights(weights[0])
        and {example(x).dtype for x in weights} in ({torch.float32}, {torch.float64})
        and (not argument(conv, "transposed") or argument(conv, "groups") == 1)
        and [user.args[1] for user in norm.users if user.users] == [0]
    )
    return norm if is_foldable else None


def _fold(conv: fx.Node, norm: fx.Node, constants: Constants) -> None:
    # The norm's parameters may be computed after the convolution.
    norm.prepend(conv)
    add = functools.partial(constants.add, conv)
    _, gain, shift, mean, variance, _momentum, epsilon = norm.args
    weight, bias = argument(conv, "weight"), argument(conv, "bias")
    scale = add(aten.rsqrt.default, add(aten.add.Tensor, variance, epsilon))
    if gain is not None:
        scale = add(aten.mul.Tensor, scale, gain)
    offset = add(aten.neg.default, mean) if bias is None else add(aten.sub.Tensor, bias, mean)
    offset = add(aten.mul.Tensor, offset, scale)
    if shift is not None:
        offset = add(aten.add.Tensor, offset, shift)
    along_filters = [-1, *[1] * (example(weight).ndim - 1 - argument(conv, "transposed"))]
    conv.update_arg(1, add(aten.mul.Tensor, weight, add(aten.view.default, scale, along_filters)))
    conv.update_arg(2, offset)

    for result in list(norm.users):
        if result.users:
            conv.meta["val"] = example(result)
            result.replace_all_uses_with(conv)
        conv.graph.erase_node(result)
    conv.graph.erase_node(norm)
