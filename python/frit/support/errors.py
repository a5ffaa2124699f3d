"""The exceptions. Their messages name the operator and the values."""


class Error(RuntimeError):
    """A mistake in a definition or in its inputs."""


class BadValueError(Error, ValueError):
    """An argument has the right type, but a wrong value or shape."""


class BadTypeError(Error, TypeError):
    """An argument has the wrong type, or an input the wrong dtype."""


class BadIndexError(Error, IndexError):
    """An axis or an index is out of range."""


class Unsupported(Error, NotImplementedError):
    """A valid request for something that Frit lacks."""


class NoOutputError(BadValueError, NotImplementedError):
    """A definition has nothing to compute, for which nvFuser raises NotImplementedError."""


class InternalError(RuntimeError):
    """A fault in Frit itself."""

    script: str | None = None
    """Python that should reproduce it. The message ends with this too."""


# Tracebacks show the names under which users find these.
for _kind in Error, BadValueError, BadTypeError, BadIndexError, Unsupported, InternalError:
    _kind.__module__ = "frit"
