"""The steps of a report, and the page that draws them."""

import random
import re
from html.parser import HTMLParser
from itertools import combinations
from xml.etree.ElementTree import TreeBuilder

import pytest
import torch
from agreement import mm, noise
from fusions import define

import frit
from frit.report.picture.layout import Box, arrange

X = noise(8, 32)


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()
        self.handle_endtag, self.handle_data = self.tree.end, self.tree.data

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, dict(attributes))
        if tag == "meta":
            self.tree.end(tag)


def parsed(html):
    parser = Parser()
    parser.feed(html.strip().replace("<!DOCTYPE html>\n", ""))
    return parser.tree.close()


def find(root, kind):
    return [x for x in root.iter() if f"frit-{kind}" in x.get("class", "").split()]


def text(element):
    return "".join(element.itertext())


def boxes(root):
    """The first line of each box."""
    return [text(box.find("text")).strip() for box in find(root, "box")]


def two_kernels(ops, x):
    _unused = ops.sin(x)
    return ops.sum(ops.segment_set(ops.sigmoid(x) * 2), [1])


def flow_of(report):
    """Each step, with the labels of the tensors whose memory it reads and writes."""
    tensors = {tensor.name: tensor for tensor in report.tensors}

    def label(name):
        return label(tensors[name].view_of) if tensors[name].view_of else tensors[name].label

    return [
        (step.name, sorted(map(label, step.inputs)), sorted(map(label, step.outputs)))
        for step in report.steps
    ]


def test_steps_have_the_operators_and_the_names_of_the_definition():
    fd = define(two_kernels, X)
    report = fd.explain([X])
    assert flow_of(report) == [("kernel0", ["T0"], ["T3"]), ("kernel1", ["T3"], ["T5"])]
    first, second = report.steps
    calls = list(dict.fromkeys((op.result, op.name) for op in first.operators))
    assert calls == [("T2", "sigmoid"), ("T3", "mul")]
    assert all(f"{result} = fd.ops.{name}(" in repr(fd) for result, name in calls)
    reduce = second.operators[0]
    assert (reduce.primitive, reduce.operands, reduce.shape) == ("reduce", [0], [8, 1])
    assert [(x.name, x.role, x.dtype, x.shape, x.bytes) for x in report.tensors] == [
        ("in0", "input", "float32", [8, 32], 1024),
        ("out0", "output", "float32", [8], 32),
        ("tmp0", "intermediate", "float32", [8, 32], 1024),
    ]


def test_operators_keep_their_names_when_the_compiler_splits_or_moves_them():
    x = noise(1 << 20)
    steps = define(lambda ops, x: ops.sum(x, [0]), x).explain([x]).steps
    reductions = [[op.result for op in s.operators if op.primitive == "reduce"] for s in steps]
    assert reductions == [["T1"], ["T1"]]

    x = noise(6, 4)
    (step,) = define(lambda ops, x: ops.exp(ops.reshape(-x, [4, 6])), x).explain([x]).steps
    assert [(op.result, op.name) for op in step.operators] == [("T1", "neg"), ("T3", "exp")]


def test_a_page_shows_each_kernel_and_each_cut(tmp_path):
    report = define(two_kernels, X).explain([X])
    html = report.to_html(tmp_path / "plan.html")
    assert (tmp_path / "plan.html").read_text("utf-8") == html
    page = parsed(html)
    first, second = cards = find(page, "card")
    assert boxes(first) == ["T0", "sigmoid T2", "mul T3", "T3"]
    assert boxes(second) == ["T3 from 1", "sum T5", "T5"]
    for card, kernel in zip(cards, report.kernels, strict=True):
        assert text(card.find(".//pre")) == kernel.source
        assert len(find(card, "loop")) == len(kernel.loops) > 0
    (overview,) = find(page, "overview")
    assert boxes(overview)[1:4] == ["1 pointwise_sigmoid_mul", "1 KiB (a)", "2 reduction_sum"]
    assert report.cuts[0].reason in text(overview)
    assert report.cuts[0].reason in text(first)


def test_a_page_loads_nothing_and_a_notebooks_pictures_keep_to_themselves():
    report = define(two_kernels, X).explain([X])
    first, second, page = map(
        parsed, [report._repr_html_(), report._repr_html_(), report.to_html()]
    )
    ids = [[x.get("id") for x in root.iter() if x.get("id")] for root in (first, second, page)]
    assert len({*ids[0], *ids[1]}) == 4
    assert {x.get("href") for x in page.iter() if x.get("href")} == {f"#{id}" for id in ids[2]}
    assert not [x for x in page.iter() if x.tag in ("script", "link") or x.get("src")]

    rules = re.sub(r"/\*.*?\*/|@media.*?{|:is\(.*?\)", "", text(first.find("style")))
    selectors = [x.strip() for group in re.findall(r"([^{}]+){", rules) for x in group.split(",")]
    assert len(selectors) > 20
    assert all(selector.startswith(".frit-report") for selector in selectors)
    assert "url(" not in rules


