"""nvFuser's caches of definitions. Frit shares compiled kernels with or without them."""

import functools
import itertools
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Generic, ParamSpec, Protocol, TypeVar, cast

from frit.nvfuser.caches.file import read_fusions, write_fusions
from frit.nvfuser.listing import Listing
from frit.nvfuser.recording import Recording
from frit.nvfuser.transcript import Call
from frit.support.arguments import integer
from frit.support.errors import BadValueError

_Entry = TypeVar("_Entry")
_Definition_co = TypeVar("_Definition_co", bound=Recording, covariant=True)
_Arguments = ParamSpec("_Arguments")

_DEFAULT_CAPACITY = 16384

# This many calls take about 20 MB.
_MOST_WAITING_CALLS = 1 << 16


class _Lru(Generic[_Entry]):
    """An LRU cache, keyed by the lines of a definition."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.entries: OrderedDict[str, _Entry] = OrderedDict()
        self.lookups = self.misses = 0
        self._lock = threading.Lock()

    def find(self, lines: Sequence[str], make: Callable[[], _Entry]) -> _Entry:
        key = "\n".join(lines)
        with self._lock:
            self.lookups += 1
            if key not in self.entries:
                self.entries[key] = make()
                self.misses += 1
            self.entries.move_to_end(key)
            while len(self.entries) > self.capacity:
                self.entries.popitem(last=False)
            return self.entries[key]

    def __str__(self) -> str:
        return (
            f"Fusions: {len(self.entries)} of at most {self.capacity}\n"
            f"Lookups: {self.lookups}\nHits: {self.lookups - self.misses}\n"
        )


def _capacity(max_fusions: object, operator: str) -> int:
    count = integer(max_fusions, operator, "max_fusions")
    if count < 1:
        raise BadValueError(f"{operator}: max_fusions is {count}, but must be positive")
    return count


class FusionCache:
    """Numbers the distinct definitions of this process. See `FusionDefinition.id`."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._clear()

    @staticmethod
    def get(
        max_fusions: int | None = None,
        selected_device: int | None = None,
        load_from_default_workspace: bool = True,
    ) -> "FusionCache":
        if max_fusions is not None:
            _CACHE._up_to_date().capacity = _capacity(max_fusions, "FusionCache.get")
        return _CACHE

    @staticmethod
    def reset() -> None:
        _CACHE._clear()

    def num_fusions(self) -> int:
        return len(self._up_to_date().entries)

    def stats(self) -> str:
        return str(self._up_to_date())

    def serialize(self, filename: str | os.PathLike[str]) -> None:
        """Writes the text and the id of each definition, as JSON. Kernels are not saved.

        If it fails, an earlier file is unharmed.
        """
        with self._lock:
            ids = dict(self._up_to_date().entries)
        write_fusions(filename, ids)

    def deserialize(self, filename: str | os.PathLike[str]) -> None:
        """Replaces the cache's definitions by those of a file. Nothing in it is ever executed."""
        fusions = read_fusions(filename)
        with self._lock:
            self._clear(max(self._ids.capacity, len(fusions)))
            self._ids.entries.update(fusions)
            self._new_ids = itertools.count(max(fusions.values(), default=-1) + 1)

    def _clear(self, capacity: int = _DEFAULT_CAPACITY) -> None:
        with self._lock:
            self._ids = _Lru[int](capacity)
            self._new_ids = itertools.count()
            self._waiting: list[list[Call]] = []
            self._waiting_calls = 0

    def _register(self, calls: Sequence[Call]) -> None:
        """Most processes never ask about the cache, so the calls become text only later."""
        with self._lock:
            self._waiting.append(list(calls))
            self._waiting_calls += len(calls) + 1
            if self._waiting_calls > _MOST_WAITING_CALLS:
                self._up_to_date()

    def _up_to_date(self) -> _Lru[int]:
        with self._lock:
            for calls in self._waiting:
                self._ids.find(Listing(calls).lines(), self._new_ids.__next__)
            self._waiting, self._waiting_calls = [], 0
            return self._ids

    def _id_of(self, lines: Sequence[str]) -> int:
        with self._lock:
            return self._up_to_date().find(lines, self._new_ids.__next__)

    def _lines_of(self, wanted: int) -> list[str]:
        with self._lock:
            for text, known in self._up_to_date().entries.items():
                if known == wanted:
                    return text.splitlines()
        raise BadValueError(f"FusionDefinition: no definition has the id {wanted}")


_CACHE = FusionCache()
# Every definition takes this lock, so a child must not inherit it from another thread.
os.register_at_fork(
    before=_CACHE._lock.acquire,
    after_in_parent=_CACHE._lock.release,
    after_in_child=_CACHE._lock.release,
)


class _Cached(Protocol[_Arguments, _Definition_co]):
    def __call__(self, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Definition_co: ...
    def num_fusions(self) -> int: ...
    def stats(self) -> str: ...


class LruFusionCache:
    """Decorates a function that returns a definition, to return an equal earlier one instead."""

    def __init__(self, max_fusions: int = _DEFAULT_CAPACITY) -> None:
        self._definitions = _Lru[Recording](_capacity(max_fusions, "LruFusionCache"))

    def __call__(
        self, define: Callable[_Arguments, _Definition_co]
    ) -> _Cached[_Arguments, _Definition_co]:
        @functools.wraps(define)
        def cached(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Recording:
            definition = define(*args, **kwargs)
            return self._definitions.find(definition._lines(), lambda: definition)

        vars(cached).update(stats=self.stats, num_fusions=self.num_fusions)
        return cast("_Cached[_Arguments, _Definition_co]", cached)

    def num_fusions(self) -> int:
        return len(self._definitions.entries)

    def stats(self) -> str:
        return str(self._definitions)
