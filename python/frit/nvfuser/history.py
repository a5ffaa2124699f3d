"""What a definition remembers of its calls, for the methods that describe the last one."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from frit.runtime.arrays import needs_dlpack
from frit.runtime.profiling import FusionProfile
from frit.runtime.stand_ins import sketched
from frit.support.errors import BadValueError

_T = TypeVar("_T")

_STDERR = 2


@dataclass
class History:
    """Recording a call's inputs costs more than a small call does, so few calls are recorded.

    They are the first call, calls with options, and every call after a query about the last one.
    """

    notes_every_call: ClassVar[bool] = False

    notes_next_call: bool = True
    has_run: bool = False
    was_asked: bool = False
    inputs: Sequence[object] | None = None
    """Stand-ins, which keep no array alive."""
    script: str | None = None
    profile: FusionProfile | None = None
    debug_output: str | None = None

    def note(self, inputs: Sequence[object]) -> None:
        self.has_run = True
        self.notes_next_call = self.was_asked or self.notes_every_call
        # Reading an array through DLPack again would make its library synchronise again.
        is_wanted = self.notes_next_call or not any(map(needs_dlpack, inputs))
        self.inputs = sketched(inputs) if is_wanted else None

    def last_inputs(self, operator: str) -> Sequence[object]:
        self.was_asked = self.notes_next_call = True
        return required(self.inputs, operator, "execute the fusion")

    @contextlib.contextmanager
    def capturing_debug_output(self) -> Iterator[None]:
        """The extension writes FRIT_DUMP's text to the descriptor, not to `sys.stderr`."""
        sys.stderr.flush()
        with tempfile.TemporaryFile() as file:
            original = os.dup(_STDERR)
            os.dup2(file.fileno(), _STDERR)
            try:
                yield
            finally:
                os.dup2(original, _STDERR)
                os.close(original)
                file.seek(0)
                self.debug_output = file.read().decode(errors="replace")


def required(remembered: _T | None, operator: str, remedy: str) -> _T:
    if remembered is None:
        raise BadValueError(f"{operator}: there is no call to describe; {remedy} first")
    return remembered
