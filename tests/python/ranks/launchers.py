"""Starts ranks for a test. They talk through shared memory and the loopback interface only."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]

needs_mpi = pytest.mark.skipif(shutil.which("mpirun") is None, reason="needs Open MPI's mpirun")
needs_mpich = pytest.mark.skipif(shutil.which("mpiexec.mpich") is None, reason="needs MPICH")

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
    folders = [TESTS, TESTS / "cuda", TESTS / "pytorch", TESTS / "ranks"]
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


def _start(launcher, arguments, variables):
    return run([*map(str, launcher), sys.executable, *map(str, arguments)], **variables)


def open_mpi(size, *arguments, **variables):
    """Runs Python with these arguments on each rank, as the next two do."""
    return _start(["mpirun", *OPTIONS, *ON_ONE_HOST, "-n", size], arguments, variables)


def mpich(size, *arguments, **variables):
    hydra = ["mpiexec.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-iface", "lo"]
    return _start([*hydra, "-n", size], arguments, {"UCX_TLS": "self,sm", **variables})


def torchrun(size, *arguments, **variables):
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={size}"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    settings = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", **variables}
    return _start([*launcher, "--no-python"], arguments, settings)


EACH = [
    pytest.param(open_mpi, marks=needs_mpi, id="Open MPI"),
    pytest.param(mpich, marks=needs_mpich, id="MPICH"),
    pytest.param(torchrun, id="gloo"),
]
