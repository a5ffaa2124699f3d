"""The statements of programs, as templates. `blanks.py` says what may fill each `{blank}`.

A template need not fit every tensor, since what eager PyTorch refuses is mostly drawn again. But
its result must be defined: no cast of a float that is out of range, and no two writes to one
element.
"""


def _each(template: str, names: str) -> list[str]:
    return [template.replace("@", name) for name in names.split()]


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


ARITHMETIC = [
    *_each("{x} @ {y}", "+ - * + - * /"),
    *_each("{x} @ {number}", "+ - * /"),
    *_each("{number} @ {x}", "- /"),
    *_each("{x}.@()", "neg abs sign square"),
    *_each("torch.@({x}, {y})", "minimum maximum"),
    *_each("torch.@({x}, {y}, alpha={i})", "add sub rsub"),
    "{x} * {n}",
    "{x} + {parameter}",
    "{x}.to({floating})",
    "{integers}.to({dtype})",
    "{x}.nan_to_num().clamp(0, 99).to({dtype})",
]

FUNCTIONS = [
    *_each("{x}.@()", "ceil floor trunc round frac sgn reciprocal sqrt rsqrt deg2rad rad2deg"),
    *_each("{x}.@()", "exp exp2 expm1 log log2 log10 log1p erf erfc erfinv lgamma sinc logit"),
    *_each("{x}.@()", "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sigmoid"),
    *_each("{x}.@()", "isnan isinf isposinf isneginf isfinite signbit logical_not bitwise_not"),
    *_each("torch.@({x}, {y})", "fmin fmax copysign atan2 pow xlogy special.xlog1py gcd lcm"),
    *_each("torch.@({x}, {fitting})", "logaddexp logaddexp2 hypot heaviside nextafter"),
    *_each("torch.@({x}, {y})", "logical_and logical_or logical_xor fmod remainder floor_divide"),
    *_each("{x} @ {y}", "< <= == != >= > & | ^ << >>"),
    *_each("{x} @ {number}", "< == >= % // **"),
    *_each("torch.div({x}, {y}, rounding_mode='@')", "floor trunc"),
    *_each("torch.@({x}, {fitting}, {y}, value={i})", "addcmul addcdiv"),
    *_each("F.@({x})", "relu relu6 leaky_relu elu celu selu gelu silu mish logsigmoid softplus"),
    *_each("F.@({x})", "hardsigmoid hardswish hardtanh softsign"),
    # Eager's gradient at NaN depends on the layout.
    *_each("F.@({x}.nan_to_num())", "softshrink hardshrink"),
    *_lines("""
        {k} ** {x}
        {x}.clamp({i}, {k})
        {x}.clamp(min={number})
        {x}.clamp({fitting}, {y})
        {x}.lerp({fitting}, {number})
        {x}.lerp({alike}, {fitting})
        {x}.nan_to_num({i})
        torch.special.entr({x})
        F.gelu({x}, approximate='tanh')
        F.threshold({x}, {i}, {k})
        F.glu({x}, {dim})
        F.prelu({x}, {channels})
    """),
]

NUMBERS = [
    *_each("{x} @ {extreme}", "+ - * / // % < == >= & ^ **"),
    *_each("{x}.@({extreme})", "clamp_min clamp_max"),
    *_lines("""
        {x}.clamp({extreme}, {other_extreme})
        {integers}.clamp({extreme}, {other_extreme})
        {integers}.clamp(0, {parameter} * 100)
        {integers} ** ({parameter} - 1)
        F.hardtanh({x}, {i}, {extreme})
        {x}.masked_fill({mask}, {extreme})
        {x}.masked_fill({mask}, {parameter} * 30000)
        torch.where({mask}, {x}, {extreme})
        torch.full_like({x}, {extreme})
        torch.add({x}, {alike}, alpha={extreme})
        F.pad({x}, {widths}, value={extreme})
        {x}.round(decimals={k} * {i} * 50)
        {x} * ({parameter} * 6364136223846793005 % 1000)
        {x} + {n} ** 20 // 3 % 7
        torch.linalg.vector_norm({x}[..., None] * 1e20, {k}, -1)
        F.binary_cross_entropy({x}.sigmoid(), ({alike} > 0) * ({k} / 2 + 0 * {x}.detach().sign()))
    """),
]

