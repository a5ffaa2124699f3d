"""How a call uses PyTorch's streams, allocator and generators, shown on a fake of PyTorch."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.emulator

PRELUDE = """
import sys, emulator, fake_torch as torch, frit, pytest
sys.modules["torch"], state = torch, torch.state
x = torch.tensor([1, 2, 3], index=1)
with frit.FusionDefinition() as fd:
    a = fd.from_array(x) if sys.argv[1] == "slow" else fd.define_tensor([-1])
    fd.add_output(fd.ops.segment_set(a + a) * a)
if sys.argv[1] == "fast":
    torch.add_fast_routes()
"""


def check(script, routes):
    command = [sys.executable, "-c", PRELUDE + script, routes]
    subprocess.run(command, cwd=Path(__file__).parent, check=True)


@pytest.mark.parametrize("routes", ["fast", "slow"])
def test_a_call_uses_the_current_stream_and_the_allocator_of_its_device(routes):
    script = """
for state.device in (0, 1):
    stream, _ = torch.use_new_stream(1), torch.use_new_stream(0)
    emulator.reset()
    state.allocations.clear()
    before = emulator.live_bytes()
    outputs = fd.execute([x])
    assert outputs[0].tolist() == [2, 8, 18]
    assert [(launch.device, launch.stream) for launch in emulator.launches()] == [(1, stream)] * 2
    assert state.allocations == [(torch.float32, 1), (torch.uint8, 1)]
    del outputs
    assert emulator.live_bytes() == before

state.budget = 0
with pytest.raises(torch.OutOfMemoryError):
    fd.execute([x])
"""
    check(script, routes)


def test_seeds_come_from_the_generator_of_the_calls_gpu():
    script = """
with frit.FusionDefinition() as noise:
    noise.add_output(noise.ops.uniform(0, 1, [4]))
state.device = 1
draw = lambda: noise.execute([], device="cuda")[0].tolist()
first, second = draw(), draw()
assert [generator.offset for generator in torch.cuda.default_generators] == [0, 8]
frit.manual_seed(0)
assert draw() == first != second

state.is_capturing = True
with pytest.raises(frit.Unsupported, match="would replay the same random numbers"):
    draw()
"""
    check(script, "fast")


def test_a_collective_gets_its_temporaries_and_a_replay_follows_the_current_stream():
    script = """
with frit.FusionDefinition() as fd:
    a = fd.define_tensor([-1])
    fd.add_output(fd.ops.all_reduce(a + a) * a)
assert fd.execute([x])[0].tolist() == [2, 8, 18]
buffer = fd.capture([x])
for _ in range(2):
    stream = torch.use_new_stream(1)
    emulator.reset()
    assert buffer.replay()[0].tolist() == [2, 8, 18]
    assert [(launch.device, launch.stream) for launch in emulator.launches()] == [(1, stream)] * 2
"""
    check(script, "fast")


def test_the_local_rank_picks_pytorchs_gpu():
    script = """
import os
os.environ.update(WORLD_SIZE="2", RANK="1")
frit.Communicator.instance()
assert state.device == 1
"""
    check(script, "slow")
