"""Takes out of a failing program all that its failure does not need."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from fuzz.program import Input, Program, Statement, shape_in_each_call, spell_shape, variables


def shrink(program: Program, still_fails: Callable[[Program], bool], attempts: int) -> Program:
    """Each attempt compiles, so one that was of no use is not made again."""
    tried = set()
    while len(tried) < attempts:
        edit, candidate = next((x for x in _edits(program) if x[0] not in tried), (None, None))
        if candidate is None:
            break
        tried.add(edit)
        # An error may come from dead code.
        for smaller in dict.fromkeys([_without_dead_code(candidate), candidate]):
            if smaller != program and still_fails(smaller):
                program = smaller
                break
    return program


def _edits(program: Program) -> Iterator[tuple[str, Program]]:
    """Named, and the ones that save most time first."""
    if len(program.calls) > 1:
        for call in program.calls:
            yield f"only call {call}", replace(program, calls=(call,))
    yield "static", replace(program, dynamic=False, calls=program.calls[-1:])
    yield "no gradients", program.without_gradients()
    for name in program.outputs:
        yield f"return only {name}", replace(program, outputs=(name,))
    for name in program.outputs:
        yield (
            f"keep {name}",
            replace(program, outputs=tuple(x for x in program.outputs if x != name)),
        )
    for statement in reversed(program.statements):
        rest = replace(
            program, statements=tuple(x for x in program.statements if x is not statement)
        )
        if statement.name is None:
            yield f"drop {statement}", rest
            continue
        if all(statement.name in program.trace(call) for call in program.calls):
            yield f"pass {statement.name}", _as_input(program, rest, statement.name)
        operand = [*variables(statement.source), statement.name][0]
        yield f"bypass {statement.name}", _renamed(rest, statement.name, operand)
    for plain in (replace(x, layout="") for x in program.inputs if x.layout):
        inputs = tuple(plain if x.name == plain.name else x for x in program.inputs)
        yield f"dense {plain.name}", replace(program, inputs=inputs)


def _as_input(program: Program, rest: Program, name: str) -> Program:
    traced = {call: program.trace(call)[name] for call in program.calls}
    first = traced[program.calls[0]]
    shape = shape_in_each_call([traced.get(call, first) for call in range(max(traced) + 1)])
    values = f"numbers({spell_shape(shape)}, {first.dtype}, call)"
    return replace(rest, inputs=(*rest.inputs, Input(name, values, "", first.requires_grad)))


def _renamed(program: Program, old: str, new: str) -> Program:
    statements = (
        Statement(x.name, re.sub(rf"\b{old}\b", new, x.source)) for x in program.statements
    )
    outputs = (new if x == old else x for x in program.outputs)
    return replace(program, statements=tuple(statements), outputs=tuple(outputs))


def _without_dead_code(program: Program) -> Program:
    needed, statements, inputs = set(program.outputs), [], []
    for statement in reversed(program.statements):
        if statement.name is None or statement.name in needed:
            statements.insert(0, statement)
            needed.update(variables(statement.source))
    for x in reversed(program.inputs):
        if x.name in needed:
            inputs.insert(0, x)
            needed.update(variables(x.values))
    return replace(program, inputs=tuple(inputs), statements=tuple(statements))
