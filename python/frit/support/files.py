"""Writes the files that users ask for."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


@contextlib.contextmanager
def replacing(destination: PathLike) -> Iterator[BinaryIO]:
    """Leaves the earlier file or the new one, whatever fails. Links and permissions are kept."""
    path = Path(destination).expanduser()
    if path.exists() and not path.is_file():
        # A pipe or a device cannot be replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    draft = path.with_name(f".frit-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(destination)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_atomically(destination: PathLike, contents: bytes) -> None:
    with replacing(destination) as file:
        file.write(contents)
