"""nvFuser's rules for declaring, executing, promoting and broadcasting, and their edges."""

import contextlib

import pytest
import torch
import torch.nn.functional as F
from fusions import define, interpret

import frit
from frit import DataType, FusionDefinition

T = torch.tensor
X = torch.arange(6.0).reshape(2, 3)


@pytest.mark.parametrize(
    ("args", "kwargs", "recorded"),
    [
        ([[]], {"is_cpu": True}, "shape=[], dtype=DataType.Float"),
        (
            [[0, 1, -1], True],
            {},
            "shape=[0, 1, -1], dtype=DataType.Float, contiguity=[True, None, True]",
        ),
        (
            [[2, 3]],
            {"stride_order": [0, -1]},
            "shape=[2, 3], dtype=DataType.Float, stride_order=[0, 1]",
        ),
        ([[0, 1, 3], [0, 0, 2]], {}, "shape=[-1, 1, -1], dtype=DataType.Float"),
        (
            [],
            {"sizes": [2, 3, 4, 5], "strides": [60, 1, 15, 3], "static_sizes": True},
            "shape=[2, 3, 4, 5], dtype=DataType.Float, contiguity=[True, True, True, True], "
            "stride_order=[3, 0, 2, 1]",
        ),
    ],
)
def test_each_form_of_define_tensor_becomes_the_first(args, kwargs, recorded):
    fd = FusionDefinition()
    fd.define_tensor(*args, **kwargs)
    assert fd.fusion.print_math(False) == f"T0 = fd.define_tensor({recorded})\n"


def test_a_fixed_extent_of_zero_means_empty():
    with FusionDefinition(max_length=1, backend_type=frit.CommunicatorBackend.nccl) as fd:
        fd.add_output(-fd.define_tensor([0, 3]))
    assert fd.execute([X[:0]])[0].shape == (0, 3)
    with pytest.raises(RuntimeError, match="axis 0 has size 2, not 0"):
        fd.execute([X])


def test_vectors_are_flattened_and_tensors_may_require_grad():
    with FusionDefinition() as fd:
        x = fd.from_pytorch(X)
        fd.add_output(fd.ops.slice(x, fd.define_vector(2), (x.size(0), 2)))
    for inputs in [X, [1, 1]], (X, (1, 1)), [torch.nn.Parameter(X), 1, 1]:
        outputs = fd.execute(inputs)
        assert type(outputs) is list
        assert torch.equal(outputs[0], X[1:, 1:2])
        assert not outputs[0].requires_grad


def test_validate_takes_a_device_third():
    (y,) = define(lambda ops: ops.iota(3)).validate([], [T([0, 1, 2])], torch.device("cpu"))
    assert y.is_cpu


def test_a_constant_vector_is_no_input_and_has_its_dtype():
    with FusionDefinition() as fd:
        vector = fd.define_vector([1, 2], DataType.Int32)
        fd.add_output(vector[1])
    assert (vector.size, fd.fusion.inputs()) == (2, [])
    torch.testing.assert_close(fd.execute([], device="cpu"), [T(2).int()])


@pytest.mark.parametrize("returned", ["nothing", "before", "after", "the input"])
def test_an_aliased_output_is_returned_only_if_it_is_also_a_plain_one(returned):
    with FusionDefinition() as fd:
        x = fd.from_pytorch(X.T)
        y = x + 1
        if returned == "before":
            fd.add_output(y)
        fd.add_output(y, alias_input=x)
        if returned in ("after", "the input"):
            fd.add_output(y if returned == "after" else x)
    state = X.clone().T
    outputs = fd.execute([state])
    assert torch.equal(state, X.T + 1)
    assert [output is state for output in outputs] == ([] if returned == "nothing" else [True])


@pytest.mark.parametrize("device", [99, "cuda:99", torch.device("cuda", 99)], ids=repr)
def test_a_gpu_that_is_absent_is_refused_however_it_is_named(device):
    with pytest.raises(frit.Error, match=r"(?i)cuda"):
        define(lambda ops: ops.iota(3)).execute([], device=device)


