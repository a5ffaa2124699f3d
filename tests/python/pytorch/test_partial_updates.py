"""Updates of a part of an input, as of a KV cache, write that part alone."""

import pytest
import torch
from agreement import assert_agrees, assert_refused, mm, noise, static_and_dynamic, table
from backends import on_both

import frit

pytestmark = on_both


def arguments(length=10):
    return noise(2, 3, length, 4), noise(2, 3, 1, 4, seed=1), torch.tensor([5])


def by_index_copy(cache, row, position):
    cache.index_copy_(2, position, row * 2)
    return mm(cache[0, 0, 4:7], row[0, 0].t())


def by_subscript(cache, row, position):
    cache[:, :, position] = row
    return cache[:, :, :7].sum(2)


def by_slices(cache, row, position):
    cache[:1, :, 5:6] = row[:1].sin()
    return cache[:1, :, :6]


def layer_by_layer(cache, row, position):
    for layer in range(2):
        cache[layer].index_copy_(1, position, row[layer])
        row = row + mm(cache[layer, 0, 2:6], cache[layer, 1, 2:6]).sum(0)
    return row


def through_other_views(cache, row, position):
    cache.view(6, -1, 4).index_add_(1, position, row.view(6, 1, 4))
    cache.transpose(0, 2)[1] = 0
    cache[0, :, 3] += 1


def through_whole_views(cache, row, position):
    cache.permute(2, 0, 1, 3)[position] = row.permute(2, 0, 1, 3)
    cache[None][..., 4, :] = row[:, :, 0]
    cache[...][:1].squeeze(0)[:, position] += row[1]
    cache[1, 1].t()[:, position] = 7


def unbound(cache, row, position):
    keys, values = cache.unbind()
    keys[:, position] = row[0]
    values[:, 5:6] = row[1]
    return keys[:, :7] * values[:, :7]


def by_two_indices(cache, row, position):
    cache[:, torch.arange(3), position - torch.arange(3) * 4] = row[:, :, 0]
    cache.index_put_((position - 4, position - 5, position), row[0, 0], accumulate=True)
    return cache[:, :, :7].sum(2)


def by_one_slice(cache, row, position):
    cache[:, :, 5:6] = row


def by_one_select(cache, row, position):
    cache[:, :, 5] = row[:, :, 0]


def through_pieces(cache, row, position):
    cache.split([5, 1, cache.size(2) - 6], 2)[1].add_(row)
    cache[:, :, :4].chunk(2, 2)[1].mul_(2)


def on_a_diagonal(cache, row, position):
    return cache.diagonal(1, 2, 3).add_(row[:, :, 0, 1:]).sum()


KINDS = {
    f.__name__: f
    for f in (
        by_index_copy,
        by_subscript,
        by_slices,
        layer_by_layer,
        through_other_views,
        through_whole_views,
        unbound,
        by_two_indices,
        by_one_slice,
        by_one_select,
        through_pieces,
    )
}


@static_and_dynamic
@table(KINDS)
@pytest.mark.sweep(every=2)
def test_a_part_is_updated(case, dynamic):
    def one_of_a_stack():
        return noise(2, 2, 3, 12, 4)[1], *arguments()[1:]

    work = assert_agrees(case, arguments, one_of_a_stack, dynamic=dynamic)
    assert set(work.left_to_pytorch) <= {"mm"}


@table(KINDS)
def test_the_cost_does_not_grow_with_the_rest(case):
    short, long = (frit.explain(case, *arguments(length)) for length in (100, 1000))
    assert short.bytes_moved == long.bytes_moved < arguments(100)[0].nbytes
    assert short.intermediate_bytes == long.intermediate_bytes
    assert all(copy.bytes < 1000 for copy in long.copies)


@torch.library.custom_op("frit_tests::write_row", mutates_args=("target",))
def write_row(row: torch.Tensor, target: torch.Tensor) -> None:
    target[:, :, :1] = row
    ADDRESSES.append(target.data_ptr())


