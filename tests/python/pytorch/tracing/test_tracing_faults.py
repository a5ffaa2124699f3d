"""Programs that AOTAutograd, left to itself, traces wrongly."""

import pytest
import torch
import torch._functorch.config
import torch.nn.functional as F
from agreement import (
    EXACTLY,
    assert_agrees,
    assert_fused,
    assert_refused,
    noise,
    static_and_dynamic,
    table,
)

import frit
from frit.pytorch import backend


@pytest.mark.parametrize("budget", [1.0, 0.0])
@table({"a copy": torch.clone, "a function": torch.cos, "a view's copy": lambda x: x.t().neg().t()})
def test_a_gradient_reads_the_old_value_of_an_updated_buffer(case, budget):
    def fn(x, state):
        result = x * case(state)
        state.add_(1)
        return result

    def gradient_after_two_steps(step):
        x, state = noise(4, 4).requires_grad_(), noise(4, 4, seed=1)
        return torch.autograd.grad(step(step(x, state), state).sum(), x), state

    with torch._functorch.config.patch(activation_memory_budget=budget):
        ours = gradient_after_two_steps(torch.compile(fn, backend=backend))
    torch.testing.assert_close(ours, gradient_after_two_steps(fn))


@pytest.mark.parametrize("budget", [0.0, 0.01, 0.5])
def test_a_gradient_has_the_forward_passs_mask_under_any_memory_budget(budget):
    ones = torch.ones(8, 64, requires_grad=True)
    with torch._functorch.config.patch(activation_memory_budget=budget):
        result = torch.compile(lambda x: F.dropout(x, 0.5) * torch.rand(64), backend=backend)(ones)
        torch.testing.assert_close(torch.autograd.grad(result.sum(), ones)[0], result)


def test_the_gradient_of_a_float32_island_is_computed_in_float32():
    def fn(x, weight):
        with torch.autocast("cpu", enabled=False):
            return x @ weight.t()

    def gradient(function):
        weight = noise(8, 8).requires_grad_()
        with torch.autocast("cpu", torch.bfloat16):
            result = function(noise(4, 8, seed=1), weight)
        return torch.autograd.grad(result.sum(), weight)

    torch.testing.assert_close(gradient(torch.compile(fn, backend=backend)), gradient(fn))


def apart():
    return noise(4), noise(4, seed=1)


def windows(first, second, step=1):
    def inputs():
        base = noise(20)
        return base[first::step][:4], base[second::step][:4]

    return inputs


def lent_twice():
    """The two share memory, but not a storage."""
    array = noise(6).numpy()
    return torch.from_numpy(array[:4]), torch.from_numpy(array[2:])


def update_and_read(x, y):
    return x.mul_(2) + y


@table(
    {
        "only later": (apart, windows(0, 2), apart),
        "only at first": (windows(0, 2), apart),
        "at other offsets": (windows(0, 2), windows(3, 2), windows(9, 1)),
        "through another library": (apart, lent_twice),
        "interleaved, and then not": (windows(0, 1, step=2), windows(0, 2, step=2)),
    }
)
@static_and_dynamic
def test_inputs_may_overlap_differently_in_each_call(case, dynamic):
    assert_agrees(update_and_read, *case, dynamic=dynamic)


def test_views_of_one_buffer_that_share_no_element_are_fused():
    assert_fused(update_and_read, apart, windows(0, 4))
    assert_fused(update_and_read, lambda: (noise(8)[::2], noise(8)[::2]), windows(0, 1, step=2))


def test_inputs_that_are_only_read_may_overlap():
    assert_fused(lambda x, y, z: z.add_(x * y), lambda: (*windows(0, 2)(), noise(4)))


def test_the_report_says_why_pytorch_runs_a_whole_graph():
    x, y = windows(0, 2)()
    (remark,) = frit.explain(update_and_read, x, y).fallbacks
    assert "shares memory" in remark.reason
    assert torch.equal(x, noise(20)[:4])


