import pytest
import torch

pytest.register_assert_rewrite("agreement")


@pytest.fixture(autouse=True)
def fresh_dynamo():
    """No test sees another's compiled code, or runs eagerly because it compiled too often."""
    torch.compiler.reset()
    with torch._dynamo.config.patch(recompile_limit=64, fail_on_recompile_limit_hit=True):
        yield