@pytest.mark.parametrize(
    ("x", "error", "is_allowed"),
    [
        (T([1.0]), 1e-6, True),
        (T([1.0]), 1e-3, False),
        (T([1.0]).half(), 2**-7, True),
        (T([1.0]).bfloat16(), 2**-5, False),
        (T([2**60]), 1, False),
    ],
)
def test_validate_has_a_tolerance_for_each_dtype(x, error, is_allowed):
    with contextlib.nullcontext() if is_allowed else pytest.raises(frit.Error, match="differs"):
        define(lambda ops, x: abs(x), x).validate([x], [x + error])


def test_the_operators_of_scalars_give_scalars():
    def body(a, b):
        arithmetic = a + b, a - b, a * b, a**b, a % b, -a, abs(a)
        return *arithmetic, a & b, a | b, a ^ b, a << b, a >> b, a < b, a >= b, a == b, a != b

    fd = define(lambda ops, a, b: body(a, b), -7, 2)
    assert not any(output.is_tensor() for output in fd.fusion.outputs())
    assert interpret(fd, [-7, 2]) == list(body(-7, 2))


@pytest.mark.parametrize(
    ("keyword", "call"),
    [
        ("symbolic_sizes|shape", lambda fd, x: fd.define_tensor(symbolic_sizes=[2])),
        ("contiguous", lambda fd, x: fd.define_tensor([2], contiguous=[True])),
        ("output_shape", lambda fd, x: fd.ops.broadcast_in_dim(x, output_shape=[2, 3])),
        ("axes", lambda fd, x: fd.ops.sum(x, axes=[0])),
        ("original_shape", lambda fd, x: fd.ops.reshape(x, original_shape=[2, 3], new_shape=[6])),
        ("original_shape", lambda fd, x: fd.ops.squeeze(x, original_shape=[2, 3], dims=[])),
    ],
)
def test_a_keyword_of_an_old_release_is_refused(keyword, call):
    fd = FusionDefinition()
    with pytest.raises(TypeError, match=keyword):
        call(fd, fd.define_tensor([2, 3]))


def test_manual_execution_is_refused_with_the_alternative():
    with pytest.raises(frit.Unsupported, match=r"manual_execute: .* make_schedule"):
        define(lambda ops, x: -x, X).manual_execute([X])


def test_a_schedule_method_is_never_silently_ignored():
    fd = define(lambda ops, x: -x, X)
    fd.schedule = lambda: None
    with pytest.raises(frit.Unsupported, match=r"schedule: .* per-tensor schedules"):
        fd.execute([X])


@pytest.mark.parametrize(
    ("body", "operands", "dtype"),
    [
        (lambda o, a, b: a + b, [X, T(1.0).double()], "Float"),
        (lambda o, a, b: a + b, [X.int(), T(1.0).double()], "Double"),
        (lambda o, a, b: a + b, [T(1.0), 2.0], "Float"),
        (lambda o, a, b: a + b, [X.int(), 2], "Int32"),
        (lambda o, a, b: a + b, [X.bool(), 2], "Int"),
        (lambda o, a, b: a + b, [X.int(), 2.0], "Double"),
        (lambda o, a, b: a + b, [X.half(), X.bfloat16()], "Float"),
        (lambda o, a, b: o.atan2(a, b), [X.long(), X.bool()], "Float"),
        (lambda o, a, b: o.where(a > 0, a, b), [X.bfloat16(), 2.0], "BFloat16"),
        (lambda o, a, b: o.where(a > 0, a, b), [X.bfloat16(), X.half()], "Float"),
        (lambda o, a: o.threshold(a, 0.5, 1.0), [X.half()], "Half"),
        (lambda o, a: o.clamp(a, 1.0, 2.0), [X.int()], "Int32"),
        (lambda o, a: o.cumsum(o.max(a, [0]), 0), [X.bfloat16()], "BFloat16"),
        (lambda o, a: o.cat([o.permute(a, [1, 0])]), [X.half()], "Half"),
    ],
)
def test_promotion(body, operands, dtype):
    assert define(body, *operands).fusion.outputs()[0].dtype() is DataType[dtype]


def test_ranks_align_on_the_right():
    inputs = [X[:, None], X[:, :1]]
    assert torch.equal(
        interpret(define(lambda o, a, b: a * b, *inputs), inputs)[0], X[:, None] * X[:, :1]
    )


