"""A definition as text, its values, and what it tells of its calls."""

import math
import weakref

import ml_dtypes
import numpy as np
import pytest
import torch
from backends import on_cuda
from fusions import define
from rebuilding import assert_rebuilds

import frit
from frit import DataType, FusionDefinition, _core

X = torch.arange(6.0).reshape(2, 3)


def negation():
    return define(lambda ops, x: -x, X)


def two_kernels():
    return define(lambda ops, x: ops.sum(ops.segment_set(-x), [1]), X)


def test_repr_has_a_line_for_each_call_that_succeeded():
    with FusionDefinition() as fd:
        x = fd.define_tensor(shape=[-1, 1], contiguity=[True, True], dtype=DataType.Half)
        with pytest.raises(frit.Error):
            fd.ops.sum(x, [2])
        fd.add_output(fd.ops.var_mean(x * fd.define_constant(2), dims=(np.int32(0),))[1], [0])
    name = f"nvfuser_fusion_id{fd.id()}"
    assert repr(fd).strip().splitlines() == [
        f"def {name}(fd: FusionDefinition) -> None:",
        "    T0 = fd.define_tensor(shape=[-1, 1], dtype=DataType.Half, contiguity=[True, True])",
        "    T1 = fd.ops.mul(T0, 2)",
        "    T2, T3 = fd.ops.var_mean(T1, dims=[0])",
        "    fd.add_output(T3, [0])",
        "",
        "",
        f"nvfuser_fusion = {name}",
    ]


def test_repr_keeps_awkward_arguments():
    numbers = math.inf, -math.inf, math.nan, -math.nan, -0.0, 5e-324, -(2**63), True
    scalars = np.float32(0.1), np.float64(0.1), np.bool_(True), ml_dtypes.bfloat16(0.3)

    def body(ops, x, nothing):
        fills = [ops.full(nothing.shape(), n, DataType.Double) for n in (*numbers, *scalars)]
        row = x[torch.tensor(1).item(), ::-1]
        return *fills, ops.reshape(row, row.shape()), ops.flip(x, range(2)), ops.gelu(x, "tanh")

    inputs = [X, torch.tensor(1)]
    assert_rebuilds(define(body, *inputs), inputs)


def test_every_kind_of_input_and_output_is_rebuilt():
    with FusionDefinition() as fd:
        x = fd.define_tensor(sizes=[2, 3], strides=[3, 1], static_sizes=True)
        shape, host = fd.define_vector(2), fd.define_tensor([], is_cpu=True)
        y = x + host
        fd.add_output(y, alias_input=x)
        fd.add_output(fd.ops.reshape(y, fd.define_vector(values=[shape.at(1), -1])))
        fd.add_output(y)
    x = X.clone().requires_grad_()
    with torch.no_grad():
        outputs = fd.execute([x, (2, 3), torch.tensor(1.0)])
    torch.testing.assert_close(outputs, [(X + 1).reshape(3, 2), X + 1])
    assert outputs[1] is x


def test_a_definition_is_freed_without_the_collector():
    fd = negation()
    x = X.clone()
    fd.execute([x], save_repro_inputs=True)
    references = [weakref.ref(held) for held in (x, fd, fd.ops)]
    del x
    assert references[0]() is None
    del fd
    assert [reference() for reference in references] == [None] * 3


def layouts(inputs):
    return [
        (type(x), x.dtype, x.shape, x.strides if isinstance(x, np.ndarray) else x.stride())
        if hasattr(x, "shape")
        else x
        for x in inputs
    ]


@pytest.mark.parametrize(
    "inputs",
    [
        [X, X.T, X[:, 1:].bfloat16(), X[0].expand(4, 3), X[:0], X[1, 1], X > 1, 2, -math.inf],
        [X.numpy()[::-1, 1:], X.numpy().astype(ml_dtypes.bfloat16), np.array(3), X.numpy() > 1],
    ],
    ids=["pytorch", "numpy"],
)
def test_a_repro_script_runs_on_inputs_of_the_same_layout(inputs):
    script = define(lambda ops, x, *rest: -x, *inputs).repro_script_for(inputs)
    assert script.startswith(f"# Frit {frit.__version__}")
    assert ("import torch" in script) == isinstance(inputs[0], torch.Tensor)
    names = {}
    exec(script, names)
    assert layouts(names["inputs"]) == layouts(inputs)
    np.testing.assert_array_equal(names["outputs"][0], -names["inputs"][0])


def test_a_repro_script_keeps_indices_in_range():
    inputs = [X, torch.tensor([1, 2] * 20)]
    script = define(lambda ops, x, i: ops.index_select(x, i, 1), *inputs).repro_script_for(inputs)
    assert "dtype=torch.int64, device='cpu', low=1, high=3" in script


def test_a_call_saves_or_prints_its_script(capsys):
    fd = negation()
    with pytest.raises(frit.Error, match="save_repro_inputs=True"):
        fd.last_repro_script()
    fd.execute([X.T], save_repro_inputs=True, print_repro=True)
    assert fd.last_repro_script() == fd.repro_script_for([X.T])
    assert fd.last_repro_script() in capsys.readouterr().out


def fault(*args):
    raise frit.InternalError("planted")


@pytest.mark.parametrize("method", ["execute", "validate", "explain"])
def test_an_internal_error_carries_a_script(method, monkeypatch):
    fd = negation()
    monkeypatch.setattr(_core, "Executable", fault)
    with pytest.raises(frit.InternalError, match="planted") as raised:
        getattr(fd, method)([X])
    assert f"fd.{method}(inputs" in raised.value.script
    assert str(raised.value).endswith(raised.value.script)
    with pytest.raises(frit.InternalError, match="planted"):
        exec(raised.value.script, {})


