"""The ``frit`` command."""

import argparse
import importlib.metadata
import os
import platform
import sys
from collections.abc import Sequence

from frit import _core
from frit.nvfuser.run.scripts import run_script
from frit.support.errors import Error


def _installed_version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def _describe_cache() -> str:
    cache = _core.cache_usage()
    if not cache.directory:
        return "none: set FRIT_CACHE_DIR"
    size = f"{cache.bytes / 2**20:.1f} of {cache.most_bytes >> 20} MiB"
    return f"{cache.directory}: {cache.kernels} kernels, {size}"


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
        ("Cache", _describe_cache()),
    ]
    for name, value in rows:
        print(f"{name:<9}{value}")


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="frit", description="A tensor fusion compiler.")
    parser.add_argument("--version", action="version", version=f"frit {_core.version}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("info", help="show versions, and what Frit found on this machine")
    cache = commands.add_parser("cache", help="manage the kernels that are kept on disk")
    cache.add_argument("action", choices=["clear"])
    run = commands.add_parser("run", help="run a script that imports nvfuser or nvfuser_direct")
    run.add_argument("--cpu", action="store_true", help="put its CUDA tensors on the CPU")
    run.add_argument(
        "-m", dest="is_module", action="store_true", help="SCRIPT is a module, such as pytest"
    )
    run.add_argument("script", metavar="SCRIPT")
    run.add_argument("arguments", nargs=argparse.REMAINDER, metavar="...", help="for the script")
    options = parser.parse_args(arguments)
    if options.command == "run":
        if not options.is_module and not os.path.exists(options.script):
            run.error(f"there is no file {options.script}")
        # The script's errors keep their tracebacks.
        run_script(options.script, options.arguments, options.cpu, options.is_module)
        return 0
    try:
        if options.command == "cache":
            _core.clear_cache()
            print(_describe_cache())
        else:
            _print_info()
    except Error as error:
        print(f"frit: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
