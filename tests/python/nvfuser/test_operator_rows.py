"""Each operator under nvFuser's keywords, with the meaning and the dtype that nvFuser gives it.

The interpreter computes the results here. The tests of each operator compare it with the kernels.
"""

import math

import pytest
import torch
import torch.nn.functional as F
from fusions import define, interpret, run
from rebuilding import assert_rebuilds

import frit
from frit import DataType

T = torch.tensor
NAN, INF = math.nan, math.inf

X = torch.arange(12.0).reshape(3, 4).sin()
UNIT = T([0.1, 0.5, 0.9])
N, M = T([7, -7, 7, -7]), T([2, 2, -2, -2])
ROWS, PICKS = T([2, 0, 2]), T([[3, 0], [1, 2], [0, 1]])
HALF, EMPTY, FLAGS = X.half(), X[:, :0], T([True, False, True, True])
EDGES = T([NAN, INF, -INF, -0.0, 2.5, -1.5])
Z, TIES = torch.complex(X, X.cos()), T([[2, 1, 2, NAN], [0, 0, -1, 0]])
FP8 = X.to(torch.float8_e4m3fn)
GRAM = FP8.float() @ FP8.float().T
# Row 0 is in the first group, row 1 in the second, and row 2 in none.
GROUPS = [FP8, torch.stack([X.T, -X.T]).to(FP8.dtype), T([1, 2]).int()]
GROUP_SCALES = T([[1.0, 2, 3], [4, 5, 6]])
GROUPED = GRAM * UNIT[:, None] * T([[1, 2, 3], [-4, -5, -6], [0, 0, 0]])


def assert_gives(body, inputs, wanted):
    fd = define(body, *inputs)
    assert_rebuilds(fd, inputs)
    wanted = list(wanted) if isinstance(wanted, tuple) else [wanted]
    torch.testing.assert_close(interpret(fd, inputs), wanted, equal_nan=True)


def names(text):
    return pytest.mark.parametrize("name", text.split())


@names(
    "acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh exp exp2 expm1 log log2 log10 "
    "log1p erf erfc erfinv lgamma reciprocal rsqrt sqrt sigmoid"
)
def test_float_valued(name):
    for x in UNIT, UNIT.half(), UNIT.bfloat16(), T([1, 2]), T([True]):
        assert_gives(lambda ops, x: getattr(ops, name)(x), [x], getattr(torch, name)(x.float()))


@names("abs ceil floor frac round trunc relu silu sign")
def test_halves_stay_halves(name):
    x = EDGES[[0, 3, 4, 5]].half()
    wanted = (getattr(torch, name, None) or getattr(F, name))(x)
    assert_gives(lambda ops, x: getattr(ops, name)(x), [x], wanted)


@names("isfinite isinf isnan isneginf isposinf isreal signbit logical_not")
def test_predicates_take_floats_and_integers(name):
    for x in EDGES, N:
        assert_gives(lambda ops, x: getattr(ops, name)(x), [x], getattr(torch, name)(x))


@names("add sub mul pow minimum maximum atan2 nextafter fmod remainder")
def test_arithmetic_widens_halves(name):
    a, b = T([NAN, 7, -7, 0.5]).half(), T([1, -2, 2, NAN]).half()
    wanted = getattr(torch, name)(a.float(), b.float())
    assert_gives(lambda ops, a, b: getattr(ops, name)(a, b), [a, b], wanted)


@names(
    "eq ne lt le gt ge logical_and logical_or bitwise_and bitwise_or bitwise_xor fmod remainder "
    "bitwise_left_shift bitwise_right_shift gcd"
)
def test_on_integers(name):
    b = M.abs() if "shift" in name else M
    assert_gives(lambda ops, a, b: getattr(ops, name)(a, b), [N, b], getattr(torch, name)(N, b))


def product(results):
    result, block_scales, global_scale = results
    assert block_scales is None
    assert global_scale is None
    return result


def tail(bias):
    """The keywords that both scaled products end with."""
    return {
        "alpha": 2.0,
        "bias": bias,
        "beta": 3.0,
        "dtype": DataType.Float,
        "output_block_scale_size": 0,
        "output_block_scale_dtype": DataType.BFloat16,
        "output_gamma": False,
    }


