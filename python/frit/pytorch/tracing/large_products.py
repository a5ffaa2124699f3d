"""Has the backward pass recompute the large matrices inside chains of matmuls.

A chain never stores the scores of attention, or the logits of a loss. Saving them for the gradient
would, so it computes them again from their operands, in chains of its own.
"""

import functools
import math
import operator

import torch
from torch import fx
from torch.utils.checkpoint import CheckpointPolicy

from frit.pytorch.aliases import is_view
from frit.pytorch.lowerings import Kind, find_lowering
from frit.pytorch.lowerings.draws.seeded_masks import seeded_mask
from frit.pytorch.metadata import add_before, example, is_backward, static_bytes, tensors, widened
from frit.pytorch.schemas import aten
from frit.pytorch.sizes import constant, has_hint, hint

_PRODUCTS = (aten.mm.default, aten.bmm.default, aten.addmm.default, aten.baddbmm.default)
_SOFTMAXES = (aten._softmax.default, aten._log_softmax.default)
_COMPARISONS = tuple(getattr(aten, name).Tensor for name in ("eq", "ne", "lt", "le", "gt", "ge"))
# The gradient then takes four GEMMs or more for every three, which pays only if the result is this
# many times as large as the operands.
_LEAST_GROWTH = 4


def recompute_large_products(joint: fx.Graph) -> None:
    for product in joint.nodes:
        if product.target in _PRODUCTS and not is_backward(product) and is_large(product):
            # With few rows, the two passes may add up a score in different orders. A huge one could
            # then lie far above the maximum that was saved.
            if static_bytes(example(product)):
                for softmax in [x for x in _scores_from(product) if x.target in _SOFTMAXES]:
                    _save_row_statistics(softmax)
            scores = _scores_from(product)
            for dropout in [x for x in scores if x.target is aten.native_dropout.default]:
                _draw_from_seed(dropout)
                scores.remove(dropout)
            for node in scores and scores | _masks_of(scores, product):
                node.meta.setdefault("recompute", CheckpointPolicy.MUST_RECOMPUTE)
                node.meta.setdefault("ac_graph_id", 0)


def _save_row_statistics(softmax: fx.Node) -> None:
    """Writes it out, so that the backward pass need not find each row's maximum and sum again."""
    if "recompute" in softmax.meta:
        return
    add = functools.partial(add_before, softmax)
    x, axis, _ = softmax.args
    dtype = example(softmax).dtype
    if widened(dtype) != example(x).dtype:  # type: ignore[arg-type]
        x = add(aten._to_copy.default, x, dtype=widened(dtype))
    maximum = add(aten.amax.default, x, [axis], True)
    shifted = add(aten.sub.Tensor, x, maximum)
    weights = add(aten.exp.default, shifted)
    total = add(aten.sum.dim_IntList, weights, [axis], True)
    if softmax.target is aten._softmax.default:
        normaliser = add(aten.reciprocal.default, total)
        result = add(aten.mul.Tensor, weights, normaliser)
    else:
        normaliser = add(aten.log.default, total)
        result = add(aten.sub.Tensor, shifted, normaliser)
    maximum.meta["recompute"] = normaliser.meta["recompute"] = CheckpointPolicy.MUST_SAVE
    if widened(dtype) != dtype:
        result = add(aten._to_copy.default, result, dtype=dtype)
    # Later operators were traced with a contiguous result.
    if not example(result).is_contiguous():
        result = add(aten.clone.default, result, memory_format=torch.contiguous_format)
    softmax.replace_all_uses_with(result)
    softmax.graph.erase_node(softmax)


def _draw_from_seed(dropout: fx.Node) -> None:
    """The node itself comes to draw only a seed, which is saved in place of its mask."""
    x, p, _ = dropout.args
    assert isinstance(p, float)
    results = {user.args[1]: user for user in dropout.users}
    output, mask = results[0], results[1]
    output.prepend(mask)
    mask.target, mask.args = seeded_mask, (x, dropout, 1 - p)
    # That multiplies by the mask and the scale, as the forward operator does.
    output.target, output.args = aten.native_dropout_backward.default, (x, mask, 1 / (1 - p))
    seed = example(output).new_empty((), dtype=torch.float64)
    dropout.target, dropout.args, dropout.meta["val"] = aten.rand.default, ([],), seed
    dropout.kwargs = {"dtype": seed.dtype, "device": seed.device}


def _can_draw_from_seed(node: fx.Node) -> bool:
    """Inside a checkpoint, PyTorch replays the draw itself."""
    if node.target is not aten.native_dropout.default or "recompute" in node.meta:
        return False
    _, p, is_training = node.args
    is_whole = sorted(user.args[1] for user in node.users) == [0, 1]  # type: ignore[type-var]
    return is_whole and is_training is not False and isinstance(p, float) and 0 < p < 1


def _elements(node: fx.Node) -> int:
    """Of its largest result; 0 if that depends on data."""
    shapes = (x.shape for x in tensors(node) if all(map(has_hint, x.shape)))
    return max((math.prod(map(hint, shape)) for shape in shapes), default=0)


def is_large(product: fx.Node) -> bool:
    """Whether the result of a matmul is several times as large as its operands."""
    # Later calls may make it as large as they like.
    if example(product).ndim == 3 and all(constant(n) is None for n in example(product).shape[1:]):
        return _elements(product) > 0
    operands = sum(_elements(x) for x in product.args[-2:] if isinstance(x, fx.Node))
    return _elements(product) >= _LEAST_GROWTH * operands > 0


def _can_repeat(node: fx.Node) -> bool:
    lowering = find_lowering(node)
    if lowering is None:
        return node.target is operator.getitem
    if node.target is aten.native_dropout.default:
        return _can_draw_from_seed(node)
    return lowering.kind not in (Kind.RANDOM, Kind.UPDATE) and lowering.declines(node) is None


def _may_find_maximum(node: fx.Node) -> bool:
    """Scores that are computed again may differ in their last bit from a maximum that was saved."""
    return node.target in _COMPARISONS and all(
        x.is_floating_point() for y in node.all_input_nodes for x in tensors(y)
    )


def _scores_from(product: fx.Node) -> set[fx.Node]:
    """The product and all that follows it at its size, or nothing if one must be stored."""
    scores, pending = set(), [product]
    while pending:
        node = pending.pop()
        if not _can_repeat(node) or _may_find_maximum(node):
            return set()
        is_consumer = node is not product and (
            node.target in _PRODUCTS or _elements(node) < _elements(product)
        )
        if is_consumer and is_view(node):
            return set()
        if not is_consumer and node not in scores:
            scores.add(node)
            pending += [user for user in node.users if not is_backward(user)]
    return scores


def _masks_of(scores: set[fx.Node], product: fx.Node) -> set[fx.Node]:
    """The other tensors of a matrix's size that go into them, as far as those are pointwise."""
    least = math.prod(map(hint, example(product).shape[-2:]))
    masks: set[fx.Node] = set()
    pending = [x for node in scores - {product} for x in node.all_input_nodes]
    while pending:
        node = pending.pop()
        if node in masks or node in scores or _elements(node) < least or not _is_cheap(node):
            continue
        masks.add(node)
        pending += node.all_input_nodes
    return masks


def _is_cheap(node: fx.Node) -> bool:
    lowering = find_lowering(node)
    if lowering is None or not _can_repeat(node):
        return False
    is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
    return is_pointwise or lowering.kind in (Kind.VIEW, Kind.FACTORY, Kind.MOVEMENT)
