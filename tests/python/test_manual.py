"""The manual's examples run, its bounds hold, and its links lead somewhere."""

import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import frit

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The first needs a GPU. test_examples.py runs the others' code, in processes of its own.
NOT_RUN = {
    "cuda.md",
    "README.md",
    "generation.md",
    "schedules.md",
    "distributed.md",
    "command-buffers.md",
}


def blocks_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def ones(*shape):
    return np.ones(shape, np.float32)


def assumed_names():
    """What an example may take for granted."""
    network = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.GELU())
    return {
        "frit": frit,
        "torch": torch,
        **dict.fromkeys(["model", "layer"], network),
        **dict.fromkeys(["tokens", "hidden_states"], torch.ones(2, 4)),
        "images": torch.ones(1, 3, 8, 4),
        "filters": torch.ones(5, 3, 3, 3),
        "biases": torch.ones(5),
        "array": ones(3, 64),
        "arrays": [ones(3, 4), ones(5, 4), ones(5)],
    }


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks_of(page) and page.name not in NOT_RUN],
    ids=lambda page: page.name,
)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = assumed_names()
    before = frit.stats().compile_seconds
    for block in blocks_of(page):
        exec(block, names)
    assert frit.stats().compile_seconds > before


def test_each_function_meets_the_bound_that_the_manual_gives():
    tool = runpy.run_path(str(ROOT / "tools/measure_accuracy.py"))
    bounds = tool["documented_bounds"]()
    assert {"exp", "sin", "cos", "erf"} < bounds.keys()
    for function, bound in bounds.items():
        error, argument = tool["worst_case"](function, step=65_521)
        assert 0.5 < error <= bound, f"{function}({argument})"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
