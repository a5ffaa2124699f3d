"""``frit run``, mostly in this process, since importing PyTorch again is slow."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import frit
from frit.__main__ import main
from frit.nvfuser.run.cpu_for_cuda import STAND_INS

SCRIPTS = Path(__file__).parent / "scripts"


@pytest.fixture
def script(tmp_path):
    def write(text):
        (tmp_path / "script.py").write_text(text)
        return str(tmp_path / "script.py")

    return write


@pytest.mark.parametrize("spelling", ["current", "legacy"])
def test_a_script_for_a_gpu_runs_on_the_cpu(spelling, capsys):
    assert main(["run", "--cpu", str(SCRIPTS / f"{spelling}.py")]) == 0
    assert capsys.readouterr().out == "kernels: 1\n"


def test_every_way_to_name_a_gpu_gives_the_cpu(script):
    text = """
import torch
torch.cuda.set_device(0)
x = torch.ones(2, device=torch.cuda.current_device())
made = [
    x.cuda(0), x.to("cuda", torch.half), x.to(device="cuda:1"), x.to(torch.device("cuda:0")),
    x.new_ones(1, device="cuda"), torch.tensor([1], device=torch.device(type="cuda")),
    torch.nn.Linear(1, 1).cuda().weight, torch.nn.Linear(1, 1).to("cuda").weight,
]
with torch.device("cuda"):
    made.append(torch.ones(1))
assert all(y.is_cpu for y in made) and made[1].dtype == torch.half and x.to("meta").is_meta
"""
    synchronize = torch.cuda.synchronize
    assert main(["run", "--cpu", script(text)]) == 0
    assert torch.cuda.synchronize is synchronize


def test_a_script_may_ask_about_its_gpu_and_time_it(script):
    text = """
import pytest, torch
gpu = torch.cuda.get_device_properties(torch.cuda.current_device())
assert (gpu.major, gpu.minor) == torch.cuda.get_device_capability() == (9, 0)
start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
start.record()
with pytest.raises(RuntimeError, match="record both events"):
    start.elapsed_time(end)
with torch.cuda.device(0), torch.cuda.stream(torch.cuda.Stream()), torch.cuda.nvtx.range("draw"):
    with torch.random.fork_rng():
        first = torch.rand(2, pin_memory=True).pin_memory()
    assert torch.equal(first, torch.rand(2, device="cuda"))
end.record(torch.cuda.current_stream())
end.synchronize()
assert start.elapsed_time(end) > 0
"""
    assert main(["run", "--cpu", script(text)]) == 0


def test_no_two_stand_ins_are_one_object_which_dynamo_refuses():
    stand_ins = [x for group in STAND_INS.values() for x in group.values()]
    assert len(set(map(id, stand_ins))) == len(stand_ins)


def test_a_module_runs_as_with_python(script, tmp_path, monkeypatch, capsys):
    script("import sys, nvfuser as C; print(__name__, C.__name__, *sys.argv[1:])")
    monkeypatch.chdir(tmp_path)
    assert main(["run", "-m", "script", "-m", "slow"]) == 0
    assert capsys.readouterr().out == "__main__ frit -m slow\n"


def test_a_script_has_its_arguments_its_folder_and_frits_own_modules(script, tmp_path, capsys):
    (tmp_path / "beside_the_script.py").write_text("")
    text = """
import sys, beside_the_script, frit, nvfuser, nvfuser_direct.multidevice
from nvfuser_direct.ops import add
assert nvfuser is nvfuser_direct is frit and frit.__name__ == frit.__spec__.name == "frit"
print(__name__, *sys.argv[1:])
import nvfuser.absent
"""
    with pytest.raises(ModuleNotFoundError, match=r"nvfuser\.absent"):
        main(["run", script(text), "--cpu", "-h"])
    assert capsys.readouterr().out == "__main__ --cpu -h\n"
    assert "nvfuser_direct" not in sys.modules


def test_a_scripts_error_is_not_swallowed(script):
    with pytest.raises(frit.Error, match="no output"):
        main(["run", script("import nvfuser; nvfuser.FusionDefinition().execute([])")])


def test_a_missing_script(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", str(tmp_path / "absent.py")])
    assert "there is no file" in capsys.readouterr().err


def test_the_command_exits_as_its_script_does_and_captures_dumps(script):
    text = """
import sys, numpy, nvfuser
with nvfuser.FusionDefinition() as fd:
    fd.add_output(-fd.define_tensor([-1]))
fd.execute([numpy.ones(2, "float32")], capture_debug_output=True)
print(fd.debug_output(), "torch" in sys.modules)
sys.exit(7)
"""
    command = [sys.executable, "-m", "frit", "run", script(text)]
    environment = os.environ | {"FRIT_DUMP": "graph"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (7, "")
    assert "neg" in done.stdout
    assert done.stdout.endswith("False\n")