def test_an_internal_error_in_an_operator_carries_a_script(monkeypatch):
    fd = FusionDefinition()
    x = fd.from_pytorch(X)
    monkeypatch.setattr(fd.ops, "_wrap", fault)
    with pytest.raises(frit.InternalError, match=r"fd\.ops\.flip\(T0, \[0\]\)"):
        fd.ops.flip(x, [0])


def test_values_know_their_place_in_the_graph():
    with FusionDefinition() as fd:
        x, scale, two = fd.from_pytorch(X), fd.define_scalar(), fd.define_scalar(2)
        y = x * scale
        fd.ops.sin(y)
        fd.add_output(y)
    assert isinstance(x, frit.TensorView)
    assert isinstance(two, frit.Val)
    assert [value.index for value in fd.fusion.inputs() + fd.fusion.outputs()] == [0, 1, 3]
    assert [value.is_tensor() for value in fd.fusion.vals()] == [True, False, False, True, True]
    assert x.definition() is None
    assert y.definition().input(1) is scale
    assert x.uses() == [y.definition()]
    assert y.uses()[0].output(0).ndim == 2
    with pytest.raises(IndexError, match="input: index 2"):
        y.definition().input(2)
    assert "sin" not in fd.fusion_ir()
    assert "T3 = fd.ops.mul(T0, S1)" in fd.fusion_ir()
    assert "sin" in fd.fusion.print_math(from_outputs_only=False)
    symbolic = [value.is_symbolic() for value in (x, scale + two, x.size(0), two + two)]
    assert symbolic == [True, True, True, False]


def test_the_last_call_is_described():
    fd = negation()
    assert not fd.fec.is_compiled([X])
    with pytest.raises(frit.Error, match="last_cuda_code: there is no call"):
        fd.last_cuda_code()
    sources = set()
    for x in X, X[:, ::2]:
        fd.execute([x])
        assert fd.fec.is_compiled([x])
        (kernel,) = fd.explain([x]).kernels
        assert fd.last_cuda_code() == fd.fusion.print_kernel() == kernel.source
        assert fd.cuda_code_for([x], intrinsic_code=True) == kernel.source
        assert fd.last_scheduled_fusion_ir() == fd.fec.get_most_recent_scheduled_ir()
        assert fd.fec.get_scheduled_ir([x]) == fd.last_scheduled_fusion_ir(tensor_transforms=False)
        assert kernel.scheduler in fd.scheduled_fusion_ir_for([x], tensor_transforms=True)
        sources.add(kernel.source)
    assert len(sources) == 2


@on_cuda
def test_on_a_gpu_the_source_is_cuda():
    assert "__global__" in negation().fec.get_cuda_kernel([X])


def test_an_executor_cache_runs_a_fusion():
    cache = frit.FusionExecutorCache(negation().fusion)
    torch.testing.assert_close(cache.execute([X]), [-X])


def test_a_profile_counts_kernels_and_bytes():
    fd = two_kernels()
    with pytest.raises(frit.Error, match="profile=True"):
        fd.profile()
    fd.execute([X], profile=True)
    launches = frit.stats().launches
    fd.execute([X], profile=True)
    assert frit.stats().launches == launches + 2
    profile = fd.profile()
    assert (profile.segments, profile.input_bytes, profile.output_bytes) == (2, 24, 8)
    assert profile.compile_time_ms == 0 <= profile.host_time_ms
    assert [kernel.scheduler for kernel in profile.kernel_profiles] == ["pointwise", "reduction"]
    assert sum(k.time_ms for k in profile.kernel_profiles) == pytest.approx(profile.kernel_time_ms)
    assert profile.effective_bandwidth_gbs * profile.kernel_time_ms == pytest.approx(32e-6)


def test_a_profiler_sees_only_the_calls_in_its_block():
    fd, other = two_kernels(), negation()
    fd.execute([X])
    with frit.PythonProfiler() as profiler:
        with pytest.raises(frit.Error, match="no fusion was executed"):
            _ = profiler.profile
        fd.execute([X])
    other.execute([X], profile=True)
    assert profiler.profile.segments == 2


def test_tolerances():
    fd = define(lambda ops, x: (ops.cast(x, DataType.Half), x > 0), X)
    assert fd.getValTolerances([X]) == [(4e-3, 8e-3), (0, 0)]


def test_options():
    fd = negation()
    ignored = {"_enable_options": ["any"], "_disable_options": [], "override_user_schedule": True}
    torch.testing.assert_close(fd.validate([X], [-X], **ignored), fd.execute([X], **ignored))
    assert fd.debug_output() is None
    with pytest.raises(TypeError, match="there is no option profiled"):
        fd.execute([X], profiled=True)


def test_nothing_to_execute_is_not_implemented():
    with pytest.raises(NotImplementedError, match="no output"):
        FusionDefinition().execute([])


def test_an_input_that_is_declared_expanded():
    with FusionDefinition() as fd:
        x = fd.define_tensor([-1, 3], [None, True], stride_order=[1, 0])
        fd.add_output(fd.ops.squeeze(x, [0], squeeze_expanded=True))
        fd.add_output(fd.ops.sum(x, [0]))
    for rows in 4, 1:
        torch.testing.assert_close(fd.execute([X[1].expand(rows, 3)]), [X[1], rows * X[1]])
