"""The keywords and orders of arguments that nvFuser's older releases had."""

from typing import Any, TypeAlias

from frit._errors import BadTypeError

Arguments: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]

_OLD_KEYWORDS = {
    "define_tensor": {"symbolic_sizes": "shape", "contiguous": "contiguity"},
    "broadcast_in_dim": {"output_shape": "shape"},
    "triu": {"input": "arg"},
    **{name: {"arg1": "arg"} for name in ("gather", "take_along_axis", "scatter")},
    **{name: {"axes": "dims"} for name in ("var", "var_mean", "welford")},
}

# These took the shape of their operand before the argument that is named here.
_AFTER_ORIGINAL_SHAPE = {"reshape": "new_shape", "squeeze": "dims"}


def respelled(method: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    """The arguments of a call, as today's `method` takes them."""
    for old, new in _OLD_KEYWORDS.get(method, {}).items():
        if old in kwargs:
            if new in kwargs:
                raise BadTypeError(f"{method}: {old} is an older name for {new}; give only one")
            kwargs = {new if name == old else name: value for name, value in kwargs.items()}
    if following := _AFTER_ORIGINAL_SHAPE.get(method):
        kwargs = {name: value for name, value in kwargs.items() if name != "original_shape"}
        has_two_lists = len(args) == 3 and isinstance(args[2], list | tuple)
        if has_two_lists or (len(args) == 2 and following in kwargs):
            args = (args[0], *args[2:])
    return args, kwargs
