"""What `pytest --all` runs beyond the default, which has one test of each behaviour.

    @pytest.mark.exhaustive      the test repeats another, at a greater size or on more programs
    @pytest.mark.sweep(every=3)  the test's cases are alike, so the default takes every third

A test of the PyTorch backend that runs on several back ends takes only the CPU by default: its
lowerings are the same for all, and test_devices.py has what differs. A real GPU gets every test.
"""

from collections import Counter
from pathlib import Path

PYTORCH_TESTS = Path(__file__).parent / "pytorch"


def left_out(items):
    positions = Counter()
    for item in items:
        if item.get_closest_marker("exhaustive") or _repeats_the_cpu(item):
            yield item
        elif sweep := item.get_closest_marker("sweep"):
            test = item.path, item.originalname, _backend(item)
            if positions[test] % sweep.kwargs["every"] != 0:
                yield item
            positions[test] += 1


def _backend(item):
    return item.callspec.params.get("backend") if hasattr(item, "callspec") else None


def _repeats_the_cpu(item):
    backends = item.get_closest_marker("backends")
    is_repeat = backends and "cpu" in backends.args and _backend(item).is_cuda
    return is_repeat and PYTORCH_TESTS in item.path.parents
