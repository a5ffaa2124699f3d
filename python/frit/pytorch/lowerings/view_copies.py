"""`permute_copy` and its like: a view's rule, for a result that has memory of its own."""

# Their rules must be registered first.
from frit.pytorch.lowerings import strided, views  # noqa: F401
from frit.pytorch.lowerings.registry import Kind, lowering_of, lowers
from frit.pytorch.schemas import aten

_VIEWS = """
    alias as_strided detach diagonal expand permute select slice split split_with_sizes squeeze
    t transpose unbind unfold unsqueeze view
"""


def _lower_copies(name: str) -> None:
    originals, copies = getattr(aten, name), getattr(aten, f"{name}_copy")
    for overload in copies.overloads():
        if view := lowering_of(getattr(originals, overload, None)):
            lowers(Kind.MOVEMENT, getattr(copies, overload), declines=view.declines)(view.rule)


for _name in _VIEWS.split():
    _lower_copies(_name)
