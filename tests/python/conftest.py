import gc
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import backends
import driver
import emulator
import mirror
import pytest
import rebuilding
import sweeps
from backends import Backend
from fusions import define, interpret

pytest.register_assert_rewrite("programs")

CUDA_TESTS = Path(__file__).parent / "cuda"
NVFUSER_TESTS = Path(__file__).parent / "nvfuser"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--all", action="store_true", help="also run the exhaustive sweeps")
    parser.addoption(
        "--rebuild",
        action="store_true",
        help="check that repr(fd) rebuilds each test's definitions",
    )


def pytest_configure() -> None:
    # Tests count the kernels that are compiled, and leave the user's cache alone.
    os.environ["FRIT_CACHE_MIB"] = "0"
    driver.choose()


def pytest_report_header() -> str:
    return f"CUDA runs on {'the emulator' if driver.is_emulated() else 'a real GPU'}"


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    mark = metafunc.definition.get_closest_marker("backends")
    names = list(mark.args) if mark else []
    if "evaluate" in metafunc.fixturenames:
        names = ["interpreter", *(names or ["cpu"])]
    if names:
        metafunc.parametrize("backend", list(map(backends.parameter, names)), indirect=True)


def pytest_itemcollected(item: pytest.Item) -> None:
    is_for_cuda = item.path.parent == CUDA_TESTS or item.get_closest_marker("gpu")
    if is_for_cuda and not item.get_closest_marker("backends"):
        item.add_marker("cuda")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("all") or not driver.is_emulated():
        return
    left_out = set(sweeps.left_out(items))
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def pytest_collection_finish() -> None:
    # Tracing makes much garbage, and each collection would walk all that has been imported.
    gc.freeze()


def pytest_unconfigure() -> None:
    # Extensions would otherwise report their frozen types as leaks.
    gc.unfreeze()


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("gpu") and driver.is_emulated():
        pytest.skip("needs a real GPU")
    if item.get_closest_marker("emulator") and not driver.is_emulated():
        pytest.skip("needs the emulator")
    is_on_gpu = item.get_closest_marker("cuda") and not driver.is_emulated()
    if is_on_gpu and item.get_closest_marker("fails_a_kernel"):
        pytest.skip("would leave a real GPU unusable")


@pytest.fixture(autouse=True)
def backend(request: pytest.FixtureRequest) -> Iterator[Backend]:
    chosen = getattr(request, "param", backends.BACKENDS["cpu"])
    if request.node.get_closest_marker("cuda") and driver.is_emulated():
        emulator.reset()
    with pytest.MonkeyPatch.context() as monkeypatch:
        if request.config.getoption("rebuild") or request.path.parent == NVFUSER_TESTS:
            rebuilding.install(monkeypatch)
        if chosen.is_cuda:
            may_fail = request.node.get_closest_marker("fails_a_kernel") is not None
            mirror.install(monkeypatch, chosen.device, may_fail)
        yield chosen
    if request.node.get_closest_marker("cuda") and request.node.get_closest_marker(
        "fails_a_kernel"
    ):
        emulator.reset()


@pytest.fixture
def evaluate(backend: Backend) -> Callable[..., Any]:
    """Like `fusions.run`, by the interpreter and then on each back end. Takes several outputs."""

    def evaluate(body: Callable[..., Any], *inputs: Any, static: bool = False) -> Any:
        fd = define(body, *inputs, static=static)
        outputs = interpret(fd, inputs) if backend.name == "interpreter" else fd.execute(inputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    return evaluate
