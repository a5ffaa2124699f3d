"""Complex tensors and scalars in a definition, against PyTorch."""

import numpy as np
import pytest
import torch
from backends import on_both, on_cpu
from fusions import define, run
from torch.nn import functional
from torch.testing import assert_close

import frit
from frit import DataType, FusionDefinition

pytestmark = on_both


def randn(*shape, dtype=torch.complex64, seed=0):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


ROWS = torch.tensor([3, 0, 3, 1])

# Each is Frit's and PyTorch's, of two tensors [4, 6].
PROGRAMS = {
    "arithmetic": (lambda ops, a, b: -a * b + a / b - 2j, lambda a, b: -a * b + a / b - 2j),
    "parts": (
        lambda ops, a, b: (a.real * b.imag, ops.complex(a.imag, b.real), a.conj(), ops.sign(a)),
        lambda a, b: (a.real * b.imag, torch.complex(a.imag, b.real), a.conj(), a.sgn()),
    ),
    "comparisons": (
        lambda ops, a, b: (a == b, a != ops.where(a.real > 0, a, b), ops.isreal(a * 0 + 1)),
        lambda a, b: (a == b, a != torch.where(a.real > 0, a, b), (a * 0 + 1).isreal()),
    ),
    "lerp and addcmul": (
        lambda ops, a, b: (ops.lerp(a, b, b), ops.addcmul(a, a, b, 1 - 2j)),
        lambda a, b: (a.lerp(b, b), a.addcmul(a, b, value=1 - 2j)),
    ),
    "reductions": (
        lambda ops, a, b: (a.sum(1), a.mean(), a.prod(0), *ops.var_mean(b, [1]), a.any(1)),
        lambda a, b: (a.sum(1), a.mean(), a.prod(0), *torch.var_mean(b, 1), a.any(1)),
    ),
    "scans": (
        lambda ops, a, b: (a.cumsum(1), b.cumprod(0), ops.cumprod(a, 1, 2j)),
        lambda a, b: (a.cumsum(1), b.cumprod(0), a.cumprod(1) * 2j),
    ),
    "views": (
        lambda ops, a, b: (a.T[::-2, 1:], a.reshape(2, -1, 3)[1] * b[0, :3], a[:, None] + b),
        lambda a, b: (a.T.flip(0)[::2, 1:], a.reshape(2, -1, 3)[1] * b[0, :3], a[:, None] + b),
    ),
    "pieces": (
        lambda ops, a, b: (ops.cat([a, b * 2], 1), ops.pad(a, [1, -2], 1j), ops.triu(b)),
        lambda a, b: (torch.cat([a, b * 2], 1), functional.pad(a - 1j, [1, -2]) + 1j, b.triu()),
    ),
    "windows": (lambda ops, a, b: ops.unfold(a, 1, 3, 2), lambda a, b: a.unfold(1, 3, 2)),
    "pairs": (
        lambda ops, a, b: ops.view_as_complex(ops.flip(ops.view_as_real(a * b), [2])),
        lambda a, b: torch.view_as_complex(torch.view_as_real(a * b).flip(2)),
    ),
    "products": (
        lambda ops, a, b: (a @ b.T, ops.linear(a, b, b[:, 0]), a[0] @ b[1]),
        lambda a, b: (a @ b.T, functional.linear(a, b, b[:, 0]), a[0] @ b[1]),
    ),
    "a boundary": (lambda ops, a, b: ops.segment_set(a * b) + a, lambda a, b: a * b + a),
    "a loop": (
        lambda ops, a, b: ops.for_loop(3, lambda i, z: z * b + a * i, a),
        lambda a, b: ((a * b) * b + a) * b + 2 * a,
    ),
}


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_pytorchs_values(evaluate, name, dtype):
    ours, theirs = PROGRAMS[name]
    a, b = randn(4, 6, dtype=dtype), randn(6, 8, dtype=dtype, seed=1).T[::2]
    assert_close(evaluate(ours, a, b), theirs(a, b))


