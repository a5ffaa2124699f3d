"""Compiled graphs as AOTAutograd's cache, `save_cache_artifacts` and `aot_compile` store them."""

import contextlib
import functools
import hashlib
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import torch
import torch._functorch.config
from torch import fx
from torch._functorch._aot_autograd.autograd_cache import (
    AOTAutogradCacheDetails,
    BypassAOTAutogradCache,
)
from torch._inductor.output_code import OutputCode
from torch._ops import OperatorBase, OpOverloadPacket
from torch.nn.attention import _cur_sdpa_kernel_backends

from frit import _core
from frit.pytorch.caching.pickling import dumps
from frit.pytorch.metadata import is_plain_tensor


class ForwardGraph(NamedTuple):
    """A compiled graph for inference or for a forward pass, and what tracing found out about it."""

    run: Callable[[list[Any]], Any]
    admission: Any
    bypass: Any


_on_load: ContextVar[Callable[[ForwardGraph], None]] = ContextVar("on_load")


class Entry(OutputCode):
    """A compiled graph. Loading a forward one passes it to `receiving_forward_graphs`."""

    def __init__(
        self, run: Callable[[list[Any]], Any], admission: Any = None, bypass: Any = None
    ) -> None:
        # AOTAutograd's wrappers copy this mark only from an instance.
        self._boxed_call = True
        self._run: Any = run
        self._admission, self._bypass = admission, bypass
        # What was found of these inputs need not be true of another process's.
        self._obstacle = admission and (admission.obstacle or admission.refusal)
        self._stored: bytes | None = None

    def __call__(self, inputs: Sequence[Any]) -> Any:
        return self._run(inputs)

    def prepare_for_serialization(self) -> None:
        if self._obstacle:
            raise BypassAOTAutogradCache(f"Frit cannot store the graph, since {self._obstacle}")
        try:
            self._stored, self._run = self._stored or dumps(self._run), None
        except pickle.PicklingError as error:
            raise BypassAOTAutogradCache(f"Frit cannot store the graph: {error}") from error

    def post_compile(self, *_: Any, **__: Any) -> None:
        assert self._stored is not None
        self._run = pickle.loads(self._stored)
        if self._admission is not None:
            _on_load.get()(ForwardGraph(self._run, self._admission, self._bypass))

    def set_triton_bundle(self, _bundle: Any) -> None:
        pass


@contextlib.contextmanager
def receiving_forward_graphs(callback: Callable[[ForwardGraph], None]) -> Iterator[None]:
    token = _on_load.set(callback)
    try:
        yield
    finally:
        _on_load.reset(token)


def is_for_aot_compile() -> bool:
    """That needs an entry, whatever the cache's settings."""
    return bool(torch._functorch.config.force_autograd_cache)


def should_cache(module: fx.GraphModule, inputs: Sequence[Any]) -> bool:
    """The key has no code of a custom operator or a tensor subclass, which tracing runs."""
    return is_for_aot_compile() or (
        bool(_core.cache_tag())
        and hasattr(AOTAutogradCacheDetails, "_init_fx_graph_hash_details")
        and not any(_is_custom(node.target) for node in module.graph.nodes)
        and all(is_plain_tensor(x) for x in inputs if isinstance(x, torch.Tensor))
    )


def _is_custom(target: Any) -> bool:
    is_operator = isinstance(target, OperatorBase | OpOverloadPacket)
    return is_operator and not str(target).startswith(("aten.", "prims."))


@contextlib.contextmanager
def caching(settings: str) -> Iterator[None]:
    """AOTAutograd's key has its own settings, and then Inductor's. Frit's take the place of those,
    which would take over a second to import and to hash."""

    def describe(key: Any, module: fx.GraphModule, inputs: Sequence[Any], _options: Any) -> None:
        key.gm, key.example_inputs = module, inputs
        key.frit = _core.cache_tag(), _source_hash(), settings
        key.pytorch = torch.__version__, torch.version.git_version, torch.get_default_dtype()
        # `aot_compile` takes any graph, so it must find no earlier entry.
        key.tag = uuid.uuid4().hex if is_for_aot_compile() else torch.compiler.config.cache_key_tag
        # Tracing copies the layouts of eager's kernels, which depend on these.
        key.backends = torch.backends.mkldnn.enabled, torch.backends.cudnn.enabled
        key.attention = str(_cur_sdpa_kernel_backends(with_priority=True))
        key.default_device = torch.get_default_device()

    with (
        mock.patch.multiple(
            AOTAutogradCacheDetails,
            create=True,
            _init_fx_graph_hash_details=describe,
            get_triton_source_codes_from_gm=lambda *_: [],
        ),
        # An entry has both graphs, and is written only while these settings hold.
        torch._functorch.config.patch(
            bundled_autograd_cache=True, force_non_lazy_backward_lowering=True
        ),
    ):
        yield


@functools.cache
def _source_hash() -> str:
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
