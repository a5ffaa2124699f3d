"""`torch.compile` on real CUDA tensors, beside eager PyTorch on the same GPU."""

import pytest
import test_elementwise_operators as elementwise
import test_indexing_operators as indexing
import test_models as models
import test_movement_operators as movement
import test_normalisation_operators as normalisation
import test_reduction_operators as reduction
import torch
import torch.nn.functional as F
from agreement import assert_agrees, assert_fused, floats, noise, static_and_dynamic, table

import frit

pytestmark = pytest.mark.gpu

LOOSELY = {"rtol": 2e-4, "atol": 2e-4}


def on_gpu(make_inputs):
    return lambda: [x.cuda() for x in make_inputs()]


def with_inputs(group, cases, make_inputs):
    return {f"{group}: {name}": (fn, make_inputs) for name, fn in cases.items()}


@table(
    {
        "activations": (elementwise.all_of(elementwise.ACTIVATIONS), lambda: (noise(64),)),
        **with_inputs("movement", movement.CASES, movement.SHAPES[0]),
        **with_inputs("reduction", reduction.CASES, reduction.SHAPES[0]),
        **with_inputs("norm", normalisation.CASES, normalisation.images(3, 4, 5)),
        **with_inputs("indexing", indexing.CASES, indexing.inputs(3, 6, 8, 4)),
    }
)
def test_values_and_gradients(case):
    fn, make_inputs = case
    with torch.device("cuda"):
        assert_fused(fn, on_gpu(make_inputs), gradients=True, **LOOSELY)


@table(models.PROGRAMS)
def test_one_dynamic_graph_serves_every_length(case):
    fn, shapes = case
    calls = [on_gpu(floats(*shapes(n))) for n in (5, 7, 300)]
    assert assert_fused(fn, *calls, dynamic=True, **LOOSELY).graphs == 1


@static_and_dynamic
def test_numbers_on_the_host(dynamic):
    def inputs():
        return noise(4, 6).cuda(), torch.tensor(2.5), 0.5

    assert_agrees(lambda x, scale, shift: x * scale + shift, inputs, dynamic=dynamic)


def test_factories_and_draws_run_on_their_device():
    def fn():
        return torch.arange(1000, device="cuda") * 2, torch.rand(1000, device="cuda")

    assert frit.explain(fn).target.startswith("cuda:")
    evens, drawn = torch.compile(fn, backend="frit")()
    torch.testing.assert_close(evens, fn()[0])
    assert drawn.is_cuda
    assert drawn.mean().item() == pytest.approx(0.5, abs=0.05)


def test_the_gradient_of_dropout_sees_the_numbers_that_were_drawn():
    x = torch.ones(1000, device="cuda", requires_grad=True)
    y = torch.compile(lambda x: F.dropout(x, 0.5), backend="frit")(x)
    torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], y)


def test_a_compiled_function_is_captured_and_replayed_on_a_side_stream():
    compiled, x = torch.compile(models.swiglu, backend="frit"), noise(300, 64).cuda()
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        compiled(x)
    with torch.cuda.graph(graph, stream=stream):
        y = compiled(x)
    x.copy_(noise(300, 64, seed=1))
    graph.replay()
    torch.testing.assert_close(y, models.swiglu(x))
