"""PyTorch's own CUDA tensors, streams and graphs, which no emulator can stand behind."""

import subprocess
import sys

import pytest
import torch
from programs import TorchOps, as_list, cut, define, noise
from rope_forms import FORMS, forward_inputs, in_float32
from torch.testing import assert_close

import frit

pytestmark = pytest.mark.gpu


def doubled(ops, x):
    return x + x


def in_two_kernels(ops, x):
    return x - ops.mean(x, [0], keepdim=True) * ops.mean(x, [1], keepdim=True)


def keep_busy(x):
    """Writes ones to ``x``, on the current stream, long after the host has gone on."""
    ballast = torch.ones(2**26, device=x.device)
    for _ in range(100):
        ballast.sqrt_()
    x.copy_(ballast[: x.numel()].view_as(x))


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
def test_rope_gives_tensors_on_the_gpu(form):
    program = in_float32(form.forward, 128, torch.bfloat16)
    inputs = [x.cuda() for x in forward_inputs(form, 128, torch.bfloat16, tokens=1000)]
    assert_close(define(program, inputs).validate(inputs), as_list(program(TorchOps, *inputs)))


def test_memory_comes_from_pytorch_and_goes_back_to_it():
    x = noise(2048, 2048).cuda()
    fd = define(in_two_kernels, [x])
    assert fd.explain([x]).intermediate_bytes > 0
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    (y,) = fd.execute([x])
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated() >= before + y.nbytes
    del y
    assert torch.cuda.memory_allocated() == before


def test_a_rearranged_input_is_returned_as_a_view():
    x = noise(6, 20).cuda()
    (view,) = define(lambda ops, x: cut(ops, x, 1, 3, 17, 2), [x]).execute([x])
    assert (view.data_ptr(), view.stride()) == (x[:, 3:].data_ptr(), (20, 2))


def test_an_update_is_made_in_place_and_autograd_notices():
    weight, x = torch.ones(3, device="cuda", requires_grad=True), torch.ones(3, device="cuda")
    loss = (weight * x).sum()
    with frit.FusionDefinition() as fd:
        target = fd.from_pytorch(x)
        fd.add_output(target + 1, alias_input=target)
    fd.execute([x])
    assert x.tolist() == [2, 2, 2]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_only_a_cpu_tensor_without_axes_may_stand_beside_cuda_tensors():
    x, scale, row = noise(4, 8).cuda(), torch.tensor(2.5), noise(8)
    assert_close(define(lambda ops, x, y: x * y, [x, scale]).execute([x, scale]), [x * scale])
    with pytest.raises(frit.Error, match="input 0 is on cuda:0, but input 1 is on cpu"):
        define(lambda ops, x, y: x * y, [x, row]).execute([x, row])


def test_a_draw_with_no_input_runs_on_the_named_device_and_follows_its_generator():
    fd = define(lambda ops: ops.uniform(0, 1, [1000]), [])
    torch.cuda.manual_seed(3)
    first, second = (fd.execute([], device="cuda")[0] for _ in range(2))
    torch.cuda.manual_seed(3)
    assert first.is_cuda
    assert torch.equal(fd.execute([], device="cuda")[0], first)
    assert not torch.equal(first, second)


def test_kernels_run_on_the_current_stream():
    x = torch.zeros(512, 512, device="cuda")
    fd = define(doubled, [x])
    fd.execute([x])
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        keep_busy(x)
        (y,) = fd.execute([x])
        assert_close(y, torch.full_like(x, 2))


def test_a_cuda_graph_replays_a_call_on_new_values():
    x = noise(2048, 2048).cuda()
    fd = define(in_two_kernels, [x])
    fd.execute([x])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        (y,) = fd.execute([x])
    for seed in (1, 2):
        x.copy_(noise(2048, 2048, seed=seed) + 1)
        graph.replay()
        assert_close(y, in_two_kernels(TorchOps, x))


def test_a_command_buffer_replays_inside_a_cuda_graph():
    x = noise(2048, 2048).cuda()
    buffer = define(in_two_kernels, [x]).capture([x])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = buffer.replay()[0] * 2
    del buffer
    for seed in (1, 2):
        x.copy_(noise(2048, 2048, seed=seed) + 1)
        graph.replay()
        assert_close(y, 2 * in_two_kernels(TorchOps, x))


def test_a_bad_index_is_raised_when_pytorch_waits():
    script = """
import torch
select = torch.compile(lambda x, index: x.index_select(0, index) + 1, backend="frit")
select(torch.ones(5, device="cuda"), torch.tensor([0, 7], device="cuda")).cpu()
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert "device-side assert triggered" in done.stderr
    assert "index 7 is out of range for an axis of extent 5" in done.stdout


def test_running_out_of_memory_is_pytorchs_error_and_leaves_the_gpu_usable():
    one = torch.ones(1, device="cuda")
    fd = define(doubled, [one], [[-1]])
    with pytest.raises(torch.OutOfMemoryError):
        fd.execute([one.expand(2**40)])
    assert_close(fd.execute([one]), [2 * one])


def test_offsets_beyond_32_bits():
    x = torch.ones(2**31 + 40, dtype=torch.int8, device="cuda")
    x[-1] = 5
    y, largest = define(lambda ops, x: (x + x, ops.max(x, [0])), [x]).execute([x])
    assert (y.min().item(), y[-1].item(), largest.item()) == (2, 10, 5)


def test_a_call_runs_on_the_gpu_of_its_tensors_whichever_is_current():
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    x = noise(1000).to("cuda:1")
    assert_close(define(doubled, [x]).execute([x]), [x + x])
    assert torch.cuda.current_device() == 0