# These show a half that two readers see with different roundings.
HALVES = _lines("""
    (lambda t: t.float() - t)({x}.to({half}) / 3)
    (lambda t: t.amax({dims}, keepdim=True).float() - t)({x}.to({half}) * 0.7)
    torch.linalg.vector_norm({x}.to({half}).softmax(-1) * {alike}.to({half}), torch.inf, {dim})
    ({x}.to({half}).sin() * 3).median()
    checkpointed(lambda t: t.softmax({dim}) * t, {x}.to({half})).amax({dims})
    checkpointed(lambda t: (t.sin() / 3).amin({dims}), {x}.to({half}))
""")

VIEWS = _lines("""
    {x}[{subscript}]
    {x}[{subscript}]
    {x}[{subscript}]
    {x}.select({dim}, {i})
    {x}.narrow({dim}, {parameter}, {k})
    {x}.narrow({dim}, {n} // 2, {n} - {n} // 2)
    {x}.transpose({dim}, {other_dim})
    {x}.transpose({dim}, {other_dim})
    {x}.permute({permutation})
    {x}.t()
    {x}.view(-1)
    {x}.view({shape})
    {x}.flatten({dim})
    {x}.unflatten({dim}, [-1, {k}])
    {x}.unsqueeze({dim})
    {x}.squeeze({dim})
    {x}.chunk({k}, {dim})[{piece}]
    {x}.split(({n} + {k}) // 3, {dim})[{piece}]
    {x}.split([1, {n} - 1], {dim})[{piece}]
    {x}.narrow({dim}, 0, {k}).unbind({dim})[{piece}]
    {x}.diagonal({i}, {dim}, {other_dim})
    {x}.detach()
""")

# Not for writing through, since their elements may repeat, or be of another dtype.
READING_VIEWS = _lines("""
    {x}.unsqueeze({axis}).expand(*{x}.shape[:{axis}], {k}, *{x}.shape[{axis}:])
    {x}.expand({k}, *{x}.shape)
    {x}.unfold({dim}, {k}, {other_k})
    {x}.as_strided([{k}, {other_k}], [1, {k}])
    {x}.as_strided([{k}, 2], [{other_k}, 1], 1)
    {integers}.view({dtype})
    {x}.view({integer})
""")

# Views of parts and of conjugates, which may be written through.
COMPLEX_VIEWS = _lines("""
    {z}.real
    {z}.imag
    {z}.conj()
    {z}.conj()
    {z}.conj().imag
    {z}.mH
    torch.view_as_real({z})
    torch.view_as_complex({x}.unflatten(-1, [-1, 2]))
""")

# The other tables apply to complex tensors too. `rounding.py` allows for their branch cuts.
COMPLEX = [
    *COMPLEX_VIEWS,
    *_each("{z} @ {y}", "+ - * /"),
    *_each("{x} @ {complex_number}", "+ * / == **"),
    *_each("{z}.@()", "abs angle sgn conj_physical resolve_conj reciprocal exp sin cosh tanh"),
    *_each("({z}.abs() + 1 + {z}).@()", "sqrt rsqrt log log1p"),
    *_each("({z} / ({z}.abs() + 1)).@()", "asin acos atan asinh atanh"),
    *_each("{z}.@({dim})", "sum mean prod cumsum cumprod var norm"),
    *_lines("""
        {x}.to({complex})
        {z}.to({floating})
        {z} * {z}.conj()
        {z} ** {i}
        torch.complex({part}, {part}.flip({dims}))
        torch.polar({part}.abs(), {part}.roll(1))
        torch.view_as_complex(torch.stack([{part}, {part} * 2], -1))
        torch.view_as_real({z}.resolve_conj() * {complex_number}).flatten(-2)
        torch.where({mask}, {z}.conj(), {complex_number})
        torch.add({z}, {y}, alpha={complex_number})
        {x}.conj() @ {matrix}
        {z} @ {z}.mH
        torch.vdot({x}.flatten(), {alike}.flatten())
        {z}.conj().index_select({dim}, {index})
        {z}.conj()[{before}{signed_index}]
    """),
]

