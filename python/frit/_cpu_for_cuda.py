"""For ``frit run --cpu``: makes PyTorch put on the CPU what a script asks for on a GPU."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

CUDA_FUNCTIONS: dict[str, Callable[..., object]] = {
    "synchronize": lambda device=None: None,
    "set_device": lambda device: None,
    "current_device": lambda: 0,
}
"""Stand-ins for those of `torch.cuda`."""


class CpuForCuda(TorchFunctionMode):
    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        kwargs = dict(kwargs or {})
        if func is torch.Tensor.cuda:
            return args[0].to(memory_format=kwargs.get("memory_format", torch.preserve_format))
        if func is torch.device and args and _is_gpu(args[0]):
            return torch.device("cpu")
        if func is torch.Tensor.to and len(args) > 1 and _is_gpu(args[1]):
            args = (args[0], "cpu", *args[2:])
        if _is_gpu(kwargs.get("device")):
            kwargs["device"] = "cpu"
        return func(*args, **kwargs)


def _is_gpu(device: object) -> bool:
    is_named = isinstance(device, str | torch.device) and str(device).partition(":")[0] == "cuda"
    return is_named or type(device) is int
