"""PyTorch's process groups, run on Frit's memory. Importing this imports PyTorch."""

import contextlib
import datetime
import os
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.rendezvous import rendezvous

from frit import _core
from frit.support.errors import Error

# A rank may have hours of work between collectives. One that dies closes its connections.
_PATIENCE = datetime.timedelta(days=365)
# Up to this many ranks, messages between every pair beat gloo's rings: see the manual's figures.
_MOST_PAIRWISE_RANKS = 4
# gloo would round halves at each step.
_SUMMED = ("float32", "float64", "int32", "int64")
_HOST = torch.device("cpu")
_transports: "weakref.WeakSet[GlooTransport]" = weakref.WeakSet()


def tensor_at(address: int, count: int, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    """It does not own the memory."""
    storage: Any = torch._C._construct_storage_from_data_pointer(
        address, device, count * dtype.itemsize
    )
    return torch.empty(0, dtype=dtype, device=device).set_(storage, 0, (count,), (1,))


def start_collective(
    group: Any, transfer: _core.Transfer, device: torch.device, reduction: Any
) -> Any:
    """Makes the call that `torch.distributed` would, and returns its `Work`."""
    kind, dtype = transfer.kind.name, getattr(torch, transfer.dtype.name)
    whole = transfer.count * group.size()
    source_count = whole if kind in ("reduce_scatter", "all_to_all") else transfer.count
    target_count = whole if kind in ("all_gather", "all_to_all") else transfer.count
    source = tensor_at(transfer.source, source_count, dtype, device)
    target = tensor_at(transfer.target, target_count, dtype, device)
    if kind == "all_reduce":
        if transfer.source != transfer.target:
            target.copy_(source)
        return group.allreduce([target], _reducing(dist.AllreduceOptions(), reduction))
    # Not every backend can work in place.
    if -target.nbytes < transfer.target - transfer.source < source.nbytes:
        source = source.clone()
    if kind == "reduce_scatter":
        options = _reducing(dist.ReduceScatterOptions(), reduction)
        return group._reduce_scatter_base(target, source, options)
    if kind == "all_gather":
        return group._allgather_base(target, source)
    return group.alltoall_base(target, source, [], [], dist.AllToAllOptions())


def _reducing(options: Any, reduction: Any) -> Any:
    options.reduceOp = reduction
    return options


def join(size: int, rank: int) -> "GlooTransport":
    """Through the program's store, or else that which the launcher's variables name."""
    if dist.is_initialized():
        store = dist.distributed_c10d._get_default_store()
    else:
        store, _, _ = next(rendezvous("env://", rank, size))
    # torchrun's store outlives the ranks that it restarts.
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return GlooTransport(
        torch._C._distributed_c10d.PrefixStore(f"frit/{attempt}", store), size, rank
    )


def close_transports() -> None:
    """Joins gloo's threads. They take the interpreter's lock to drop a finished collective's
    tensors, which aborts the process once Python is being finalised."""
    for transport in _transports:
        transport.close()


class GlooTransport:
    """A `frit::Transport`, on a group whose messages stay apart from the program's."""

    def __init__(self, store: Any, size: int, rank: int) -> None:
        self._store, self._size, self._rank = store, size, rank
        self._splits = 0
        self._group: Any = dist.ProcessGroupGloo(store, rank, size, _PATIENCE)
        self._process = os.getpid()
        _transports.add(self)

    def close(self) -> None:
        # A forked child has none of the threads, and would wait for them forever.
        if os.getpid() == self._process:
            self._group = None

    def gather(self, address: int, length: int) -> None:
        own = address + self._rank * length
        if self._size <= _MOST_PAIRWISE_RANKS:
            self.exchange(own, 0, address, length, length)
            return
        with self._open_group() as group:
            whole = _bytes_at(address, self._size * length)
            group._allgather_base(whole, _bytes_at(own, length).clone()).wait()

    def exchange(
        self, sources: int, source_stride: int, targets: int, target_stride: int, length: int
    ) -> None:
        peers = [(self._rank + step) % self._size for step in range(1, self._size)]
        with self._open_group() as group:
            works = [
                group.recv([_bytes_at(targets + k * target_stride, length)], k, 0) for k in peers
            ]
            works += [
                group.send([_bytes_at(sources + k * source_stride, length)], k, 0) for k in peers
            ]
            for work in works:
                work.wait()

    def try_collective(self, transfer: _core.Transfer) -> bool:
        can_sum = transfer.reduction.name == "sum" and transfer.dtype.name in _SUMMED
        if self._size <= _MOST_PAIRWISE_RANKS or not can_sum:
            return False
        with self._open_group() as group:
            start_collective(group, transfer, _HOST, dist.ReduceOp.SUM).wait()
        return True

    def split(self, members: Sequence[int]) -> "GlooTransport":
        self._splits += 1
        store = torch._C._distributed_c10d.PrefixStore(
            f"split {self._splits} of {members[0]}", self._store
        )
        with _naming_the_cause():
            return GlooTransport(store, len(members), members.index(self._rank))

    @contextlib.contextmanager
    def _open_group(self) -> Iterator[Any]:
        """Holds the group, so that `close` does not wait for another thread's collective."""
        if (group := self._group) is None:
            raise Error(
                "gloo: Frit has left the other ranks, since Python is exiting; register an atexit "
                "handler that runs collectives after importing frit"
            )
        with _naming_the_cause():
            yield group


def _bytes_at(address: int, length: int) -> torch.Tensor:
    return tensor_at(address, length, torch.uint8, _HOST)


@contextlib.contextmanager
def _naming_the_cause() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise Error(f"gloo: another rank has exited, or cannot be reached: {error}") from None
