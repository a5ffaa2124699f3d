"""Each runs in a process of its own, since importing the samples changes PyTorch's settings."""

import re
import subprocess
import sys
from pathlib import Path

import pytest


def output_of(script, *arguments):
    command = [sys.executable, Path(__file__).with_name(script), *arguments]
    run = subprocess.run(command, capture_output=True, check=False, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout


def test_a_seeded_share_of_the_samples_agrees_with_eager():
    assert (
        int(re.search(r"(\d+) agree with eager", output_of("opinfo.py", "--share=0.04"))[1]) > 120
    )


@pytest.mark.exhaustive
def test_every_sample_agrees_with_eager():
    assert int(re.search(r"(\d+) agree with eager", output_of("opinfo.py"))[1]) > 10_000


def test_every_error_input_raises():
    assert int(re.search(r"(\d+) raise an error", output_of("opinfo_errors.py"))[1]) > 700