class Block(torch.nn.Module):
    def __init__(self, name):
        super().__init__()
        self.name = name
        self.add_module(name, torch.nn.LayerNorm(8))

    def forward(self, tokens, total):
        y = mm(getattr(self, self.name)(tokens), tokens)
        torch._dynamo.graph_break()
        total += y.median(0).indices * y.t().sum(1)


def test_tensors_are_followed_through_pytorch_and_graph_breaks_and_names_are_escaped():
    name = '<img src="x">&amp;'
    with torch.no_grad():
        report = frit.explain(Block(name), noise(8, 8), noise(8))
    norm = report.steps[0].operators[0]
    assert (norm.name, norm.module) == ("native_layer_norm", name)
    assert flow_of(report) == [
        ("region0.kernel0", [f"{name}.bias", f"{name}.weight", "tokens"], ["getitem"]),
        ("frit_tests.mm.default", ["getitem", "tokens"], ["mm"]),
        ("aten.median.dim", ["mm"], ["median[0]", "median[1]"]),
        ("region1.kernel0", ["median[1]", "mm", "total"], ["total"]),
    ]
    page = parsed(report.to_html())
    assert page.find(".//img") is None
    assert f"{name}.weight" in boxes(page)
    fallbacks = [card for card in find(page, "card") if "runs in PyTorch" in text(card)]
    for card, remark in zip(fallbacks, report.fallbacks, strict=True):
        assert remark.reason in text(card)


def test_equal_layers_are_drawn_once_and_stay_connected():
    def layer():
        return torch.nn.Sequential(
            torch.nn.Linear(32, 32), torch.nn.GELU(), torch.nn.Linear(32, 32)
        )

    model = torch.nn.Sequential(*(layer() for _ in range(6)))
    with torch.no_grad():
        report = frit.explain(model, X)
    assert len(report.steps) == 12
    page = parsed(report.to_html())
    cards = find(page, "card")
    # The last kernel differs, since it writes the output.
    assert [text(find(x, "title")[0]).partition(" x ")[2] for x in cards] == ["6", "5", ""]
    assert any(box.endswith("from 1") for box in boxes(cards[2]))
    assert {x.get("href") for x in page.iter() if x.get("href")} == {
        f"#{x.get('id')}" for x in cards
    }
    assert "* x 6" in text(find(page, "summary")[0])


def test_pytorchs_copy_into_an_input_is_a_step():
    report = frit.explain(lambda x: x.mul_(2).sum(), noise(4).requires_grad_() * 1)
    assert flow_of(report)[1:] == [("aten.copy_.default", ["mul"], ["x"])]
    assert report.steps[1].kind == "copy"
    assert "overwritten" in text(find(parsed(report.to_html()), "card")[1])


def test_plans_without_kernels_and_steps_of_other_kinds_are_drawn():
    view = define(lambda ops, x: ops.permute(x, [1, 0]), X).explain([X])
    assert "T1 is a view of T0" in text(parsed(view.to_html()))
    assert "Nothing is computed" in text(parsed(frit.Report().to_html()))
    view.steps.append(frit.StepReport("wait", "barrier", ["in0"], [], detail="for all"))
    (card,) = find(parsed(view.to_html()), "card")
    assert (boxes(card), text(find(card, "aside")[0])) == (["T0", "barrier"], "waitfor all")


def test_a_huge_kernel_is_listed():
    def chain(ops, x):
        for _ in range(200):
            x = -x
        return x

    page = parsed(define(chain, X).explain([X]).to_html())
    assert [len(x.findall(".//tr")) for x in find(page, "listing")] == [201]


@pytest.mark.parametrize("seed", range(5))
def test_boxes_never_overlap_and_edges_run_down_between_them(seed):
    draw, graph = random.Random(seed), []
    for _ in range(40):
        sources = draw.sample(graph, min(len(graph), draw.randrange(3)))
        graph.append(Box(draw.uniform(20, 200), draw.choice([22, 36]), sources))
    layout = arrange(graph)
    for a, b in combinations(graph, 2):
        assert 2 * abs(a.x - b.x) > a.width + b.width or 2 * abs(a.y - b.y) > a.height + b.height
    assert all(source.y < box.y for box in graph for source in box.sources)
    assert sum(edge.arrives for edge in layout.edges) == sum(len(box.sources) for box in graph)
    for x, y in (point for edge in layout.edges for point in edge.points):
        assert 0 <= x <= layout.width
        assert all(2 * abs(x - b.x) > b.width or 2 * abs(y - b.y) > b.height - 1 for b in graph)
