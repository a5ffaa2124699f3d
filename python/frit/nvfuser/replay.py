"""Makes the calls of a transcript's lines again. They may come from a file, so they are parsed and
never executed: a line can do nothing but add to the definition.
"""

import ast
import functools
import inspect
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from frit.graph.dtypes import DataType
from frit.graph.values import Tensor, Value
from frit.nvfuser.operators import Operators
from frit.nvfuser.recording import Recording
from frit.support.errors import BadValueError, Error

_DECLARATIONS = ("define_tensor", "define_scalar", "define_vector", "add_output", "shard")


def replay(lines: Iterable[str], fd: Recording, values: dict[str, Value] | None = None) -> None:
    """`values` supplies, by name, the values that the lines only read, and gains the others."""
    interpreter = _Interpreter(fd, {} if values is None else values)
    # A loop's body is indented, and goes with the line before it.
    for line in filter(None, re.split(r"\n(?! )", "\n".join(lines))):
        interpreter.run_line(line)


@dataclass
class _Interpreter:
    fd: Recording
    values: dict[str, Any]

    def run_line(self, line: str) -> None:
        try:
            self._run(ast.parse(line).body)
        except Error:
            raise
        except (SyntaxError, TypeError, ValueError, KeyError):
            raise BadValueError(f"FusionDefinition: {line!r} is no line of a definition") from None

    def _run(self, statements: list[ast.stmt]) -> None:
        match statements:
            case [ast.Expr(ast.Call() as call)]:
                self._call(call)
            case [ast.Assign([ast.Name(name)], ast.Call() as call)]:
                self.values[name] = self._call(call)
            case [ast.Assign([ast.Tuple(names)], ast.Call() as call)]:
                self.values.update(zip(map(ast.unparse, names), self._call(call), strict=True))
            case [ast.FunctionDef(name, ast.arguments([], params), [*body, ast.Return(result)])]:
                self.values[name] = functools.partial(self._loop_body, params, body, result)
            case _:
                raise SyntaxError

    def _loop_body(
        self, names: list[ast.arg], body: list[ast.stmt], result: ast.expr | None, *given: Value
    ) -> object:
        self.values.update(zip((x.arg for x in names), given, strict=True))
        for statement in body:
            self._run([statement])
        return result and _argument(result, self.values)

    def _call(self, call: ast.Call) -> Any:
        args = [_argument(x, self.values) for x in call.args]
        kwargs = {str(x.arg): _argument(x.value, self.values) for x in call.keywords}
        match call.func:
            case ast.Attribute(ast.Name("fd"), name) if name in _DECLARATIONS:
                return getattr(self.fd, name)(*args, **kwargs)
            case ast.Attribute(ast.Attribute(ast.Name("fd"), "ops"), name) if _is_operator(name):
                return getattr(self.fd.ops, name)(*args, **kwargs)
        raise SyntaxError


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
        case ast.BinOp(_, ast.Add() | ast.Sub(), ast.Constant(complex())):
            return ast.literal_eval(node)
        case ast.Call(ast.Name("complex"), [_, _] as parts, []):
            real, imag = (_argument(part, values) for part in parts)
            if isinstance(real, float) and isinstance(imag, float):
                return complex(real, imag)
        case ast.Call(ast.Attribute(ast.Name(name), "size" | "shape" as query), axis, []):
            if isinstance(values[name], Tensor):
                return getattr(values[name], query)(*(_argument(x, values) for x in axis))
    raise SyntaxError
