"""The examples and the benchmarks run, on small sizes."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_rope_example_runs_without_pytorch():
    hide_pytorch = "import runpy, sys; sys.modules['torch'] = None"
    run_example = "runpy.run_path('examples/rope.py', run_name='__main__')"
    output = python("-c", f"{hide_pytorch}; {run_example}", "--tokens", "16")
    assert "resize" in output
    assert "agree with NumPy" in output


def test_every_step_of_the_scheduling_tutorial_agrees_with_numpy():
    output = python("examples/schedule_by_hand.py", "--rows", "8")
    assert "threads" in output
    assert "Every step agrees with NumPy" in output


def test_the_readmes_examples_run():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert "reduction scheduler" in python("-c", "\n".join(blocks))


def test_the_benchmarks_run():
    names = ["kernels", "overhead", "scaling", "matmul", "roll_add"]
    output = python("-m", "benchmarks", "--quick", "--no-inductor", *names)
    for row in ("roll_add", "eager x + x", "inputs of a cat", "vit, scores"):
        assert row in output


def test_the_benchmarks_refuse_to_time_a_stand_in_for_the_driver(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setenv("FRIT_CUDA_DRIVER", "libemulator.so")
    monkeypatch.setattr(sys, "argv", ["benchmarks", "--device", "cuda"])
    with pytest.raises(SystemExit):
        runpy.run_module("benchmarks", run_name="__main__")
    assert "an emulator's times mean nothing" in capsys.readouterr().err
