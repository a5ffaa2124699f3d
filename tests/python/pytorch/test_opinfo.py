import re
import subprocess
import sys
from pathlib import Path


def test_a_seeded_share_of_the_samples_agrees_with_eager():
    """In a process of its own, since importing the samples changes PyTorch's global settings."""
    command = [sys.executable, Path(__file__).with_name("opinfo.py"), "--share=0.04"]
    run = subprocess.run(command, capture_output=True, check=False, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.search(r"(\d+) agree with eager", run.stdout)[1]) > 120
