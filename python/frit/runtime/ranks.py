"""This process as one of several that run the same script."""

import atexit
import functools
import sys
import traceback

from frit import _core
from frit.runtime import devices


class Communicator:
    """This process's place among the ranks that mpirun, mpiexec, torchrun or Slurm started.

    With no launcher it is the only rank. Collectives run over MPI or gloo, and on a GPU over NCCL.
    """

    def __init__(self) -> None:
        self._core = _core.Communicator.instance()
        if self.local_size() > 1:
            devices.prefer_gpu(lambda: self._core.gpu().index)

    @staticmethod
    @functools.cache
    def instance() -> "Communicator":
        """Under MPI, the first call waits for every rank.

        It makes `gpu` the current GPU, and PyTorch's too unless that has been changed from 0.
        """
        return Communicator()

    def size(self) -> int:
        return self._core.size()

    def rank(self) -> int:
        return self._core.rank()

    def local_size(self) -> int:
        """How many of the ranks are on this host."""
        return self._core.local_size()

    def local_rank(self) -> int:
        return self._core.local_rank()

    def gpu(self) -> str:
        """The GPU at `local_rank`, counting round those that are visible, such as "cuda:1"."""
        return f"cuda:{self._core.gpu().index}"

    def barrier(self) -> None:
        """Waits for every rank, but not for its GPU."""
        self._core.barrier()

    def __repr__(self) -> str:
        return f"<frit.Communicator: rank {self.rank()} of {self.size()}>"


def place_in_process_group() -> tuple[int, int] | None:
    """The size and the rank, for processes that the program started and joined by itself."""
    dist = sys.modules.get("torch.distributed")
    if dist is None or not (dist.is_available() and dist.is_initialized()):
        return None
    return dist.get_world_size(), dist.get_rank()


@atexit.register
def _note_uncaught_exception() -> None:
    """MPI is finalised after this, which would wait for ranks that may be waiting for this one."""
    error = getattr(sys, "last_value", None)
    if error is not None and not hasattr(sys, "ps1"):
        reason = "".join(traceback.format_exception_only(error)).strip()
        _core.Communicator.note_failure(reason.encode(errors="replace").decode())


@atexit.register
def _close_gloo() -> None:
    """Registered as Frit is imported, so that it follows the program's own handlers."""
    if process_groups := sys.modules.get("frit.runtime.process_groups"):
        process_groups.close_transports()