ROWS_OF_THE_TABLE = {
    "neg widens": (lambda o, x: o.neg(x), [HALF], -HALF.float()),
    "bitwise_not of bools": (lambda o, x: o.bitwise_not(x), [FLAGS], ~FLAGS),
    "copies": (lambda o, x: (o.real(x), o.set(x), o.segment_set(x)), [HALF], (HALF,) * 3),
    "ties round to even": (lambda o, x: o.round(x), [T([0.5, 1.5, -2.5])], T([0.0, 2, -2])),
    "sign of NaN": (lambda o, x: o.sign(x), [EDGES[:2]], T([0.0, 1])),
    "logical operators cast": (
        lambda o, x: (o.logical_and(x, 2.0), o.logical_or(x, 0)),
        [EDGES],
        (EDGES.bool(),) * 2,
    ),
    "bitwise operators of bools": (
        lambda o, x: (o.bitwise_and(x, x), o.bitwise_or(x, False), o.bitwise_xor(x, True)),
        [FLAGS],
        (FLAGS, FLAGS, ~FLAGS),
    ),
    "negative powers": (
        lambda o, a, b: o.pow(a, b),
        [T([2, 1, -1, -1]), T([-1, -3, -3, -2])],
        T([0, 1, -1, 1]),
    ),
    "div": (lambda o, a, b: o.div(a, b), [N, M], T([3, -3, -3, 3])),
    "truediv": (lambda o, a, b: o.truediv(a, b), [N, M], N / M),
    "mod": (lambda o, a, b: o.mod(a, b), [N, M], T([1, -1, 1, -1])),
    "logical shift": (
        lambda o, a, b: o.logical_right_shift(a, b),
        [T([-1, -1]), T([60, 64])],
        T([15, 0]),
    ),
    "alpha": (lambda o, x: (o.add_alpha(x, x, 2), o.sub_alpha(x, x, 2)), [X], (3 * X, -X)),
    "where": (lambda o, c, x: o.where(c, x, 0.0), [FLAGS, HALF], HALF * FLAGS),
    "where of numbers": (lambda o, c: o.where(c, 1.0, 0.0), [FLAGS], FLAGS.double()),
    "lerp": (lambda o, x: o.lerp(x, 1.0, 0.5), [HALF], (HALF.float() + 1) / 2),
    "addcmul": (lambda o, x: o.addcmul(x, x, x, 2.0), [HALF], HALF.float() + 2 * HALF.float() ** 2),
    "clamp": (lambda o, x: o.clamp(x, None, 0.5), [HALF], HALF.clamp(max=0.5)),
    "threshold": (lambda o, x: o.threshold(x, -7, 1), [N], T([7, 1, 7, 1])),
    "cast": (lambda o, s: o.cast(arg=s, dtype=DataType.Int32), [2.5], T(2).int()),
    "complex": (
        lambda o, x, y: (o.complex(x, y), o.complex(o.cast(x, DataType.Double), 2.0)),
        [X, X.cos()],
        (Z, X.double() + 2j),
    ),
    "parts and moduli are real": (
        lambda o, z: (o.real(z), o.imag(z), o.abs(z)),
        [Z],
        (X, X.cos(), Z.abs()),
    ),
    "a complex number outranks a real tensor": (
        lambda o, x, n, z: (o.mul(x, z), o.imag(z), o.mul(n, z)),
        [X, N, 1 + 2j],
        (X * (1 + 2j), T(2.0).double(), N.double() * (1 + 2j)),
    ),
    "sum of all": (
        lambda o, x: (o.sum(x), o.sum(x, DataType.Double)),
        [X],
        (X.sum(), X.double().sum()),
    ),
    "sum of a dim": (
        lambda o, x: o.sum(arg=x, dim=-1, keepdim=True, dtype=DataType.Null),
        [HALF],
        HALF.sum(-1, True),
    ),
    "sum of bools": (lambda o, x: o.sum(x, dims=[0]), [FLAGS], T(3)),
    "sum casts first": (lambda o, x: o.sum(x, [0], False, DataType.Int), [UNIT], T(0)),
    "prod": (lambda o, x: o.prod(x, 0), [M.int()], T(16)),
    "extremes keep NaN": (lambda o, x: (o.max(x), o.min(x, dims=[0])), [EDGES], (T(NAN), T(NAN))),
    "empty axes": (
        lambda o, x: (o.sum(x), o.prod(x), o.max(x), o.min(x)),
        [EMPTY],
        tuple(T([0, 1, -INF, INF])),
    ),
    "expanded axes count": (lambda o, x: o.sum(o.expand(x, [5, 4]), [0]), [N], 5 * N),
    "var": (
        lambda o, x: o.var(arg=x, dims=[1], correction=2, keepdim=True),
        [X],
        X.var(1, correction=2, keepdim=True),
    ),
    "the correction is 1": (
        lambda o, x: (o.var(x, [0]), *o.var_mean(arg=x, dims=[0], keepdim=True)),
        [HALF],
        (HALF.var(0), *torch.var_mean(HALF, 0, keepdim=True)),
    ),
    "var with no freedom": (lambda o, x: o.var(x, [0], 5), [UNIT], T(INF)),
    "var_mean": (
        lambda o, x: o.var_mean(x, dims=[0], correction=0),
        [X],
        torch.var_mean(X, 0, correction=0),
    ),
    "welford": (lambda o, x: o.welford(x, dims=[1]), [X], (X.mean(1), 3 * X.var(1), T([4, 4, 4]))),
    "cumsum": (lambda o, x: o.cumsum(arg=x, dim=0), [N.int()], N.cumsum(0).int()),
    "scans from init": (
        lambda o, x: (o.cumprod(x, 0, init=2), o.cummin(x, 0, init=0), o.cummax(x, 0)),
        [M],
        (2 * M.cumprod(0), T([0, 0, -2, -2]), T([2] * 4)),
    ),
    "argsort": (
        lambda o, x: (o.argsort(x, 0), o.argsort(arg=x, dim=-1, descending=True, stable=True)),
        [TIES],
        (T([[1, 1, 1, 1], [0, 0, 0, 0]]), T([[3, 0, 2, 1], [0, 1, 3, 2]])),
    ),
    "topk": (lambda o, x, k: o.topk(x, k), [HALF, 2], tuple(HALF.topk(2))),
    "topk takes the first of equals": (
        lambda o, x: o.topk(arg=x, k=2, dim=1, largest=False, sorted=True),
        [TIES],
        (T([[1.0, 2], [-1, 0]]), T([[1, 0], [2, 0]])),
    ),
    "broadcast": (
        lambda o, x: o.broadcast(x, is_broadcast_dim=[True, False, True]),
        [N],
        N[None, :, None],
    ),
    "broadcast_in_dim": (
        lambda o, x: o.broadcast_in_dim(x, shape=[-1, 2, x.size(1)], broadcast_dims=[0, -1]),
        [X],
        X[:, None].expand(3, 2, 4),
    ),
    "expand": (lambda o, x: o.expand(x, shape=(2, -1, 5)), [X[:, :1]], X[:, :1].expand(2, 3, 5)),
    "reshape": (lambda o, x, n: o.reshape(x, new_shape=[n, -1]), [X, 6], X.reshape(6, 2)),
    "reshape by a float": (lambda o, x, n: o.reshape(x, [n, -1]), [X, 6.0], X.reshape(6, 2)),
    "permute": (lambda o, x: o.permute(x, dims=[-1, 0]), [X], X.T),
    "squeeze": (
        lambda o, x: (o.squeeze(x, dims=[-1]), o.squeeze(x, [])),
        [X[:, :1]],
        (X[:, 0], X[:, :1]),
    ),
    "squeeze expanded": (
        lambda o, x: o.squeeze(o.expand(x, [5, 4]), [0], squeeze_expanded=True),
        [N],
        N,
    ),
    "slice": (
        lambda o, x: o.slice(
            x, start_indices=[1, 0], end_indices=[9, 2], strides=[1, 1], manual_normalization=0
        ),
        [X],
        X[1:, :2],
    ),
    "slice past the end": (lambda o, x, a: o.slice(x, [a], [9], None, False), [N, 6], N[:0]),
    "slice wraps": (
        lambda o, x, a, b: (o.slice(x, [a], [b]), o.slice(x, [b], [9]), o.slice(x, [b], [a])),
        [N, -3, 3],
        (N[1:3], N[3:], N[:0]),
    ),
    "pad": (
        lambda o, x: o.pad(x, pad_widths=[1, -2, 0, 1], value=2.0),
        [X],
        F.pad(X, [1, -2, 0, 1], value=2),
    ),
    "pad converts its value": (lambda o, x: o.pad(x, [0, 1], 2.0), [N], F.pad(N, [0, 1], value=2)),
    "pad with zeros": (lambda o, x: o.pad(x, [0, 1]), [HALF], F.pad(HALF, [0, 1])),
    "cat": (lambda o, x, e: o.cat(tensors=[e, x, x], dim=-1), [X, EMPTY], torch.cat([X, X], 1)),
    "cat of pads": (
        lambda o, x: o.cat([o.pad(x, [0, 4]), o.pad(x, [4, 0])], manual_padding=True),
        [N],
        N.repeat(2),
    ),
    "stride_order": (lambda o, x: o.stride_order(x, stride_order=[0, 1]), [X], X),
    "sizes": (
        lambda o, x: (
            o.size(x, dim=-1),
            o.at(o.shape(x), index=0),
            o.tensor_sizes(o.expand(x, [5, 3, 4]))[0],
        ),
        [X],
        (T(4), T(3), T(5)),
    ),
    "index_select": (lambda o, x, i: o.index_select(arg=x, index=i, dim=1), [X, ROWS], X[:, ROWS]),
    "index_select of one": (lambda o, x, i: o.index_select(x, i, 0), [X, T(1)], X[1:2]),
    "select": (lambda o, x, i: o.select(arg=x, index=i, dim=1), [X, 2], X[:, 2]),
    "gather": (
        lambda o, x, i: o.gather(arg1=x, index=i, dim=1),
        [X, PICKS[:2]],
        X.gather(1, PICKS[:2]),
    ),
    "take_along_axis": (
        lambda o, x, i: o.take_along_axis(arg1=x, index=i, dim=1),
        [X, PICKS[:1]],
        X[:, [3, 0]],
    ),
    "scatter": (
        lambda o, x, i: o.scatter(arg1=x, index=i, src=o.neg(x), dim=1),
        [X, PICKS],
        X.scatter(1, PICKS, -X),
    ),
    "scatter a number": (
        lambda o, x, i: o.scatter(x, i, 5.0, 1),
        [X, PICKS],
        X.scatter(1, PICKS, 5.0),
    ),
    "index_put_accumulate": (
        lambda o, x, i: o.index_put_accumulate(acc=x, index=i, value=x),
        [X, ROWS],
        X.index_add(0, ROWS, X),
    ),
    "embedding_fwd": (
        lambda o, i, w: o.embedding_fwd(
            input=i,
            weight=w,
            padding_idx=0,
            max_norm=1.0,
            norm_type=None,
            scale_grad_by_freq=False,
            sparse=False,
        ),
        [ROWS, X],
        F.embedding(ROWS, X.clone(), max_norm=1.0),
    ),
    "triu": (lambda o, x: (o.triu(input=x), o.triu(x, diagonal=-1)), [X], (X.triu(), X.triu(-1))),
    "full": (
        lambda o, n: o.full(shape=[n, 1], fill_value=-INF, dtype=DataType.Half),
        [2],
        torch.full([2, 1], -INF).half(),
    ),
    "iota": (
        lambda o, n: (o.iota(n), o.iota(length=n, start=1.0, step=0.5, dtype=DataType.Float)),
        [3],
        (T([0, 1, 2]), T([1, 1.5, 2])),
    ),
    "matmul": (
        lambda o, x, v: (o.matmul(arg1=v, arg2=x), o.matmul(v, v)),
        [X, UNIT],
        (UNIT @ X, UNIT @ UNIT),
    ),
    "matmul keeps halves and broadcasts batches": (
        lambda o, a, b: o.matmul(a, b),
        [HALF.expand(2, 1, 3, 4), HALF.T.expand(5, 4, 3)],
        (HALF @ HALF.T).expand(2, 5, 3, 3),
    ),
    "grouped_mm": (
        lambda o, a, b, ends: o.grouped_mm(mat1=a, mat2=b, offsets=ends),
        [X, torch.stack([X.T, -X.T]), T([1, 3]).int()],
        X @ X.T * T([[1], [-1], [-1]]),
    ),
    "scaled_mm gives bfloat16": (
        lambda o, a, b, s: product(o.scaled_mm(a, b, s, s)),
        [FP8, FP8.T, T(0.5)],
        (GRAM / 4).bfloat16(),
    ),
    "scaled_mm by rows and columns": (
        lambda o, a, b, s: product(
            o.scaled_mm(mat1=a, mat2=b, scale1=s[:, None], scale2=s[None], **tail(s))
        ),
        [FP8, FP8.T, UNIT],
        2 * GRAM * UNIT[:, None] * UNIT + 3 * UNIT,
    ),
    "grouped_mm with scales gives bfloat16": (
        lambda o, *operands: product(o.grouped_mm(*operands)),
        [*GROUPS, UNIT, GROUP_SCALES],
        GROUPED.bfloat16(),
    ),
    "grouped_mm with a bias": (
        lambda o, a, b, ends, s, t: product(
            o.grouped_mm(mat1=a, mat2=b, offsets=ends, scale1=s, scale2=t, **tail(t))
        ),
        [*GROUPS, UNIT, GROUP_SCALES],
        2 * GROUPED + 3 * F.pad(GROUP_SCALES, [0, 0, 0, 1]),
    ),
    "grouped_mm with an alpha for each group": (
        lambda o, *operands: product(o.grouped_mm(*operands, dtype=DataType.Float)),
        [*GROUPS, UNIT, GROUP_SCALES, T([2.0, 7])],
        GROUPED * T([[2], [7], [0]]),
    ),
    "batch_norm with channels last": (
        lambda o, x: o.batch_norm(x, None, None, None, None, 0.1, 0.5, True, True),
        [X[None]],
        tuple(
            y[None] if y.ndim == 2 else y
            for y in torch.native_batch_norm(X, None, None, None, None, True, 0.1, 0.5)
        ),
    ),
    "linear": (
        lambda o, x, b: o.linear(arg1=x, arg2=x, bias=b),
        [HALF, UNIT.half()],
        F.linear(HALF, HALF, UNIT.half()),
    ),
    "batch_norm": (
        lambda o, x: o.batch_norm(
            x, None, None, None, None, momentum=0.1, eps=0.5, training=True, channels_last=False
        ),
        [X],
        torch.native_batch_norm(X, None, None, None, None, True, 0.1, 0.5),
    ),
    "keepdim stretches": (lambda o, x: x - o.max(x, [1], True), [X], X - X.amax(1, True)),
    "run-time ones stretch": (
        lambda o, x, n: (
            x + o.slice(x, [0], [n]),
            x + o.iota(n),
            x + o.full([n], 1, DataType.Int),
            x + o.pad(x, [0, n - 4]),
            x + o.reshape(o.sum(x), [n]),
        ),
        [N, 1],
        (N + 7, N, N + 1, N + 7, N),
    ),
    "full reductions promote as tensors": (
        lambda o, x, y: (x + o.sum(y), o.sum(x) + y[0], o.sum(y) + o.sum(x), x + o.neg(o.sum(y))),
        [X, X.double()],
        (X.double() + X.sum(), X.sum() + X[0].double(), 2 * X.double().sum(), X - X.sum()),
    ),
    "a full reduction outranks no axes": (
        lambda o, x, y: o.sum(x) * y,
        [X, T(2.0).double()],
        2 * X.sum(),
    ),
}


