"""The cases beside this file: on one rank, under each launcher, and across a network."""

import shutil
import sys
from pathlib import Path

import driver
import launchers
import pytest
from launchers import needs_mpi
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


@pytest.mark.parametrize("launch", launchers.EACH)
def test_on_four_ranks(launch):
    assert_passed(launch(4, HERE / "run_cases.py", "cpu"), 4, 4)


# Beyond four, the library's own collectives are used.
@pytest.mark.parametrize("size", [8, 1, 2, 3])
@pytest.mark.parametrize("launch", launchers.EACH)
@pytest.mark.sweep(every=12)
def test_on_other_numbers_of_ranks(launch, size):
    assert_passed(launch(size, HERE / "run_cases.py", "cpu"), size, size)


@pytest.mark.parametrize("launch", launchers.EACH)
def test_the_librarys_collectives(launch):
    done = launch(5, HERE / "run_cases.py", "cpu", "every_collective")
    assert (done.returncode, done.stdout.count("passed 1")) == (0, 5), done.stdout


@needs_mpi
@pytest.mark.cuda
def test_on_two_gpus():
    if len(frit._core.system_info().gpus) < 2:
        pytest.skip("needs two GPUs")
    stand_in = {"FRIT_NCCL": driver.library()._name} if driver.is_emulated() else {}
    assert_passed(launchers.open_mpi(2, HERE / "run_cases.py", "cuda", **stand_in), 2, 2)


@needs_mpi
def test_across_two_network_namespaces():
    if not all(map(shutil.which, ["unshare", "nsenter", "ip"])):
        pytest.skip("needs unshare, nsenter and ip")
    # All that the script makes is inside these, and goes with them.
    own = "--user --map-root-user --net --uts --pid --fork --kill-child --mount-proc"
    two_hosts = ["unshare", *own.split(), "sh", str(HERE / "two_hosts.sh")]
    if (trial := launchers.run(two_hosts)).returncode != 0:
        pytest.skip(f"may not make network namespaces: {trial.stdout}")
    ranks = [
        *launchers.OPTIONS,
        "-x",
        "PYTHONPATH",
        sys.executable,
        str(HERE / "run_cases.py"),
        "cpu",
    ]
    assert_passed(launchers.run([*two_hosts, *ranks]), 2, 1)
