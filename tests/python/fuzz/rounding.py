"""Finds how far rounding alone can move each element of a program's results.

Frit may round otherwise than eager PyTorch: it adds in another order, has its own maths functions,
and keeps halves in float32. So the eager program is run again, with a random error of that size in
each operator that rounds. What the program then makes of those errors, by cancellation or at a
discontinuity, is the tolerance, element by element. Data that is only moved gets none.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


def _names(text: str) -> set[str]:
    return set(text.split())


# These give one of their operands' elements, or a number that all agree on. So do views.
_EXACT = _names("""
    clone copy _to_copy _unsafe_view cat stack flip rot90 roll repeat narrow_copy pixel_shuffle
    pixel_unshuffle constant_pad_nd reflection_pad1d reflection_pad2d replication_pad1d
    replication_pad2d slice_scatter select_scatter diagonal_scatter diag_embed slice_backward
    select_backward diagonal_backward where masked_fill masked_scatter tril triu nan_to_num gather
    index index_select take embedding scatter index_copy index_fill index_put fill zero zeros
    zeros_like new_zeros ones ones_like new_ones full full_like scalar_tensor empty empty_like
    new_empty new_empty_strided eye sort median max_pool2d_with_indices
""")
# Likewise, but for the sign of a zero.
_EXACT_UP_TO_ZEROS = _names("""
    neg abs sign sgn ceil floor trunc round frac copysign heaviside nextafter minimum maximum fmin
    fmax clamp clamp_min clamp_max relu hardtanh hardshrink threshold threshold_backward
    hardtanh_backward amax amin aminmax max min cummax cummin
""")
# Their error is relative to the result. That of other operators is relative to the operands too.
_ROUNDED_ONCE = _names("""
    add sub rsub mul div reciprocal sqrt rsqrt pow exp exp2 expm1 log log2 log10 log1p erf erfc
    sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh sigmoid hypot
""")
# At NaN, eager's kernel for contiguous operands gives another gradient than its general one.
_HAVE_TWO_KERNELS = {
    f"{x}_backward" for x in _names("elu hardshrink hardswish hardtanh softshrink")
}
_PROBABILITIES = {"binary_cross_entropy": (0, 1), "binary_cross_entropy_backward": (1, 2)}
# In units of the dtype's epsilon. Halves are computed in float32, and then rounded once.
_ERROR, _ERROR_OF_HALVES = 4, 1
_HALVES = (torch.float16, torch.bfloat16)


class RandomRounding(TorchDispatchMode):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_dispatch__(self, operator, _types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, operator._opname.removesuffix("_")
        accumulates = name in ("index_put", "_index_put_impl") and args[3:4] == (True,)
        # Autograd has tensors of zeros that take no memory, and cannot be written.
        makes_zeros = name == "_efficientzerotensor"
        if operator.is_view or makes_zeros or (name in _EXACT and not accumulates):
            return operator(*args, **kwargs)

        args = _with_probabilities_in_range(name, args)
        if name in _HAVE_TWO_KERNELS:
            args = tree_map_only(torch.Tensor, torch.Tensor.contiguous, args)
        is_pointwise = torch.Tag.pointwise in operator.tags
        is_compound = name not in _EXACT_UP_TO_ZEROS | _ROUNDED_ONCE or "alpha" in kwargs
        is_compound |= _rounds_a_term_first(name, args)
        scale = _scale(_floats(args), is_pointwise) if is_compound else 0
        # Errors early in a formula act like errors in its operands.
        disturbed = None
        if is_compound and not is_pointwise and not operator._schema.is_mutable:
            operands = tree_map_only(torch.Tensor, self._disturbed, args)
            disturbed = operator(*_with_probabilities_in_range(name, operands), **kwargs)
        results = operator(*args, **kwargs)
        written = args[0] if results is None else results
        for x, values in zip(_floats(written), _floats(disturbed) or _floats(written), strict=True):
            if name not in _EXACT_UP_TO_ZEROS:
                values = self._with_error(values, scale)  # noqa: PLW2901
            x.copy_(torch.where(values == 0, self._uniform(x) * 0, values))
            # Arithmetic may give any NaN, which a view as integers would show.
            x.masked_fill_(x.isnan(), torch.nan)
        return results

    def _uniform(self, x: torch.Tensor) -> torch.Tensor:
        return 2 * torch.rand(x.shape, dtype=torch.float64, generator=self._generator) - 1

    def _disturbed(self, x: torch.Tensor) -> torch.Tensor:
        return self._with_error(x, 0).to(x.dtype) if x.is_floating_point() else x

    def _with_error(self, x: torch.Tensor, scale: torch.Tensor | float) -> torch.Tensor:
        limits, exact = torch.finfo(x.dtype), x.double()
        size = _magnitude(exact) + scale
        # Subnormal numbers are evenly spaced.
        size = torch.where(size > 0, size.clamp(min=limits.tiny), 0)
        if x.dtype == torch.float16:
            # Its range is so short that eager leaves it, at both ends, where float32 does not.
            size = size + limits.tiny
            exact = torch.where(self._uniform(x) > 0, exact, exact.clamp(limits.min, limits.max))
        error = _ERROR_OF_HALVES if x.dtype in _HALVES else _ERROR
        reach = size * (error * limits.eps)
        # Where terms cancel, one of the possible results is exactly zero.
        cancels = (exact.abs() < reach) & (self._uniform(x) > 0.5)
        return torch.where(cancels, 0, exact + self._uniform(x) * reach)


def _with_probabilities_in_range(name: str, args) -> tuple:
    """An error of this module's own must not take one beyond 0 or 1, which eager would refuse."""
    args = list(args)
    for position in _PROBABILITIES.get(name, ()):
        x = args[position]
        is_near = (x - 0.5).abs() < 0.5 + 8 * _ERROR * torch.finfo(x.dtype).eps
        args[position] = torch.where(is_near, x.clamp(0, 1), x)
    return tuple(args)


def _rounds_a_term_first(name: str, args) -> bool:
    """Eager rounds a number, or a tensor of another dtype, to a half before it adds it to one."""
    if name not in ("add", "sub", "rsub") or (dtype := torch.result_type(*args[:2])) not in _HALVES:
        return False
    return any(getattr(term, "dtype", None) != dtype for term in args[:2])


def _floats(tree) -> list[torch.Tensor]:
    return [x for x in tree_leaves(tree) if torch.is_tensor(x) and x.is_floating_point()]


def _magnitude(x: torch.Tensor) -> torch.Tensor:
    return x.double().abs().nan_to_num(0, 0)


def _scale(operands: list[torch.Tensor], is_pointwise: bool) -> torch.Tensor | float:
    if is_pointwise:
        return sum(map(_magnitude, operands))
    return max((_magnitude(x).max().item() for x in operands if x.numel()), default=0)


def is_within_reach(ours: torch.Tensor, eager: torch.Tensor, rounded: torch.Tensor) -> torch.Tensor:
    """For each element, whether `rounded` shows that `ours` may be as far from `eager` as it is."""
    if not eager.is_floating_point():
        return (ours == eager) | (rounded != eager)
    ours, eager, rounded = ours.double(), eager.double(), rounded.double()

    def distance(x: torch.Tensor) -> torch.Tensor:
        is_equal = (x == eager) | (x.isnan() & eager.isnan())
        return torch.where(is_equal, 0, (x - eager).abs().nan_to_num(torch.inf, torch.inf))

    # Samples seldom come near the worst case.
    return distance(ours) <= 2 * distance(rounded)
