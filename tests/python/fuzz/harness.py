import torch
import torch.nn.functional as F  # noqa: F401
from torch.utils.checkpoint import checkpoint

REFUSALS = (RuntimeError, IndexError, ValueError, TypeError, AssertionError, ArithmeticError)


def numbers(shape, dtype, seed, kind="quarters"):
    """Quarters tie, and fall on the corners of functions."""
    if dtype.is_complex:
        parts = numbers([2, *shape], dtype.to_real(), seed, kind)
        return torch.complex(*parts)
    generator = torch.Generator().manual_seed(seed)
    if not dtype.is_floating_point:
        values = torch.randint(-9, 10, shape, generator=generator)
        return values > 0 if dtype == torch.bool else values.to(dtype)
    values = 2 * torch.randn(shape, generator=generator, dtype=torch.float64)
    if kind == "special":
        values = values / torch.randint(0, 9, shape, generator=generator).clamp(max=1)
        values = values.masked_fill(values.abs() < 0.1, torch.nan)
    return (values if kind == "normal" else (4 * values).round() / 4).to(dtype)


def indices(shape, low, end, seed, unique_along=None):
    generator = torch.Generator().manual_seed(seed)
    if unique_along is None:
        return torch.randint(low, max(end, low + 1), shape, generator=generator)
    whole = [end if axis == unique_along else extent for axis, extent in enumerate(shape)]
    order = torch.rand(whole, generator=generator).argsort(unique_along)
    chosen = order.narrow(unique_along, 0, shape[unique_along]).contiguous()
    return chosen + low * torch.randint(0, 2, shape, generator=generator)


def spoiled(index, value):
    """With one element out of range."""
    index.view(-1)[-1:] = value
    return index


def checkpointed(block, x):
    return checkpoint(block, x, use_reentrant=False)


def laid_out(x, inner_first, step=1, gap=0, offset=0, repeated=None, lazy=None):
    """The axis `repeated` gets the stride 0. `lazy` makes a conjugated or negated view."""
    strides, span = [0] * x.ndim, step
    for axis in inner_first:
        if axis != repeated:
            strides[axis], span = span, span * max(x.shape[axis], 1) + gap
    storage = torch.full([offset + span], 77).to(x.dtype)
    once = x if repeated is None else x.narrow(repeated, 0, min(x.shape[repeated], 1))
    storage.as_strided(once.shape, strides, offset).copy_(once)
    view = storage.as_strided(x.shape, strides, offset)
    return (lazy(view) if lazy else view).detach()


def attempt(function, inputs):
    """All that a caller can see after one call, and the "error" if that raises one."""
    try:
        return observe(function, inputs)
    except REFUSALS as error:
        return {"error": error, **observe(lambda *_: [], inputs)}


def observe(function, inputs):
    outputs = function(*inputs)
    tensors = {f"input {k}": x for k, x in enumerate(inputs) if torch.is_tensor(x)}
    tensors |= {f"output {k}": x for k, x in enumerate(outputs)}
    seen, owners = {}, {}
    for name, x in tensors.items():
        seen[f"values of {name}"] = x.detach()
        if x.numel():
            storage = x.untyped_storage()
            seen[f"strides of {name}"] = [
                s for n, s in zip(x.shape, x.stride(), strict=True) if n > 1
            ]
            owner, start = owners.setdefault(storage.data_ptr(), (len(owners), x.data_ptr()))
            seen[f"storage of {name}"], seen[f"offset of {name}"] = owner, x.data_ptr() - start
            if name.startswith("input"):
                seen[f"memory of {name}"] = torch.empty(0, dtype=x.dtype).set_(storage)
    leaves = {
        k: x for k, x in enumerate(inputs) if torch.is_tensor(x) and x.requires_grad and x.is_leaf
    }
    if roots := [x for x in outputs if x.requires_grad]:
        upstream = [numbers(x.shape, x.dtype, seed) for seed, x in enumerate(roots)]
        found = torch.autograd.grad(roots, [*leaves.values()], upstream, materialize_grads=True)
        seen |= {f"gradient of input {k}": x for k, x in zip(leaves, found, strict=True)}
    return seen
