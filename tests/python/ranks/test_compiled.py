"""PyTorch's collectives, DTensor and data parallelism under `torch.compile`."""

from pathlib import Path

import pytest
from launchers import torchrun

HERE = Path(__file__).parent


@pytest.mark.parametrize("size", [2, 4])
def test_the_cases(size):
    done = torchrun(size, HERE / "compiled_cases.py")
    assert (done.returncode, done.stdout.count(" agrees")) == (0, size), done.stdout


@pytest.mark.parametrize("name", ["tensor_parallel_layer", "fsdp_training"])
def test_an_example_matches_one_process(name):
    done = torchrun(2, HERE.parents[2] / "examples" / f"{name}.py")
    assert done.returncode == 0, done.stdout
    assert "2 ranks match one process, gradients included" in done.stdout
    assert name == "fsdp_training" or " 0 fallbacks, and ['all_gather', 'reduce_s" in done.stdout