def test_indices_read_and_write_both_parts(evaluate):
    a, b, index = randn(4, 6), randn(4, 6, seed=1), ROWS[:, None].expand(4, 6)
    got = evaluate(
        lambda ops, a, b, rows, index: (
            ops.index_select(a, rows, 0),
            ops.scatter(a, index, b, 0),
            ops.scatter_add(a, index, b, 0),
            ops.scatter_mul(a, index, b, 0),
            ops.dynamic_update_slice(a, ops.dynamic_slice(b, [rows[3], 0], [2, 3]), [0, rows[0]]),
        ),
        *(a, b, ROWS, index),
    )
    updated = a.clone()
    updated[:2, 3:] = b[1:3, :3]
    products = a * torch.stack([b[1], b[3], torch.ones(6), b[0] * b[2]])
    wanted = a[ROWS], a.scatter(0, index, b), a.scatter_add(0, index, b), products, updated
    assert_close(got, wanted)
    assert torch.equal(got[3][2], a[2])


def test_a_product_on_the_axes_is_exact(evaluate):
    z = torch.tensor(
        [[1j, 1j, 2], [-1, -2, 3], [2j, -3, 1], [1 + 1j, 0, 5]], dtype=torch.complex128
    )
    assert evaluate(lambda ops, z: z.prod(1), z).tolist() == [-2, 6, -6j, 0]


@pytest.mark.parametrize(
    ("left", "right", "wanted"),
    [
        (torch.float32, 1j, torch.complex64),
        (torch.bfloat16, 1j, torch.complex64),
        (torch.float64, 1j, torch.complex128),
        (torch.int32, 1j, torch.complex128),
        (torch.complex64, 2.0, torch.complex64),
        (torch.complex64, torch.ones(3, dtype=torch.float64), torch.complex128),
        (torch.complex64, torch.ones((), dtype=torch.complex128), torch.complex64),
        (torch.float32, torch.ones((), dtype=torch.complex128), torch.complex64),
    ],
)
def test_complex_is_the_highest_category(evaluate, left, right, wanted):
    x = torch.arange(3).to(left)
    assert_close(evaluate(lambda ops, x, y: x * y, x, right), (x.to(wanted) * right).to(wanted))


def test_a_scalar_input_takes_complex_and_real_numbers():
    with FusionDefinition() as fd:
        first, x = fd.define_scalar(DataType.ComplexFloat), fd.define_tensor([-1])
        last = fd.define_scalar(DataType.ComplexDouble)
        fd.add_output(fd.ops.for_loop(2, lambda i, z: z * last, x + first))
        fd.add_output(abs(last))
        fd.add_output(fd.ops.rand_like(x) * 0 + first)
    x = torch.arange(5.0)
    for first, last in (1j, 3 + 4j), (2, np.complex64(1j)), (0.5, True):
        got = fd.validate([first, x, last])
        assert_close(got[0], (x + complex(first)) * complex(last) ** 2)
        assert got[1].item() == abs(last)
    with pytest.raises(frit.Error, match=r"input 0 is 1e\+300, which does not fit complex64"):
        fd.execute([1e300j, x, 1])


def test_an_update_writes_a_strided_input():
    whole = randn(4, 6)
    wanted = whole.clone()
    wanted[:, ::2] *= 2j
    define(lambda ops, z: z * 2j, whole[:, ::2], updates=1).execute([whole[:, ::2]])
    assert_close(whole, wanted)


def test_an_output_has_the_layout_that_was_asked_for():
    z = randn(3, 4, 5)
    got = run(lambda ops, z: ops.stride_order(z * z, [0, 2, 1]), z)
    assert_close(got, z * z)
    assert got.stride() == (1, 15, 3)


@pytest.mark.parametrize("shape", [(), (0, 3), (1,)])
def test_tensors_with_few_elements(evaluate, shape):
    z = randn(*shape)
    assert_close(evaluate(lambda ops, z: (z * z, z.sum()), z), (z * z, z.sum()))


def test_lazy_views_are_read_as_their_values():
    z = randn(4, 6)
    assert_close(run(lambda ops, z: z * 1j, z.conj()), z.conj() * 1j)
    with pytest.raises(frit.Error, match="lazily conjugated"):
        define(lambda ops, z: z * 2, z, updates=1).execute([z.conj()])


def test_numpy_arrays_may_have_strides_of_half_an_element():
    z = np.arange(12, dtype=np.float32).reshape(4, 3)[:, :2].view(np.complex64)
    np.testing.assert_array_equal(run(lambda ops, z: z * 1j, z), z * 1j)


