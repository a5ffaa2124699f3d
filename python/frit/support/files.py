"""Writes the files that users ask for."""

import os
import secrets
import shutil
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def write_atomically(destination: PathLike, contents: bytes) -> None:
    """Leaves the earlier file or the new one, whatever fails. Links and permissions are kept."""
    path = Path(destination).expanduser()
    if path.exists() and not path.is_file():
        # A pipe or a device cannot be replaced.
        path.write_bytes(contents)
        return
    path = path.resolve()
    draft = path.with_name(f".frit-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(destination)) from None
    finally:
        draft.unlink(missing_ok=True)
