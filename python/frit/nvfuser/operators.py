"""``fd.ops``: the strict builder, with a transcript of its calls and with nvFuser's quirks."""

import functools
import inspect
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Protocol, cast, overload

import numpy as np

from frit import _core
from frit.graph.builder import GraphBuilder
from frit.graph.dtypes import COMPLEX_DTYPES, DataType
from frit.graph.primitives import Dims, listed
from frit.graph.values import Operand, Result, Scalar, ScalarLike, Size, Tensor, Value, Vector
from frit.nvfuser import values
from frit.nvfuser.meshes.annotations import Loops
from frit.nvfuser.missing import MISSING_OPERATORS
from frit.nvfuser.products import ScaledProducts
from frit.nvfuser.transcript import Call, Transcript, attach_definition
from frit.support.errors import BadTypeError, BadValueError, InternalError

# What the legacy package calls the parameter `arg`.
_LEGACY_KEYWORDS = {"gather": "arg1", "take_along_axis": "arg1", "scatter": "arg1", "triu": "input"}

COLLECTIVES = ("all_reduce", "reduce_scatter", "all_gather", "all_to_all")

# The operators that run even if no output needs them.
_EFFECTS = {
    "check": "may make a call raise",
    "batch_norm": "updates running statistics",
    **dict.fromkeys(COLLECTIVES, "makes other ranks wait"),
}


class _Reduction(Protocol):
    def __call__(
        self,
        arg: Tensor,
        dims: Dims | DataType = None,
        keepdim: bool = False,
        dtype: DataType | None = None,
        *,
        dim: Dims = None,
    ) -> Tensor: ...


def _reduction(strict: Callable[..., Tensor]) -> _Reduction:
    """`strict`, with all the signatures that nvFuser gives `sum`."""
    name, takes_dtype = strict.__name__, "dtype" in inspect.signature(strict).parameters

    def reduce(
        self: "Operators",
        arg: Tensor,
        dims: Dims | DataType = None,
        keepdim: bool = False,
        dtype: DataType | None = None,
        *,
        dim: Dims = None,
    ) -> Tensor:
        if isinstance(dims, DataType):
            dims, dtype = None, dims
        if dims is not None and dim is not None:
            raise BadTypeError(f"{name}: the axes are given twice, as {dims} and {dim}")
        cast_to = () if dtype in (None, DataType.Null) else (dtype,)
        if cast_to and not takes_dtype:
            raise BadTypeError(
                f"{name}: takes no dtype, but was given {dtype!r}; cast the argument"
            )
        result = strict(self, arg, dim if dims is None else dims, keepdim, *cast_to)
        if result.ndim == 0 and arg.ndim != 0 and name in ("sum", "prod", "max", "min"):
            self._full_reductions.add(result._handle)
        return result

    reduce.__name__, reduce.__qualname__, reduce.__doc__ = name, f"Operators.{name}", strict.__doc__
    return cast("_Reduction", reduce)


