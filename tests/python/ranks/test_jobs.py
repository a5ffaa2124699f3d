"""How ranks start and end. No way of ending may leave another rank waiting."""

import re
import sys
import textwrap
from pathlib import Path

import driver
import launchers
import pytest
from launchers import needs_mpi, needs_mpich

import frit

PRELUDE = """
import os, sys
import numpy as np
import frit
from fusions import define

def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())

x = np.ones(4, np.float32)
"""


def job(size, script, launch=launchers.open_mpi, **variables):
    return launch(size, "-c", PRELUDE + textwrap.dedent(script), **variables)


def alone(script, **variables):
    return launchers.run([sys.executable, "-c", PRELUDE + textwrap.dedent(script)], **variables)


def test_with_no_launcher_there_is_one_rank():
    comm = frit.Communicator.instance()
    comm.barrier()
    assert (comm.size(), comm.rank(), comm.local_size(), comm.local_rank()) == (1, 0, 1, 0)
    assert comm is frit.multidevice.Communicator.instance()


@pytest.mark.parametrize(
    ("launcher", "variables", "reason"),
    [
        ("torchrun", "WORLD_SIZE RANK LOCAL_WORLD_SIZE LOCAL_RANK", "Error initializing torch"),
        (
            "Slurm",
            "SLURM_NTASKS SLURM_PROCID SLURM_NTASKS_PER_NODE SLURM_LOCALID PMIX_RANK",
            "Open MPI was not found",
        ),
    ],
    ids=["torchrun with no address", "Slurm with no MPI"],
)
def test_ranks_that_no_transport_joins_know_their_places_and_cannot_meet(
    launcher, variables, reason, tmp_path
):
    script = """
        comm = frit.Communicator.instance()
        say(comm.size(), comm.rank(), comm.local_size(), comm.local_rank())
        say(define(lambda ops, x: x + x, x).execute([x])[0])
        fd = define(lambda ops, x: ops.all_reduce(x), x)
        for meet in [comm.barrier, lambda: fd.execute([x])]:
            try:
                meet()
            except frit.Unsupported as error:
                say(error)
        """
    places = dict(zip(variables.split(), "85415", strict=False))
    lines = alone(script, FRIT_MPI=str(tmp_path / "none.so"), **places).stdout.splitlines()
    assert lines[:2] == ["8 5 4 1", "[2. 2. 2. 2.]"]
    refusal = f"{launcher} started this process as rank 5 of 8, but no transport joins the ranks"
    assert [f"{refusal}: {reason}" in line for line in lines[2:]] == [True, True]


@pytest.mark.emulator
def test_the_local_rank_picks_the_gpu():
    script = """
        say(frit.Communicator.instance().gpu(), frit.Array.copy_of(x, "cuda").device)
        """
    # The emulator has six.
    assert alone(script, WORLD_SIZE="8", RANK="7").stdout == "cuda:1 cuda:1\n"


@needs_mpi
@pytest.mark.parametrize("first", ["frit.Communicator.instance()", "from mpi4py import MPI"])
def test_it_lives_beside_mpi4py_and_shares_the_cores(first):
    pytest.importorskip("mpi4py")
    script = f"""
        {first}
        from mpi4py import MPI
        comm, world = frit.Communicator.instance(), MPI.COMM_WORLD
        pending = world.irecv()
        comm.barrier()
        world.send(comm.rank(), 1 - world.rank)
        threads = world.allreduce(frit._core.system_info().threads)
        assert threads <= max(2, os.cpu_count()), threads
        say(comm.rank(), comm.size(), comm.local_rank(), comm.local_size(), pending.wait())
        """
    done = job(2, script)
    assert (done.returncode, sorted(done.stdout.splitlines())) == (0, ["0 2 0 2 1", "1 2 1 2 0"])


@pytest.mark.parametrize("launch", launchers.EACH)
@pytest.mark.parametrize(
    ("ending", "by_mpi", "by_gloo"),
    [
        ("raise KeyError('lost')", "rank 1: exited with an error: KeyError: 'lost'", "KeyError"),
        ("sys.exit(0)", "rank 1: has exited", "gloo: another rank has exited"),
        ("sys.exit(3)", "rank 1: exited with status 3", "exitcode *: 3"),
        ("os.kill(os.getpid(), 9)", "signal 9", "Signal 9"),
    ],
    ids=["raises", "exits", "fails", "dies"],
)
def test_a_rank_that_ends_takes_those_that_wait_for_it_along(ending, by_mpi, by_gloo, launch):
    script = f"""
        comm = frit.Communicator.instance()
        x = np.ones(1 << 20, np.float32)
        buffer = define(lambda ops, x: ops.all_reduce(x), x).capture([x])
        if comm.rank() == 1:
            {ending}
        buffer.replay()
        """
    done = job(2, script, launch)
    assert done.returncode != 0
    assert re.search(by_gloo if launch is launchers.torchrun else by_mpi, done.stdout), done.stdout


