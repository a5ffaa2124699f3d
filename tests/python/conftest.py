from collections.abc import Callable
from typing import Any

import pytest
from fusions import define, interpret


@pytest.fixture(params=["interpreted", "compiled"])
def evaluate(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """Like `fusions.run`, once by the interpreter and once by kernels. Takes several outputs."""

    def evaluate(body: Callable[..., Any], *inputs: Any, static: bool = False) -> Any:
        fd = define(body, *inputs, static=static)
        outputs = fd.execute(inputs) if request.param == "compiled" else interpret(fd, inputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    return evaluate
