"""A report as text: the summary, and the table of kernels that the extension writes."""

from dataclasses import replace

from frit import _core
from frit.report.layers import owner
from frit.report.records import Plan
from frit.report.summary import Section, summarise, summarise_cuts
from frit.support.errors import BadValueError


def printed(plan: Plan) -> str:
    # The summary has the fallbacks already.
    totals, _, details = _core.tabulate(replace(plan, fallbacks=[])).partition("\n")
    text = f"{totals}\n" + "".join(map(_section, summarise(plan)))
    if plan.is_small:
        return text + details
    cuts = "".join(map(_section, summarise_cuts(plan)))
    return f"{text}{cuts}\nFor each kernel's loops and accesses, see table() and to_html(path).\n"


def module_table(plan: Plan, module: str) -> str:
    """The table of the steps that belong to `module` or to its submodules."""
    path = tuple(module.split("."))
    steps = [step for step in plan.steps if owner(step)[: len(path)] == path]
    if not steps:
        known = next((".".join(x) for x in map(owner, plan.steps) if x), None)
        remedy = f"give a path such as {known!r}" if known else "this report has no modules"
        raise BadValueError(f"table: no step belongs to the module {module!r}; {remedy}")
    names = {name for step in steps for name in (step.name, *step.outputs)}
    part = Plan(
        kernels=[kernel for kernel in plan.kernels if kernel.name in names],
        cuts=[cut for cut in plan.cuts if cut.name in names],
        copies=[copy for copy in plan.copies if copy.name in names],
        steps=steps,
    )
    # The first line would give the totals of no plan.
    return _core.tabulate(part).partition("\n\n")[2]


def _section(section: Section) -> str:
    rows = [section.columns, *section.rows] if section.columns else section.rows
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            cell.rjust(width) if column < section.numbers else cell.ljust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    )
    return f"\n{section.heading}:\n" + "".join(f"  {line.rstrip()}\n" for line in lines)
