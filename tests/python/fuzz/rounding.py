"""Finds how far rounding alone can move each element of a program's results.

Frit may round otherwise than eager PyTorch: it adds in another order, has its own maths functions,
and keeps halves in float32. So the eager program is run again, with a random error of that size in
each operator that rounds. What the program then makes of those errors, by cancellation or at a
discontinuity, is the tolerance, element by element. Data that is only moved gets none.

Each part of a complex number gets an error relative to the modulus, and so do the operands of a
complex function. On a branch cut, that allows the value of either side.
"""

import torch
from torch._C import DispatchKey, _SetExcludeDispatchKeyGuard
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
    new_empty new_empty_strided eye sort median kthvalue max_pool2d_with_indices complex
    conj_physical _conj_physical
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
_ARITHMETIC = _names("add sub rsub mul neg")
# At NaN, eager's kernel for contiguous operands gives another gradient than its general one.
_HAVE_TWO_KERNELS = {
    f"{x}_backward" for x in _names("elu hardshrink hardswish hardtanh softshrink")
}
_PROBABILITIES = {"binary_cross_entropy": (0, 1), "binary_cross_entropy_backward": (1, 2)}
# In units of the dtype's epsilon. Halves are computed in float32, and then rounded once.
_ERROR, _ERROR_OF_HALVES = 4, 1
_HALVES = (torch.float16, torch.bfloat16)
_NOT_FINITE = torch.tensor([torch.inf, -torch.inf, torch.nan], dtype=torch.float64)


class RandomRounding(TorchDispatchMode):
    def __init__(self, seed: int) -> None:
        super().__init__()
        self._generator = torch.Generator().manual_seed(seed)

    def __torch_dispatch__(self, operator, _types, args=(), kwargs=None):
        # In a mode PyTorch ignores lazy conjugates and negations, which would pass for rounding.
        with (
            _SetExcludeDispatchKeyGuard(DispatchKey.Conjugate, False),
            _SetExcludeDispatchKeyGuard(DispatchKey.Negative, False),
        ):
            return self._call(operator, args, kwargs or {})

    def _call(self, operator, args, kwargs):
        name = operator._opname.removesuffix("_")
        accumulates = name in ("index_put", "_index_put_impl") and args[3:4] == (True,)
        # Autograd has tensors of zeros that take no memory, and cannot be written.
        makes_zeros = name == "_efficientzerotensor"
        if operator.is_view or makes_zeros or (name in _EXACT and not accumulates):
            return operator(*args, **kwargs)
        if name == "topk":
            return _stable_topk(operator(*args, **kwargs), *args)

        args = _with_probabilities_in_range(name, args)
        if name in _HAVE_TWO_KERNELS:
            args = tree_map_only(torch.Tensor, torch.Tensor.contiguous, args)
        is_pointwise = torch.Tag.pointwise in operator.tags
        is_compound = name not in _EXACT_UP_TO_ZEROS | _ROUNDED_ONCE or "alpha" in kwargs
        is_compound |= _rounds_a_term_first(name, args)
        is_complex_function = name not in _ARITHMETIC and any(map(_is_complex, args))
        is_compound |= is_complex_function
        scale = _scale(_floats(args), is_pointwise) if is_compound else 0
        # Errors early in a formula act like errors in its operands.
        disturbed = None
        has_steps = is_complex_function or (is_compound and not is_pointwise)
        if has_steps and not operator._schema.is_mutable:
            operands = tree_map_only(torch.Tensor, self._disturbed, args)
            disturbed = operator(*_with_probabilities_in_range(name, operands), **kwargs)
        results = operator(*args, **kwargs)
        written = args[0] if results is None else results
        for x, values in zip(_floats(written), _floats(disturbed) or _floats(written), strict=True):
            is_exact = name in _EXACT_UP_TO_ZEROS and not is_complex_function
            x.copy_(self._with_any_zeros(values if is_exact else self._with_error(values, scale)))
        return results

    def _with_any_zeros(self, x: torch.Tensor) -> torch.Tensor:
        if x.is_complex():
            return torch.complex(self._with_any_zeros(x.real), self._with_any_zeros(x.imag))
        x = torch.where(x == 0, self._uniform(x) * 0, x.double())
        # Arithmetic may give any NaN, which a view as integers would show.
        return x.masked_fill(x.isnan(), torch.nan)

    def _uniform(self, x: torch.Tensor) -> torch.Tensor:
        return 2 * torch.rand(x.shape, dtype=torch.float64, generator=self._generator) - 1

    def _disturbed(self, x: torch.Tensor) -> torch.Tensor:
        return self._with_error(x, 0).to(x.dtype) if _is_inexact(x) else x

    def _with_complex_error(self, z: torch.Tensor, scale: torch.Tensor | float) -> torch.Tensor:
        """Where a part is not finite, formulas differ in what either part is."""
        parts = torch.stack([self._with_error(x, scale + _magnitude(z)) for x in (z.real, z.imag)])
        others = _NOT_FINITE[torch.randint(3, parts.shape, generator=self._generator)]
        return torch.complex(*torch.where(z.isfinite(), parts, others))

    def _with_error(self, x: torch.Tensor, scale: torch.Tensor | float) -> torch.Tensor:
        if x.is_complex():
            return self._with_complex_error(x, scale)
        limits, exact = torch.finfo(x.dtype), x.double()
        size = _magnitude(exact) + scale
        # Subnormal numbers are evenly spaced.
        size = torch.where(size > 0, size.clamp(min=limits.tiny), 0)
        if x.dtype == torch.float16:
            # Its range is so short that eager leaves it, at both ends, where float32 does not.
            size = size + limits.tiny
            exact = torch.where(self._uniform(x) > 0, exact, exact.clamp(limits.min, limits.max))
        error = _ERROR_OF_HALVES if x.itemsize <= 2 else _ERROR
        reach = size * (error * limits.eps)
        # Where terms cancel, one of the possible results is exactly zero.
        cancels = (exact.abs() < reach) & (self._uniform(x) > 0.5)
        return torch.where(cancels, 0, exact + self._uniform(x) * reach)


