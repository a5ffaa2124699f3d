"""`frit.export` writes a module to a file, which `frit.load` runs as eager PyTorch would."""

import collections
import dataclasses
import json
import subprocess
import sys
import threading

import numpy as np
import pytest
import safetensors
import torch
import torch.nn.functional as F
import transformers
from agreement import mm, noise, table
from torch import nn
from torch.export import Dim

import frit


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args, **kwargs):
        return self.function(*args, **kwargs)


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.ones(6, 3))
        self.register_buffer("filled", torch.tensor(0))

    def forward(self, x):
        self.rows.index_copy_(0, self.filled + torch.arange(x.shape[0]), x)
        self.filled += x.shape[0]
        return self.rows.sum(0)


@pytest.fixture
def path(tmp_path):
    torch.manual_seed(0)
    with torch.no_grad():
        yield tmp_path / "model.frit"


def exported(model, args, path, **options):
    frit.export(model, args, path, **options)
    return frit.load(path)


def assert_same(loaded, model, *args, **kwargs):
    torch.testing.assert_close(
        loaded(*args, **kwargs), model(*args, **kwargs), rtol=1e-4, atol=1e-4
    )


def test_an_encoder_takes_keywords_and_any_batch_and_length(path):
    config = transformers.BertConfig(
        vocab_size=50, hidden_size=32, intermediate_size=48, num_attention_heads=2,
        num_hidden_layers=1, max_position_embeddings=40,
    )  # fmt: skip
    model, sizes = transformers.BertModel(config).eval(), {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}

    def inputs(*shape):
        mask = (torch.arange(shape[1]) < shape[1] - torch.arange(shape[0])[:, None]).long()
        return torch.randint(50, shape), {"attention_mask": mask}

    tokens, keywords = inputs(3, 7)
    loaded = exported(model, (tokens,), path, kwargs=keywords, dynamic_shapes=[sizes, sizes])
    for shape in ((3, 7), (1, 1), (2, 40)):
        tokens, keywords = inputs(*shape)
        ours, eager = loaded(input_ids=tokens, **keywords), model(tokens, **keywords)
        torch.testing.assert_close(dict(ours), dict(eager), rtol=1e-4, atol=1e-4)
        assert ours[0] is ours.last_hidden_state is ours["last_hidden_state"]
    tokens, keywords = inputs(2, 41)
    with pytest.raises(frit.Error, match=r"exported for inputs with input_ids.shape\[1\] <= 40"):
        loaded(tokens, **keywords)


def test_sizes_that_tracing_took_to_be_equal_must_be(path):
    size = Dim("size")
    scale = Function(lambda x, y: x.sum() / y.shape[0])
    loaded = exported(scale, (noise(4), noise(4)), path, dynamic_shapes=(({0: size}, {0: size}),))
    assert_same(loaded, scale, noise(7), noise(7))
    with pytest.raises(frit.Error, match=r"args_1.shape\[0\] == args_0.shape\[0\]"):
        loaded(noise(7), noise(5))