@table(
    {
        "gaps": (lambda x: x.add_(1).as_strided([3], [1]) * 2, lambda: (noise(10)[::2],)),
        "beyond": (lambda x: x.add_(1).as_strided([8], [1]) * 2, lambda: (noise(10)[:4],)),
        "a write": (lambda x: x.as_strided([3], [1]).zero_() + 1, lambda: (noise(10)[::2],)),
        "an offset": (
            lambda x: x.add_(1).as_strided([2], [1], 2) * 2,
            lambda: (noise(10)[:4],),
            lambda: (noise(10)[1:5],),
        ),
    }
)
def test_as_strided_sees_the_memory_of_an_updated_input(case):
    assert_agrees(*case)


@table(
    {
        "an extent that stays": lambda x: F.interpolate(x, scale_factor=(1.3, 1.5)),
        "an extent that doubles": lambda x: F.interpolate(x, scale_factor=2.2),
        "linear": lambda x: F.interpolate(x, scale_factor=(1.3, 1.5), mode="bilinear"),
        "bytes": lambda x: F.interpolate((x * 20).abs().byte(), (7, 9), mode="bicubic") + x.sum(),
        "one permuted axis": lambda x: F.interpolate(x[0].mT, 7) + 1,
    }
)
@static_and_dynamic
def test_a_resize_picks_the_elements_that_eager_does(case, dynamic):
    def channels_last():
        return (noise(2, 2, 3, 4).contiguous(memory_format=torch.channels_last),)

    assert_agrees(
        case, lambda: (noise(2, 2, 3, 4),), channels_last, dynamic=dynamic, gradients=True
    )


def test_a_channels_last_resize_is_fused():
    def image():
        return (noise(2, 2, 3, 4).contiguous(memory_format=torch.channels_last),)

    assert_fused(lambda x: F.interpolate(x, scale_factor=2) + 1, image)


@table(
    {
        "masked_fill_": lambda x: (x * 2).masked_fill_(x > 0, 1),
        "an input's masked_fill_": lambda x: x.masked_fill_(x > 0, 1) * 2,
        "cumsum_": lambda x: (x * 2).cumsum_(1),
        "tril_": lambda x: (x * 2).tril_(),
    }
)
@static_and_dynamic
def test_an_update_keeps_the_layout_of_its_tensor(case, dynamic):
    assert_fused(case, lambda: (noise(5, 30, 7).permute(2, 0, 1),), dynamic=dynamic)


def test_a_copy_of_overlapping_windows_is_laid_out_as_in_eager():
    assert_fused(lambda x: x.unfold(1, 3, 1) * 2, lambda: (noise(5, 9, 5, 7),))


def test_an_axis_of_extent_one_does_not_turn_an_image_channels_last():
    def image():
        return (noise(680).as_strided([17, 8, 1, 5], [40, 1, 8, 8]),)

    assert_agrees(lambda x: F.interpolate(x * 8, scale_factor=3), image)


@static_and_dynamic
def test_a_gradient_is_laid_out_as_in_eager(dynamic):
    def gradient(function):
        x = noise(4, 3, 5).requires_grad_()
        result = function(x)
        return torch.autograd.grad(result, x, torch.ones_like(result))[0]

    def fn(x):
        return x.mT.contiguous().mT * x

    ours, eager = gradient(torch.compile(fn, backend=backend, dynamic=dynamic)), gradient(fn)
    torch.testing.assert_close(ours, eager, check_stride=True, **EXACTLY)


@table(
    {
        "windows": lambda x: (x * x).unfold(0, 3, 1),
        "strides of its own": lambda x: (x * x).as_strided([2, 2], [1, 1], 1),
        "windows of an expansion": lambda x: (x * x).expand(2, -1, -1).unfold(1, 3, 1),
        "beside a transposed result": lambda x: (x.sin().unfold(0, 2, 1), (x * 2).t()),
    }
)
def test_a_result_that_repeats_elements_gets_all_of_its_gradient(case):
    assert_agrees(case, lambda: (noise(6, 4),), gradients=True)


