import pytest
import torch
import torch.nn.functional as F
from agreement import assert_agrees, assert_fused, assigned, mm, noise, static_and_dynamic, table
from backends import on_both

pytestmark = on_both


def doubled(*views):
    """A view alone would be PyTorch's to make. These are read by a region."""
    return [2 * view for view in views]


# Each takes [a, b, c], where c is even and at least 6.
CASES = {
    "slices": lambda x: doubled(x[1:], x[:, :-1], x[..., -3:99], x[..., 1::2], x[:, ::3], x[2:1]),
    "select": lambda x: doubled(x[0], x[:, -1], x[1, 2, 3], x.narrow(2, 1, 3)),
    "reshapes": lambda x: doubled(x.view(-1), x.flatten(1), x.unflatten(2, (-1, 2)), x[None]),
    "squeeze": lambda x: doubled(x[:1, :, None].squeeze(), x[:, :1].squeeze((0, 1))),
    "permutes": lambda x: doubled(x.permute(2, 0, -2), x[0].t(), x.mT.reshape(-1)),
    "split": lambda x: doubled(*x.chunk(2, -1), *x.split([2, x.shape[2] - 2], 2)),
    "unbind": lambda x: doubled(*x[:, :3].unbind(1)),
    "cat": lambda x: (torch.cat([x[:, 1:], -x, x[:, :0]], 1), torch.cat([x, x.new_empty(0)], -1)),
    "cat promotes": lambda x: torch.cat([x, x.long(), x.double()]),
    "stack": lambda x: (torch.stack([x, -x], -1), torch.stack([x[0], x[1]]), torch.stack([x])),
    "flip": lambda x: (x.flip(-1), x.flip(0, 1), x[0, 0, 0].flip(0)),
    "rot90": lambda x: [x.rot90(turns, (1, 2)) for turns in range(4)],
    "roll": lambda x: (x.roll(1, 2), x.roll((-2, 17), (0, 1)), x.roll(-5), x.roll(0, 0)),
    "roll by half": lambda x: x.roll(x.shape[2] // 2, 2),
    "symbolic bounds": lambda x: (x[..., -x.shape[0] :] * 2, F.pad(x, (x.shape[0], -x.shape[1]))),
    "constant pad": lambda x: (F.pad(x, (1, 2, 3, 0), value=2.5), F.pad(x, (-2, 1, 1, -1))),
    "reflection pad": lambda x: (F.pad(x, (2, 3), "reflect"), F.pad(x, (-1, 2, 1, 0), "reflect")),
    "replication pad": lambda x: [F.pad(x, p, "replicate") for p in ((3, 1), (2, -1, 0, 4))],
    "pad of three axes": lambda x: F.pad(x[None], (1, 0, 1, 1, 0, 1), "reflect"),
    "circular pad": lambda x: F.pad(x, (2, 1), "circular"),
    "slice_scatter": lambda x: x.slice_scatter(-x[:, 1:3], 1, 1, 3),
    "stepped slice_scatter": lambda x: [
        x.slice_scatter(-x[..., start::step], 2, start, None, step)
        for start, step in ((0, 2), (1, 2), (4, 3), (-3, 5))
    ],
    "select_scatter": lambda x: (x.select_scatter(-x[1], 0, 0), x.select_scatter(x[:, 0], 1, -1)),
    "assignment": lambda x: (assigned(x, (0, slice(1, None, 2)), 3), assigned(x, -1, x[0])),
    "triangles": lambda x: (x.tril(), x.triu(1), x.tril(-2), x.triu(x.shape[1] - 3)),
    "pixel shuffle": lambda x: F.pixel_unshuffle(F.pixel_shuffle(torch.stack([x] * 4, 1), 2), 2),
}

# The gradient of a repeat is a sum.
REPEATS = {
    "expand": lambda x: doubled(x[:, :1].expand(2, -1, x.shape[2], -1)),
    "repeat": lambda x: (x.repeat(2, 1, 3), x.repeat(2, 1, x.shape[0], 1), x.repeat(1, 0, 1)),
    "tile": lambda x: x.tile(2),
    "repeat_interleave": lambda x: x.repeat_interleave(3, dim=1),
    "fill": lambda x: (x.clone().fill_(x[0, 0, 0]), x.masked_fill(x > 0, x[1, 1, 1])),
    "copy": lambda x: torch.empty_like(x, dtype=torch.float64).copy_(x[0]),
}

SHAPES = (lambda: (noise(3, 5, 8),), lambda: (noise(4, 7, 10),))


@table(CASES)
def test_values_and_gradients(case):
    assert_fused(case, SHAPES[0], gradients=True)


@table(CASES)
def test_dynamic_shapes(case):
    assert_fused(case, *SHAPES, dynamic=True)


@table({name: CASES[name] for name in ("slices", "split", "reflection pad", "assignment")})
def test_gradients_with_dynamic_shapes(case):
    assert_fused(case, *SHAPES, dynamic=True, gradients=True)


@table(REPEATS)
@static_and_dynamic
def test_repeats(case, dynamic):
    assert_fused(case, *SHAPES[: 1 + dynamic], dynamic=dynamic, gradients=not dynamic)


@table(
    {
        "permuted": lambda: (noise(8, 3, 5).permute(1, 2, 0),),
        "with gaps and an offset": lambda: (noise(4, 5, 20)[1:, :, 2:18:2],),
        "expanded": lambda: (noise(3, 1, 8).expand(3, 5, 8),),
    }
)
def test_results_have_eagers_strides(case):
    def fn(x):
        return (
            x + 1,
            x.clone(),
            x.contiguous(),
            x.double(),
            x.flip(1),
            x.roll(1, 2),
            x.repeat(1, 2, 1),
            x.tril(),
            x.masked_fill(x > 0, 1),
            torch.where(x > 0, x, 0),
            torch.cat([x, x], 1),
            torch.stack([x, x], 1),
            torch.zeros_like(x),
            F.pad(x, (1, 1)),
            F.pad(x, (1, 1), "reflect"),
            F.glu(x),
            F.gelu(x),
            F.logsigmoid(x),
            2**x,
        )

    assert_fused(fn, case)


@static_and_dynamic
def test_channels_last_is_kept(dynamic):
    def fn(x, bias):
        return (
            (x + bias).relu(),
            torch.cat([x, -x], 1),
            F.pad(x, (1, 1, 1, 1)),
            F.pad(x, (1, 1, 1, 1), "reflect"),
            F.pad(x, (1, 1, 1, 1), "replicate"),
            F.pixel_shuffle(x, 2),
            x.roll(1, 3),
            x.contiguous(),
        )

    def inputs():
        return noise(2, 4, 5, 6).contiguous(memory_format=torch.channels_last), noise(4, 1, 1)

    assert_fused(fn, inputs, dynamic=dynamic)


@pytest.mark.parametrize("shape", [(0, 4), (3, 0), (1, 1)], ids=str)
def test_empty_and_unit_tensors(shape):
    def fn(x):
        return x * 2, x.roll(1, 0), x.flip(1), F.pad(x, (1, 2)), torch.cat([x, x]), x.repeat(2, 2)

    assert_fused(fn, lambda: (noise(*shape),))


def test_bits_are_reinterpreted_after_rounding():
    assert_fused(lambda x: (x * 3).view(torch.int16) & 255, lambda: (noise(40).bfloat16(),))


def test_a_computed_extent_of_one_broadcasts():
    def fn(x, w):
        return x * mm(w[2:], w.t())[:, :1]

    assert_agrees(fn, lambda: (noise(5, 7), noise(3, 4)), dynamic=True)


@static_and_dynamic
def test_gradient_of_a_wide_replication_pad(dynamic):
    def fn(x):
        return F.pad(x, (40, x.shape[0]), "replicate")

    assert_fused(fn, SHAPES[0], dynamic=dynamic, gradients=True)
