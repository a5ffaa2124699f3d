"""Runs the benchmarks: ``python -m benchmarks [NAME ...]``."""

import argparse
import os

import torch

from benchmarks import (
    ablation,
    attention,
    compilation,
    convolution,
    generation,
    kernels,
    matmul,
    models,
    overhead,
    replay,
    scaling,
    serving,
)
from benchmarks.gpu import model as gpu_model
from benchmarks.gpu import products as gpu_products
from benchmarks.operators import complex_rope, sorting
from benchmarks.ranks import slices
from benchmarks.serving import starting
from benchmarks.settings import Settings
from benchmarks.table import failed_rows
from benchmarks.timing import keep_freed_memory
from benchmarks.workloads import NAMES

SUITES = {
    "kernels": kernels.run,
    "matmul": matmul.run,
    "convolution": convolution.run,
    "attention": attention.run,
    "sorting": sorting.run,
    "complex": complex_rope.run,
    "models": models.run,
    "serving": serving.run_inference,
    "training": serving.run_training,
    "start": starting.run,
    "generation": generation.run,
    "ablation": ablation.run,
    "compile": compilation.run,
    "overhead": overhead.run,
    "scaling": scaling.run,
    "slices": slices.run,
    "replay": replay.run,
}
GPU_SUITES = {
    "kernels": kernels.run,
    "matmul": gpu_products.run_products,
    "attention": gpu_products.run_attention,
    "models": gpu_model.run,
    "ablation": ablation.run,
}
ALL_SUITES = {**SUITES, **GPU_SUITES}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"suites ({', '.join(ALL_SUITES)}), or the only workloads and groups that "
        f"`kernels` and `ablation` are to time ({', '.join(NAMES)}); by default, everything",
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--no-inductor", action="store_true", help="skip it: it compiles slowly")
    parser.add_argument(
        "--quick", action="store_true", help="use small sizes, to see that all runs"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*ALL_SUITES, *NAMES}:
        parser.error(f"no suite, group or workload is called {' or '.join(sorted(unknown))}")
    suites = GPU_SUITES if arguments.device == "cuda" else SUITES
    if missing := set(arguments.names).intersection(ALL_SUITES).difference(suites):
        parser.error(f"--device {arguments.device} has no suite {' or '.join(sorted(missing))}")
    if arguments.device == "cuda":
        if "FRIT_CUDA_DRIVER" in os.environ:
            parser.error("FRIT_CUDA_DRIVER is set, and an emulator's times mean nothing: unset it")
        if not torch.cuda.is_available():
            parser.error("PyTorch finds no GPU to time")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    settings = Settings(
        only=frozenset(arguments.names).difference(ALL_SUITES),
        with_inductor=not arguments.no_inductor,
        is_quick=arguments.quick,
        device=arguments.device,
    )
    is_gpu = settings.device == "cuda"
    suites = GPU_SUITES if is_gpu else SUITES
    by_default = ["kernels"] if settings.only or is_gpu else list(suites)
    keep_freed_memory()
    os.environ["FRIT_CACHE_MIB"] = "0"  # No earlier run may spare this one a kernel.
    machine = torch.cuda.get_device_name() if is_gpu else f"{torch.get_num_threads()} threads"
    print(f"PyTorch {torch.__version__}, {machine}")
    for name in [name for name in arguments.names if name in suites] or by_default:
        suites[name](settings)
    if failed_rows:
        raise SystemExit(f"these failed: {'; '.join(failed_rows)}")


if __name__ == "__main__":
    main()