ADDRESSES = []


def by_a_custom_operator(cache, row, position):
    before = cache[:, :, :2].sum()
    write_row(row * 2, cache)
    cache[:, :, 1] += before
    write_row(row, cache[:, :, 3:5])
    return cache[:, :, :7].sum(2)


def adds_halves(cache, row, position):
    cache.index_add_(2, position, row)
    cache[0].index_put_((position - 4, position), row[0, 0], accumulate=True)


def at_axes_apart(cache, row, position):
    cache[position - 4, :, position] = row[0, :, 0]


def takes_a_mean(cache, row, position):
    cache.index_reduce_(2, position, row, "mean")


@static_and_dynamic
@pytest.mark.parametrize("case", [adds_halves, at_axes_apart, takes_a_mean, on_a_diagonal])
def test_what_a_kernel_could_not_write_alone_is_still_written_in_place(case, dynamic):
    def halves():
        cache, row, position = arguments(100)
        return cache.bfloat16(), row.bfloat16(), position

    work = assert_agrees(case, halves, dynamic=dynamic)
    assert all(name.endswith("_") for name in work.left_to_pytorch)
    assert all(copy.bytes < 1000 for copy in frit.explain(case, *halves()).copies)


@static_and_dynamic
def test_a_custom_operator_is_given_the_input_itself(dynamic):
    assert_agrees(by_a_custom_operator, arguments, dynamic=dynamic)
    cache, row, position = arguments()
    torch.compile(by_a_custom_operator, backend="frit", dynamic=dynamic)(cache, row, position)
    assert ADDRESSES[-2:] == [cache.data_ptr(), cache[:, :, 3:].data_ptr()]


@pytest.mark.parametrize("freezing", [False, True])
def test_a_custom_operator_mutates_a_temporary_only_after_its_last_read(freezing):
    weight = torch.nn.Parameter(noise(2, 3, 10, 4), requires_grad=False)

    def fn(row):
        spent, kept = weight * 2, weight * 3
        old = spent.sum(2)
        write_row(row, spent)
        write_row(spent[:, :, 1:2], new := kept.clone())
        return old, spent + kept + new

    compiled = torch.compile(fn, backend="frit", options={"freezing": freezing})
    for seed in range(2):
        torch.testing.assert_close(compiled(row := noise(2, 3, 1, 4, seed=seed)), fn(row))


def test_a_graph_with_a_backward_pass_writes_only_the_part():
    def fn(queue, row):
        queue[5] = row.detach()
        return (queue[:7] * row).sum()

    def inputs():
        return noise(1000, 4), noise(4, seed=1).requires_grad_()

    (queue, row), (expected, same_row) = inputs(), inputs()
    torch.compile(fn, backend="frit")(queue, row).backward()
    fn(expected, same_row).backward()
    torch.testing.assert_close((queue, row.grad), (expected, same_row.grad))
    assert frit.explain(fn, *inputs()).bytes_moved < queue.nbytes / 10


@static_and_dynamic
def test_a_buffer_that_a_loop_fills_and_reads_is_written_once(dynamic):
    def fn(row):
        past = torch.zeros(2000, row.size(0))
        for step in range(12):
            past[step] = row
            row = (past[: step + 1] * row).sum(0).tanh()
        return past

    assert_agrees(fn, lambda: (noise(8),), dynamic=dynamic)
    assert frit.explain(fn, noise(8)).bytes_moved < 1.1 * 2000 * 8 * 4


def test_each_of_two_indices_is_checked_against_its_own_axis():
    def fn(cache, row, position):
        cache[position - 5, position] = row[0, 0]

    assert_refused(fn, arguments)


def test_a_position_may_be_an_integer_that_varies():
    def fn(cache, row, start):
        cache[:, :, start : start + 1] = row
        return cache[:, :, : start + 1].sum(2)

    calls = [lambda start=start: (*arguments()[:2], start) for start in (2, 7, 8)]
    assert assert_agrees(fn, *calls, dynamic=True).graphs == 1


