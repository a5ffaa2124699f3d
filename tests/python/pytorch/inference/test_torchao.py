"""torchao's quantised layers run with no fallback, and store no decoded weight."""

import pytest
import torch
from agreement import noise

import frit

quantization = pytest.importorskip("torchao.quantization")

CONFIGS = {
    "int8 weights": quantization.Int8WeightOnlyConfig(),
    "grouped int4": quantization.IntxWeightOnlyConfig(torch.int4, quantization.PerGroup(32)),
    "dynamic int8": quantization.Int8DynamicActivationInt8WeightConfig(),
}


@pytest.mark.parametrize("rows", [1, 64])
@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
@torch.no_grad()
def test_a_quantised_layer(config, rows, monkeypatch):
    monkeypatch.setattr("frit.pytorch.lowerings.matmul._has_matrix_unit", lambda dtype: False)
    layer, x = torch.nn.Sequential(torch.nn.Linear(512, 640)), noise(rows, 512)
    quantization.quantize_(layer, config)
    compiled = torch.compile(layer, backend="frit")
    torch.testing.assert_close(compiled(x), layer(x), rtol=1e-4, atol=1e-4)
    report = frit.explain(layer, x)
    assert not report.fallbacks
    assert report.intermediate_bytes < 512 * 640 // 2
