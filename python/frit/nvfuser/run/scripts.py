"""Runs a script with Frit under nvFuser's names."""

import contextlib
import importlib
import importlib.abc
import importlib.util
import os
import runpy
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from frit.nvfuser.history import History
from frit.runtime import devices

_PACKAGES = ("nvfuser", "nvfuser_direct")


def run_script(path: str, arguments: Sequence[str], on_cpu: bool, is_module: bool = False) -> None:
    """As ``python path arguments`` would, or ``python -m path arguments``."""
    folder = os.getcwd() if is_module else os.path.dirname(os.path.realpath(path))
    with contextlib.ExitStack() as stack:

        def replace(owner: object, name: str, value: object) -> None:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        replace(sys, "argv", [path, *arguments])
        replace(sys, "path", [folder, *sys.path])
        replace(History, "notes_every_call", True)
        stack.enter_context(_frit_as_nvfuser())
        if on_cpu:
            replace(devices, "gpus_are_the_cpu", True)
        if on_cpu and importlib.util.find_spec("torch") is not None:
            from frit.nvfuser.run.cpu_for_cuda import STAND_INS, CpuForCuda

            for module, stand_ins in STAND_INS.items():
                for name, stand_in in stand_ins.items():
                    replace(module, name, stand_in)
            stack.enter_context(CpuForCuda())
        if is_module:
            runpy.run_module(path, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(path, run_name="__main__")


def _own_name(module: str) -> str | None:
    package, dot, rest = module.partition(".")
    return f"frit{dot}{rest}" if package in _PACKAGES else None


class _Aliases(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Gives Frit's own modules, not copies, so that each class exists once."""

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        own = _own_name(fullname)
        if own is None or importlib.util.find_spec(own) is None:
            return None
        return ModuleSpec(fullname, self, origin=own)

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(str(_own_name(module.__name__)))


@contextlib.contextmanager
def _frit_as_nvfuser() -> Iterator[None]:
    aliases = _Aliases()
    sys.meta_path.insert(0, aliases)
    try:
        yield
    finally:
        sys.meta_path.remove(aliases)
        for name in [name for name in sys.modules if _own_name(name)]:
            del sys.modules[name]
