"""Starts ranks for a test. They talk through shared memory and the loopback interface only."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]

needs_mpi = pytest.mark.skipif(shutil.which("mpirun") is None, reason="needs Open MPI's mpirun")

# Only a job that hangs takes this long.
PATIENCE_SECONDS = 200

OPTIONS = [
    *("--allow-run-as-root", "--oversubscribe", "--bind-to", "none"),
    *("--mca", "pml", "ob1"),
    # There may be more ranks than cores, and other tests beside them.
    *("--mca", "mpi_yield_when_idle", "1"),
    *("--mca", "odls_base_sigkill_timeout", "0"),
]
ON_ONE_HOST = ["--mca", "btl", "self,vader", "--mca", "oob_tcp_if_include", "lo"]


def run(command, **variables):
    """The finished process, with its stderr in its stdout."""
    folders = [TESTS, TESTS / "cuda", TESTS / "ranks"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))} | variables
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            output, _ = process.communicate(timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            # Unlike a kill, this lets mpirun end its ranks.
            process.terminate()
            pytest.fail(f"the job hung, having printed:\n{process.communicate()[0]}")
    return subprocess.CompletedProcess(command, process.returncode, output)


def python(size, *arguments, **variables):
    command = ["mpirun", *OPTIONS, *ON_ONE_HOST, "-n", str(size), sys.executable, *arguments]
    return run(list(map(str, command)), **variables)