# Eager has few operators for these dtypes, so the other tables seldom fit them.
STORAGE_DTYPES = [
    *_each("{naturals} @ {naturals}.flip({dims})", "* == != & | ^"),
    *_lines("""
        {x}.to({float8})
        {x}.to({float8}).to({floating})
        ({x} * {number}).to({float8}).to({floating}) / 3
        {float8s}.to({floating})
        {float8s}.view(torch.uint8)
        {float8s}[{before}{signed_index}]
        torch.cat([{float8s}, {x}.to({float8s}.dtype)], {dim})
        {integers}.to({unsigned})
        {naturals}.to({dtype})
        {naturals} * {extreme}
        {naturals} * {part}
        {naturals}.sum({dim})
        {naturals}[{before}{signed_index}]
        {x}.flip({dims}).contiguous().view({integer})
        ({integers} * 77).contiguous().view({integer})
        ({integers} * 77).contiguous().view({integer}).flip(-1).view({integers}.dtype)
        ({integers} & 63).contiguous().view({floating})
    """),
]

SORTS = _lines("""
    {x}.sort(dim={dim}, stable=True, descending={flag})[{piece}]
    {x}.sort({dim}, {flag}).values
    {x}.argsort(dim={dim}, stable=True, descending={flag})
    {x}.topk({k}, {dim}, {flag})[{piece}]
    {x}.topk(({n} + 1) // 2, {dim}, {flag})[{piece}]
    {x}.topk({parameter}, {dim}).values
    {alike}.gather({dim}, {x}.argsort(dim={dim}, stable=True))
    (lambda t: t.values * t.indices)({x}.sort(dim={dim}, stable=True))
    torch.cdist({x}, {alike}.flip(-1) + 0.1, {k}, 'donot_use_mm_for_euclid_dist')
""")

MOVEMENT = [
    *_each("F.pad({x}, {widths}, mode='@')", "reflect replicate circular"),
    *_each("{x}.@({i})", "tril triu diag_embed"),
    *_lines("""
        {x}.clone()
        {x}.contiguous()
        {x}.reshape({shape})
        {x}.reshape({shape})
        torch.cat([{x}, {rows}], {dim})
        torch.cat([{alike}, {x}, {x}], {dim})
        torch.stack([{x}, {alike}], {dim})
        {x}.flip({dims})
        {x}.rot90({i}, [{dim}, {other_dim}])
        {x}.roll({i}, {dim})
        {x}.roll({parameter})
        {x}.repeat({repeats})
        F.interpolate({x}, scale_factor={k} + 0.1)
        F.interpolate({x}, scale_factor={k} / 2 + 0.2, mode='nearest-exact')
        {x}.repeat_interleave({k}, {dim})
        {x}.narrow_copy({dim}, {i}, {k})
        F.pixel_shuffle({nonempty}.repeat_interleave(4, -3), 2)
        F.pixel_unshuffle({nonempty}, 2)
        F.pad({x}, {widths}, value={k})
        F.pad({x}, {widths})
        {distinct}.slice_scatter({alike}[{before}::{k}], {dim}, step={k})
        {distinct}.slice_scatter({alike}.narrow({dim}, 0, {n} - {k}), {dim}, {k})
        {distinct}.select_scatter({alike}.select({dim}, 0), {dim}, {i})
        {distinct}.diagonal_scatter({alike}.diagonal({i}, {dim}), {i}, {dim})
        torch.where({mask}, {x}, {y})
        torch.where({x} > 0, {y}, {number})
        {x}.masked_fill({mask}, {k})
        {x}.masked_scatter({mask}, {alike})
        torch.zeros_like({x})
        torch.full_like({x}, {k})
        {x}.new_ones({x}.shape)
        torch.empty_like({x}).copy_({fitting})
        torch.arange({i}, {n} + 3, {k}, dtype={dtype})
        torch.eye({n}, {k}, dtype={dtype})
    """),
]

