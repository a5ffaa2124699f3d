"""The file of `FusionCache.serialize`: JSON, with the text and the id of each definition."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

from frit.nvfuser.caches.upgrade import from_version_1, from_version_2
from frit.support.errors import BadValueError
from frit.support.files import PathLike, write_atomically

_FORMAT = "frit.FusionCache"
_VERSION = 3
_UPGRADES = {1: from_version_1, 2: from_version_2}


def write_fusions(filename: PathLike, ids: Mapping[str, int]) -> None:
    fusions = [{"id": id, "text": text} for text, id in ids.items()]
    contents = {"format": _FORMAT, "version": _VERSION, "fusions": fusions}
    write_atomically(filename, json.dumps(contents, indent=1).encode())


def read_fusions(filename: PathLike) -> dict[str, int]:
    """The id of each definition, by its text in the present version."""
    path = Path(filename).expanduser()
    contents = _parse(path)
    if not isinstance(contents, dict) or contents.get("format") != _FORMAT:
        raise _foreign(path)
    version = contents.get("version")
    if type(version) is not int:
        raise _damaged(path, f'its "version" is {version!r}, not an integer')
    if version not in (*_UPGRADES, _VERSION):
        raise BadValueError(
            f"deserialize: {path} has version {version} of the format, but this Frit reads "
            f"versions 1 to {_VERSION}; use the Frit that wrote it, or a later one"
        )
    fusions = contents.get("fusions")
    if not isinstance(fusions, list):
        raise _damaged(path, 'it has no list of "fusions"')
    ids: dict[str, int] = {}
    for number, fusion in enumerate(fusions, 1):
        match fusion:
            case {"id": int(id), "text": str(text)} if type(id) is int:
                ids[text] = id
            case _:
                raise _damaged(path, f'fusion {number} lacks an integer "id" or a string "text"')
    if len(set(ids.values())) != len(fusions):
        raise _damaged(path, 'two fusions have the same "id" or "text"')
    return ids if version == _VERSION else _upgraded(ids, _UPGRADES[version])


def _parse(path: Path) -> object:
    data = path.read_bytes()
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        text = "".join(error.doc.split())
        heading = f'{{"format":"{_FORMAT}"'
        if _FORMAT not in text and not heading.startswith(text):
            raise _foreign(path) from None
        if error.msg.startswith("Unterminated") or not error.doc[error.pos :].strip():
            raise _damaged(path, f"it is truncated after {len(data)} bytes") from None
        raise _damaged(path, f"{error.msg} at line {error.lineno}, column {error.colno}") from None
    except UnicodeDecodeError as error:
        if _FORMAT.encode() not in data:
            raise _foreign(path) from None
        raise _damaged(path, f"byte {error.start} is not {error.encoding}") from None


def _upgraded(ids: Mapping[str, int], upgrade: Callable[[str], str]) -> dict[str, int]:
    upgraded: dict[str, int] = {}
    for old, id in ids.items():
        text = upgrade(old)
        # Two spellings of one definition may now be one, and each id must stay.
        while text in upgraded:
            text += " "
        upgraded[text] = id
    return upgraded


def _foreign(path: Path) -> BadValueError:
    return BadValueError(f"deserialize: {path} is not a file that FusionCache.serialize wrote")


def _damaged(path: Path, fault: str) -> BadValueError:
    return BadValueError(
        f"deserialize: {path} is damaged: {fault}; restore it, or serialize the cache again"
    )
