"""What Frit did with a fusion: the report, its text and its picture."""

from dataclasses import dataclass

from frit import _core
from frit.report.process import CacheUsage, Stats, SystemInfo, stats
from frit.report.records import (
    AccessReport,
    KernelReport,
    LaunchReport,
    LoopReport,
    OperatorReport,
    Plan,
    Remark,
    StepReport,
    TensorReport,
)
from frit.support.files import PathLike, write_atomically

__all__ = [
    "AccessReport",
    "CacheUsage",
    "KernelReport",
    "LaunchReport",
    "LoopReport",
    "OperatorReport",
    "Remark",
    "Report",
    "Stats",
    "StepReport",
    "SystemInfo",
    "TensorReport",
    "stats",
]


@dataclass
class Report(Plan):
    """The plan for one set of inputs. ``str(report)`` is a table, and notebooks show a picture."""

    def __str__(self) -> str:
        return _core.tabulate(self)

    def to_html(self, path: PathLike | None = None) -> str:
        """A page that draws the plan, and needs no other file. Given a `path`, writes it too."""
        from frit.report.picture import document  # Only now, to keep `import frit` quick.

        page = document(self)
        if path is not None:
            write_atomically(path, page.encode("utf-8", "replace"))
        return page

    def _repr_html_(self) -> str:
        from frit.report.picture import fragment

        return fragment(self)