REDUCTIONS = [
    *_each("{x}.@({dims}, keepdim={flag})", "sum sum mean amax amin any all logsumexp nansum"),
    *_each("{x}.@({dim}, keepdim={flag})", "prod argmax argmin norm"),
    *_each("{x}.@()", "sum mean max min argmax count_nonzero"),
    *_each("{x}.@({dim})[{piece}]", "max min cummax cummin"),
    *_each("{x}.@({dim})", "cumsum cumsum cumprod softmax log_softmax"),
    *_each("{x}.@({dims}, correction={k} - 1, keepdim={flag})", "var std"),
    *_each("torch.@({x}, {dims})[{piece}]", "var_mean std_mean"),
    *_each(
        "F.@({x}, {alike}, reduction={reduction})", "mse_loss l1_loss smooth_l1_loss huber_loss"
    ),
    *_each("F.@({x}, {classes}, reduction={reduction}, ignore_index=1)", "nll_loss cross_entropy"),
    *_lines("""
        {x}.aminmax(dim={dim})[{piece}]
        {x}.sum({dim}, dtype={floating})
        {x} - {x}.mean({dims}, keepdim=True)
        torch.linalg.vector_norm({x}, {k}, {dims})
        F.layer_norm({x}, {x}.shape[{dim}:])
        F.layer_norm({x}, {x}.shape[-1:], {columns}, {columns})
        F.rms_norm({x}, {x}.shape[-1:], {columns}, 1e-3)
        F.group_norm({x}, {k}, {channels}, {channels})
        F.instance_norm({x})
        F.batch_norm({x}, None, None, {channels}, training=True)
        F.batch_norm({x}, {channels}.detach(), {channels}.detach().abs() + 1)
        F.binary_cross_entropy_with_logits({x}, {alike}.sigmoid())
        {x} @ {matrix}
        {x} @ {columns}
        {x} @ {alike}.mT
        F.linear({x}, {matrix}.t())
        F.linear({x}, {levels}.to({x}.dtype) * {columns})
        F.linear({x}, ({levels} & 15).to({x}.dtype) - {k})
        F.linear({x}.repeat_interleave(2, -1), {nibbles}.to({x}.dtype) / 4)
        {x} @ {levels}.t().mul({number}).to({x}.dtype)
        torch.addmm({columns}, {x}.t(), {alike}, beta={i}, alpha={k})
        torch.baddbmm({columns}, {x}.mT, {alike})
        ({x} @ {keys}.mT / 8).softmax(-1) @ {values}
        ({x} @ {keys}.mT / 8).masked_fill({score_mask}, -torch.inf).softmax(-1) @ {values}
        torch.where({score_mask}, ({x} @ {keys}.mT).tanh() * {k}, -torch.inf).softmax(-1) @ {values}
        (({x} * {number}) @ {keys}.mT * {score_mask}).relu() @ {values}
        ({x} @ {keys}.mT).logsumexp(-1)
        ({keys} @ {x}.mT).abs().sum({dim})
        F.scaled_dot_product_attention({as_heads}, {keys}[None], {values}[None], is_causal={flag})
        F.scaled_dot_product_attention({as_heads}, {keys}[None], {values}[None], {score_mask})
    """),
]

WINDOWS = _lines("""
    F.conv{spatial}d({x}, {filters}, None, {k}, {padding}, {other_k})
    F.conv{spatial}d({x}, {filters}, padding='same').relu()
    F.conv{spatial}d({x}, {depthwise}, {channels}, {k}, {padding}, groups={x}.size(1))
    F.conv_transpose{spatial}d({x}, {filters}.transpose(0, 1), None, {k}, {padding}, {k} - 1)
    F.conv_transpose{spatial}d({x}, {depthwise}, {channels}, {k}, 0, 0, {x}.size(1), {other_k})
    F.conv1d({x}.reshape(1, 1, -1), {columns}[None, None, :5], stride={k})
    F.max_pool{spatial}d({x}, {window}, {k}, {window} // 2, ceil_mode={flag})
    F.max_pool{spatial}d({x}, {window}, {k}, 0, {other_k}, return_indices=True)[{piece}]
    F.avg_pool{spatial}d({x}, {window}, {k}, {window} // 2, {flag}, {piece} == 0)
    F.adaptive_avg_pool{spatial}d({x}, {window})
    F.adaptive_max_pool{spatial}d({x}, {window}, return_indices=True)[{piece}]
    F.max_pool1d({x}, 2)
    F.avg_pool2d({x}, 2, 1)
""")

