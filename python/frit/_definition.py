"""FusionDefinition: records a tensor program, and runs it."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from frit import _arguments, _core, _validation
from frit._arrays import describe
from frit._declarations import declared_tensor, shape_for
from frit._devices import find_device
from frit._dtypes import DataType, to_core
from frit._errors import BadValueError
from frit._missing import Missing
from frit._operators import Operators
from frit._outputs import Outputs
from frit._schedule import Schedule, Stage, program_for
from frit._stand_ins import with_stand_ins
from frit._values import Scalar, Size, Tensor, Value, Vector

if TYPE_CHECKING:
    from typing_extensions import Self

    from frit._program import Program
    from frit._report import Report

_TENSOR_SCHEDULES = "per-tensor schedules (see make_schedule)"


class FusionDefinition:
    """A tensor program, written with nvFuser's API.

    Define it in a ``with`` block, or in a subclass's `definition`. A call that raises an error
    changes nothing. Once it is defined, any number of threads may execute it at once.
    """

    def __init__(self) -> None:
        self.ops = Operators()
        self._outputs = Outputs(self.ops._fusion)
        self._program: Program | None = None
        self._finishing = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def definition(self) -> None:
        """A subclass may define the fusion here. It is called when the fusion is first needed."""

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
        shape, dtype = declared_tensor(*args, **kwargs)
        return self._add_tensor_input(shape, to_core(dtype, "define_tensor"))

    def from_array(self, array: object, static_sizes: bool = False) -> Tensor:
        """Declares the next input to be like `array`: PyTorch's, NumPy's or any with DLPack."""
        sizes, dtype = describe(array, "from_array", "the array")
        return self._add_tensor_input(shape_for(sizes, static_sizes), dtype)

    def from_pytorch(self, tensor: object, static_sizes: bool = False) -> Tensor:
        """The same as `from_array`."""
        sizes, dtype = describe(tensor, "from_pytorch", "the tensor")
        return self._add_tensor_input(shape_for(sizes, static_sizes), dtype)

    def define_scalar(
        self, value: float | DataType | None = None, dtype: DataType | None = None
    ) -> Scalar:
        """A constant, Bool, Int or Double by default; with no value, the next input, a Double."""
        if isinstance(value, DataType):
            value, dtype = None, value
        is_inferred = dtype is None or dtype is DataType.Null
        given = None if is_inferred else to_core(dtype, "define_scalar")
        fusion = self.ops._fusion
        if value is not None:
            number = _arguments.number(value, "define_scalar", "the value")
            return self.ops._as_scalar(fusion.constant(number, given))
        self._program = None
        return self.ops._as_scalar(fusion.define_scalar(given or _core.DType.float64))

    def define_vector(self, size: int | Sequence[Size], dtype: DataType = DataType.Int) -> Vector:
        """The next `size` inputs, which the caller passes as one list; or the given scalars."""
        if isinstance(size, list | tuple):
            return Vector(
                x if isinstance(x, Scalar) else self.define_scalar(x, dtype) for x in size
            )
        count = _arguments.integer(size, "define_vector", "the size")
        if count < 0:
            raise BadValueError(f"define_vector: the size is {count}, but cannot be negative")
        return Vector(self.define_scalar(dtype) for _ in range(count))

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
            raise _arguments.wrong_type(
                "add_output", "the output", "a frit.Tensor or Scalar", output
            )
        if alias_input is not None:
            if stride_order is not None:
                raise BadValueError("add_output: an input keeps its layout; drop the stride_order")
            self._outputs.add_update(
                self.ops._tensor(alias_input, "add_output", "alias_input"),
                self.ops._tensor(output, "add_output", "the output"),
            )
        elif stride_order is not None:
            order = _arguments.integers(stride_order, "add_output", "stride_order")
            tensor = self.ops._tensor(output, "add_output", "the output")
            self._outputs.add(_core.stride_order(tensor, order))
        else:
            self._outputs.add(self.ops._operand(output, "add_output", "the output"))
        self._program = None

    def execute(
        self,
        inputs: Sequence[object],
        *,
        device: object = None,
        schedule: Stage | None = None,
        _enable_options: Sequence[str] = (),
        _disable_options: Sequence[str] = (),
    ) -> list[Any]:
        """Runs the fusion, compiling it first if no kernel fits these inputs.

        The outputs are arrays of the inputs' kind. With no array among the inputs, they are
        PyTorch's if it has been imported, and otherwise NumPy's. One that only rearranges an input
        or another output may be a view of it. nvFuser's options are ignored.

        It runs where the arrays are, or with none on `device`, which is the CPU by default. On a
        GPU it queues its kernels on PyTorch's current stream and returns: see `frit.synchronize`.

        `schedule` is any stage of a schedule from `make_schedule`.
        """
        place = None if device is None else find_device(device, "execute")
        if schedule is not None:
            return self._program_for(schedule, "execute").run(inputs, place)
        return (self._program or self._finish()).run(inputs, place)

    def make_schedule(self, inputs: Sequence[object]) -> Stage:
        """Starts a schedule by hand of a one-kernel fusion, and gives its first output's stage.

        Its calls are checked against `inputs`, and again for any other sizes that it runs on.
        """
        automatic = self._finish()
        first = _core.make_schedule(self.ops._fusion, inputs)
        return Stage(Schedule(self.ops, automatic, first), first)

    def explain(
        self, inputs: Sequence[object], target: str | None = None, *, schedule: Stage | None = None
    ) -> Report:
        """Describes the plan that `execute` would run.

        `target` is by default the inputs' device. It may be "cpu" or "cuda", or a name such as
        "cpu:x86-64-v3" or "cuda:sm_90" that needs no such device. Meta and fake tensors will do.
        """
        if not isinstance(target, str | None):
            raise _arguments.wrong_type("explain", "the target", "a string", target)
        executable = self._program_for(schedule, "explain").executable
        return executable.explain(with_stand_ins(inputs), target or "")

    def validate(
        self,
        inputs: Sequence[object],
        reference_outputs: Sequence[object] | None = None,
        device: object = None,
        *,
        schedule: Stage | None = None,
        _enable_options: Sequence[str] = (),
        _disable_options: Sequence[str] = (),
    ) -> list[Any]:
        """Executes, and raises an error unless the outputs are right. Returns them.

        By default the reference is an interpreter that computes one operator at a time, with the
        same random numbers, and updated inputs are compared too.
        """
        place = None if device is None else find_device(device, "validate")
        if reference_outputs is not None:
            _arguments.sequence(reference_outputs, "validate", "reference_outputs")
        return _validation.validate(
            self._program_for(schedule, "validate"), inputs, reference_outputs, place
        )

    sched = Missing(_TENSOR_SCHEDULES)
    manual_execute = Missing(_TENSOR_SCHEDULES)
    capture = Missing("command buffers")

    def _add_tensor_input(self, shape: Sequence[int], dtype: _core.DType) -> Tensor:
        handle = self.ops._fusion.define_tensor(shape, dtype)
        self._program = None
        return self.ops._as_tensor(handle)

    def _program_for(self, schedule: Stage | None, operator: str) -> Program:
        automatic = self._program or self._finish()
        return automatic if schedule is None else program_for(schedule, automatic, operator)

    def _finish(self) -> Program:
        with self._finishing:
            if self._program is None:
                for method in ("schedule", "multidevice_schedule"):
                    if hasattr(self, method):
                        Missing(_TENSOR_SCHEDULES, method)()
                if not self._outputs and type(self).definition is not FusionDefinition.definition:
                    self._call_definition()
                self._program = self._outputs.finish()
            return self._program

    def _call_definition(self) -> None:
        # An earlier attempt may have declared some inputs before it raised.
        self.ops = Operators()
        self._outputs = Outputs(self.ops._fusion)
        try:
            self.definition()
        except BaseException:
            self._outputs = Outputs(self.ops._fusion)
            raise
