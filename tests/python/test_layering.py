"""Imports point one way, so that each module can be understood from those below it."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "python"

# Each may import itself and those of lower rank. The modules at the top level may import any.
RANKS = {
    "_core": 0,
    "support": 1,
    "graph": 2,
    "report": 3,
    "runtime": 4,
    "nvfuser": 5,
    "pytorch": 5,
}


def name_of(path):
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


MODULES = {name_of(path): path for path in PACKAGE.rglob("*.py*") if path.suffix != ".pyc"}


def imports_of(path):
    """Wherever they stand: in a function, or for type checkers alone."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in MODULES else node.module


IMPORTS = {name: set(imports_of(path)) & MODULES.keys() for name, path in MODULES.items()}


def layer_of(module):
    return [*module.split("."), ""][1]


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) == len(MODULES) > 100


@pytest.mark.parametrize("layer", RANKS)
def test_a_layer_imports_only_those_below_it(layer):
    allowed = {layer, *(other for other in RANKS if RANKS[other] < RANKS[layer])}
    own = {name: used for name, used in IMPORTS.items() if layer_of(name) == layer}
    assert own
    assert [(name, x) for name in own for x in own[name] if layer_of(x) not in allowed] == []


def test_no_folder_has_over_twenty_source_files():
    files = [
        *MODULES.values(),
        *ROOT.glob("tests/python/**/*.py"),
        *ROOT.glob("benchmarks/**/*.py"),
    ]
    counts = Counter(path.parent for path in files)
    assert {folder: count for folder, count in counts.items() if count > 20} == {}
