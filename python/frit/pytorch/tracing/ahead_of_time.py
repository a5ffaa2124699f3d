"""What `torch.compile(...).aot_compile` stores. It has no eager graph to fall back on."""

from collections.abc import Callable
from typing import Any

from torch._dynamo.aot_compile_types import (
    BundledAOTAutogradSerializableCallable,
    SerializableCallable,
)

from frit.pytorch.caching.entries import ForwardGraph, receiving_forward_graphs
from frit.pytorch.tracing.admission import Admission
from frit.pytorch.tracing.first_call import with_sound_first_call
from frit.support.errors import Unsupported


class AheadOfTimeGraph(SerializableCallable):
    def __init__(self, compiled: Callable[..., Any], admission: Admission) -> None:
        self._compiled, self._admission = compiled, admission
        self._run = with_sound_first_call(compiled, compiled)

    def __call__(self, *args: Any, **_: Any) -> Any:
        if reason := self._admission.why_refused(args):
            raise Unsupported(f"aot_compile: only PyTorch can run this call, since {reason}")
        return self._run(*args)

    @classmethod
    def serialize_compile_artifacts(cls, function: "AheadOfTimeGraph") -> bytes:
        bundle = BundledAOTAutogradSerializableCallable
        return bundle.serialize_compile_artifacts(bundle(function._compiled))

    @classmethod
    def deserialize_compile_artifacts(cls, data: bytes) -> "AheadOfTimeGraph":
        forwards: list[ForwardGraph] = []
        with receiving_forward_graphs(forwards.append):
            bundle = BundledAOTAutogradSerializableCallable.deserialize_compile_artifacts(data)
        return cls(bundle.compiled_fn, forwards[0].admission)