INDEXING = _lines("""
    {x}.gather({dim}, {places})
    {x}.index_select({dim}, {index})
    {x}[{before}{signed_index}]
    {x}[{pair}]
    {x}.take({index})
    {x}.take_along_dim({x}.argmax({dim}, keepdim=True), {dim})
    F.embedding({index}, {x}.movedim({dim}, 0))
""")

# Each is a method that returns a new tensor, and with an underscore one that works in place.
_WRITERS = [
    *_each("{x}.scatter_reduce#({dim}, {places}, {rows}, '@', include_self={flag})", "sum amax"),
    *_each("{x}.scatter_reduce#({dim}, {places}, {rows}, '@', include_self={flag})", "prod mean"),
    *_lines("""
        {x}.scatter#({dim}, {unique_places}, {alike})
        {x}.scatter#({dim}, {places}, {k})
        {x}.scatter#({dim}, {unique_places}, {rows})
        {x}.scatter_add#({dim}, {places}, {rows})
        {x}.index_add#({dim}, {index}, {rows}, alpha={k})
        {x}.index_reduce#({dim}, {index}, {rows}, 'amin', include_self={flag})
        {x}.index_copy#({dim}, {unique_index}, {rows})
        {x}.index_copy#({dim}, {unique_index}, {x}.index_select({dim}, {index}))
        {x}.index_fill#({dim}, {signed_index}, {k})
        {x}.index_put#([{first_index}], {x}[-1].clone(), accumulate={flag})
    """),
]

SCATTERS = [template.replace("#", "") for template in _WRITERS]

UPDATES = [
    *(template.replace("#", "_") for template in _WRITERS),
    *_each("{x}.@({fitting})", "add_ sub_ mul_ copy_ copy_ copy_"),
    *_each("{x}.@()", "zero_ neg_ relu_ tanh_ tril_"),
    *_lines("""
        {x}.fill_({k})
        {x}.fill_({extreme})
        {x}.sub_({x}.index_select({dim}, {index}).sum({dim}, keepdim=True))
        {x}.add_({k})
        {x}.clamp_(0, {k})
        {x}.masked_fill_({mask}, {k})
        {x}.cumsum_({dim})
        {x}.copy_({x}.flip({dims}))
        {x}.copy_({x}.roll({i}, {dim}))
        {x}.sub_({x}.amax({dims}, keepdim=True))
        {x}[{subscript}] = {k}
        {x}[{subscript}] = {alike}[{subscript}]
        {x}[{subscript}] += {alike}[{subscript}]
        {x}[{before}1:] = {x}[{before}:-1].clone()
        {x}[{before}{parameter}] = {x}[{before}0] * 2
        {x}[{before}{unique_index}] = {rows}
        {x}[{before}{unique_index}] += {rows}
        {x}[{pair}] = {k}
        {x}[{mask}] = {k}
        torch._foreach_add_([{x}], [{alike}], alpha={k})
        {x}.view({integer})[..., ::2] = {k}
    """),
]

COMPLEX_UPDATES = _lines("""
    {x}.mul_({complex_number})
    {x}.real.mul_({k})
    {x}.imag.add_({x}.real)
    {x}.imag[{subscript}] = {k}
    {x}.conj().add_({fitting})
    {x}.conj().imag.add_({k})
    {x}.conj()[{subscript}] = {complex_number}
    {x}.copy_({fitting}.conj())
    {x}.conj_physical_()
""")

# Frit has no rule for these, so they come between regions.
FOREIGN = _lines("""
    {x}.kthvalue({k}, {dim}).values
    torch.fft.fft({x}, dim={dim}).real
    {x}.median()
    {x}.logcumsumexp({dim})
    torch.special.i0e({x})
    torch.isin({x}.round(), {y})
""")
