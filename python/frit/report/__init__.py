"""What Frit did with a fusion: the report, its text and its picture."""

from dataclasses import dataclass

from frit import _core
from frit.report.printing import module_table, printed
from frit.report.records import AccessReport as AccessReport
from frit.report.records import CacheUsage as CacheUsage
from frit.report.records import GraphBreak as GraphBreak
from frit.report.records import KernelReport as KernelReport
from frit.report.records import LaunchReport as LaunchReport
from frit.report.records import LoopReport as LoopReport
from frit.report.records import OperatorReport as OperatorReport
from frit.report.records import Plan
from frit.report.records import Remark as Remark
from frit.report.records import Stats as Stats
from frit.report.records import StepReport as StepReport
from frit.report.records import SystemInfo as SystemInfo
from frit.report.records import TensorReport as TensorReport
from frit.report.records import stats as stats
from frit.support.files import PathLike, write_atomically


@dataclass
class Report(Plan):
    """The plan for one set of inputs. ``str(report)`` is a summary; notebooks show a picture."""

    def __str__(self) -> str:
        return printed(self)

    def table(self, module: str | None = None) -> str:
        """The loops and accesses of every kernel, or of those in a `module` such as "layers.0"."""
        return module_table(self, module) if module else _core.tabulate(self)

    def to_html(self, path: PathLike | None = None) -> str:
        """A page that draws the plan, and needs no other file. Given a `path`, writes it too."""
        from frit.report.picture.page import document  # Late, to keep `import frit` quick.

        page = document(self)
        if path is not None:
            write_atomically(path, page.encode("utf-8", "replace"))
        return page

    def _repr_html_(self) -> str:
        from frit.report.picture.page import fragment

        return fragment(self)