@pytest.mark.parametrize("row", ROWS_OF_THE_TABLE)
def test_row(row):
    assert_gives(*ROWS_OF_THE_TABLE[row])


def test_a_cast_warns_if_it_discards_imaginary_parts():
    with pytest.warns(UserWarning, match="discards the imaginary part"):
        assert_gives(lambda ops, z: ops.cast(z, DataType.Float), [Z], X)


def grouped(ops, x, *scales, **options):
    """Two groups, and a result of shape [3, 3]."""
    ends = ops.iota(2, 1, 2, DataType.Int32)
    return ops.grouped_mm(x, ops.expand(x.T, [2, 4, 3]), ends, *scales, **options)


MISTAKES = {
    "sum: .*no axes": lambda o, x: o.sum(x, dims=[]),
    "sum: axis 2 is out of range": lambda o, x: o.sum(x, [2]),
    "sum: axis 0 appears twice": lambda o, x: o.sum(x, [0, -2]),
    "max: takes no dtype": lambda o, x: o.max(x, [0], False, DataType.Double),
    "var: .*correction": lambda o, x: o.var(x, [0], -1),
    "imag: .*no imaginary part": lambda o, x: o.imag(x),
    "complex: complex64": lambda o, x: o.complex(x, x * 1j),
    "argsort: axis 2 is out of range": lambda o, x: o.argsort(x, 2),
    "argsort: complex64": lambda o, x: o.argsort(x * 1j, 0),
    "topk: k is 5": lambda o, x: o.topk(x, 5),
    "topk: k is -1": lambda o, x: o.topk(x, -1),
    "topk: .*integer": lambda o, x: o.topk(x, 1.5),
    "topk: axis 2 is out of range": lambda o, x: o.topk(x, 1, 2),
    "scaled_mm: .*inner sizes 4 and 3": lambda o, x: o.scaled_mm(x, x, x[0, 0], x[0, 0]),
    "scaled_mm: .*2, 1": lambda o, x: o.scaled_mm(x, x.T, x[:2, :1], x[0, 0]),
    "scaled_mm: scale1 .*None": lambda o, x: o.scaled_mm(x, x.T, None, x[0, 0], 2.0),
    "scaled_mm: .*block-scaled": lambda o, x: o.scaled_mm(x, x.T, x, x, output_gamma=True),
    "grouped_mm: scale2 .*None": lambda o, x: grouped(o, x, x[:, 0]),
    "grouped_mm: scale1 .*None": lambda o, x: grouped(o, x, dtype=DataType.Half),
    "grouped_mm: scale1 has the wrong shape": lambda o, x: grouped(o, x, x[0], x[:2, :3]),
    "grouped_mm: scale2 has the wrong shape": lambda o, x: grouped(o, x, x[:, 0], x[:, :2]),
    "grouped_mm: alpha has the wrong shape": lambda o, x: grouped(o, x, x[0, 0], x[0, 0], x[0]),
    "grouped_mm: .*block-scaled": lambda o, x: grouped(o, x, output_block_scale_size=16),
    "rand_like: .*int64": lambda o, x: o.rand_like(o.iota(3)),
    "uniform: .*int64": lambda o, x: o.uniform(0, 1, [2], dtype=DataType.Int),
    "normal: give both": lambda o, x: o.normal(0, 1, [2], rng_seed=1),
    "nextafter: int64": lambda o, x: o.nextafter(o.iota(3), 1),
    "gcd: float32": lambda o, x: o.gcd(x, x),
    "bitwise_left_shift: float32": lambda o, x: o.bitwise_left_shift(x, 1),
    "where: the condition is float32": lambda o, x: o.where(x, x, x),
    "broadcast_in_dim: axis 1 appears twice": lambda o, x: o.broadcast_in_dim(x, [3, 4], [1, -1]),
    "reshape: .*-1": lambda o, x: o.reshape(x, [-1, -1]),
    "squeeze: axis 0 .* not 1": lambda o, x: o.squeeze(o.expand(x, [2, 3, 4]), [0]),
    "pad: .*crop": lambda o, x: o.pad(x, [-5, 0]),
    "cat: .* may differ only on axis 0": lambda o, x: o.cat([x, x[0]]),
    "index_select: .*rank": lambda o, x: o.index_select(x, o.full([1, 1], 0, DataType.Int), 0),
    "gather: .*rank": lambda o, x: o.gather(x, o.iota(2), 0),
    "matmul: .*float64": lambda o, x: o.matmul(x, o.cast(x[0], DataType.Double)),
    "var_mean: .*correction": lambda o, x: o.var_mean(x, [0], -1),
    "min: .*no axes": lambda o, x: o.min(x, []),
    "welford: axis 2 is out of range": lambda o, x: o.welford(x, [2]),
    "cumsum: axis 2 is out of range": lambda o, x: o.cumsum(x, 2),
    "randn_like: .*int64": lambda o, x: o.randn_like(o.iota(3)),
    "normal: .*int64": lambda o, x: o.normal(0, 1, [2], dtype=DataType.Int),
    "uniform: give both": lambda o, x: o.uniform(0, 1, [2], rng_offset=1),
    "bitwise_not: float32": lambda o, x: o.bitwise_not(x),
    "logical_right_shift: float32": lambda o, x: o.logical_right_shift(x, 1),
    "broadcast_in_dim: .*3, 4": lambda o, x: o.broadcast_in_dim(x, [4, 3], [1, 0]),
    "index_select: .*float32": lambda o, x: o.index_select(x, x[0], 0),
    "take_along_axis: .*rank": lambda o, x: o.take_along_axis(x, o.iota(2), 0),
    "take_along_axis: .*2, 2": lambda o, x: o.take_along_axis(
        x, o.full([2, 2], 0, DataType.Int), 0
    ),
    "scatter: .*rank": lambda o, x: o.scatter(x, o.iota(2), x, 0),
    "linear: .*float64": lambda o, x: o.linear(x, o.cast(x, DataType.Double)),
    "iota: the start is float64": lambda o, x: o.iota(3, 0.5, 1, DataType.Int),
    "iota: the step is nan": lambda o, x: o.iota(3, 0.0, NAN, DataType.Float),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_mistake(message):
    with pytest.raises(frit.Error, match=message):
        define(MISTAKES[message], X, static=True)


def test_elementwise_operands_are_positional():
    with pytest.raises(TypeError, match="unexpected keyword"):
        define(lambda ops, x: ops.sin(arg=x), X)


@names(
    "cutlass_nvfp4_grouped_mm nv_block_quantize nv_grouped_block_quantize "
    "preprocess_grouped_matmul_input_sf"
)
def test_a_missing_operator_says_so(name):
    with pytest.raises(frit.Unsupported, match=name):
        define(lambda ops, x: getattr(ops, name)(x), X)


def test_attention_takes_nvfusers_keywords_and_returns_four_tensors():
    def body(ops, q):
        given = {"query": q, "key": q, "value": q, "dropout_p": None, "is_causal": True}
        output, logsumexp, seed, offset = ops.sdpfa_fwd(**given, bias=None, mask=None, scale=0.5)
        saved = {"output": output, "logsumexp": logsumexp, "philox_seed": seed}
        gradients = ops.sdpfa_bwd(grad_output=q, **given, **saved, philox_offset=offset, scale=0.5)
        assert logsumexp.dtype() is DataType.Float
        return output, *gradients

    q = HALF[None, None]
    operands = [q.float().requires_grad_() for _ in range(3)]
    output = F.scaled_dot_product_attention(*operands, is_causal=True, scale=0.5)
    wanted = [y.half() for y in (output, *torch.autograd.grad(output, operands, q.float()))]
    torch.testing.assert_close(interpret(define(body, q), [q]), wanted, atol=4e-3, rtol=8e-3)


def test_a_seed_and_an_offset_decide_random_numbers():
    def draws(ops, x):
        key = {"rng_seed": 3, "rng_offset": 8}
        return (
            ops.uniform(minval=0.0, maxval=1.0, shape=x.shape(), dtype=DataType.Float, **key),
            ops.normal(mean=0.0, std=1.0, shape=[3, 4], **key),
            ops.rand_like(x, 3, 8),
            ops.randn_like(x, 3, 8),
        )

    uniform, normal, *_ = interpret(define(draws, X), [X])
    assert uniform.unique().numel() == normal.unique().numel() == 12
    assert_gives(draws, [X], (uniform, normal) * 2)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-14), (torch.float32, 2e-7)])
