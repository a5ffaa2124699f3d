"""Runs the benchmarks: ``python -m benchmarks [NAME ...]``."""

import argparse

import torch

from benchmarks import ablation, compilation, kernels, overhead, scaling
from benchmarks.settings import Settings
from benchmarks.timing import keep_freed_memory
from benchmarks.workloads import NAMES

SUITES = {
    "kernels": kernels.run,
    "ablation": ablation.run,
    "compile": compilation.run,
    "overhead": overhead.run,
    "scaling": scaling.run,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"suites ({', '.join(SUITES)}), or the only workloads and groups that `kernels` and "
        f"`ablation` are to time ({', '.join(NAMES)}); by default, everything",
    )
    parser.add_argument("--no-inductor", action="store_true", help="skip it: it compiles slowly")
    parser.add_argument(
        "--quick", action="store_true", help="use small sizes, to see that all runs"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*SUITES, *NAMES}:
        parser.error(f"no suite, group or workload is called {' or '.join(sorted(unknown))}")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    settings = Settings(
        only=frozenset(arguments.names).difference(SUITES),
        with_inductor=not arguments.no_inductor,
        is_quick=arguments.quick,
    )
    by_default = ["kernels"] if settings.only else list(SUITES)
    keep_freed_memory()
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads")
    for name in [name for name in arguments.names if name in SUITES] or by_default:
        SUITES[name](settings)


if __name__ == "__main__":
    main()
