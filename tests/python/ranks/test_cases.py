"""The cases beside this file: on one rank, under mpirun, and across a network."""

import shutil
import sys
from pathlib import Path

import driver
import mpirun
import pytest
from mpirun import needs_mpi
from place import Place
from run_cases import CASES

import frit

HERE = Path(__file__).parent


def assert_passed(done, size, local_size):
    lines = [f"rank {k}, one of {local_size} on its host, passed {len(CASES)}" for k in range(size)]
    assert done.returncode == 0, done.stdout
    assert sorted(line for line in done.stdout.splitlines() if "passed" in line) == lines


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_with_no_launcher(device, name):
    CASES[name](Place(device == "cuda"))


@needs_mpi
@pytest.mark.parametrize("size", [2, 4, 3])
@pytest.mark.sweep(every=2)
def test_under_mpirun(size):
    assert_passed(mpirun.python(size, HERE / "run_cases.py", "cpu"), size, size)


@needs_mpi
@pytest.mark.cuda
def test_on_two_gpus():
    if len(frit._core.system_info().gpus) < 2:
        pytest.skip("needs two GPUs")
    stand_in = {"FRIT_NCCL": driver.library()._name} if driver.is_emulated() else {}
    assert_passed(mpirun.python(2, HERE / "run_cases.py", "cuda", **stand_in), 2, 2)


@needs_mpi
def test_across_two_network_namespaces():
    if not all(map(shutil.which, ["unshare", "nsenter", "ip"])):
        pytest.skip("needs unshare, nsenter and ip")
    # All that the script makes is inside these, and goes with them.
    own = "--user --map-root-user --net --uts --pid --fork --kill-child --mount-proc"
    two_hosts = ["unshare", *own.split(), "sh", str(HERE / "two_hosts.sh")]
    if (trial := mpirun.run(two_hosts)).returncode != 0:
        pytest.skip(f"may not make network namespaces: {trial.stdout}")
    ranks = [*mpirun.OPTIONS, "-x", "PYTHONPATH", sys.executable, str(HERE / "run_cases.py"), "cpu"]
    assert_passed(mpirun.run([*two_hosts, *ranks]), 2, 1)
