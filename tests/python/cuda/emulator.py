"""The emulator's devices and counters. tests/emulator/emulator.h says what each counts."""

import ctypes
from ctypes import byref, c_bool, c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p

import driver

H100, SECOND_H100, TINY, SM_75, SM_80 = 0, 1, 2, 3, 5

SECTOR_BYTES = 32
# What the entries of `Traffic.load_bytes` and `Traffic.store_bytes` stand for.
ACCESS_BYTES = (1, 2, 4, 8, 16)


class Launch(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("stream", c_void_p),
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("shared_bytes", c_uint32),
        ("device", c_int32),
        ("bank_conflicts", c_uint64),
        ("local_bytes", c_uint64),
        ("instructions", c_uint64),
    ]


class Traffic(ctypes.Structure):
    _fields_ = [
        ("load_sectors", c_uint64),
        ("store_sectors", c_uint64),
        ("load_bytes", c_uint64 * len(ACCESS_BYTES)),
        ("store_bytes", c_uint64 * len(ACCESS_BYTES)),
    ]


class Calls(ctypes.Structure):
    _fields_ = [
        (name, c_uint64) for name in ("kernel_launches", "graph_launches", "allocations", "waits")
    ]


def _ask(name, result_type, *arguments):
    function = driver.library()[f"frit_emulator_{name}"]
    function.restype = result_type
    return function(*arguments)


def reset():
    """Forgets launches, traffic and faults. Each test starts so."""
    _ask("reset", None)


def calls():
    return _ask("calls", Calls)


def launches():
    found = [Launch() for _ in range(_ask("launch_count", c_size_t))]
    for index, launch in enumerate(found):
        _ask("get_launch", c_bool, c_size_t(index), byref(launch))
    return found


def traffic(array):
    """Of the whole allocation that a `DeviceArray` lies in."""
    counts = Traffic()
    assert _ask("get_traffic", c_bool, c_uint64(array.address), byref(counts))
    return counts


def bank_conflicts():
    return _ask("bank_conflicts", c_uint64)


def live_bytes():
    return _ask("live_bytes", c_size_t)