def test_a_network_of_convolutions_runs_with_no_pytorch(path):
    layers = [nn.Conv2d(3, 32, 3, 2), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3)]
    model = nn.Sequential(*layers, nn.MaxPool2d(2), nn.Upsample(scale_factor=2)).eval()
    frit.export(model, (noise(2, 3, 30, 30),), path, dynamic_shapes=[{0: Dim("batch")}])
    x = noise(3, 3, 30, 30)
    np.savez(path.with_suffix(".npz"), x=x, expected=model(x))
    program = f"""
import sys
sys.modules["torch"] = None
import frit, numpy as np
case = np.load({str(path.with_suffix(".npz"))!r})
np.testing.assert_allclose(frit.load({str(path)!r})(case["x"]), case["expected"], atol=1e-4)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


PROGRAMS = {
    "views of inputs": lambda x, y: (x, x[1:].T, y.diagonal(), (x + y)[::2]),
    "one result twice": lambda x, y: (z := x * y, z),
    "literals": lambda x, y: x * torch.tensor([1.0, 2, 3, 4, 5, 6]) + torch.full_like(y, 2),
    "halves": lambda x, y: (x.bfloat16() @ y.bfloat16().T).float(),
    "indexing": lambda x, y: x[y.argmax(0)].cumsum(0).scatter_add(1, (y > 0).long(), y),
    "attention": lambda x, y: F.scaled_dot_product_attention(*[x[None, None]] * 3, is_causal=True),
    "autocast": lambda x, y: torch.autocast("cpu")(torch.mm)(x, y.T),
    "an unused input": lambda x, y: torch.var_mean(x, 1),
    "a large as_strided": lambda x, y: (x + y).as_strided([100, 100], [0, 0]) + 1,
}


@table(PROGRAMS)
def test_a_program_gives_eagers_results(case, path):
    x = noise(4, 6)
    assert_same(exported(Function(case), (x, x), path), case, noise(4, 6), noise(4, 6, seed=1))


def test_arguments_and_results_keep_their_structure(path):
    pair = collections.namedtuple("Pair", "low high")

    @dataclasses.dataclass
    class Scores:
        best: torch.Tensor
        worst: torch.Tensor | None = None

    torch.export.register_dataclass(Scores, serialized_type_name="tests.Scores")

    class Module(nn.Module):
        def forward(self, batch, mode, *, scale):
            x, (y, z) = batch["x"], batch["rest"]
            return {"pair": pair(x * scale, [y + z, None]), 3: Scores(x.amax()), "mode": mode}

    batch = {"x": noise(3), "rest": [noise(2), noise(2, seed=1)]}
    loaded = exported(Module(), (batch, "fast"), path, kwargs={"scale": 2.5})
    ours = loaded(dict(reversed(batch.items())), "fast", scale=2.5)
    eager = Module()(batch, "fast", scale=2.5)
    assert ours["mode"] == "fast"
    torch.testing.assert_close(ours["pair"].high, eager["pair"].high)
    torch.testing.assert_close(ours[3].best, eager[3].best)
    for changes, message in [
        ({"mode": "slow"}, "mode is 'slow', but the model was exported for 'fast' alone"),
        ({"scale": 3.0}, "scale is 3.0, but"),
        ({"batch": {"x": noise(3)}}, r"batch must be a dict with the keys \['x', 'rest'\]"),
        ({"batch": {**batch, "rest": [noise(2)]}}, r"batch\['rest'\] must be a sequence of 2"),
        ({"batch": {**batch, "x": [1.0, 2.0, 3.0]}}, r"batch\['x'\] is a list; pass an array"),
    ]:
        with pytest.raises(frit.Error, match=message):
            loaded(**{"batch": batch, "mode": "fast", "scale": 2.5, **changes})
    # The module may have another default than the example's value.
    with pytest.raises(frit.Error, match=r"missing a required .*argument: 'scale'"):
        loaded(batch, "fast")


def test_explain_passes_on_an_argument_called_target(path):
    loss = Function(lambda x, target: x - target)
    loaded = exported(loss, (noise(3),), path, kwargs={"target": noise(3)})
    assert len(loaded.explain(noise(3), target=noise(3)).kernels) == 1


def test_an_integer_may_vary(path):
    def head(x, count):
        return x[:count] * count

    shapes = ((None, Dim.DYNAMIC),)
    loaded = exported(Function(head), (noise(9), 4), path, dynamic_shapes=shapes)
    for count in (4, 7):
        assert_same(loaded, head, noise(9), count)


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_size_that_took_another_branch_is_refused(is_saved, path):
    branch = Function(lambda x: x + 1 if x.shape[0] % 3 == 0 else x - 1)
    program = torch.export.export(branch, (noise(6),), dynamic_shapes=(({0: Dim.AUTO},),))
    if is_saved:
        torch.export.save(program, path.with_suffix(".pt2"))
        program = torch.export.load(path.with_suffix(".pt2"))
    loaded = exported(program, None, path)
    assert_same(loaded, branch, noise(9))
    with pytest.raises(frit.Error, match="exported for inputs with"):
        loaded(noise(7))


def test_extents_may_derive_from_a_size_that_no_input_has(path):
    def pairs(x, y):
        return x.view(-1, 2).sum(1) + y[1:]

    n = Dim("n")
    shapes = (({0: 2 * n}, {0: n + 1}),)
    loaded = exported(Function(pairs), (noise(8), noise(5)), path, dynamic_shapes=shapes)
    for count in (4, 9):
        assert_same(loaded, pairs, noise(2 * count), noise(count + 1))
    for lengths in ((9, 5), (8, 6)):
        with pytest.raises(frit.Error):
            loaded(*map(noise, lengths))


# Each has the extents of 0 and 1 that it must refuse.
SMALL_EXTENTS = {
    "nothing special": (lambda x: x.softmax(0), ()),
    "halves": (lambda x: (x.bfloat16()[:, None] * 1.1 + 0.3).sin().sum(1), ()),
    "a branch": (lambda x: x * 2 if x.shape[0] == 1 else x * 3, (1,)),
    "squeeze": (lambda x: x.squeeze() * 2, (1,)),
    "unfold": (lambda x: x.unfold(0, 2, 1).sum(0), (0, 1)),
    "narrow": (lambda x: x.narrow(0, 0, 2) * 2, (0, 1)),
    "reflection": (lambda x: F.pad(x[None], (1, 1), mode="reflect"), (0, 1)),
    "a maximum": (lambda x: x.amax(0), (0,)),
}


@table(SMALL_EXTENTS)
def test_an_extent_of_0_or_1_gives_eagers_result_or_an_error(case, path):
    function, refused = case
    loaded = exported(Function(function), (noise(6),), path, dynamic_shapes=(({0: Dim.AUTO},),))
    for extent in (0, 1, 5):
        x = noise(extent, seed=1)
        if extent in refused:
            with pytest.raises(frit.Error):
                loaded(x)
        else:
            torch.testing.assert_close(loaded(x), function(x), rtol=0.02, atol=0.02)


def test_a_branch_on_two_extents_of_1_is_refused(path):
    branch = Function(lambda x: x * 2 if x.numel() == 1 else x * 3)
    shapes = (({0: Dim.AUTO, 1: Dim.AUTO},),)
    loaded = exported(branch, (noise(3, 4),), path, dynamic_shapes=shapes)
    assert_same(loaded, branch, noise(1, 4))
    with pytest.raises(frit.Error, match=r"shape\[.\] != 1 or .*shape\[.\] != 1"):
        loaded(noise(1, 1))


def test_exporting_leaves_the_module_and_the_generator_as_they_were(path):
    class Counter(Accumulator):
        def __init__(self):
            super().__init__()
            self.calls = 0

        def forward(self, x):
            self.calls += 1
            self.filled = self.filled + 0
            return super().forward(x) + torch.rand(3)

    model, x, generator = Counter(), noise(2, 3), torch.get_rng_state()
    loaded = exported(model, (x,), path, dynamic_shapes=[{0: Dim.DYNAMIC}])
    torch.testing.assert_close(model.state_dict(), Counter().state_dict())
    assert model.calls == 0
    assert torch.equal(torch.get_rng_state(), generator)
    assert loaded(x[:1]).shape == (3,)


def write_through_reshape(x):
    y = x * 2
    y.reshape(-1).add_(1)
    return y


def write_through_contiguous(x):
    x.contiguous().add_(1)
    return x * 2


BY_LAYOUT = {
    "reshape": write_through_reshape,
    "contiguous": write_through_contiguous,
    "as_strided": lambda x: (x * 2).as_strided([2, 2], [1, 2]),
}


@pytest.mark.parametrize("is_transposed", [False, True])
@table(BY_LAYOUT)
def test_a_layout_that_would_change_the_results_is_refused(case, is_transposed, path):
    def example(transposed):
        return noise(3, 2).T if transposed else noise(2, 3)

    loaded = exported(Function(case), (example(is_transposed),), path)
    torch.testing.assert_close(loaded(example(is_transposed)), case(example(is_transposed)))
    with pytest.raises(frit.Error, match="depend on the layout of args_0"):
        loaded(example(not is_transposed))


def test_any_other_model_takes_any_layout(path):
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(inplace=True), nn.Flatten())
    loaded = exported(model, (noise(2, 3, 5, 5),), path)
    assert_same(loaded, model, noise(2, 5, 10, 3).movedim(-1, 1)[..., ::2])


def test_an_updated_input_may_share_no_element_with_another(path):
    def add(x, y):
        return x.add_(1) + y

    loaded = exported(Function(add), (noise(2), noise(2)), path)
    shared = torch.zeros(4)
    assert loaded(shared[:2], shared[2:]).tolist() == [1, 1]
    with pytest.raises(frit.Error, match="updates args_0, which shares memory with args_1"):
        loaded(shared[:2], shared[1:3])


@table({"negated": (1, torch._neg_view), "conjugated": (1 + 2j, torch.conj)})
def test_a_lazy_view_of_a_weight_is_not_tied_to_it(case, path):
    factor, lazy = case
    model = Function(lambda x: x * model.lazy + model.plain)
    model.register_buffer("plain", noise(2) * factor)
    model.register_buffer("lazy", lazy(model.plain))
    assert_same(exported(model, (noise(2),), path), model, noise(2, seed=1))


@pytest.mark.parametrize("is_functional", [False, True])
def test_state_lasts_between_calls_until_it_is_reset(is_functional, path):
    model = Accumulator()
    program = torch.export.export(model, (noise(2, 3),), dynamic_shapes=[{0: Dim.DYNAMIC}])
    frit.export(program.run_decompositions({}) if is_functional else program, path=path)
    loaded, stored = frit.load(path), path.read_bytes()
    for rows in (2, 1, 3):
        loaded.explain(noise(rows, 3))
        assert_same(loaded, model, noise(rows, 3, seed=rows))
    with pytest.raises(frit.BadIndexError):
        loaded(noise(2, 3))
    loaded.reset()
    assert_same(loaded, Accumulator(), noise(2, 3))
    assert path.read_bytes() == stored


def test_threads_take_turns_at_the_state(path):
    loaded = exported(Accumulator(), (noise(1, 3),), path)
    threads = [threading.Thread(target=loaded, args=[np.full((1, 3), 2, "f")]) for _ in range(5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert loaded(np.full((1, 3), 2, "f")).tolist() == [12, 12, 12]


def test_an_input_is_updated_in_place(path):
    loaded = exported(Function(lambda x: x.mul_(2).sum()), (noise(5),), path)
    x = np.ones(5, "f")
    assert loaded(x) == 10
    assert x.tolist() == [2] * 5
    x.flags.writeable = False
    with pytest.raises(frit.Error, match="read-only"):
        loaded(x)


def test_an_assertion_about_values_is_kept(path):
    def root(x):
        torch._assert_async((x >= 0).all(), "x is negative")
        return x.sqrt()

    loaded = exported(Function(root), (torch.ones(3),), path)
    assert_same(loaded, root, torch.ones(3))
    with pytest.raises(frit.Error, match="x is negative"):
        loaded(-torch.ones(3))


def test_random_numbers_differ_between_calls(path):
    loaded, x = exported(nn.Dropout(), (noise(500),), path), torch.ones(500)
    first, second = loaded(x), loaded(x)
    assert set(first.tolist()) == {0, 2}
    assert not torch.equal(first, second)


def test_a_saved_exported_program_is_taken(path):
    model = nn.Sequential(nn.Linear(6, 16), nn.GELU())
    program = torch.export.export(model, (noise(4, 6),), dynamic_shapes=[{0: Dim("n", max=9)}])
    torch.export.save(program, path.with_suffix(".pt2"))
    frit.export(torch.export.load(path.with_suffix(".pt2")), path=path)
    assert_same(frit.load(path), model, noise(9, 6))
    with pytest.raises(frit.Error, match="<= 9"):
        frit.load(path)(noise(10, 6))


def test_torchaos_weights_stay_quantised(path):
    quantization = pytest.importorskip("torchao.quantization")
    model = nn.Sequential(nn.Linear(256, 256, bias=False))
    quantization.quantize_(model, quantization.Int8WeightOnlyConfig())
    assert_same(exported(model, (noise(2, 256),), path), model, noise(2, 256, seed=1))
    assert path.stat().st_size < 1.2 * 256 * 256


@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex128, torch.float8_e4m3fn], ids=str)
def test_other_tools_can_read_a_weight_of_any_dtype(dtype, path):
    model = Function(lambda rows: model.weight.index_select(0, rows).to(torch.complex128))
    model.register_buffer("weight", (noise(4, 3) * (1j if dtype.is_complex else 1)).to(dtype))
    assert_same(exported(model, (torch.tensor([1, 2]),), path), model, torch.tensor([3, 0]))
    with safetensors.safe_open(path, "pt") as file:
        stored = file.get_tensor("weight")
    assert torch.equal(stored.flatten(1).view(torch.uint8), model.weight.view(torch.uint8))


def test_the_file_is_safetensors_with_each_weight_once_and_aligned(path):
    model = nn.Sequential(nn.Embedding(33, 16), nn.LayerNorm(16), nn.Linear(16, 33))
    model[2].weight, model[2].unused = model[0].weight, nn.Parameter(noise(7))
    loaded = exported(model, (torch.tensor([1, 2]),), path)
    assert_same(loaded, model, torch.tensor([32, 0]))
    with safetensors.safe_open(path, "pt") as file:
        assert sorted(file.keys()) == ["0.weight", "1.bias", "1.weight", "2.bias"]
        assert torch.equal(file.get_tensor("0.weight"), model[0].weight)
    length = int.from_bytes(path.read_bytes()[:8], "little")
    header = json.loads(path.read_bytes()[8 : 8 + length])
    assert (8 + length + header["1.bias"]["data_offsets"][0]) % 64 == 0
    assert "0.weight" in {x.label for x in loaded.explain(torch.tensor([1, 2])).tensors}


REFUSED = {
    "an operator": (lambda x: x.median() + mm(x, x), r"(?s)aten.median.*frit_tests.mm.*custom"),
    "a size from data": (lambda x: x[x > 0] * 2, "aten.index"),
    "a transform": (lambda x: torch.fft.fft(x).abs(), "_fft_"),
    "a dtype": (
        lambda x: x.to(torch.float8_e5m2fnuz).float(),
        "no dtype for torch.float8_e5m2fnuz",
    ),
}


@table(REFUSED)
def test_what_only_pytorch_runs_is_refused_by_name_and_the_old_file_stays(case, path):
    function, message = case
    path.write_bytes(b"earlier")
    with pytest.raises(frit.Unsupported, match=message):
        frit.export(Function(function), (noise(3, 3),), path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == b"earlier"


def test_exporting_over_a_loaded_file_leaves_that_model_as_it_was(path):
    first, second, x = nn.Linear(3, 4), nn.Linear(3, 4), noise(2, 3)
    loaded = exported(first, (x,), path)
    assert_same(exported(second, (x,), path), second, x)
    assert_same(loaded, first, x)


def test_bad_arguments_are_named(path):
    with pytest.raises(frit.BadTypeError, match="there is no path"):
        frit.export(nn.ReLU(), (noise(2),))
    with pytest.raises(frit.BadTypeError, match=r"pass an nn\.Module"):
        frit.export(torch.relu, (noise(2),), path)
    with pytest.raises(FileNotFoundError):
        frit.export(nn.ReLU(), (noise(2),), path / "nowhere")
