"""Graphs of CUDA tensors, traced with fake ones so that no GPU is needed.

PyTorch traces other operators for a GPU than for the CPU. The graphs then run on host tensors.
Autograd cannot run on fake CUDA tensors, so the gradients that differ are called by name.
"""

from dataclasses import dataclass, field

import pytest
import test_elementwise_operators as elementwise
import test_indexing_operators as indexing
import test_movement_operators as movement
import test_normalisation_operators as normalisation
import test_reduction_operators as reduction
import torch
import torch.nn.functional as F
from agreement import noise, table
from backends import on_both
from torch._guards import TracingContext
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

from frit.pytorch import compiler
from frit.pytorch.tracing import trace

pytestmark = pytest.mark.skipif(
    not torch.backends.cuda.is_built(), reason="even fake CUDA tensors need a PyTorch with CUDA"
)

aten = torch.ops.aten


@dataclass
class Division:
    """How the backend divided a graph: the device of each region, and what it left and why."""

    devices: list[str] = field(default_factory=list)
    reasons: dict[str, str] = field(default_factory=dict)

    def compile(self, module):
        def launcher(fusion):
            self.devices.append(str(fusion.region.device))
            # The tensors that it gets are the host's, whatever it was traced for.
            return lambda inputs: fusion.program.run(inputs, None)

        compiled, placement = compiler.compile_graph(module, launcher)
        self.reasons |= {node.target.__name__: why for node, why in placement.reasons.items()}
        return compiled


def assert_agrees_as_cuda(fn, make_inputs, on_host=(), reference=None, **tolerances):
    """Traces ``fn`` with its inputs on a GPU, but for those at the positions ``on_host``."""
    division, ours, eager = Division(), make_inputs(), make_inputs()

    def fake(x):
        device = "cpu" if any(x is ours[position] for position in on_host) else "cuda"
        return torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=device)

    def backend(module, inputs):
        with TracingContext.get().fake_mode:
            fakes = list(map(fake, inputs))
        with torch.device("cuda"):
            return trace(module, fakes, division.compile, lambda why, _: pytest.fail(why))

    results = torch.compile(fn, backend=backend, fullgraph=True, dynamic=False)(*ours)
    expected = (reference or fn)(*eager)
    torch.testing.assert_close((results, ours), (expected, eager), equal_nan=True, **tolerances)
    return division


def divide(fn, *devices):
    """For a function of a vector on each of ``devices``. Nothing runs."""
    with FakeTensorMode():
        module = make_fx(fn)(*(torch.empty(4, device=device) for device in devices))
    division = Division()
    division.compile(module)
    return division


@table(
    {
        "activations": (
            elementwise.all_of(elementwise.ACTIVATIONS),
            lambda: (elementwise.values(torch.float32),),
        ),
        "movement": (elementwise.all_of(movement.CASES), movement.SHAPES[0]),
        "reductions": (reduction.everything, reduction.SHAPES[0]),
        "norms": (normalisation.everything, normalisation.images(3, 4, 5)),
        "indexing": (indexing.everything, indexing.inputs(3, 6, 8, 4)),
        "a softmax that widens": (
            lambda x: x.softmax(1, dtype=torch.float32),
            lambda: (noise(4, 9, dtype=torch.float16),),
        ),
    }
)
def test_operators_fuse_as_on_the_cpu(case, monkeypatch):
    # With AVX-512, oneDNN's GELU of infinity is NaN. PyTorch's own is infinity.
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    assert assert_agrees_as_cuda(*case, rtol=2e-4, atol=2e-4) == Division(["cuda:0"])


@pytest.mark.parametrize("literal", [2.5, -0.0, 2**40 + 1, True])
def test_a_literal_in_a_cpu_tensor_is_a_constant_of_the_kernel(literal):
    def scaled(x):
        return 1 / (x * torch.tensor(literal, device="cpu"))

    assert assert_agrees_as_cuda(scaled, lambda: (noise(5, 7),)) == Division(["cuda:0"])


@on_both
def test_gradients_that_only_a_gpu_uses():
    def by_name(grad, x, weight):
        _, rstd = aten._fused_rms_norm(x, [9], weight, None)
        _, buffer = aten.log_sigmoid_forward(x)
        return (
            *aten._fused_rms_norm_backward(grad, x, [9], rstd, weight, [True, True]),
            aten.log_sigmoid_backward(grad, x, buffer),
        )

    def by_autograd(grad, x, weight):
        of_norm = torch.func.vjp(lambda x, weight: F.rms_norm(x, [9], weight), x, weight)[1]
        return *of_norm(grad), *torch.func.vjp(F.logsigmoid, x)[1](grad)

    def inputs():
        return noise(4, 9), noise(4, 9, seed=1), noise(9, seed=2)

    assert assert_agrees_as_cuda(by_name, inputs, reference=by_autograd) == Division(["cuda:0"])


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16, torch.int32, torch.bool], ids=str)
@on_both
def test_a_cpu_tensor_without_axes_is_an_argument_of_the_kernel(dtype):
    def inputs():
        return noise(5, 7), torch.tensor(2.5).to(dtype)

    division = assert_agrees_as_cuda(lambda x, scale: x * scale, inputs, on_host=[1])
    assert division == Division(["cuda:0"])


def test_pytorch_works_out_the_numbers_that_a_kernel_takes():
    def fn(x, rates):
        return x * rates[1].sqrt() + rates.max(0).values, rates * 2

    division = assert_agrees_as_cuda(fn, lambda: (noise(5), noise(3).abs()), on_host=[1])
    assert division.devices == ["cuda:0", "cpu"]
    assert division.reasons.keys() == {"sqrt.default", "max.dim"}


def test_a_kernel_takes_the_old_value_of_a_number_that_is_then_updated():
    def fn(x, step):
        x.mul_(step)
        step.add_(1)

    division = assert_agrees_as_cuda(fn, lambda: (noise(5), torch.tensor(3.0)), on_host=[1])
    assert division == Division(["cuda:0", "cpu"])


def test_each_device_has_regions_of_its_own():
    division = divide(lambda *xs: [x.sin() + 1 for x in xs], "cuda:0", "cpu", "cuda:1", "cuda:0")
    assert (sorted(division.devices), division.reasons) == (["cpu", "cuda:0", "cuda:1"], {})


@table(
    {
        "to": (lambda x, y: x.sin().to(y.device) + y, "_to_copy.default"),
        "copy": (lambda x, y: aten.copy(y, x.sin()) + 1, "copy.default"),
        "a number": (lambda x, y: aten._to_copy(x.sum(), device=y.device) + y, "_to_copy.default"),
        "indices": (lambda x, y: aten.index(y, [x.long()]) + 1, "index.Tensor"),
    }
)
def test_what_moves_data_between_devices_stays_in_pytorch(case):
    fn, name = case
    division = divide(fn, "cpu", "cuda:0")
    assert division.reasons[name] == "it moves data between devices"
    assert division.devices[-1] == "cuda:0"


@table({"a factory": torch.ones, "a draw": torch.rand})
def test_a_region_with_no_tensor_to_read_is_told_its_device(case):
    with FakeTensorMode():
        module = make_fx(lambda: case(4, device="cuda:0") * 2)()
    fusions = []
    compiler.compile_graph(module, lambda fusion: fusions.append(fusion) or (lambda _: None))
    assert [fusion.device for fusion in fusions] == [torch.device("cuda:0")]


def test_an_amd_gpu_stays_with_pytorch(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "7.0")
    reasons = {"sin.default": "Frit has no back end for AMD's GPUs"}
    assert divide(lambda x: x.sin(), "cuda") == Division([], reasons)
