import inspect
import logging

import driver
import emulator
import pytest
import torch
from agreement import mm, noise
from fusions import define
from torch import nn
from torch._dynamo.testing import CompileCounter

import frit
from frit.pytorch.explaining import recorder


def test_a_fused_function_is_one_kernel():
    report = frit.explain(lambda x: (x.sin() + 1).t(), noise(8, 32))
    assert len(report.kernels) == 1
    assert (report.fallbacks, report.copies, report.cuts) == ([], [], [])
    assert report.intermediate_bytes == 0


def test_reports_merge_across_operators_and_graph_breaks():
    def fn(x):
        y = mm(x.sin(), x)
        torch._dynamo.graph_break()
        return y.median(0).values + 1

    report = frit.explain(fn, noise(8, 8))
    assert [kernel.name for kernel in report.kernels] == ["region0.kernel0", "region1.kernel0"]
    assert [remark.name for remark in report.fallbacks] == [
        "frit_tests.mm.default",
        "aten.median.dim",
    ]
    assert all(remark.reason for remark in report.fallbacks)
    assert [remark.bytes for remark in report.fallbacks] == [256, 8 * (4 + 8)]
    assert [cut.bytes for cut in report.cuts] == [report.intermediate_bytes] == [256]
    assert "frit_tests.mm.default" in str(report)


@pytest.mark.parametrize("requires_grad", [False, True])
def test_an_update_is_reported_but_not_made(requires_grad):
    x = noise(4, 4).requires_grad_(requires_grad) * 1
    report = frit.explain(lambda x: x.mul_(2) + 1, x)
    # Autograd must see the update of a tensor that it tracks, so PyTorch makes that one.
    by_pytorch = [(copy.name, copy.bytes) for copy in report.copies if "PyTorch" in copy.reason]
    assert by_pytorch == ([("aten.copy_.default", 64)] if requires_grad else [])
    assert report.fallbacks == []
    assert torch.equal(x, noise(4, 4))


def test_a_modules_buffers_and_the_generator_are_left_as_they_were():
    model = torch.nn.Sequential(torch.nn.BatchNorm1d(4), torch.nn.Dropout())
    x = noise(8, 4)

    def state():
        return [(b.clone(), b._version) for b in model.buffers()], torch.get_rng_state()

    before = state()
    assert frit.explain(model, x).fallbacks == []
    torch.testing.assert_close(state(), before, rtol=0, atol=0)


def decided_by_its_values(x):
    y = (x.sin() + torch.ones_like(x.t())).softmax(1)
    return y * 2 if y.sum().round() == len(x) else y @ y


@pytest.mark.cuda
@pytest.mark.parametrize("has_llvm", [True, False])
def test_cpu_tensors_are_explained_for_a_gpu_that_is_not_there(has_llvm, monkeypatch):
    def refuse(_inputs):
        raise frit.Unsupported("this build of Frit has no LLVM")

    if not has_llvm:
        monkeypatch.setattr(recorder, "launcher", lambda _fusion: refuse)
    report = frit.explain(decided_by_its_values, noise(8, 8), target="cuda:sm_100")
    assert (report.target, report.fallbacks) == ("cuda:sm_100", [])
    assert {kernel.name.partition(".")[0] for kernel in report.kernels} == {"region0", "region1"}
    assert all(".target sm_100" in kernel.ptx for kernel in report.kernels)
    assert not driver.is_emulated() or emulator.launches() == []


@pytest.mark.cuda
def test_a_product_is_explained_as_it_would_run_on_the_gpu():
    report = frit.explain(lambda x: (x @ x).relu(), noise(8, 8), target="cuda:sm_90")
    assert [remark.name for remark in report.fallbacks] == ["aten.mm.default"]
    assert [kernel.scheduler for kernel in report.kernels] == ["pointwise"]


def test_the_callers_compiled_function_is_not_disturbed():
    def fn(x):
        return x + 1

    counter = CompileCounter()
    compiled = torch.compile(fn, backend=counter)
    with torch._dynamo.config.patch(recompile_limit=2):
        compiled(noise(2))
        for length in (3, 4, 5):
            assert len(frit.explain(fn, noise(length)).kernels) == 1
        compiled(noise(2))
        assert counter.frame_count == 1
        compiled(noise(6))
        assert counter.frame_count == 2


def test_keyword_arguments_reach_the_function():
    def fn(x, *, shift=None, scans=False):
        return (x + shift).logcumsumexp(-1) if scans else x.sin()

    report = frit.explain(fn, noise(8), shift=noise(8), scans=True)
    assert [remark.name for remark in report.fallbacks] == ["aten.logcumsumexp.default"]
    assert "shift" in [tensor.label for tensor in report.tensors]


class Layer(nn.Module):
    def __init__(self, hidden=32, breaks=False):
        super().__init__()
        self.breaks = breaks
        self.norm = nn.LayerNorm(16)
        self.mlp = nn.Sequential(nn.Linear(16, hidden), nn.GELU(), nn.Linear(hidden, 16))

    def forward(self, x):
        y = self.norm(x).logcumsumexp(-1)
        if self.breaks:
            torch._dynamo.graph_break()
        return x + self.mlp(y)


