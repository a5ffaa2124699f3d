"""OpenVINO, running the same model by way of ONNX. Frit does not depend on it, so install it:

pip install onnxscript && pip install --no-deps openvino

The second command leaves out its telemetry.
"""

import importlib
import importlib.util
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn


def is_installed() -> bool:
    return all(importlib.util.find_spec(name) for name in ("openvino", "onnxscript"))


def compile_model(model: nn.Module, example: Tensor) -> Callable[[Tensor], Tensor]:
    # Otherwise it would compute in bfloat16 where it can, and pin the threads of its rivals.
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_CPU_PINNING": False,
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        torch.onnx.export(model, (example,), path, external_data=False, verbose=False)
        compiled = importlib.import_module("openvino").Core().compile_model(path, "CPU", settings)
    request = compiled.create_infer_request()
    return lambda x: torch.from_numpy(request.infer([x.numpy()])[0])
