"""What type checkers are told is what the package has. tests/typing checks what they infer."""

import ast
import enum
import inspect
import keyword
import re
from importlib import resources

import frit
from frit import _core
from frit.graph.builder import GraphBuilder
from frit.graph.elementwise import ElementwiseOperators

PACKAGE = resources.files(frit)


def parameters(function):
    """How many there are, and the names of those that may be left out."""
    names = [x.arg for x in function.args.posonlyargs + function.args.args]
    return len(names), tuple(names[len(names) - len(function.args.defaults) :])


def declared(statements):
    members = {}
    for statement in statements:
        match statement:
            case ast.ClassDef(name):
                members[name] = declared(statement.body)
            case ast.FunctionDef(name, decorator_list=[ast.Name("property")]):
                members[name] = property
            case ast.FunctionDef(name):
                members.setdefault(name, set()).add(parameters(statement))
            case ast.Assign([ast.Name(name)], ast.Constant(value)):
                members[name] = value
            case ast.AnnAssign(ast.Name(name), ast.Name(kind)):
                members[name] = kind
    return members


def bound(member):
    """In the form that `declared` gives."""
    if isinstance(member, enum.EnumMeta):
        return {x.name: x.value for x in member if not keyword.iskeyword(x.name)}
    if inspect.ismodule(member) or inspect.isclass(member):
        members = {name: bound(x) for name, x in vars(member).items() if is_public(name, x)}
        # Any class may be made from nothing, as far as a stub can say.
        return {name: x for name, x in members.items() if (name, x) != ("__init__", {(1, ())})}
    if hasattr(member, "__nb_signature__"):
        # nanobind's default values and array types are not Python.
        texts = (
            re.sub(r"\\=?\d+|ndarray\[.*?\]", "...", text) for text, *_ in member.__nb_signature__
        )
        return {parameters(ast.parse(f"{text}: ...").body[0]) for text in texts}
    return property if isinstance(member, property) else type(member).__name__


def is_public(name, member):
    return not name.startswith("_") or (name == "__init__" and hasattr(member, "__nb_signature__"))


def test_the_stub_has_the_extensions_names_and_parameters():
    stub = ast.parse((PACKAGE / "_core.pyi").read_text())
    declarations = declared(stub.body)
    operators = {name for name in dir(GraphBuilder) if name not in declarations}
    assert declarations == {name: x for name, x in bound(_core).items() if name not in operators}


def test_each_primitive_has_the_parameters_of_its_namesake_in_the_extension():
    operators = inspect.getmembers(GraphBuilder, lambda x: hasattr(x, "__wrapped__"))
    assert len(operators) > 60
    for name, operator in operators:
        takes_fusion = inspect.getclosurevars(operator).nonlocals["takes_fusion"]
        count = len(inspect.signature(operator).parameters) - 1 + takes_fusion
        assert bound(getattr(_core, name)) == {(count, ())}, name


def test_each_elementwise_operator_is_declared_with_its_arity():
    kinds = {1: "Unary", 2: "Binary", 3: "Ternary", 4: "Quaternary"}
    expected = {name: kinds[arity] for name, arity in _core.elementwise_operators()}
    # These have keywords, and so methods of their own.
    del expected["clamp"], expected["gelu"]
    declared = inspect.get_annotations(ElementwiseOperators)
    assert {name: kind.__name__ for name, kind in declared.items()} == expected


def test_the_package_says_that_it_is_typed():
    assert (PACKAGE / "py.typed").is_file()
