"""A definition that runs: `execute`, `explain`, `capture`, `validate` and manual schedules."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from frit import _core
from frit.nvfuser import guards
from frit.nvfuser.caches.caches import FusionCache
from frit.nvfuser.history import History
from frit.nvfuser.listing import Listing
from frit.nvfuser.meshes.annotations import MeshScheduler
from frit.nvfuser.missing import TENSOR_SCHEDULES, Missing
from frit.nvfuser.operators import Operators
from frit.nvfuser.recording import DefinedProgram, Recording
from frit.nvfuser.transcript import attach_definition, definition_script
from frit.report import Report
from frit.report.names import Caller, name_after
from frit.runtime import validation
from frit.runtime.command_buffer import CommandBuffer
from frit.runtime.devices import find_device
from frit.runtime.profiling import open_profilers, profiled
from frit.runtime.program import Program
from frit.runtime.schedule import Schedule, Stage, program_for
from frit.support import arguments
from frit.support.errors import BadTypeError, Error, InternalError

_Self = TypeVar("_Self", bound="Definition")


class Definition(Recording):
    def __init__(self) -> None:
        super().__init__()
        self._finishing = threading.RLock()
        self._is_defining = False
        # The legacy package does once it has called a `multidevice_schedule` method.
        self._returns_shardings = False
        self._history = History()

    def __enter__(self: _Self) -> _Self:
        guards.guard(self.ops, self)
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        guards.release(self.ops)
        if kind is None:
            FusionCache.get()._register(self.ops._transcript.calls)

    def definition(self) -> None:
        """A subclass may define the fusion here. It is called when the fusion is first needed."""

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
            program: Program | None = self._program
            place = None
            if program is None or schedule is not None or device is not None:
                program, place = self._start_call(schedule, device, "execute")
            if options or self._history.notes_next_call or open_profilers:
                outputs = self._observe(program.run, inputs, place, program, **options)
            else:
                outputs = program.run(inputs, place)
            if self._returns_shardings:
                return outputs, self._output_shardings()  # type: ignore[return-value]
            return outputs
        except InternalError as error:
            attach_definition(error, self._lines(), inputs)
            raise

    def capture(
        self, inputs: Sequence[object], *, device: object = None, schedule: Stage | None = None
    ) -> CommandBuffer:
        """Records a call on these very arrays, to `replay` any number of times. It runs nothing.

        On a GPU it makes a CUDA graph. With collectives, every rank must capture.
        """
        with self._attaching_script(inputs, "capture(inputs)"):
            program, place = self._start_call(schedule, device, "capture")
            return CommandBuffer(program, inputs, place)

    def make_schedule(self, inputs: Sequence[object]) -> Stage:
        """Starts a manual schedule of a one-kernel fusion, and gives its first output's stage.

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
            raise arguments.wrong_type("explain", "the target", "a string", target)
        with self._attaching_script(inputs, f"explain(inputs, {target!r})"):
            program = self._program_for(schedule, "explain")
            report = program.explain(inputs, target)
            _name_as_recorded(self.ops, report, program)
            return report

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
            arguments.sequence(reference_outputs, "validate", "reference_outputs")
        with self._attaching_script(inputs, "validate(inputs)"):
            program, place = self._start_call(schedule, device, "validate")
            run = functools.partial(validation.validate, program, reference_outputs)
            return self._observe(run, inputs, place, program, **options)

    def repro_script_for(self, inputs: Sequence[object] | None = None) -> str:
        """A script that rebuilds the definition, and runs it on random inputs like these."""
        if inputs is not None:
            arguments.sequence(inputs, "repro_script_for", "the inputs")
        return definition_script(self._lines(), inputs)

    sched = MeshScheduler()
    manual_execute = Missing(TENSOR_SCHEDULES)
    manual_validate = Missing(TENSOR_SCHEDULES)

    @contextlib.contextmanager
    def _attaching_script(self, inputs: Sequence[object], call: str) -> Iterator[None]:
        """Adds a repro script to an internal error. `execute` inlines this, for speed."""
        try:
            yield
        except InternalError as error:
            attach_definition(error, self._lines(), inputs, call)
            raise

    def _observe(
        self,
        run: Callable[[Sequence[object], _core.Device | None], list[Any]],
        inputs: Sequence[object],
        place: _core.Device | None,
        program: Program,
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
        """Calls `program` through `run`, and records what the options ask for."""
        if unknown:
            raise BadTypeError(f"execute: there is no option {', '.join(unknown)}")
        history = self._history
        if save_repro_inputs:
            history.script = self.repro_script_for(inputs)
        if print_repro:
            print(self.repro_script_for(inputs))
        with history.capturing_debug_output() if capture_debug_output else contextlib.nullcontext():
            if profile or open_profilers:
                outputs, history.profile = profiled(program, run, inputs, place)
            else:
                outputs = run(inputs, place)
        history.note(inputs)
        return outputs

    def _start_call(
        self, schedule: Stage | None, device: object, operator: str
    ) -> tuple[Program, _core.Device | None]:
        """The program and its device. The other ranks raise any error too, to stay in step."""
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

    def _finish(self) -> DefinedProgram:
        with self._finishing:
            if self._program is None:
                if hasattr(self, "schedule"):
                    Missing(TENSOR_SCHEDULES, "schedule")()
                self._defined_ops()
                if hasattr(self, "multidevice_schedule") and not self._returns_shardings:
                    self.multidevice_schedule()
                    self._returns_shardings = True
            return super()._finish()

    def _lines(self) -> list[str]:
        self._defined_ops()
        return super()._lines()

    def _defined_ops(self) -> Operators:
        """`ops`, once any subclass's `definition` has run."""
        with self._finishing:
            is_overridden = type(self).definition is not Definition.definition
            if is_overridden and not self._has_results() and not self._is_defining:
                self._call_definition()
            return self.ops

    def _call_definition(self) -> None:
        # An earlier attempt may have declared some inputs before it raised.
        self._clear()
        ops, self._is_defining = self.ops, True
        guards.guard(ops, self)
        try:
            self.definition()
            FusionCache.get()._register(ops._transcript.calls)
        except BaseException:
            self._clear()
            raise
        finally:
            guards.release(ops)
            self._is_defining = False


def _name_as_recorded(ops: Operators, report: Report, program: Program) -> None:
    """Gives the tensors and the operators of `report` their names in ``repr(fd)``."""
    transcript = ops._transcript
    name_of = Listing(transcript.calls).name
    callers = [
        Caller(
            max(transcript.handles[name].id for name in call.results),
            call.method.removeprefix("ops."),
            ", ".join(map(name_of, call.results)),
        )
        for call in transcript.calls
        if call.results
    ]
    name_after(callers, report)
    # An input that is returned is no output of the plan.
    outputs = [x for k, x in enumerate(transcript.outputs) if k not in program.returned_inputs]
    for role, names in ("input", transcript.inputs), ("output", outputs):
        tensors = (tensor for tensor in report.tensors if tensor.role == role)
        # A random fusion has one more input, the seed.
        for tensor, label in zip(tensors, [*map(name_of, names), "seed"], strict=False):
            tensor.label = label
