"""Stored models keep opening, and a bad file gets a message that names the cause.

`files/version_1.frit` is never written again. It has the primitives that exports make, and
`files/version_1.npz` has inputs for it, with eager PyTorch's results for two calls.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import torch
from backends import on_cuda
from device_array import DeviceArray

import frit

FILES = Path(__file__).parent / "files"
STORED = (FILES / "version_1.frit").read_bytes()
DATA_START = 8 + int.from_bytes(STORED[:8], "little")


def assert_as_recorded(results, call):
    case = np.load(FILES / "version_1.npz")
    assert 0 < results.pop("noise").std() < 1
    assert results.keys() == {name[2:] for name in case if name.startswith("0/")}
    for name, result in results.items():
        np.testing.assert_allclose(result, case[f"{call}/{name}"], 1e-4, 1e-5, err_msg=name)


def test_a_file_of_version_1_gives_its_results():
    model, case = frit.load(FILES / "version_1.frit"), np.load(FILES / "version_1.npz")
    for call in range(2):
        assert_as_recorded(model(case["x"], case["index"], scale=2.5), call)


@on_cuda
@pytest.mark.skipif(frit._core.system_info().llvm_version == "none", reason="needs LLVM")
def test_the_weights_and_the_state_follow_the_inputs_to_a_gpu_and_back():
    model, case = frit.load(FILES / "version_1.frit"), np.load(FILES / "version_1.npz")
    on_host = [torch.from_numpy(case[name]) for name in ("x", "index")]
    on_gpu = list(map(DeviceArray.copy_of, on_host))
    for first, second in ((on_gpu, on_host), (on_host, on_gpu)):
        model.reset()
        for call, inputs in enumerate((first, second)):
            assert_as_recorded({k: x.cpu() for k, x in model(*inputs, scale=2.5).items()}, call)


def refusal(contents, tmp_path):
    (tmp_path / "bad.frit").write_bytes(contents)
    with pytest.raises(frit.Error, match=r"^load: .*bad\.frit ") as error:
        frit.load(tmp_path / "bad.frit")
    return str(error.value)


@pytest.mark.parametrize("length", [0, 5, 100, DATA_START - 1, DATA_START, len(STORED) - 1])
def test_a_truncated_file_is_named_so(length, tmp_path):
    assert f"is truncated: it has {length} bytes" in refusal(STORED[:length], tmp_path)


def test_any_altered_byte_is_noticed(tmp_path):
    places = [*range(9, len(STORED), 97), *range(DATA_START - 900, DATA_START + 9), len(STORED) - 1]
    for place in places:
        altered = bytearray(STORED)
        altered[place] ^= 1
        refusal(altered, tmp_path)
    assert "was altered or damaged" in refusal(altered, tmp_path)
    assert "was altered or damaged" in refusal(STORED + b"\n", tmp_path)


def test_a_newer_file_asks_for_an_upgrade(tmp_path):
    newer = STORED.replace(b'"frit.version":"1"', b'"frit.version":"2"')
    assert "version 2 of the format" in refusal(newer, tmp_path)


def test_other_kinds_of_file_are_named(tmp_path):
    header = json.dumps({"x": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}).encode()
    weights = len(header).to_bytes(8, "little") + header + b"1"
    assert "safetensors file, but has no graph" in refusal(weights, tmp_path)
    assert "is not a model" in refusal(b"version https://git-lfs.github.com/spec/v1\n", tmp_path)
    assert "is not a model" in refusal((FILES / "version_1.npz").read_bytes(), tmp_path)


def test_a_path_that_cannot_be_read_is_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, reason in (("missing", "No such file"), (".", "Is a directory"), ("pipe", "")):
        with pytest.raises(frit.Error, match=f"cannot be read: {reason}"):
            frit.load(tmp_path / name)


def test_a_path_may_start_at_home_and_hold_any_letters(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "modèle 1").write_bytes(STORED)
    assert repr(frit.load("~/modèle 1")) == "<frit.Model (x, index, *, scale)>"