def test_a_size_may_be_any_arithmetic_on_constants():
    with FusionDefinition() as fd:
        x = fd.from_pytorch(X)
        real = fd.define_scalar(1.25, DataType.Float) * fd.define_scalar(3)
        three = fd.ops.cast(real, DataType.Int)
        fd.add_output(fd.ops.pad(x, pad_widths=[three, 0]))
        fd.add_output(fd.ops.iota(fd.ops.gcd(three, 6)))
        fd.add_output(fd.ops.reshape(x, [real, -1]))
    torch.testing.assert_close(fd.execute([X]), [F.pad(X, [3, 0]), T([0, 1, 2]), X.reshape(3, 2)])


def test_reshape_infers_one_extent_that_comes_from_floating_point_arithmetic():
    fd = define(lambda o, x, n: o.reshape(x, [n, 6 * o.reciprocal(n)]), X, 3)
    assert [fd.execute([X, n])[0].shape for n in (3, 6)] == [(3, 2), (6, 1)]
    with pytest.raises(frit.Unsupported, match="a size must be integer arithmetic"):
        define(lambda o, x, n: o.reshape(x, [-1, 6 * o.reciprocal(n)]), X, 3)


def test_embedding_takes_its_options_at_run_time():
    inputs = [T([1, 0, 1]), X.bfloat16(), -2, 1e-5, 1.0, True, True]
    (y,) = interpret(define(lambda o, *given: o.embedding_fwd(*given), *inputs), inputs)
    torch.testing.assert_close(y, F.embedding(inputs[0], X.bfloat16(), *inputs[2:]))


def test_a_list_may_change_after_the_call_that_took_it():
    dims = [1, 0]
    fd = define(lambda ops, x: ops.permute(x, dims), X)
    dims.reverse()
    assert "permute(T0, [1, 0])" in repr(fd)


@pytest.mark.parametrize(
    ("kind", "message", "mistake"),
    [
        (TypeError, "var_mean: dim must be an integer", lambda fd, x: fd.ops.var_mean(x, 1.0)),
        (TypeError, r"dims\[0\] must be an integer", lambda fd, x: fd.ops.permute(x, [0.0, 1])),
        (TypeError, r"shape\[0\] must be an integer", lambda fd, x: fd.define_tensor([2.0])),
        (TypeError, "must hold True, False or None", lambda fd, x: fd.define_tensor([2], ["a"])),
        (TypeError, "does not fit int64", lambda fd, x: fd.define_vector([2**63])),
        (RuntimeError, "at: index 2 is out of range", lambda fd, x: fd.ops.at(x.shape(), 2)),
        (RuntimeError, "squeeze: axis -3 is out of", lambda fd, x: fd.ops.squeeze(x, [-3])),
        (RuntimeError, "permute: axis 2 is out of", lambda fd, x: fd.ops.permute(x, [0, 2])),
        (
            RuntimeError,
            "gather: axis 2 is out of",
            lambda fd, x: fd.ops.gather(x, x.size(0) + fd.ops.cast(x, DataType.Int), 2),
        ),
        (
            RuntimeError,
            "broadcast_in_dim: .*2",
            lambda fd, x: fd.ops.broadcast_in_dim(x, [2, 3], [0, 2]),
        ),
        (RuntimeError, "linear: the shapes", lambda fd, x: fd.ops.linear(x, x, x[0])),
        (
            RuntimeError,
            "stride_order .* not a perm",
            lambda fd, x: fd.define_tensor([2], stride_order=[-2]),
        ),
        (RuntimeError, "define_vector: the size is -1", lambda fd, x: fd.define_vector(-1)),
        (RuntimeError, "have a negative extent", lambda fd, x: fd.define_tensor([-2], [1])),
        (TypeError, "from_pytorch: the tensor", lambda fd, x: fd.from_pytorch([1.0])),
        (TypeError, "define_scalar: the value must be", lambda fd, x: fd.define_scalar("1")),
        (TypeError, "add_output: the output must be", lambda fd, x: fd.add_output(1.0)),
        (RuntimeError, "add_output: .*input", lambda fd, x: fd.add_output(x, alias_input=-x)),
    ],
)
def test_a_wrong_type_is_a_type_error_and_a_wrong_value_a_runtime_error(kind, message, mistake):
    fd = FusionDefinition()
    with pytest.raises(kind, match=message):
        mistake(fd, fd.define_tensor([2, 3]))