class Stack(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.head = nn.Linear(16, 4)
        self.requires_grad_(False)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return self.head(x)


def section(report, heading):
    """The lines under a heading of the report's text, with single spaces."""
    (found,) = (x for x in str(report).split("\n\n") if x.startswith(heading))
    return [" ".join(line.split()) for line in found.splitlines()[1:]]


def has_row(rows, text):
    return any(f" {text} " in f" {row} " for row in rows)


@pytest.mark.parametrize("breaks", [False, True])
def test_a_large_report_is_one_screen_with_equal_layers_grouped(breaks):
    report = frit.explain(Stack(*(Layer(breaks=breaks) for _ in range(6))), noise(8, 16))
    assert len(str(report).splitlines()) < 30
    rows = section(report, "Where the time goes")
    for module in "layers.* x 6", "layers.*.mlp x 6", "layers.*.norm x 6":
        assert has_row(rows, module), rows
    assert section(report, "Left to PyTorch")[1:] == [
        "aten.logcumsumexp.default x 6 layers.* Frit has no lowering for this operator"
    ]
    assert len(report.graph_breaks) == breaks
    assert all(step.seconds > 0 for step in report.steps)

    assert "table()" in str(report)
    assert all(f"\n{kernel.name}:" in report.table() for kernel in report.kernels)
    assert report.table("layers.4").count("normalization scheduler") == 1
    with pytest.raises(frit.BadValueError, match=r"no step belongs to the module 'layers\.6'"):
        report.table("layers.6")


def test_layers_of_other_sizes_are_not_grouped():
    model = Stack(Layer(), Layer(64), Layer(), Layer())
    rows = section(frit.explain(model, noise(8, 16), target="cpu"), "Ranked by bytes moved")
    assert has_row(rows, "layers.{0,2-3} x 3")
    assert has_row(rows, "layers.1")


def test_the_ranking_follows_the_times_and_parents_include_their_children():
    report = frit.explain(Stack(Layer(), Layer()), noise(8, 16))
    for step in report.steps:
        step.seconds = 0.001 * (step.kind == "fallback")
    report.steps[-1].seconds = 0.006
    head, layers = section(report, "Where the time goes (8.00 ms")[1:3]
    assert head.startswith("75% 6.00 ms")
    assert has_row([head], "1 head")
    assert layers.startswith("25% 2.00 ms")
    assert has_row([layers], "layers.* x 2 aten.logcumsumexp (PyTorch)")


def test_a_report_that_ran_nothing_says_so_and_a_small_one_has_its_table():
    x = noise(8, 32)
    report = define(lambda ops, x: ops.sum(ops.segment_set(-x), [1]), x).explain([x])
    assert [step.seconds for step in report.steps] == [None, None]
    assert section(report, "Ranked by bytes moved (not timed)")[1:] == [
        "66% 2 KiB 1 pointwise_neg",
        "34% 1 KiB 1 reduction_sum",
    ]
    assert str(report).endswith(report.table().partition("\n")[2])


def test_timing_does_not_repeat_an_update_or_a_side_effect_or_change_random_numbers():
    seen = []

    def fn(total):
        total.add_(1)
        seen.append((total * 1, torch.rand(4)))

    torch.manual_seed(0)
    frit.explain(fn, torch.zeros(4))
    torch.compile(fn, backend="frit")(torch.zeros(4))
    explained, called = seen
    torch.testing.assert_close(explained, called, rtol=0, atol=0)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.LSTM(8, 8)

    def forward(self, x):
        return self.rnn(x)[0]


def test_a_graph_break_has_its_reason_and_its_line_every_time(capfd):
    log = logging.getLogger("torch._dynamo.symbolic_convert.__graph_breaks")
    level = log.level
    for _ in range(2):
        report = frit.explain(Recurrent(), noise(3, 8))
        (found,) = report.graph_breaks
        assert "LSTM" in found.reason
        assert (found.file, found.line) == (__file__, inspect.getsourcelines(Recurrent)[1] + 6)
        assert section(report, "Graph breaks") == [
            f"{__file__}:{found.line}: return self.rnn(x)[0]",
            found.reason,
        ]
    assert (log.level, log.filters) == (level, [])
    assert "Graph break" not in capfd.readouterr().err


def compiled_in_place(model, **settings):
    model.compile(**settings)
    return model


@pytest.mark.parametrize(
    "compile",
    [
        torch.compile,
        compiled_in_place,
        lambda model, **settings: torch.compile(lambda x: model(x * 2), **settings),
    ],
)
def test_the_options_of_a_compiled_model_apply(compile):
    def batch_norms(**settings):
        model = nn.Sequential(nn.Conv2d(4, 4, 3), nn.BatchNorm2d(4)).eval()
        with torch.no_grad():
            report = frit.explain(compile(model, **settings), noise(1, 4, 8, 8))
        assert report.kernels
        return [x.label for x in report.tensors if x.label.endswith("1.running_var")]

    assert batch_norms(backend="frit")
    assert not batch_norms(backend="frit", options={"freezing": True})
    assert batch_norms(backend="eager", options={"freezing": True})


def test_the_options_of_a_compiled_method_apply():
    class Halves(nn.Module):
        @torch.compile(backend="frit", options={"emulate_precision_casts": True})
        def rounded(self, x):
            return self.wide(x)

        def wide(self, x):
            return x.sin().cos().exp()

    def casts(method):
        (step,) = frit.explain(method, noise(8).bfloat16()).steps
        return sum(op.dtype == "bfloat16" for op in step.operators)

    assert casts(Halves().rounded) > casts(Halves().wide)