def test_keys_and_values_are_written_by_one_region():
    def fn(keys, values, row, position):
        keys.index_copy_(2, position, row.cos())
        values[:, :, 5:6] = row.sin()
        return mm(keys[0, 0], values[0, 0].t())

    assert assert_agrees(fn, lambda: (noise(2, 3, 10, 4, seed=2), *arguments())).regions == 1


def read_by_a_late_operator(cache, row, position):
    late = mm(mm(row[0, 0].t(), row[0, 1]).sin(), cache[0, 0].t())
    cache.index_copy_(2, position, row)
    return late, cache.sum()


def read_for_a_late_operator(cache, row, position):
    """The first line would otherwise move to just before its reader."""
    old = cache[0, 0] * 2
    cache.index_copy_(2, position, row)
    return mm(old, mm(cache[0, 0].t(), cache[0, 1]).sin())


def keeps_the_old_version(cache, row, position):
    new = cache.index_copy(2, position, row)
    difference = mm(new[0, 0], cache[0, 0].t())
    cache.copy_(new)
    return difference


def returns_the_new_version(cache, row, position):
    new = cache.index_copy(2, position, row)
    cache.copy_(new)
    return new[1:]


def keeps_a_version_between(cache, row, position):
    first = cache.index_copy(2, position, row)
    second = first.index_fill(2, position, 7)
    cache.copy_(second)
    return first + second


def moves_rows(cache, row, position):
    cache[:, :, 1:] = cache[:, :, :-1].clone()
    cache[:, :, 0:1] = cache[:, :, 9:] + row
    return cache * 2


def updates_all_too(cache, row, position):
    cache[:, :, position] = row
    seen = cache.sum(2)
    cache.mul_(2)
    return seen


@table(
    {
        f.__name__: f
        for f in (
            read_by_a_late_operator,
            read_for_a_late_operator,
            keeps_the_old_version,
            returns_the_new_version,
            keeps_a_version_between,
            moves_rows,
            updates_all_too,
        )
    }
)
def test_each_reader_sees_its_own_version(case):
    assert_agrees(case, arguments)


def test_a_write_waits_for_reads_of_an_input_that_shares_memory_only_in_a_later_call():
    def fn(cache, other):
        early = other * 2
        late = mm(mm(other, other).relu(), other)
        cache[0] = 1
        return mm(early, mm(late, cache).relu())

    def shared():
        cache = noise(4, 4)
        return cache, cache[:]

    assert assert_agrees(fn, lambda: (noise(4, 4), noise(4, 4)), shared).graphs == 1


def test_a_view_that_undoes_no_other_is_a_new_value():
    def fn(cube, position):
        cube.copy_(cube.permute(1, 2, 0).index_fill(0, position, 7).permute(1, 2, 0))

    assert_agrees(fn, lambda: (noise(3, 3, 3), torch.tensor([1])))


def test_a_cache_with_other_strides_is_updated():
    assert_agrees(by_subscript, lambda: (noise(10, 2, 3, 4).permute(1, 2, 0, 3), *arguments()[1:]))


def test_autograd_notices_a_partial_update():
    cache, row, position = arguments()
    loss = (cache * noise(4).requires_grad_()).sum()
    torch.compile(by_slices, backend="frit")(cache, row, position)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_layers_that_each_update_a_cache_are_one_region():
    def layers(x, position, *caches):
        for cache in caches:
            x = cache.index_copy_(0, position, x * 2).sum(0, keepdim=True)
        return x

    def inputs():
        return noise(1, 8), torch.tensor([3]), *(noise(50, 8, seed=seed) for seed in range(3))

    assert assert_agrees(layers, inputs).regions == 1
    assert not frit.explain(layers, *inputs()).copies
