"""Kernels by name in PyTorch's profiler and in CUDA source, and the time of each."""

import pytest
import torch
from agreement import noise
from backends import on_both
from fusions import define

import frit


def events_of(call):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        call()
    return [event for event in profile.events() if event.name.startswith("frit::")]


def two_kernels(ops, x, y):
    return ops.sum(ops.segment_set(ops.exp(x) * y), [1])


# The larger call releases the interpreter's lock.
@pytest.mark.parametrize("rows", [2, 512])
def test_each_kernel_of_a_definition_is_an_event(rows):
    inputs = [noise(rows, 512), noise(rows, 512)]
    fd = define(two_kernels, *inputs)
    first, second = events_of(lambda: fd.execute(inputs))
    assert [first.name, second.name] == ["frit::pointwise_exp_mul", "frit::reduction_sum"]
    assert [f"frit::{k.label}" for k in fd.explain(inputs).kernels] == [first.name, second.name]
    assert first.time_range.start < first.time_range.end <= second.time_range.start


def test_compiled_functions_show_their_kernels_in_both_directions():
    compiled, x = torch.compile(torch.sin, backend="frit"), noise(4, 4).requires_grad_()
    events = events_of(lambda: compiled(x).backward(torch.ones(4, 4)))
    assert [event.name for event in events] == ["frit::pointwise_sin", "frit::pointwise_cos_mul"]


def test_a_kernel_that_fails_ends_its_event():
    x = torch.tensor([1, 0])
    fd = define(lambda ops, x: ops.div(x, x), x)

    def fail_and_go_on():
        with pytest.raises(frit.Error, match="division by zero"):
            fd.execute([x])
        fd.execute([x + 1])

    failed, later = events_of(fail_and_go_on)
    assert failed.time_range.end <= later.time_range.start


def test_a_label_has_the_three_operators_that_say_most():
    def body(ops, x):
        return ops.sum(ops.permute(ops.tanh(ops.exp(x + 1) * 2), [1, 0]) - 3, [0])

    (kernel,) = define(body, noise(4, 8)).explain([noise(4, 8)]).kernels
    assert kernel.label == "reduction_exp_tanh_sum"


@on_both
def test_a_profile_has_a_time_for_each_kernel():
    inputs = [noise(2, 8), noise(2, 8)]
    fd = define(two_kernels, *inputs)
    fd.execute(inputs, profile=True)
    assert [kernel.time_ms > 0 for kernel in fd.profile().kernel_profiles] == [True, True]


def test_a_profile_without_kernels_takes_no_time():
    fd = define(lambda ops, x: ops.permute(x, [1, 0]), noise(2, 3))
    fd.execute([noise(2, 3)], profile=True)
    profile = fd.profile()
    assert (profile.kernel_profiles, profile.kernel_time_ms) == ([], 0)


@pytest.mark.cuda
def test_cuda_functions_are_named_and_equal_kernels_still_share_code():
    x = noise(8, 64)
    direct = define(lambda ops, x: ops.reciprocal(ops.log10(x)), x)
    divided = define(lambda ops, x: 1 / ops.log10(x), x)
    (first,) = direct.explain([x], "cuda:sm_90").kernels
    compiled = frit.stats().kernels_compiled
    (second,) = divided.explain([x], "cuda:sm_90").kernels
    assert [launch.name for launch in first.launches] == ["frit_pointwise_log10_reciprocal"]
    assert first.launches[0].registers > 0
    assert second.label == "pointwise_log10_truediv"
    assert (second.source, frit.stats().kernels_compiled) == (first.source, compiled)
