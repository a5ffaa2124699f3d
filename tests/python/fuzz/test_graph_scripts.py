"""The Python scripts that the C++ fuzzer, tests/fuzz, writes of its graphs."""

import os
import re
import runpy
import subprocess
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import frit

FUZZER = Path(__file__).parents[3] / "build/dev/tests/fuzz/frit_fuzz"

pytestmark = [
    pytest.mark.skipif(not FUZZER.exists(), reason="needs the fuzzer that ./dev test builds"),
    # A script warns if its definition does not compute what the graph does.
    pytest.mark.filterwarnings("error"),
]


@pytest.fixture(autouse=True)
def own_folder_and_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        yield


def fuzz(*arguments):
    return subprocess.run(
        [FUZZER, *map(str, arguments)], capture_output=True, text=True, check=False
    )


def script_of(seed, device="cpu"):
    fuzz("--only", seed, "--device", device, "--script", "script.py").check_returncode()
    return Path("script.py")


@pytest.mark.parametrize("seed", range(40))
def test_a_script_computes_what_its_graph_does_or_says_why_not(seed):
    script = script_of(seed)
    runpy.run_path(script)
    assert re.search(
        r"checksum=(0x|RAISES)|^# Python cannot spell", script.read_text(), re.MULTILINE
    )


@pytest.mark.cuda
@pytest.mark.fails_a_kernel
@pytest.mark.parametrize("seed", range(4))
def test_a_script_runs_on_the_gpu_that_its_program_did(seed):
    with mock.patch.object(frit.Array, "copy_of", wraps=frit.Array.copy_of) as copy_of:
        runpy.run_path(script_of(seed, "cuda"))
    copy_of.assert_any_call(mock.ANY, "cuda:0")


def test_a_script_has_the_layouts_that_the_fuzzer_prints():
    printed = re.findall(r"input \d+: (\w+)(\[.*?\]), strides (\[.*?\])", fuzz("--only", 1).stdout)
    names = runpy.run_path(script_of(1))
    calls = [names[name]() for name in names if re.fullmatch(r"call\d", name)]
    arrays = [x for call in calls for x in names["on_host"](call) if isinstance(x, np.ndarray)]
    assert printed == [
        (x.dtype.name, str(list(x.shape)), str([n // x.itemsize for n in x.strides]))
        for x in arrays
    ]


def test_a_script_is_as_strict_as_the_fuzzer():
    compare = runpy.run_path(script_of(1))["compare"]

    def check(actual, expected, ulps):
        compare("y", np.float32([1, actual]), np.float32([1, expected]), ulps, False)

    check(1 + 2**-22, 1, ulps=2)
    check(np.nan, -np.nan, ulps=0)
    for actual, expected in (1 + 2**-21, 1), (-0.0, 0.0), (np.finfo("f").max, np.inf), (np.nan, 1):
        with pytest.raises(AssertionError, match=r"y: element \[1\]"):
            check(actual, expected, ulps=2)


def test_a_failure_shrinks_to_a_script_that_fails_alike():
    os.environ["FRIT_DISABLE"] = "nonsense"
    run = fuzz("--seed", 1, "--programs", 1)
    assert run.returncode == 1
    assert "wrote build/fuzz/graph_1.py" in run.stdout

    del os.environ["FRIT_DISABLE"]
    script = Path("build/fuzz/graph_1.py")
    assert len(re.findall(r"^    t\d+ = (?!fd\.define_)", script.read_text(), re.MULTILINE)) <= 1
    with pytest.raises(frit.Error, match="unknown word 'nonsense'"):
        runpy.run_path(script)
