"""FusionDefinition: records a tensor program, and runs it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, overload

from frit import _arguments, _core, _guards, _validation
from frit._arrays import describe, strides_of
from frit._caches import FusionCache
from frit._command_buffer import CommandBuffer
from frit._declarations import Declaration, declared_tensor, layout_hints, shape_for
from frit._descriptions import Descriptions
from frit._devices import find_device
from frit._dtypes import DataType, from_core, to_core
from frit._errors import BadTypeError, BadValueError, Error, InternalError
from frit._history import History
from frit._inspection import Fusion
from frit._missing import TENSOR_SCHEDULES, Missing
from frit._operators import Operators
from frit._outputs import Outputs
from frit._profiling import open_profilers, profiled
from frit._replay import replay
from frit._report_names import name_as_recorded
from frit._repro import attach_script
from frit._schedule import Schedule, Stage, program_for
from frit._stand_ins import with_stand_ins
from frit._values import Scalar, Size, Tensor, Value, Vector
from frit._vectors import DeclaredVector

if TYPE_CHECKING:
    from typing_extensions import Self

    from frit._program import Program
    from frit._report import Report


class FusionDefinition(Descriptions):
    """A tensor program, written with nvFuser's API.

    Define it in a ``with`` block, or in a subclass's `definition`. A call that raises an error
    changes nothing. Once it is defined, any number of threads may execute it at once.
    """

    def __init__(
        self,
        id: int | Fusion | None = None,
        max_length: int = 9999,
        use_multidevice_executor: bool = False,
        backend_type: object = None,
    ) -> None:
        """With the `id` of an earlier definition, it starts as a copy. No length is too long.

        Scripts of 2022 pass a new `Fusion` instead, and execute that.
        """
        if use_multidevice_executor:
            Missing("device meshes", "use_multidevice_executor")()
        self.ops = Operators()
        self._outputs = Outputs(self.ops._fusion)
        self._program: Program | None = None
        self._finishing = threading.RLock()
        self._is_defining = False
        self._history = History()
        if isinstance(id, Fusion):
            id._definition = self
        elif id is not None:
            wanted = _arguments.integer(id, "FusionDefinition", "id")
            replay(FusionCache.get()._lines_of(wanted), self)

    def __enter__(self) -> Self:
        _guards.guard(self.ops, self)
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        _guards.release(self.ops)
        if kind is None:
            FusionCache.get()._enrol(self.ops._transcript.calls)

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
        return self._add_tensor_input(declared_tensor(*args, **kwargs))

    def from_array(self, array: object, static_sizes: bool = False) -> Tensor:
        """Declares the next input to be like `array`: PyTorch's, NumPy's or any with DLPack."""
        sizes, dtype = describe(array, "from_array", "the array")
        return self._add_tensor_input(Declaration(shape_for(sizes, static_sizes), from_core(dtype)))

    def from_pytorch(self, tensor: object, static_sizes: bool = False) -> Tensor:
        """Like `from_array`, but ``repr(fd)`` shows the tensor's layout too."""
        sizes, dtype = describe(tensor, "from_pytorch", "the tensor")
        strides = strides_of(tensor)
        hints = {} if strides is None else layout_hints(sizes, strides)
        shape = shape_for(sizes, static_sizes)
        return self._add_tensor_input(Declaration(shape, from_core(dtype), hints))

    def define_scalar(
        self, value: float | DataType | None = None, dtype: DataType | None = None
    ) -> Scalar:
        """A constant, Bool, Int or Double by default; with no value, the next input, a Double."""
        if isinstance(value, DataType):
            value, dtype = None, value
        is_inferred = dtype is None or dtype is DataType.Null
        given = None if is_inferred else to_core(dtype, "define_scalar")
        fusion = self.ops._fusion
        if value is None:
            scalar = self.ops._as_scalar(fusion.define_scalar(given or _core.DType.float64))
            self._note_input(scalar, "define_scalar", dtype=scalar.dtype())
            return scalar
        number = _arguments.number(value, "define_scalar", "the value")
        scalar = self.ops._as_scalar(fusion.constant(number, given))
        self.ops._transcript.add("define_scalar", [number], {"dtype": scalar.dtype()}, scalar)
        return scalar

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
        count = _arguments.integer(size, "define_vector", "the size")
        if count < 0:
            raise BadValueError(f"define_vector: the size is {count}, but cannot be negative")
        kind, transcript = to_core(dtype, "define_vector"), self.ops._transcript
        vector = Vector(
            self.ops._as_scalar(self.ops._fusion.define_scalar(kind)) for _ in range(count)
        )
        transcript.add("define_vector", [count], {"dtype": dtype}, vector)
        transcript.vectors.append(DeclaredVector(len(transcript.inputs), count))
        transcript.inputs += [scalar.index for scalar in vector]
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
            self.ops._transcript.add("add_output", [output], {"alias_input": alias_input}, None)
        elif stride_order is not None:
            order = _arguments.integers(stride_order, "add_output", "stride_order")
            tensor = self.ops._tensor(output, "add_output", "the output")
            self._outputs.add(_core.stride_order(tensor, order))
            self._note_output(output, order)
        else:
            self._outputs.add(self.ops._operand(output, "add_output", "the output"))
            self._note_output(output)
        self._reopen()

    def execute(
        self,
        inputs: Sequence[object],
        *,
        device: object = None,
        schedule: Stage | None = None,
        **options: Any,
    ) -> list[Any]:
        """Runs the fusion, compiling it first if no kernel fits these inputs.

        The outputs are arrays of the inputs' kind. With no array among the inputs, they are
        PyTorch's if it has been imported, and otherwise NumPy's. One that only rearranges an input
        or another output may be a view of it.

        It runs where the arrays are, or with none on `device`, which is the CPU by default. On a
        GPU it queues its kernels on PyTorch's current stream and returns: see `frit.synchronize`.

        `schedule` is any stage of a schedule from `make_schedule`. The `options` are nvFuser's:
        `profile`, `save_repro_inputs`, `print_repro` and `capture_debug_output` are flags, and
        `override_user_schedule`, `_enable_options` and `_disable_options` are ignored.
        """
        try:
            program, place = self._program, None
            if program is None or schedule is not None or device is not None:
                program, place = self._start_call(schedule, device, "execute")
            if options or self._history.notes_next_call or open_profilers:
                return self._observe(program.run, inputs, place, schedule, **options)
            return program.run(inputs, place)
        except InternalError as error:
            attach_script(error, self._lines(), inputs)
            raise

    def _as_function(self, device: object) -> Callable[[Sequence[object]], list[Any]]:
        """`execute` without options or a history, which saves a twentieth of a small call."""
        run, place = self._finish().run, None if device is None else find_device(device, "execute")

        def fused_region(inputs: Sequence[object]) -> list[Any]:
            if open_profilers:
                return self.execute(inputs, device=device)
            try:
                return run(inputs, place)
            except InternalError as error:
                attach_script(error, self._lines(), inputs)
                raise

        return fused_region

    def capture(
        self, inputs: Sequence[object], *, device: object = None, schedule: Stage | None = None
    ) -> CommandBuffer:
        """Records a call on these very arrays, to `replay` any number of times. It runs nothing.

        On a GPU it makes a CUDA graph. With collectives, every rank must capture.
        """
        try:
            program, place = self._start_call(schedule, device, "capture")
            return CommandBuffer(program, inputs, place)
        except InternalError as error:
            attach_script(error, self._lines(), inputs, "capture(inputs)")
            raise

    def make_schedule(self, inputs: Sequence[object]) -> Stage:
        """Starts a schedule by hand of a one-kernel fusion, and gives its first output's stage.

        Its calls are checked against `inputs`, and again for any other sizes that it runs on.
        """
        automatic = self._finish()
        automatic.check_vectors(inputs, "make_schedule")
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
        try:
            program = self._program_for(schedule, "explain")
            program.check_vectors(inputs, "explain")
            report = program.executable.explain(with_stand_ins(inputs), target or "")
            name_as_recorded(self.ops, report, dict(program._returned_inputs))
            return report
        except InternalError as error:
            attach_script(error, self._lines(), inputs, f"explain(inputs, {target!r})")
            raise

    def validate(
        self,
        inputs: Sequence[object],
        reference_outputs: Sequence[object] | None = None,
        device: object = None,
        *,
        schedule: Stage | None = None,
        **options: Any,
    ) -> list[Any]:
        """Executes, and raises an error unless the outputs are right. Returns them.

        By default the reference is an interpreter that computes one operator at a time, with the
        same random numbers, and updated inputs are compared too. `options` are as for `execute`.
        """
        if reference_outputs is not None:
            _arguments.sequence(reference_outputs, "validate", "reference_outputs")
        try:
            program, place = self._start_call(schedule, device, "validate")

            def run(inputs: Sequence[object], place: _core.Device | None) -> list[Any]:
                return _validation.validate(program, inputs, reference_outputs, place)

            return self._observe(run, inputs, place, schedule, **options)
        except InternalError as error:
            attach_script(error, self._lines(), inputs, "validate(inputs)")
            raise

    sched = Missing(TENSOR_SCHEDULES)
    manual_execute = Missing(TENSOR_SCHEDULES)
    manual_validate = Missing(TENSOR_SCHEDULES)

    def _observe(
        self,
        run: Callable[[Sequence[object], _core.Device | None], list[Any]],
        inputs: Sequence[object],
        place: _core.Device | None,
        schedule: Stage | None,
        /,
        *,
        profile: bool = False,
        save_repro_inputs: bool = False,
        print_repro: bool = False,
        capture_debug_output: bool = False,
        override_user_schedule: bool = False,
        _enable_options: Sequence[str] = (),
        _disable_options: Sequence[str] = (),
        **unknown: object,
    ) -> list[Any]:
        """Calls `run`, and keeps what the options ask for."""
        if unknown:
            raise BadTypeError(f"execute: there is no option {', '.join(unknown)}")
        history = self._history
        if save_repro_inputs:
            history.script = self.repro_script_for(inputs)
        if print_repro:
            print(self.repro_script_for(inputs))
        with history.capturing_debug_output() if capture_debug_output else contextlib.nullcontext():
            if profile or open_profilers:
                # The inputs may be only numbers, which do not show where the call runs.
                target = None if place is None or place.is_cpu else "cuda"
                outputs, history.profile = profiled(
                    lambda: run(inputs, place),
                    lambda: self.explain(inputs, target, schedule=schedule),
                    inputs,
                )
            else:
                outputs = run(inputs, place)
        history.note(inputs)
        return outputs

    def _add_tensor_input(self, declared: Declaration) -> Tensor:
        shape, dtype = declared.shape, to_core(declared.dtype, "define_tensor")
        tensor = self.ops._as_tensor(self.ops._fusion.define_tensor(shape, dtype))
        self._note_input(
            tensor, "define_tensor", shape=shape, dtype=declared.dtype, **declared.hints
        )
        return tensor

    def _note_input(self, value: Value, method: str, **kwargs: object) -> None:
        self.ops._transcript.add(method, [], kwargs, value)
        self.ops._transcript.inputs.append(value.index)
        self._reopen()

    def _reopen(self) -> None:
        self._program, self.ops._is_finished = None, False

    def _note_output(self, value: Value, *args: object) -> None:
        self.ops._transcript.add("add_output", [value, *args], {}, None)
        self.ops._transcript.outputs.append(value.index)

    def _start_call(
        self, schedule: Stage | None, device: object, operator: str
    ) -> tuple[Program, _core.Device | None]:
        """What to run, and where. An error is the other ranks' too, or they would fall behind."""
        automatic = self._program or self._finish()
        try:
            place = None if device is None else find_device(device, operator)
            return self._program_for(schedule, operator), place
        except Error as error:
            automatic.withdraw(error)
            raise

    def _program_for(self, schedule: Stage | None, operator: str) -> Program:
        automatic = self._program or self._finish()
        return automatic if schedule is None else program_for(schedule, automatic, operator)

    def _finish(self) -> Program:
        with self._finishing:
            if self._program is None:
                for method in ("schedule", "multidevice_schedule"):
                    if hasattr(self, method):
                        Missing(TENSOR_SCHEDULES, method)()
                self._defined_ops()
                self._program = self._outputs.finish(self.ops._transcript.vectors)
                self.ops._is_finished = True
            return self._program

    def _defined_ops(self) -> Operators:
        """`ops`, once any subclass's `definition` has run."""
        with self._finishing:
            is_overridden = type(self).definition is not FusionDefinition.definition
            if is_overridden and not self._outputs and not self._is_defining:
                self._call_definition()
            return self.ops

    def _call_definition(self) -> None:
        # An earlier attempt may have declared some inputs before it raised.
        self.ops = Operators()
        self._outputs = Outputs(self.ops._fusion)
        self._is_defining = True
        try:
            with _guards.FusionGuard(Fusion(self)):
                self.definition()
            FusionCache.get()._enrol(self.ops._transcript.calls)
        except BaseException:
            self._outputs = Outputs(self.ops._fusion)
            raise
        finally:
            self._is_defining = False


def clone(original: FusionDefinition, copy: FusionDefinition) -> None:
    """Makes the calls that defined `original` on `copy`, which must be empty."""
    for role, given in ("the original", original), ("the copy", copy):
        if not isinstance(given, FusionDefinition):
            raise _arguments.wrong_type("clone", role, "a frit.FusionDefinition", given)
    if copy.ops._transcript.calls:
        raise BadValueError("clone: the copy is already defined; pass a new FusionDefinition")
    replay(original._lines(), copy)
