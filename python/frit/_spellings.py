"""The keywords and orders of arguments that nvFuser's older releases had."""

from typing import Any, TypeAlias

from frit._arguments import is_integer
from frit._errors import BadTypeError

Arguments: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]

_OLD_KEYWORDS = {
    "define_tensor": {"symbolic_sizes": "shape", "contiguous": "contiguity"},
    "broadcast_in_dim": {"output_shape": "shape"},
    "triu": {"input": "arg"},
    **{name: {"arg1": "arg"} for name in ("gather", "take_along_axis", "scatter")},
    **{name: {"axes": "dims", "keep_dim": "keepdim"} for name in ("var", "var_mean", "welford")},
    **{name: {"axis": "dim", "keep_dim": "keepdim"} for name in ("sum", "prod", "max", "min")},
}

# These took the shape of their operand before the argument that is named here.
_AFTER_ORIGINAL_SHAPE = {"reshape": "new_shape", "squeeze": "dims"}

RESPELLED = frozenset({*_OLD_KEYWORDS, *_AFTER_ORIGINAL_SHAPE})


def respelled(method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    """The arguments of a call, as today's `method` takes them."""
    for old, new in _OLD_KEYWORDS.get(method, {}).items():
        if old in kwargs:
            if new in kwargs:
                raise BadTypeError(f"{method}: {old} is an older name for {new}; give only one")
            kwargs = {new if name == old else name: value for name, value in kwargs.items()}
    if method == "define_tensor" and args and is_integer(args[0]) and args[0] >= 0:
        # A rank, and then a dtype.
        args = ([-1] * args[0], False, *args[1:])
    if following := _AFTER_ORIGINAL_SHAPE.get(method):
        kwargs = {name: value for name, value in kwargs.items() if name != "original_shape"}
        has_two_lists = len(args) == 3 and isinstance(args[2], list | tuple)
        if has_two_lists or (len(args) == 2 and following in kwargs):
            args = (args[0], *args[2:])
    return args, kwargs
