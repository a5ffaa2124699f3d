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
    ours, eager = loaded(dict(reversed(batch.items()))), Module()(batch, "fast", scale=2.5)
    assert ours["mode"] == "fast"
    torch.testing.assert_close(ours["pair"].high, eager["pair"].high)
    torch.testing.assert_close(ours[3].best, eager[3].best)
    for args, kwargs, message in [
        ((batch, "slow"), {}, "mode is 'slow', but the model was exported for 'fast' alone"),
        ((batch,), {"scale": 3.0}, "scale is 3.0, but"),
        (({"x": noise(3)},), {}, r"batch must be a dict with the keys \['x', 'rest'\]"),
        (({**batch, "rest": [noise(2)]},), {}, r"batch\['rest'\] must be a sequence of 2"),
        (({**batch, "x": [1.0, 2.0, 3.0]},), {}, r"batch\['x'\] is a list; pass an array"),
        ((), {}, "missing a required argument: 'batch'"),
    ]:
        with pytest.raises(frit.Error, match=message):
            loaded(*args, **kwargs)


def test_an_integer_may_vary(path):
    def head(x, count):
        return x[:count] * count

    shapes = ((None, Dim.DYNAMIC),)
    loaded = exported(Function(head), (noise(9), 4), path, dynamic_shapes=shapes)
    for count in (4, 7):
        assert_same(loaded, head, noise(9), count)


def test_a_size_that_took_another_branch_is_refused(path):
    def branch(x):
        return x + 1 if x.shape[0] % 3 == 0 else x - 1

    loaded = exported(Function(branch), (noise(6),), path, dynamic_shapes=(({0: Dim.AUTO},),))
    assert_same(loaded, branch, noise(9))
    with pytest.raises(frit.Error, match="exported for inputs with"):
        loaded(noise(7))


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
    "an operator": (lambda x: x.sort().values + mm(x, x), r"(?s)aten.sort.*frit_tests.mm.*custom"),
    "a size from data": (lambda x: x[x > 0] * 2, "aten.index"),
    "a dtype": (lambda x: torch.fft.fft(x).abs(), "_fft_"),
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