@static_and_dynamic
@pytest.mark.parametrize(("step", "offset"), [(2, 0), (1, 3), (2, 3)])
def test_a_returned_view_of_an_updated_input_has_its_elements(step, offset, dynamic):
    def fn(x, columns):
        return x.scatter_(1, columns, 0.0).unflatten(0, [-1, 1])[:, :, 1:]

    def inputs():
        return noise(100).as_strided([2, 13], [13 * step, step], offset), torch.tensor([[1, 2, 3]])

    assert_agrees(fn, inputs, dynamic=dynamic)


@pytest.mark.parametrize(("size", "step"), [(2, 3), (4, 4), (3, 3)])
def test_a_write_through_windows_keeps_the_elements_between_them(size, step):
    def fn(x):
        x.unfold(0, size, step).fill_(-1)
        y = x.sin()
        y.unfold(0, size, step).mul_(2)
        return y

    assert_agrees(fn, lambda: (noise(9, 2),))


def test_windows_of_an_updated_tensor_are_fused():
    assert_fused(lambda x: x.sin().mul_(2).unfold(0, 3, 2).sum(-1), lambda: (noise(9, 2),))


def test_a_write_through_an_expansion_is_exact():
    def fn(x, y):
        doubled = x * 2
        doubled.expand(2, -1, -1)[1, :-1] = y[:-1]
        return doubled

    assert_agrees(fn, lambda: (noise(4, 6) * 1e8, noise(4, 6, seed=1)), **EXACTLY)


def test_an_expansion_that_is_only_read_leaves_an_update_fused():
    def fn(x):
        total = x.expand(2, -1, -1).sum(0)
        return total, x.add_(1)

    assert_fused(fn, lambda: (noise(4, 6),))


@table(
    {
        "scatter": lambda x, i: x[1:].view(-1, 6).scatter_add_(0, i[:, None].expand(3, 6), x[1:]),
        "index_add": lambda x, i: x[:3, :2].detach().index_add_(0, i, x[:3, :2]),
        "foreach": lambda x, i: torch._foreach_add_([x[:3, :3].t()], [x[:3, :3]]),
        "foreach, crosswise": lambda x, i: torch._foreach_add_([x[0], x[1]], [x[1], x[0]]),
    }
)
def test_an_update_that_reads_its_target_sees_its_own_writes(case):
    def fn(x, i):
        case(x, i)

    assert_agrees(fn, lambda: (noise(4, 12)[:, :6], torch.tensor([1, 2, 0])))


def test_a_foreach_update_of_views_of_one_buffer_is_fused():
    def fn(flat):
        torch._foreach_add_([flat[:4], flat[4:8]], [flat[8:12], flat[12:]])

    assert assert_agrees(fn, lambda: (noise(16),)).regions > 0


@table(
    {
        "used": lambda x: x.transpose(0, 2).view(-1) + 1,
        "unused": lambda x: (x.transpose(0, 2).view(-1), x + 1)[1],
    }
)
def test_a_view_that_the_strides_do_not_allow_is_refused(case):
    assert_refused(case, lambda: (noise(2, 1, 4),), same_message=True)


def test_a_detached_result_needs_no_gradient_beside_a_view_that_does():
    def fn(x):
        doubled = x * 2
        return doubled.detach(), doubled.view(-1)

    results = torch.compile(fn, backend=backend)(noise(4, 6).requires_grad_())
    assert [x.requires_grad for x in results] == [False, True]


def test_a_split_of_an_updated_input_is_a_view_of_it():
    def fn(x, y):
        return x.view(-1).scatter_(0, torch.tensor([1]), y).split([1, 23])[-1]

    x = noise(4, 6)
    result = torch.compile(fn, backend=backend)(x, noise(1).requires_grad_())
    assert result.data_ptr() == x[0, 1].data_ptr()


def test_a_view_scatter_keeps_the_strides_of_an_updated_input():
    def fn(x):
        return x.mul_(2).diagonal_scatter(x[0, :4] + 1)

    assert_agrees(fn, lambda: (noise(4, 12)[:, :6],))