def test_erfcinv(dtype, error):
    tails = torch.logspace(-300, 0, 2000, dtype=torch.float64)
    edges = T([0, 1, 2, -0.1, 2.1, NAN, INF])
    q = torch.cat([tails, 2 - tails, torch.linspace(0, 2, 2001), edges]).to(dtype)
    wanted = -torch.special.ndtri(q.double() / 2) / math.sqrt(2)
    got = run(lambda ops, x: ops.erfcinv(x), q)
    torch.testing.assert_close(got, wanted.to(dtype), rtol=error, atol=0, equal_nan=True)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-14), (torch.float32, 6e-7)])
def test_erfinv(dtype, error):
    small = torch.logspace(-300, 0, 1000, dtype=torch.float64)
    x = torch.cat([small, small - 1, torch.linspace(-1.1, 1.1, 1001), EDGES])
    got = run(lambda ops, x: ops.erfinv(x), x.to(dtype))
    x = x.to(dtype).double()
    far = -x.sign() * torch.special.ndtri((1 - x.abs()) / 2) / math.sqrt(2)
    wanted = torch.where(x.abs() < 0.5, x.erfinv(), far)
    torch.testing.assert_close(got, wanted.to(dtype), rtol=error, atol=0, equal_nan=True)


def test_erfcinv_is_float_valued():
    inputs, wanted = [T([1]), T([1.0]).half(), 1], (T([0.0]), T([0.0]), T(0.0).double())
    assert_gives(lambda ops, *xs: tuple(map(ops.erfcinv, xs)), inputs, wanted)
