"""What the command line asks of every suite."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    only: frozenset[str]
    """The workloads and groups to time; empty for all."""
    with_inductor: bool
    is_quick: bool
    device: str
    """Either "cpu" or "cuda"."""

    @property
    def tokens(self) -> int:
        """The size that workloads scale with. In full, their tensors far exceed a cache."""
        return 64 if self.is_quick else 4096
