"""Finds the function and the options behind what `torch.compile` returned."""

import inspect
import types
from collections.abc import Callable, Mapping
from typing import Any

from torch._dynamo.eval_frame import OptimizedModule

from frit.pytorch.compiler import backend


def uncompiled(fn: Callable[..., Any]) -> tuple[Callable[..., Any], Mapping[str, Any]]:
    """What `fn` was before it was compiled, and the options that it gives to Frit's backend."""
    if isinstance(fn, OptimizedModule):
        return fn._orig_mod, _options_of(fn.dynamo_ctx)
    if inspect.ismethod(fn):
        function, options = uncompiled(fn.__func__)
        return types.MethodType(function, fn.__self__), options
    # `Module.compile` works in place.
    wrapper: Any = getattr(fn, "_compiled_call_impl", None) or fn
    # `functools.wraps` copies these attributes to other decorators' wrappers, which must stay.
    if getattr(wrapper, "_torchdynamo_wrapper_id", None) != id(wrapper):
        return fn, {}
    # `torch.compiler.disable` marks its wrappers in the same way.
    if not hasattr(wrapper, "get_compiler_config"):
        return fn, {}
    context = inspect.getclosurevars(wrapper.get_compiler_config).nonlocals["self"]
    return wrapper._torchdynamo_orig_callable, _options_of(context)


def _options_of(context: Any) -> Mapping[str, Any]:
    compiler = context.callback
    while hasattr(compiler, "_torchdynamo_orig_backend"):
        compiler = compiler._torchdynamo_orig_backend
    is_frit = getattr(compiler, "compiler_fn", None) is backend
    return compiler.kwargs.get("options", {}) if is_frit else {}
