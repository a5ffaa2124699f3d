"""The exceptions. Their messages name the operator and the values."""


class Error(RuntimeError):
    """A mistake in a definition or in its inputs."""

    __module__ = "frit"


class BadValueError(Error, ValueError):
    """An argument has the right type, but a wrong value or shape."""

    __module__ = "frit"


class BadTypeError(Error, TypeError):
    """An argument has the wrong type, or an input the wrong dtype."""

    __module__ = "frit"


class BadIndexError(Error, IndexError):
    """An axis or an index is out of range."""

    __module__ = "frit"


class Unsupported(Error, NotImplementedError):
    """A valid request for something that Frit lacks."""

    __module__ = "frit"


class NoOutputError(BadValueError, NotImplementedError):
    """A definition has nothing to compute, for which nvFuser raises NotImplementedError."""


class InternalError(RuntimeError):
    """A fault in Frit itself."""

    __module__ = "frit"

    script: str | None = None
    """Python that should reproduce it. The message ends with this too."""
