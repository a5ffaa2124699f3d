"""nvFuser's caches of definitions. Frit shares compiled kernels with or without them."""

from __future__ import annotations

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from frit._arguments import integer
from frit._errors import BadValueError
from frit._missing import Missing

if TYPE_CHECKING:
    from frit._definition import FusionDefinition

_Entry = TypeVar("_Entry")

_DEFAULT_CAPACITY = 16384


class _Recent(Generic[_Entry]):
    """An entry for each of the definitions that were seen last, found by their lines."""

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
        self._ids = _Recent[int](_DEFAULT_CAPACITY)

    @staticmethod
    def get(
        max_fusions: int | None = None,
        selected_device: int | None = None,
        load_from_default_workspace: bool = True,
    ) -> FusionCache:
        if max_fusions is not None:
            _CACHE._ids.capacity = _capacity(max_fusions, "FusionCache.get")
        return _CACHE

    @staticmethod
    def reset() -> None:
        _CACHE._ids = _Recent[int](_DEFAULT_CAPACITY)

    def num_fusions(self) -> int:
        return len(self._ids.entries)

    def stats(self) -> str:
        return str(self._ids)

    serialize = Missing("saving definitions with their kernels")
    deserialize = Missing("saving definitions with their kernels")

    def _id_of(self, lines: Sequence[str]) -> int:
        ids = self._ids
        return ids.find(lines, lambda: ids.misses)

    def _source_of(self, wanted: int) -> str:
        for source, known in list(self._ids.entries.items()):
            if known == wanted:
                return source
        raise BadValueError(f"FusionDefinition: no definition has the id {wanted}")


_CACHE = FusionCache()


def enable_automatic_serialization() -> None:
    """Does nothing: in nvFuser it changes only how soon a later process has its kernels."""


def disable_automatic_serialization() -> None:
    """Does nothing, like `enable_automatic_serialization`."""


class LruFusionCache:
    """Decorates a function that returns a definition, to return an equal earlier one instead."""

    def __init__(self, max_fusions: int = _DEFAULT_CAPACITY) -> None:
        self._definitions = _Recent["FusionDefinition"](_capacity(max_fusions, "LruFusionCache"))

    def __call__(self, define: Callable[..., FusionDefinition]) -> Any:
        @functools.wraps(define)
        def cached(*args: object, **kwargs: object) -> FusionDefinition:
            definition = define(*args, **kwargs)
            return self._definitions.find(definition._lines(), lambda: definition)

        vars(cached).update(stats=self.stats, num_fusions=self.num_fusions)
        return cached

    def num_fusions(self) -> int:
        return len(self._definitions.entries)

    def stats(self) -> str:
        return str(self._definitions)
