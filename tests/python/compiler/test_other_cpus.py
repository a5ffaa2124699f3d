"""Kernels are vectorised for CPUs other than this one too, and leave nothing to a library."""

import re
import struct

import pytest
import torch
from programs import define
from rope_forms import FORMS, forward_inputs, in_float32

import frit

# The bytes in a vector register, and the number by which ELF knows the architecture.
TARGETS = {"cpu:x86-64-v3": (32, 62), "cpu:aarch64": (16, 183)}

# A sine or a cosine hands a huge angle to libm, in a branch that real positions do not take.
MAY_CALL = {"from_positions": {"sin", "cos"}}


def elf_machine(binary):
    assert binary.startswith(b"\x7fELF")
    return struct.unpack_from("<H", binary, 0x12)[0]


def undefined_symbols(binary):
    """What a 64-bit ELF object needs from elsewhere, which includes the calls that LLVM adds."""
    start, entry_size, count = struct.unpack_from("<Q10xHH", binary, 0x28)
    headers = binary[start : start + entry_size * count]
    sections = list(struct.iter_unpack("<4xI16xQQI20x", headers))
    symbol_table = 2
    ((offset, size, names),) = (place for kind, *place in sections if kind == symbol_table)
    strings = binary[sections[names][1] :]
    return {
        strings[name : strings.index(0, name)].decode()
        for name, section in struct.iter_unpack("<I2xH16x", binary[offset : offset + size])
        if name != 0 and section == 0
    }


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.name)
def test_rope_fills_vectors_and_calls_nothing(form, dtype, target):
    register_bytes, machine = TARGETS[target]
    inputs = forward_inputs(form, 128, dtype, tokens=64)
    (kernel,) = define(in_float32(form.forward, 128, dtype), inputs).explain(inputs, target).kernels

    widths = {access.vector_width for access in kernel.accesses if access.tensor in ("in0", "out0")}
    assert widths == {register_bytes // dtype.itemsize}
    arithmetic = re.findall(r"= f(?:add|sub|mul) (<\d+ x float>|\w+)", kernel.source)
    assert arithmetic
    assert all(operand_type.startswith("<") for operand_type in arithmetic)
    assert not re.search(r"masked\.(gather|scatter)", kernel.source)

    assert elf_machine(kernel.binary) == machine
    assert undefined_symbols(kernel.binary) == MAY_CALL.get(form.name, set())


@pytest.mark.parametrize(("length", "streams"), [(96, False), (20_000, True)])
def test_rows_with_ragged_ends_stream_only_if_they_are_long(length, streams):
    inputs = [torch.empty(2**22 // length, length)]
    fd = define(lambda ops, x: ops.pad(x, [3, 3]), inputs)
    (kernel,) = fd.explain(inputs, "cpu:x86-64-v3").kernels
    assert ("!nontemporal" in kernel.source) == streams


def test_a_piece_of_a_cat_prefetches_only_for_itself():
    inputs = [torch.empty(2**22)]
    fd = define(lambda ops, x: ops.cat([x, ops.flip(x, [0])], 0), inputs)
    (kernel,) = fd.explain(inputs, "cpu:x86-64-v3").kernels
    assert kernel.source.count("call void @llvm.prefetch") == 2


@pytest.mark.parametrize(("target", "lanes"), [("x86-64-v4", 16), ("x86-64-v3", 8), ("aarch64", 4)])
@pytest.mark.parametrize(
    ("function", "length", "vectors"),
    [("gelu", 4096, 4), ("gelu", 32, 1), ("relu", 4096, 1), ("lgamma", 4096, 1)],
)
def test_a_long_loop_of_inline_maths_interleaves_vectors(function, length, vectors, target, lanes):
    inputs = [torch.ones(length)]
    fd = define(lambda ops, x: getattr(ops, function)(x), inputs)
    (kernel,) = fd.explain(inputs, f"cpu:{target}").kernels
    assert {access.vector_width for access in kernel.accesses} == {vectors * lanes}


@pytest.mark.parametrize("target", ["x86-64-v3", "x86-64-v4", "sapphirerapids", "aarch64"])
@pytest.mark.parametrize("function", ["tanh", "erf"])
def test_an_odd_function_of_float64_becomes_a_half_with_no_call(function, target):
    def program(ops, x):
        return ops.cast(getattr(ops, function)(x), frit.DataType.Half)

    inputs = [torch.ones(1, dtype=torch.float64)]
    (kernel,) = define(program, inputs).explain(inputs, f"cpu:{target}").kernels
    assert not undefined_symbols(kernel.binary)