def test_a_dynamic_view_as_a_narrower_dtype_may_be_returned():
    def fn(x):
        return x.view(torch.int16)[:, 3:]

    assert_agrees(fn, lambda: (noise(4, 5, dtype=torch.int64),), dynamic=True)


def test_an_unused_scatter_of_no_indices_compiles():
    def fn(x, i):
        (x * 2).scatter_(0, i, x)

    assert_agrees(fn, lambda: (noise(4, 6), torch.zeros(0, 6, dtype=torch.int64)))


def test_a_gradient_follows_the_offset_of_an_input():
    def at(offset):
        return lambda: (noise(12)[offset : offset + 8].requires_grad_(),)

    assert_agrees(lambda x: x.as_strided([2, 2], [2, 1], 3) * 2, at(3), at(0), gradients=True)


@pytest.mark.parametrize("gradients", [False, True])
def test_pooling_along_one_axis_has_eagers_strides(gradients):
    def inputs():
        return (noise(2, 8, 5).requires_grad_(gradients),)

    assert_agrees(lambda x: F.max_pool1d(x.mT, 2), inputs, gradients=gradients)


def test_an_empty_tensor_may_become_complex():
    x = torch.zeros(6, 0, requires_grad=True)
    torch.compile(lambda x: x * 2j, backend=backend)(x).real.sum().backward()
    assert x.grad.shape == (6, 0)


@static_and_dynamic
@table({"a row": lambda x: x[1], "a transpose": lambda x: x.t(), "a slice": lambda x: x[:, 1:]})
def test_a_view_may_be_returned_beside_its_detached_self(case, dynamic):
    def fn(x):
        view = case(x * 2)
        return view, view.detach(), view.detach()[1:]

    assert_agrees(fn, lambda: (noise(4, 4).requires_grad_(),), dynamic=dynamic)


def test_a_power_of_bools_has_eagers_dtype():
    assert_agrees(lambda x: (x**True, x**True + x), lambda: (noise(4, dtype=torch.bool),))


@torch.library.custom_op("frit_tests::conjugate_imaginary_part", mutates_args=())
def conjugate_imaginary_part(z: torch.Tensor) -> torch.Tensor:
    return z.conj().imag * 2


conjugate_imaginary_part.register_fake(lambda z: torch.empty_like(z.real))


@table({"PyTorch's": torch.linalg.pinv, "a custom one": conjugate_imaginary_part})
def test_the_first_call_is_right_where_a_kernel_conjugates_lazily(case):
    z = torch.complex(noise(3, 3), noise(3, 3, seed=1))
    torch.testing.assert_close(torch.compile(case, backend=backend)(z), case(z))


def test_dropping_all_complex_numbers_has_a_gradient():
    z = torch.ones(3, dtype=torch.complex64, requires_grad=True)
    torch.compile(lambda z: F.dropout(z, 1.0), backend=backend)(z).real.sum().backward()
    assert z.grad.tolist() == [0, 0, 0]


@static_and_dynamic
@table(
    {
        "eager copies": ([4, 12, 1], lambda x: x[:, 0].flatten()),
        "eager copies across a unit axis": ([4, 12, 1], lambda x: x[:, None, 0].flatten()),
        "eager makes a view": ([16, 2, 1], lambda x: x[:, ::4].reshape(-1, 2)),
    }
)
def test_a_write_through_a_reshape_of_updated_gaps_lands_as_in_eager(case, dynamic):
    strides, reshape = case

    def fn(x):
        return reshape(x.add_(1)).mul_(-1).sum()

    assert_agrees(fn, lambda: (noise(100).as_strided([3, 6, 2], strides),), dynamic=dynamic)


def test_a_reshape_of_updated_gaps_that_is_only_read_is_fused():
    def fn(x):
        return x.add_(1)[:, 0].flatten() * 2

    assert_fused(fn, lambda: (noise(100).as_strided([3, 6, 2], [4, 12, 1]),))