class Operators(ScaledProducts):
    """Adds operations to one definition, with nvFuser's names, keywords and order of arguments."""

    _tensor_type = values.Tensor
    _scalar_type = values.Scalar

    def __init__(self) -> None:
        super().__init__()
        # A value is pickled as its definition and its name.
        self._owner: Callable[[], object] = lambda: None
        # In a copy, the index of each value by its name in the original. Loops may renumber them.
        self._original_names: dict[str, int] = {}
        self._transcript = Transcript()
        # The operators that another one calls stay out of the transcript.
        self._is_in_operator = False
        self._full_reductions: set[_core.Value] = set()
        # The tensors that are being annotated for a mesh, by their indices.
        self._loops: dict[int, Loops] = {}
        # Whether a program has been made of the fusion, and no input or output added since.
        self._is_finished = False

    sum = _reduction(GraphBuilder.sum)
    prod = _reduction(GraphBuilder.prod)
    mean = _reduction(GraphBuilder.mean)
    max = _reduction(GraphBuilder.max)
    min = _reduction(GraphBuilder.min)
    any = _reduction(GraphBuilder.any)
    all = _reduction(GraphBuilder.all)
    argmax = _reduction(GraphBuilder.argmax)
    argmin = _reduction(GraphBuilder.argmin)

    tensor_sizes = GraphBuilder.shape

    def sdpfa_fwd(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        bias: Tensor | None = None,
        mask: Tensor | None = None,
        dropout_p: Operand | None = None,
        is_causal: Operand | None = None,
        scale: Operand | None = None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The output, each row's logsumexp, and the seed and offset of its dropout."""
        seed = self.cast(self.uniform(0, 2.0**53, [], dtype=DataType.Double), DataType.Int)
        offset = self.full([], 0, DataType.Int)
        if is_causal is not None and not isinstance(is_causal, bool):
            causal = self._causal_mask(query, key, is_causal)
            mask = causal if mask is None else self.logical_and(causal, mask)
        options = (bias, mask, dropout_p, is_causal is True, scale, True, seed, offset)
        return (*self.attention_forward(query, key, value, *options), seed, offset)

    def sdpfa_bwd(
        self,
        grad_output: Tensor,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        output: Tensor,
        logsumexp: Tensor,
        dropout_p: Operand | None,
        is_causal: Operand | None,
        philox_seed: Tensor,
        philox_offset: Tensor,
        scale: Operand | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The gradients of the query, the key and the value, where there is no bias or mask."""
        is_known = is_causal is None or isinstance(is_causal, bool)
        mask = None if is_known else self._causal_mask(query, key, is_causal)
        options = (None, mask, dropout_p, is_causal is True, scale, True)
        return self.attention_backward(
            grad_output, query, key, value, output, logsumexp, *options, philox_seed, philox_offset
        )

    def _causal_mask(self, query: Tensor, key: Tensor, is_causal: Any) -> Tensor:
        """nvFuser's `is_causal` may be a scalar that is known only at run time."""
        rows = self.unsqueeze(self.iota(self.size(query, -2)), 1)
        is_earlier = self.le(self.iota(self.size(key, -2)), rows)
        return self.logical_or(is_earlier, self.logical_not(is_causal))

    @overload
    def cast(self, arg: Tensor, dtype: DataType) -> Tensor: ...
    @overload
    def cast(self, arg: ScalarLike, dtype: DataType) -> Scalar: ...
    def cast(self, arg: Any, dtype: DataType) -> Result:
        """Floats round to nearest, or towards zero to become integers; integers wrap."""
        result = super().cast(arg, dtype)
        was_complex = (
            arg.dtype() in COMPLEX_DTYPES if isinstance(arg, Value) else np.iscomplexobj(arg)
        )
        if was_complex and dtype not in (*COMPLEX_DTYPES, DataType.Bool):
            warnings.warn(f"cast: {dtype!r} discards the imaginary part", stacklevel=3)
        return result

    def at(self, arg: Sequence[Scalar], index: int) -> Scalar:
        return Vector(arg).at(index)

    def slice(
        self,
        arg: Tensor,
        start_indices: Sequence[Size],
        end_indices: Sequence[Size],
        strides: Sequence[int] | None = None,
        manual_normalization: bool = False,
    ) -> Tensor:
        """``arg[start:end:stride]`` on every axis, as in Python. Strides are positive constants.

        Indices always wrap and clamp, which changes none that the caller has normalised.
        """
        return super().slice(arg, start_indices, end_indices, strides)

    def embedding(
        self,
        input: Tensor,
        weight: Tensor,
        padding_idx: Operand | None = None,
        max_norm: Operand | None = None,
        norm_type: Operand | None = None,
        scale_grad_by_freq: Operand | None = None,
        sparse: Operand | None = None,
    ) -> Tensor:
        """A row of `weight` for each index, scaled down to `max_norm` if it is longer.

        `weight` itself never changes. The other options concern only gradients.
        """
        if max_norm is None:
            return super().embedding(input, weight)
        power = 2 if norm_type is None else norm_type
        # Checked first: the gather is an effect, and would stay in the graph after an error.
        for role, given in ("max_norm", max_norm), ("norm_type", power):
            self._operand(given, "embedding", role)
        rows = super().embedding(input, weight)
        norm = self.sum(abs(rows) ** power, -1, keepdim=True) ** self.reciprocal(power)
        if norm_type is not None:
            norm = self.where(self.isposinf(power), self.max(abs(rows), -1, keepdim=True), norm)
        # PyTorch adds the same epsilon.
        scale = self.where(norm > max_norm, max_norm / (norm + 1e-7), 1)
        return self.cast(rows * scale, rows.dtype())

    embedding_fwd = embedding

    def _add_elementwise(self, operator: str, operands: list[_core.Value]) -> _core.Value:
        """In nvFuser, the result of a full reduction promotes as if it still had an axis."""
        if self._full_reductions.isdisjoint(operands) or not _ranks_affect_promotion(operands):
            return _core.apply(operator, operands)
        raised = [
            _core.unsqueeze(cast("_core.Tensor", x), 0) if x in self._full_reductions else x
            for x in operands
        ]
        result = cast("_core.Tensor", _core.apply(operator, raised))
        return result if any(x.rank for x in operands) else _core.reshape(result, [])

    def _value(self, index: int) -> values.Value:
        """The value with this index: the same object that its call returned, if that is alive."""
        transcript = self._transcript
        value = transcript.live_values[index]()
        if value is None:
            value = self._wrap(transcript.handles[index])
            value._name = value._name_type(index)
            transcript.live_values[index] = weakref.ref(value)
        return cast("values.Value", value)


def _ranks_affect_promotion(operands: Sequence[_core.Value]) -> bool:
    """Only if tensors differ in dtype. Bool promotes to any other dtype, whatever its rank."""
    return len({x.dtype for x in operands} - {_core.DType.bool}) > 1 and (
        sum(isinstance(x, _core.Tensor) for x in operands) > 1
    )


def _refuse_late_effect(name: str, call: inspect.BoundArguments) -> None:
    given = call.arguments
    if name != "batch_norm" or (given["training"] and given["running_mean"] is not None):
        raise BadValueError(
            f"{name}: it {_EFFECTS[name]}, but the definition has already been executed or "
            "explained without it; add it before that, or to a copy from frit.clone"
        )


def _recorded(name: str, operator: Callable[..., Any]) -> Callable[..., Any]:
    """`operator`, which now adds its calls to the transcript."""
    method, legacy_keyword = f"ops.{name}", _LEGACY_KEYWORDS.get(name)

    @functools.wraps(operator)
    def record(self: Operators, /, *args: Any, **kwargs: Any) -> Any:
        if self._is_in_operator:
            return operator(self, *args, **kwargs)
        if legacy_keyword in kwargs and "arg" not in kwargs:
            kwargs = {"arg" if key == legacy_keyword else key: x for key, x in kwargs.items()}
        if self._is_finished and name in _EFFECTS:
            _refuse_late_effect(name, inspect.signature(operator).bind(self, *args, **kwargs))
        self._is_in_operator = True
        try:
            result = operator(self, *args, **kwargs)
        except InternalError as error:
            lines = [*self._transcript.lines(), Call.of(method, args, kwargs).line]
            attach_definition(error, lines, None)
            raise
        finally:
            self._is_in_operator = False
        self._transcript.add(method, args, kwargs, result)
        return result

    return record


@functools.wraps(GraphBuilder.for_loop)
def _recorded_loop(self: Operators, count: Size, body: Any, carried: Any) -> Any:
    """The calls of the body go into a function of their own in the transcript."""
    returned: list[object] = []

    def record_body(*parameters: values.Value) -> list[object]:
        self._transcript.add_parameters(recorded, parameters)
        returned.extend(listed(body(*parameters)))
        return returned

    with self._transcript.body() as recorded:
        result = GraphBuilder.for_loop(
            self, count, record_body if callable(body) else body, carried
        )
    recorded.set_returned(returned)
    self._transcript.add("ops.for_loop", [count, recorded, listed(carried)], {}, listed(result))
    return result


# `at` only picks a scalar that exists.
for _name, _operator in inspect.getmembers(Operators, inspect.isfunction):
    if not _name.startswith("_") and _name != "at":
        _method = _recorded_loop if _name == "for_loop" else _recorded(_name, _operator)
        setattr(Operators, _name, _method)

for _name, _missing in MISSING_OPERATORS.items():
    setattr(Operators, _name, _missing)
