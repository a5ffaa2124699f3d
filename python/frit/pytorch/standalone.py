"""Whether PyTorch will be there when a graph runs.

If so, it keeps a few operators that Frit could run, only because it is faster at them.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_is_standalone = ContextVar("is_standalone", default=False)


def has_pytorch() -> bool:
    return not _is_standalone.get()


@contextlib.contextmanager
def without_pytorch() -> Iterator[None]:
    token = _is_standalone.set(True)
    try:
        yield
    finally:
        _is_standalone.reset(token)
