"""The ``frit`` command."""

import argparse
import importlib.metadata
import platform
import sys
from collections.abc import Sequence

from frit import Error, _core


def _installed_version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def _print_info() -> None:
    system = _core.system_info()
    cpu = f"{system.cpu}, with {8 * system.vector_bytes}-bit vectors"
    rows = [
        ("Frit", _core.version),
        ("Python", platform.python_version()),
        ("NumPy", _installed_version("numpy")),
        ("PyTorch", _installed_version("torch")),
        ("LLVM", system.llvm_version),
        ("CPU", cpu if system.cpu else "none: this build has no LLVM"),
        ("Threads", f"{system.threads} (OpenMP runtime: {system.thread_runtime})"),
        ("CUDA", system.cuda_driver),
        *(("GPU", gpu) for gpu in system.gpus),
        ("NVRTC", system.nvrtc),
    ]
    for name, value in rows:
        print(f"{name:<9}{value}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="frit", description="A tensor fusion compiler.")
    parser.add_argument("--version", action="version", version=f"frit {_core.version}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    info = commands.add_parser("info", help="show versions, and what Frit found on this machine")
    info.set_defaults(run=_print_info)
    try:
        parser.parse_args(arguments).run()
    except Error as error:
        print(f"frit: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