def _stable_topk(results, x, k, dim=-1, largest=True, _sorted=True):
    """Eager takes any of several equal elements, and Frit the first."""
    for result, stable in zip(
        results, x.sort(dim=dim, descending=largest, stable=True), strict=True
    ):
        result.copy_(stable.narrow(dim, 0, k) if x.ndim else stable)
    return results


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


def _is_complex(x: object) -> bool:
    return x.is_complex() if torch.is_tensor(x) else isinstance(x, complex)


def _is_inexact(x: torch.Tensor) -> bool:
    return x.is_floating_point() or x.is_complex()


def _floats(tree) -> list[torch.Tensor]:
    return [x for x in tree_leaves(tree) if torch.is_tensor(x) and _is_inexact(x)]


def _magnitude(x: torch.Tensor) -> torch.Tensor:
    return (x.cdouble() if x.is_complex() else x.double()).abs().nan_to_num(0, 0)


def _scale(operands: list[torch.Tensor], is_pointwise: bool) -> torch.Tensor | float:
    if is_pointwise:
        return sum(map(_magnitude, operands))
    return max((_magnitude(x).max().item() for x in operands if x.numel()), default=0)


def is_within_reach(ours: torch.Tensor, eager: torch.Tensor, rounded: torch.Tensor) -> torch.Tensor:
    """For each element, whether `rounded` shows that `ours` may be as far from `eager` as it is."""
    if eager.is_complex():
        real = is_within_reach(ours.real, eager.real, rounded.real)
        return real & is_within_reach(ours.imag, eager.imag, rounded.imag)
    if not eager.is_floating_point():
        return (ours == eager) | (rounded != eager)
    ours, eager, rounded = ours.double(), eager.double(), rounded.double()

    def distance(x: torch.Tensor) -> torch.Tensor:
        is_equal = (x == eager) | (x.isnan() & eager.isnan())
        return torch.where(is_equal, 0, (x - eager).abs().nan_to_num(torch.inf, torch.inf))

    # Samples seldom come near the worst case.
    return distance(ours) <= 2 * distance(rounded)