def test_a_command_buffer_replays_complex_tensors(backend):
    if backend.is_cuda:
        pytest.skip("the mirror has no command buffers")
    z = randn(4, 6)
    buffer = define(lambda ops, z, s: z * s + ops.rand_like(z.real) * 0, z, 1j).capture([z, 1j])
    z.mul_(2)
    assert_close(buffer.replay()[0], z * 1j)


def test_a_cast_to_a_real_dtype_warns():
    z = randn(5)
    with pytest.warns(UserWarning, match="discards the imaginary part"):
        assert_close(run(lambda ops, z: ops.cast(z, DataType.Double), z), z.real.double())
    assert run(lambda ops, z: ops.cast(z - z.real, DataType.Bool), z).all()


def test_a_rotation_is_one_kernel_with_no_intermediate():
    def rotate(ops, x, turns):
        pairs = ops.view_as_complex(x.reshape(x.size(0), 16, 32, 2))
        return ops.view_as_real(pairs * turns[:, None]).reshape(x.shape)

    x, turns = randn(64, 16, 64, dtype=torch.float32), randn(64, 32)
    fd = define(rotate, x, turns)
    wanted = torch.view_as_complex(x.view(64, 16, 32, 2)) * turns[:, None]
    assert_close(fd.execute([x, turns])[0], torch.view_as_real(wanted).flatten(2))
    report = fd.explain([x, turns])
    assert (len(report.kernels), report.intermediate_bytes) == (1, 0)


REFUSED = {
    **{
        name: lambda ops, z, name=name: getattr(ops, name)(z)
        for name in [
            "ceil",
            "floor",
            "frac",
            "round",
            "trunc",
            "relu",
            "erf",
            "lgamma",
            "signbit",
            "isposinf",
            "bitwise_not",
            "max",
            "argmax",
            "rand_like",
            "argsort",
        ]
    },
    **{
        name: lambda ops, z, name=name: getattr(ops, name)(z, z)
        for name in [
            "lt",
            "ge",
            "maximum",
            "atan2",
            "fmod",
            "remainder",
            "floor_divide",
            "nextafter",
            "complex",
        ]
    },
    "clamp": lambda ops, z: ops.clamp(z, 0, 1),
    "threshold": lambda ops, z: ops.threshold(z, 0, 1),
    "softmax": lambda ops, z: ops.softmax(z, 0),
    "layer_norm": lambda ops, z: ops.layer_norm(z, [4]),
    "cummax": lambda ops, z: ops.cummax(z, 0),
    "where": lambda ops, z: ops.where(z, z, z),
    "matmul": lambda ops, z: z @ z.real,
    "pad": lambda ops, z: ops.pad(z.real, [1, 1], 1j),
    "full": lambda ops, z: ops.full([2], 1j, DataType.Float),
    "iota": lambda ops, z: ops.iota(3, dtype=DataType.ComplexFloat),
    "imag": lambda ops, z: z.real.imag,
    "view_as_real": lambda ops, z: ops.view_as_real(z.real),
    "view_as_complex": lambda ops, z: ops.view_as_complex(z.real),
}


@on_cpu
@pytest.mark.parametrize("name", REFUSED)
def test_what_has_no_meaning_is_refused_by_name(name):
    with FusionDefinition() as fd, pytest.raises(frit.Error, match=f"^{name}: ") as raised:
        REFUSED[name](fd.ops, fd.define_tensor([4, 4], dtype=DataType.ComplexFloat))
    assert not isinstance(raised.value, frit.InternalError)


@on_cpu
def test_a_call_is_refused_in_the_callers_terms():
    fd = define(lambda ops, z, s: z * s, randn(3), 2.0)
    with pytest.raises(TypeError, match="has dtype float32, but was defined with dtype complex64"):
        fd.execute([torch.ones(3, 2), 2.0])
    with pytest.raises(TypeError, match="input 1 is complex, but was defined as a scalar of float"):
        fd.execute([randn(3), 2j])


def test_an_error_at_run_time_names_the_complex_shape():
    with FusionDefinition() as fd:
        z = fd.define_tensor([-1, -1], dtype=DataType.ComplexFloat)
        fd.add_output(fd.ops.reshape(z, [7, -1]) * 2)
    with pytest.raises(frit.BadValueError, match=r"cannot view \[3, 100\] \(300 elements\)"):
        fd.execute([np.ones((3, 100), np.complex64)])
