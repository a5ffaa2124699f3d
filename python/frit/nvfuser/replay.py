"""Makes the calls of a transcript's lines again. They may come from a file, so they are parsed and
never executed: a line can do nothing but add to the definition.
"""

import ast
import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any

from frit.graph.dtypes import DataType
from frit.graph.values import Value
from frit.nvfuser.operators import Operators
from frit.nvfuser.recording import Recording
from frit.support.errors import BadValueError, Error

_DECLARATIONS = ("define_tensor", "define_scalar", "define_vector", "add_output")


def replay(lines: Iterable[str], fd: Recording, values: dict[str, Value] | None = None) -> None:
    """`values` has those that the lines do not define, by name, and gains those that they do."""
    values = {} if values is None else values
    # A loop's body is indented, and goes with the line before it.
    for line in re.split(r"\n(?! )", "\n".join(lines)):
        if line:
            _replay_line(line, fd, values)


def _replay_line(line: str, fd: Recording, values: dict[str, Value]) -> None:
    try:
        _run(ast.parse(line).body, fd, values)
    except Error:
        raise
    except (SyntaxError, TypeError, ValueError, KeyError):
        raise BadValueError(f"FusionDefinition: {line!r} is no line of a definition") from None


def _run(statements: list[ast.stmt], fd: Recording, values: dict[str, Value]) -> None:
    match statements:
        case [ast.Expr(ast.Call() as call)]:
            _call(call, fd, values)
        case [ast.Assign([ast.Name(name)], ast.Call() as call)]:
            values[name] = _call(call, fd, values)
        case [ast.Assign([ast.Tuple(names)], ast.Call() as call)]:
            values.update(zip(map(ast.unparse, names), _call(call, fd, values), strict=True))
        case [ast.FunctionDef(name, ast.arguments([], parameters), [*body, ast.Return(result)])]:
            values[name] = _loop_body([x.arg for x in parameters], body, result, fd, values)
        case _:
            raise SyntaxError


def _loop_body(
    parameters: list[str],
    statements: list[ast.stmt],
    result: ast.expr | None,
    fd: Recording,
    values: dict[str, Value],
) -> Any:
    def body(*arguments: Value) -> object:
        values.update(zip(parameters, arguments, strict=True))
        for statement in statements:
            _run([statement], fd, values)
        return result and _argument(result, values)

    return body


def _call(call: ast.Call, fd: Recording, values: dict[str, Value]) -> Any:
    args = [_argument(x, values) for x in call.args]
    kwargs = {str(x.arg): _argument(x.value, values) for x in call.keywords}
    return _method(call.func, fd)(*args, **kwargs)


def _method(node: ast.expr, fd: Recording) -> Callable[..., Any]:
    owner: object
    match node:
        case ast.Attribute(ast.Name("fd"), name) if name in _DECLARATIONS:
            owner = fd
        case ast.Attribute(ast.Attribute(ast.Name("fd"), "ops"), name) if _is_operator(name):
            owner = fd.ops
        case _:
            raise SyntaxError
    method: Callable[..., Any] = getattr(owner, name)
    return method


def _is_operator(name: str) -> bool:
    return not name.startswith("_") and inspect.isfunction(getattr(Operators, name, None))


def _argument(node: ast.expr, values: dict[str, Value]) -> object:
    match node:
        case ast.Name(name):
            return values[name]
        case ast.Constant(constant):
            return constant
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
            return -number
        case ast.List(items):
            return [_argument(item, values) for item in items]
        case ast.Attribute(ast.Name("DataType"), name):
            return DataType[name]
        case ast.Call(ast.Name("float"), [ast.Constant(str(text))], []):
            return float(text)
    raise SyntaxError
