import ctypes
import dataclasses
import mmap
import os
import struct
import warnings

import numpy as np

import frit
from frit import DataType  # noqa: F401

# The widest access of a GPU's kernel. Memory keeps its address modulo this.
GPU_ALIGNMENT = 16
DLPACK_CUDA = 2
# DLPack's codes for the dtypes that NumPy takes from ml_dtypes, and cannot export.
DLPACK_CODES = {"bfloat16": 4, "float8_e4m3fn": 10, "float8_e5m2": 12}
# Stands for the checksum of a call that raises one of these errors.
RAISES = -1
ERRORS = "out of range for an axis of extent", "fits only at", "by zero", "a condition is false"


def suggest(**settings):
    """A variable that is set already is left alone, which lets a failure be bisected."""
    for variable, value in settings.items():
        os.environ.setdefault(variable, value)


def from_bits(bits):
    return struct.unpack("d", struct.pack("Q", bits))[0]


def guarded(offset, digits, is_writable):
    """Bytes that start `offset` into their first page. The pages around them fault."""
    data, page = bytes.fromhex(digits), mmap.PAGESIZE
    length = -(-(offset + len(data)) // page) * page
    pages = np.frombuffer(mmap.mmap(-1, length + 2 * page), np.uint8)
    pages[:] = 0xA5
    memory = pages[page + offset :][: len(data)]
    memory[:] = np.frombuffer(data, np.uint8)
    access = mmap.PROT_READ | (mmap.PROT_WRITE if is_writable else 0)
    for start, size, allowed in (0, len(pages), 0), (page, length, access):
        where = ctypes.c_void_p(pages.ctypes.data + start)
        assert ctypes.CDLL(None).mprotect(where, ctypes.c_size_t(size), allowed) == 0
    return memory


@dataclasses.dataclass
class Strided:
    """An input. Its origin and strides count elements of `memory`, which others may share."""

    memory: np.ndarray
    dtype: str
    origin: int
    sizes: list[int]
    strides: list[int]

    def on_host(self):
        if self.dtype in DLPACK_CODES:
            import ml_dtypes  # noqa: F401
        size = np.dtype(self.dtype).itemsize
        first = self.memory[self.origin * size :].view(f"V{size}")
        strides = [n * size for n in self.strides]
        return np.lib.stride_tricks.as_strided(first, self.sizes, strides).view(self.dtype)


def on_host(arguments):
    return [x.on_host() if isinstance(x, Strided) else x for x in arguments]


class DLTensor(ctypes.Structure):
    """The first fields of what a DLPack capsule holds."""

    _fields_ = [
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
    ]

    @classmethod
    def inside(cls, capsule):
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        pointer_of = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
        return cls.from_address(pointer_of(capsule, b"dltensor"))


class GpuMemory:
    """A copy of memory as it lies, so that strides, overlaps and alignment stay."""

    def __init__(self, host, device):
        self.host, self.margin = host, host.ctypes.data % GPU_ALIGNMENT
        self.copy = frit.Array.copy_of(np.pad(host, (self.margin, 0)), device)
        capsule = self.copy.__dlpack__()
        self.shift = (DLTensor.inside(capsule).data or 0) + self.margin - host.ctypes.data

    def bring_back(self):
        self.host[:] = np.asarray(self.copy)[self.margin :]


@dataclasses.dataclass
class GpuArray:
    """NumPy describes the array on the host, and its capsule is then pointed at the copy."""

    host: np.ndarray
    memory: GpuMemory

    def __dlpack_device__(self):
        return DLPACK_CUDA, self.memory.copy.__dlpack_device__()[1]

    def __dlpack__(self, **_options):
        code = DLPACK_CODES.get(self.host.dtype.name)
        capsule = (self.host.view(f"u{self.host.itemsize}") if code else self.host).__dlpack__()
        lent = DLTensor.inside(capsule)
        lent.data = self.host.ctypes.data + self.memory.shift
        lent.device = self.__dlpack_device__()
        lent.code = code or lent.code
        return capsule


def as_real(x):
    return np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x


def bits_of(x):
    """In row-major order, with one pattern for every NaN and one for true."""
    if x.dtype == bool:
        return (x.view(np.uint8) != 0).ravel().astype(np.uint64)
    with np.errstate(invalid="ignore"):
        is_nan = (x != x).ravel()
    return np.where(is_nan, ~np.uint64(0), x.view(f"u{x.itemsize}").ravel().astype(np.uint64))


def checksum_of(arrays):
    bits = np.concatenate([bits_of(as_real(x)) for x in arrays])
    return int(np.sum(bits * (2 * np.arange(len(bits), dtype=np.uint64) + 1)))


def compare(role, actual, expected, ulps, may_overflow):
    """As strict as the fuzzer: zeros keep their sign, and any NaN equals any NaN."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), role
    actual, expected = as_real(actual), as_real(expected)
    a, b = bits_of(actual), bits_of(expected)
    agree = a == b
    if ulps:
        sign = np.uint64(1 << (8 * actual.itemsize - 1))
        low, high = np.sort([a & ~sign, b & ~sign], axis=0)
        steps = np.where((a ^ b) & sign, high + low, high - low)
        infinity = bits_of(np.array(np.inf, actual.dtype))
        agree |= (steps <= ulps) & (high != 0) & (high < infinity + np.uint64(may_overflow))
    for place in np.flatnonzero(~agree)[:1]:
        index = [int(k) for k in np.unravel_index(place, actual.shape)]
        got, wanted = actual[tuple(index)], expected[tuple(index)]
        raise AssertionError(f"{role}: element {index} is {got}, not {wanted} within {ulps} ULP")


def unless_it_raises(work):
    """None for a bad index, a division by zero or a failed check, which a program may have."""
    try:
        return work()
    except frit.Error as error:
        if any(words in str(error) for words in ERRORS):
            return None
        raise


class Checker:
    """Makes calls, and compares each with the interpreter.

    `tolerances` has `(ulps, may_overflow)` for each output and then for each `updated` input.
    """

    def __init__(self, fd, device, tolerances, updated, commands=None):
        self.fd, self.device, self.tolerances, self.updated = fd, device, tolerances, updated
        self.commands, self.schedule = commands, None

    def execute(self, inputs):
        # One schedule serves every call, so that they share their plans.
        if self.commands and not self.schedule:
            self.schedule = self.fd.make_schedule(inputs)
            self.commands(self.schedule.stages)
        return self.fd.execute(inputs, schedule=self.schedule)

    def execute_on_gpu(self, arguments):
        memories, inputs = {}, list(arguments)
        for position, x in enumerate(arguments):
            if isinstance(x, Strided):
                memory = memories.setdefault(id(x.memory), GpuMemory(x.memory, self.device))
                inputs[position] = GpuArray(x.on_host(), memory)
        try:
            outputs = self.execute(inputs)
            frit.synchronize()
        finally:
            # A real GPU does not recover from an error, but the emulator does.
            if driver := os.environ.get("FRIT_CUDA_DRIVER"):
                getattr(ctypes.CDLL(driver), "frit_emulator_reset", lambda: None)()
            for position in self.updated:
                inputs[position].memory.bring_back()
        return [x.host if isinstance(x, GpuArray) else np.asarray(x) for x in outputs]

    def results(self, arguments):
        inputs = on_host(arguments)
        outputs = self.execute(inputs) if self.device == "cpu" else self.execute_on_gpu(arguments)
        return [*outputs, *(inputs[position] for position in self.updated)]

    def interpret(self, arguments):
        """What `validate` compares with, but less strictly."""
        program = self.fd._finish()
        return program.arranged(program.executable.interpret(on_host(arguments), None))

    def check(self, arguments, checksum, untouched=()):
        """`checksum` is of what the interpreter gave for the fuzzer's own graph.

        If the call raises, it may not write the inputs at the positions `untouched`.
        """
        before = {position: arguments[position].memory.copy() for position in untouched}
        expected = unless_it_raises(lambda: self.interpret(arguments))
        if checksum is not None and checksum != (checksum_of(expected) if expected else RAISES):
            warnings.warn("this does not compute what the fuzzer's graph did", stacklevel=2)
        actual = unless_it_raises(lambda: self.results(arguments))
        assert (actual is None) == (expected is None), "only one of the two raised an error"
        for position, memory in before.items():
            assert (arguments[position].memory == memory).all(), f"input {position} was written"
        if expected is not None:
            rows = zip(actual, expected, self.tolerances, strict=True)
            for place, (ours, theirs, tolerance) in enumerate(rows):
                compare(f"result {place}", ours, theirs, *tolerance)
