"""The inputs, operators and outputs of a definition, as nvFuser's calls declare them."""

import functools
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, cast, overload

from frit import _core
from frit.graph.builder import Graph
from frit.graph.dtypes import DataType, from_core, to_core
from frit.graph.values import Scalar, Size, Tensor, Value, Vector
from frit.nvfuser.declarations import Hints, declared_tensor, layout_hints, shape_for
from frit.nvfuser.listing import Listing
from frit.nvfuser.meshes.mesh import DeviceMesh, Sharding
from frit.nvfuser.operators import Operators
from frit.runtime.arrays import describe, strides_of
from frit.runtime.program import DeclaredVector, Program
from frit.support import arguments
from frit.support.errors import BadValueError, NoOutputError


class DefinedProgram(Program):
    """A definition's program. The definition makes another when its outputs or shardings change."""

    def __init__(
        self,
        fusion: _core.Fusion,
        returned_inputs: Mapping[int, int],
        vectors: Sequence[DeclaredVector],
    ) -> None:
        super().__init__(fusion, returned_inputs, vectors)
        self._fusion = fusion

    @functools.cached_property
    def mesh_axes(self) -> list[Sequence[Sequence[int]]]:
        """The `Sharding.axes` of each output. Finding them partitions the whole graph."""
        return self.arranged(self._fusion.output_shardings())