@needs_mpi
@needs_mpich
def test_the_library_beside_the_launcher_wins_over_the_loaders_choice(tmp_path):
    """The loader is offered MPICH's library under the name of Open MPI's."""
    (other,) = Path("/usr/lib").glob("*/libmpich.so.12")
    (tmp_path / "libmpi.so.40").symlink_to(other)
    script = "say(define(lambda ops, x: ops.all_reduce(x), x).execute([x])[0])"
    command = ["env", f"LD_LIBRARY_PATH={tmp_path}", sys.executable, "-c", PRELUDE + script]
    done = launchers.run(
        ["mpirun", *launchers.OPTIONS, *launchers.ON_ONE_HOST, "-n", "2", *command]
    )
    assert done.stdout == "[2. 2. 2. 2.]\n" * 2


def test_a_process_that_joins_others_after_it_was_taken_to_be_alone_is_told(tmp_path):
    script = f"""
        fd = define(lambda ops, x: ops.all_reduce(x), x)
        fd.execute([x])
        rank = int(os.fork() == 0)
        import torch.distributed as dist
        dist.init_process_group("gloo", "file://{tmp_path}/store", rank=rank, world_size=2)
        for use in lambda: fd.execute([x]), lambda: frit.Communicator.instance().rank():
            try:
                use()
            except frit.Error as error:
                say(error)
        dist.barrier()
        if rank == 0:
            os.wait()
        """
    assert alone(script, GLOO_SOCKET_IFNAME="lo").stdout.count("it is now one of 2") == 4


def test_processes_that_joined_a_process_group_by_themselves_are_ranks(tmp_path):
    script = f"""
        rank = int(os.fork() == 0)
        import torch.distributed as dist
        dist.init_process_group("gloo", "file://{tmp_path}/store", rank=rank, world_size=2)
        comm = frit.Communicator.instance()
        say(comm.rank(), define(lambda ops, x: ops.all_reduce(x), x).execute([x])[0])
        comm.barrier()
        if rank == 0:
            os.wait()
        """
    lines = alone(script, GLOO_SOCKET_IFNAME="lo").stdout.splitlines()
    assert sorted(x for x in lines if "2. 2." in x) == ["0 [2. 2. 2. 2.]", "1 [2. 2. 2. 2.]"], lines


@needs_mpi
def test_a_rank_that_raises_ends_a_job_that_waits_elsewhere():
    pytest.importorskip("mpi4py")
    script = """
        from mpi4py import MPI
        if MPI.COMM_WORLD.rank == 1:
            raise KeyError("lost")
        MPI.COMM_WORLD.recv()
        """
    done = job(2, script)
    assert done.returncode != 0
    assert "ending the job, because rank 1 exited with an error: KeyError: 'lost'" in done.stdout


@needs_mpi
def test_a_rank_that_never_joins_is_waited_for_only_so_long():
    done = job(
        2, "if os.environ['PMIX_RANK'] == '0': frit.Communicator.instance()", FRIT_JOIN_SECONDS="1"
    )
    assert done.returncode != 0
    # mpirun speaks first if the other had begun to join by the time that this one exited.
    assert (
        "has waited 1 s for the others to join" in done.stdout
        or "exiting improperly" in done.stdout
    )


@needs_mpi
@pytest.mark.emulator
def test_ranks_that_nccl_refuses_end_a_job_whose_others_it_keeps_waiting():
    script = """
        x = frit.Array.copy_of(x, f"cuda:{frit.Communicator.instance().rank() // 2}")
        define(lambda ops, x: ops.all_reduce(x), x).execute([x])
        """
    done = job(3, script, FRIT_NCCL=driver.library()._name)
    assert done.returncode != 0
    assert "could not join the other GPUs: NCCL: ncclCommInitRank failed" in done.stdout
    assert "give each rank a GPU of its own" in done.stdout


@pytest.mark.parametrize("launch", launchers.EACH)
@pytest.mark.parametrize("first", ["rank", "barrier"])
def test_a_forked_child_is_no_rank_and_leaves_the_job_alone(first, launch):
    script = f"""
        comm = frit.Communicator.instance()
        comm.{first}()
        if os.fork() == 0:
            try:
                comm.barrier()
            except frit.Error as error:
                sys.exit(say(error))
        assert os.wait()[1] == 0
        comm.barrier()
        """
    done = job(2, script, launch)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("this process was forked from a rank, and is none itself") == 2


def test_gloos_threads_end_after_the_programs_handlers_and_before_python():
    script = """
        import atexit, os, time
        from pathlib import Path

        def count_workers():
            names = Path("/proc/self/task").glob("*/comm")
            return sum("gloo_runloop" in name.read_text() for name in names)

        @atexit.register
        def after_frit():
            # The kernel lists a thread for a moment after it is joined.
            time.sleep(0.5)
            os.write(1, f"{count_workers()} workers remain\\n".encode())
            comm.barrier()

        import frit
        comm = frit.Communicator.instance()
        comm.barrier()

        @atexit.register
        def before_frit():
            comm.barrier()
            os.write(1, f"met with workers: {count_workers() > 0}\\n".encode())
        """
    done = launchers.torchrun(2, "-c", textwrap.dedent(script))
    assert done.returncode == 0, done.stdout
    for line in ("met with workers: True", "0 workers remain", "register an atexit handler"):
        assert done.stdout.count(line) == 2, done.stdout
