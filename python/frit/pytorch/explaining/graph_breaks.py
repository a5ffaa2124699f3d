"""Collects graph breaks from Dynamo's log, since no backend hears of a skipped frame."""

import contextlib
import linecache
import logging
import re
import threading
from collections.abc import Iterator
from pathlib import Path

import torch
from torch._logging._internal import getArtifactLogger

from frit.report import GraphBreak

# Dynamo's heading, such as "Data-dependent branching", is not always clear without what follows.
_REASON = re.compile(r"^(?:Graph Break Reason: )?(.+)\n  Explanation: (.*)", re.MULTILINE)
# The rest of an explanation, after its first sentence, is for Dynamo's developers.
_SENTENCE_END = re.compile(r"\.(?: (?=[A-Z])| *$)")
_OTHER_REASON = re.compile(r"^Graph Break Reason: (.+)", re.MULTILINE)
_FRAME = re.compile(r'^ *File "(.+)", line (\d+)', re.MULTILINE)
_STACK_HEADING = "User code traceback:"

_LIBRARIES = Path(torch.__file__).parent, Path(__file__).parents[2]


@contextlib.contextmanager
def noting_graph_breaks(found: list[GraphBreak]) -> Iterator[None]:
    """Adds each break that this thread meets in the block to `found`, once."""
    log = getArtifactLogger("torch._dynamo.symbolic_convert", "graph_breaks")
    level, shown_from, thread = log.level, log.getEffectiveLevel(), threading.get_ident()

    def note(record: logging.LogRecord) -> bool:
        graph_break = _parsed(record.getMessage()) if record.thread == thread else None
        if graph_break and graph_break not in found:
            found.append(graph_break)
        return record.levelno >= shown_from

    log.addFilter(note)
    log.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        log.setLevel(level)
        log.removeFilter(note)


def _parsed(message: str) -> GraphBreak | None:
    """None for a message without a stack, which repeats an earlier one."""
    description, _, stack = message.partition(_STACK_HEADING)
    frames = _FRAME.findall(stack)
    if not frames:
        return None
    own = [x for x in frames if not any(map(Path(x[0]).is_relative_to, _LIBRARIES))]
    file, line = (own or frames)[-1]
    source = linecache.getline(file, int(line)).strip()
    return GraphBreak(_reason(description), file, int(line), source)


def _reason(description: str) -> str:
    # A break in a loop quotes its cause first, and then says that the frame is skipped.
    if found := _REASON.search(description):
        heading, explanation = found.groups()
        # For a call such as an LSTM's, all that matters follows this word.
        cause = explanation.partition(". Reason: ")[2]
        return _SENTENCE_END.split(cause or f"{heading.rstrip('.')}: {explanation}")[0]
    found = _OTHER_REASON.search(description)
    return found[1] if found else "Dynamo gave no reason"