class Recording:
    """A call that raises an error changes nothing."""

    def __init__(self) -> None:
        self._clear()

    @overload
    def define_tensor(
        self,
        shape: Sequence[int],
        contiguity: bool | Sequence[bool | None] = False,
        dtype: DataType = DataType.Float,
        is_cpu: bool = False,
        stride_order: Sequence[int] = (),
    ) -> Tensor: ...

    @overload
    def define_tensor(
        self,
        sizes: Sequence[int],
        strides: Sequence[int],
        dtype: DataType = DataType.Float,
        static_sizes: bool = False,
        is_cpu: bool = False,
    ) -> Tensor: ...

    def define_tensor(self, *args: Any, **kwargs: Any) -> Tensor:
        """Declares the next input, which may have any strides whatever is declared.

        In `shape`, -1 is an extent known at run time, and only 1 broadcasts. `sizes` become -1,
        unless they are 1 or `static_sizes` is set.
        """
        return self._add_tensor_input(*declared_tensor(*args, **kwargs))

    def from_array(self, array: object, static_sizes: bool = False) -> Tensor:
        """Declares the next input to be like `array`: PyTorch's, NumPy's or any with DLPack."""
        sizes, dtype = describe(array, "from_array", "the array")
        return self._add_tensor_input(shape_for(sizes, static_sizes), from_core(dtype), {})

    def from_pytorch(self, tensor: object, static_sizes: bool = False) -> Tensor:
        """Like `from_array`, but ``repr(fd)`` shows the tensor's layout too."""
        sizes, dtype = describe(tensor, "from_pytorch", "the tensor")
        strides = strides_of(tensor)
        hints = {} if strides is None else layout_hints(sizes, strides)
        return self._add_tensor_input(shape_for(sizes, static_sizes), from_core(dtype), hints)

    def define_scalar(
        self, value: complex | DataType | None = None, dtype: DataType | None = None
    ) -> Scalar:
        """A constant, Bool, Int or Double by default; with no value, the next input, a Double."""
        if isinstance(value, DataType):
            value, dtype = None, value
        dtype = None if dtype is DataType.Null else dtype
        if value is None:
            scalar = self._graph.define_scalar(DataType.Double if dtype is None else dtype)
            self._note_input(scalar, "define_scalar", dtype=scalar.dtype())
            return scalar
        given = None if dtype is None else to_core(dtype, "define_scalar")
        if dtype is DataType.UInt64 and arguments.is_beyond_int64(value):
            number, handle = value, self.ops._large_constant(cast("int", value))
        else:
            number = arguments.number(value, "define_scalar", "the value")
            handle = self.ops._constant(number, given)
        constant: Scalar = self.ops._wrap(handle)
        self.ops._transcript.add("define_scalar", [number], {"dtype": constant.dtype()}, constant)
        return constant

    define_constant = define_scalar

    def define_vector(
        self,
        size: int | Sequence[Size] | None = None,
        dtype: DataType = DataType.Int,
        *,
        values: Sequence[Size] | None = None,
    ) -> Vector:
        """The next `size` inputs, which the caller passes as one list; or the given scalars."""
        size = values if size is None else size
        if isinstance(size, list | tuple):
            return Vector(
                x if isinstance(x, Scalar) else self.define_scalar(x, dtype) for x in size
            )
        count = arguments.integer(size, "define_vector", "the size")
        if count < 0:
            raise BadValueError(f"define_vector: the size is {count}, but cannot be negative")
        kind, transcript = from_core(to_core(dtype, "define_vector")), self.ops._transcript
        vector = Vector(self._graph.define_scalar(kind) for _ in range(count))
        transcript.add("define_vector", [count], {"dtype": dtype}, vector)
        transcript.vectors.append(DeclaredVector(len(transcript.inputs), count))
        transcript.inputs += transcript.calls[-1].results
        self._reopen()
        return vector

    def add_output(
        self,
        output: Value,
        stride_order: Sequence[int] | Tensor | None = None,
        *,
        alias_input: Tensor | None = None,
    ) -> None:
        """Adds the next output. Without a `stride_order`, Frit chooses its layout.

        With `alias_input`, each call overwrites that input with `output`, which is not returned
        unless it is also added as a plain output. Every read in the call sees the old elements.
        """
        if isinstance(stride_order, Tensor) and alias_input is None:
            stride_order, alias_input = None, stride_order
        if not isinstance(output, Value):
            raise arguments.wrong_type(
                "add_output", "the output", "a frit.Tensor or Scalar", output
            )
        if alias_input is not None:
            if stride_order is not None:
                raise BadValueError("add_output: an input keeps its layout; drop the stride_order")
            target = self.ops._tensor(alias_input, "add_output", "alias_input")
            value = self.ops._tensor(output, "add_output", "the output")
            position = self._updated[target] = self._graph.fusion.add_update(target, value)
            self._updated.setdefault(value, position)
            self.ops._transcript.add("add_output", [output], {"alias_input": alias_input}, None)
        elif stride_order is not None:
            order = arguments.integers(stride_order, "add_output", "stride_order")
            tensor = self.ops._tensor(output, "add_output", "the output")
            self._outputs.append(_core.stride_order(tensor, order))
            self._note_output(output, order)
        else:
            self._outputs.append(self.ops._operand(output, "add_output", "the output"))
            self._note_output(output)
        self._reopen()

    def shard(self, tensor: Tensor, mesh: object, axes: Sequence[Sequence[int]]) -> None:
        """Divides `tensor` over a `DeviceMesh`. `axes` has a list for each axis of the tensor: the
        axes of the mesh that cut it, outermost first. Calls then take and return shards."""
        self._add_sharding(tensor, mesh, axes)
        self.ops._loops.pop(self.ops._transcript.calls[-1].operands[0], None)

    def _add_sharding(self, tensor: Tensor, mesh: object, axes: Sequence[Sequence[int]]) -> None:
        grid, handle = DeviceMesh(mesh), self.ops._tensor(tensor, "shard", "the tensor")
        cuts = [
            arguments.integers(x, "shard", "axes")
            for x in arguments.sequence(axes, "shard", "axes")
        ]
        self._graph.fusion.shard(handle, grid.shape, grid.ranks, cuts)
        transcript = self.ops._transcript
        transcript.add("shard", [tensor, grid.tolist(), cuts], {}, None)
        self._shardings[transcript.calls[-1].operands[0]] = Sharding(grid, cuts)
        self._reopen()

    def _output_shardings(self) -> list[Sharding]:
        """Empty unless the definition is sharded."""
        program = self._finish()
        if not self._shardings:
            return []
        mesh = next(iter(self._shardings.values())).mesh
        outputs = program.mesh_axes[: len(self._outputs)]
        return [Sharding(mesh, [list(cuts) for cuts in axes]) for axes in outputs]

    def _require_complete_annotations(self) -> None:
        for loops in self.ops._loops.values():
            if not loops.is_untouched():
                loops.sharding()
        # An operator that changes nothing may give its operand's own node.
        transcript = self.ops._transcript
        by_node: dict[int, int] = {}
        for name in [*transcript.inputs, *self._shardings] if self._shardings else ():
            other = by_node.setdefault(transcript.handles[name].id, name)
            if self._shardings.get(other) != self._shardings.get(name):
                first, second = map(Listing(transcript.calls).name, (other, name))
                raise BadValueError(
                    f"shard: {first} and {second} are one tensor, with two shardings; make the "
                    "second a copy with ops.set"
                )

    def _clear(self) -> None:
        self.ops = Operators()
        self.ops._owner = weakref.ref(self)
        self._graph = Graph(self.ops)
        # A later update may turn an output into an updated input, so `_finish` adds the outputs.
        self._outputs: list[_core.Value] = []
        self._outputs_added = 0
        # The position of each updated input, keyed by that input and by its new value.
        self._updated: dict[_core.Value, int] = {}
        self._returned_inputs: dict[int, int] = {}
        # By the tensors' indices.
        self._shardings: dict[int, Sharding] = {}
        self._program: DefinedProgram | None = None

    def _lines(self) -> list[str]:
        """The body of ``repr(fd)``."""
        return Listing(self.ops._transcript.calls).lines()

    def _has_results(self) -> bool:
        return bool(self._outputs or self._updated)

    def _finish(self) -> DefinedProgram:
        if self._program is not None:
            return self._program
        self._require_complete_annotations()
        fusion = self._graph.fusion
        for place, value in enumerate(self._outputs[self._outputs_added :], self._outputs_added):
            if value in self._updated:
                self._returned_inputs[place] = self._updated[value]
            else:
                fusion.add_output(value)
        self._outputs_added = len(self._outputs)
        try:
            vectors = self.ops._transcript.vectors
            self._program = DefinedProgram(fusion, self._returned_inputs, vectors)
        except BadValueError as error:
            # Only the extension knows whether an operator has added an update.
            if self._has_results():
                raise
            raise NoOutputError(str(error)) from None
        self.ops._is_finished = True
        return self._program

    def _add_tensor_input(self, shape: list[int], dtype: DataType, hints: Hints) -> Tensor:
        tensor = self._graph.define_tensor(shape, dtype)
        self._note_input(tensor, "define_tensor", shape=shape, dtype=dtype, **hints)
        return tensor

    def _note_input(self, value: Value, method: str, **kwargs: object) -> None:
        transcript = self.ops._transcript
        transcript.add(method, [], kwargs, value)
        transcript.inputs += transcript.calls[-1].results
        self._reopen()

    def _reopen(self) -> None:
        self._program, self.ops._is_finished = None, False

    def _note_output(self, value: Value, *args: object) -> None:
        transcript = self.ops._transcript
        transcript.add("add_output", [value, *args], {}, None)
        transcript.outputs += transcript.calls[-1].operands
