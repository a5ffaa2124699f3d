"""Which NVRTC is taken, and what it may not change. Stand-ins play the versions."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import driver
import pytest

import frit

pytestmark = pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")

NVRTC = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <locale.h>
int nvrtcVersion(int* major, int* minor) { *major = VERSION; return *minor = 0; }
int nvrtcCompileProgram(void* program, int count, char** options) {
  int (*real)(void*, int, char**) = dlsym(RTLD_NEXT, "nvrtcCompileProgram");
  uselocale(newlocale(LC_ALL_MASK, "C", 0));
  return real(program, count, options);
}
"""
DRIVER = "int cuDriverGetVersion(int* version) { *version = VERSION * 1000 + 80; return 0; }"

PRELUDE = """
import locale, frit
with frit.FusionDefinition() as fd:
    fd.add_output(fd.ops.iota(fd.define_scalar(dtype=frit.DataType.Int)))
"""


def stand_in(path, source, version, real):
    """A library that takes from the `real` one whatever its source lacks."""
    path.parent.mkdir(parents=True, exist_ok=True)
    link = ["-Wl,--no-as-needed", real, f"-Wl,-rpath,{Path(real).parent}"]
    command = ["cc", "-shared", "-fPIC", f"-DVERSION={version}", "-o", path, *link, "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)
    return str(path)


def printed_by(script, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "FRIT_NVRTC"}
    command = [sys.executable, "-c", PRELUDE + script]
    return subprocess.check_output(command, env=environment | variables, text=True).strip()


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    """A folder of packages, and the path of each version of NVRTC in it."""
    folder = tmp_path_factory.mktemp("packages")
    real = frit._core.system_info().nvrtc.partition("(")[2].removesuffix(")")
    return folder, {
        major: stand_in(folder / f"nvidia/{wheel}/lib/libnvrtc.so.{major}", NVRTC, major, real)
        for major, wheel in [(12, "cuda_nvrtc"), (13, "cu13")]
    }


@pytest.mark.emulator
@pytest.mark.parametrize(("supported", "chosen"), [(13, 13), (12, 12), (11, 13)])
def test_an_nvrtc_that_is_too_new_for_the_driver_comes_last(wheels, tmp_path, supported, chosen):
    folder, paths = wheels
    libcuda = stand_in(tmp_path / "libcuda.so", DRIVER, supported, driver.library()._name)
    script = "print(frit._core.system_info().nvrtc)"
    found = printed_by(script, PYTHONPATH=str(folder), FRIT_CUDA_DRIVER=libcuda)
    assert found == f"{chosen}.0 ({paths[chosen]})"


def test_compiling_leaves_the_locale_alone(wheels):
    script = "fd.explain([4], 'cuda:sm_80'); print(locale.nl_langinfo(locale.CODESET))"
    assert printed_by(script, FRIT_NVRTC=wheels[1][12], LC_ALL="C.UTF-8") == "UTF-8"
