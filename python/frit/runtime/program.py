"""A finished graph, and the steps of a call that only Python can take."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from frit import _core
from frit.report import Report
from frit.runtime import updates
from frit.runtime.seeds import draw_seed
from frit.runtime.stand_ins import with_stand_ins
from frit.support.errors import BadValueError, Error


class DeclaredVector(NamedTuple):
    """An input that is passed as one list, and is as many scalars to the extension."""

    position: int
    """The position of its first scalar among the flattened inputs."""
    length: int


class Program:
    """An executable that also draws seeds, and checks vectors and updated inputs."""

    def __init__(
        self,
        source: _core.Fusion | _core.Stage | _core.Model,
        returned_inputs: Mapping[int, int] | None = None,
        vectors: Sequence[DeclaredVector] = (),
    ) -> None:
        """`returned_inputs` maps the place of an output to the updated input that it is."""
        self.executable = (
            source.executable if isinstance(source, _core.Model) else _core.Executable(source)
        )
        # A model adds its weights to each call.
        self._runnable = source if isinstance(source, _core.Model) else self.executable
        self._is_random = self.executable.is_random
        self._updated = self.executable.updated_inputs
        self.returned_inputs = dict(sorted((returned_inputs or {}).items()))
        self._vectors = tuple(vectors)

        # Most calls need none of this, and go straight to the extension.
        self.run: Callable[[Sequence[object], _core.Device | None], list[Any]] = self._runnable.run
        if self._is_random or self._updated or self._vectors:
            self.run = lambda inputs, device: self.run_seeded(
                inputs, self.draw_seed(inputs, device), device
            )

    def scheduled(self, stage: _core.Stage) -> "Program":
        """The same fusion, run with a manual schedule."""
        return Program(stage, self.returned_inputs, self._vectors)

    def explain(self, inputs: Sequence[object], target: str | None = None) -> Report:
        """`target` is by default the inputs' device. Meta and fake tensors will do."""
        self.check_vectors(inputs, "explain")
        report: Report = self._runnable.explain(with_stand_ins(inputs), target or "")
        return report

    def draw_seed(
        self, inputs: Sequence[object] = (), device: _core.Device | None = None
    ) -> int | None:
        return draw_seed(inputs, device) if self._is_random else None

    def run_seeded(
        self, inputs: Sequence[object], seed: int | None, device: _core.Device | None
    ) -> list[Any]:
        targets = self.admit(inputs, "execute")
        # First, since a call that fails or is interrupted may have written them too.
        updates.mark_changed(targets.values())
        return self.with_returned_inputs(self._runnable.run_seeded(inputs, seed, device), targets)

    def targets(self, inputs: Sequence[object]) -> dict[int, Any]:
        """The inputs that a call overwrites, by position. The extension reports any missing."""
        if not self._updated or not isinstance(inputs, list | tuple):
            return {}
        flat = updates.flattened(inputs)
        count = len(flat)
        return {position: flat[position] for position in self._updated if position < count}

    def check_vectors(self, inputs: Sequence[object], operator: str) -> None:
        """A list may stand for any run of single scalars, but for a vector only as a whole."""
        if not self._vectors or not isinstance(inputs, list | tuple):
            return
        position = 0
        for place, item in enumerate(inputs):
            if not isinstance(item, list | tuple):
                position += 1
                continue
            if (position, len(item)) not in self._vectors:
                for first, length in self._vectors:
                    if first < position + max(len(item), 1) and position < first + length:
                        raise BadValueError(
                            f"{operator}: input {place} is {item}, which does not line up with a "
                            f"define_vector({length}); pass one list of {length} for that vector"
                        )
            position += len(item)

    def admit(self, inputs: Sequence[object], operator: str) -> dict[int, Any]:
        """Checks what the extension cannot, and returns the `targets`."""
        targets = self.targets(inputs)
        try:
            self.check_vectors(inputs, operator)
            if not updates.are_surely_writable(list(targets.values())):
                for position, target in targets.items():
                    updates.require_writable(target, position)
        except Error as error:
            self.withdraw(error)
            raise
        return targets

    def withdraw(self, error: Error) -> None:
        """Makes the ranks that wait for this one's call raise `error` too."""
        if self.executable.communicates:
            _core.Communicator.withdraw(str(error))

    def arranged(self, interpreted: Sequence[Any]) -> list[Any]:
        """The interpreter's results as a call's outputs, followed by its targets."""
        count = len(interpreted) - len(self._updated)
        targets = dict(zip(self._updated, interpreted[count:], strict=True))
        return [*self.with_returned_inputs(list(interpreted[:count]), targets), *targets.values()]

    def with_returned_inputs(self, outputs: list[Any], targets: Mapping[int, Any]) -> list[Any]:
        for place, position in self.returned_inputs.items():
            outputs.insert(place, targets[position])
        return outputs
