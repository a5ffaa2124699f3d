"""Kernels are kept on disk, and no state of the disk gives a wrong answer."""

import json
import os
import signal
import stat
import subprocess
import sys

import numpy as np
import pytest
from fusions import define
from numpy.testing import assert_array_equal

import frit
from frit.__main__ import main

X = np.arange(12, dtype=np.int32)
OTHER_USER = 12345
SCRIPT = """
import json, sys, numpy as np, frit
exec(sys.argv[1])
x = np.arange(12, dtype=np.int32)
for factor in range(7001, 7007):
    with frit.FusionDefinition() as fd:
        fd.add_output(fd.from_array(x) * factor)
    assert fd.execute([x])[0].tolist() == (x * factor).tolist()
print(json.dumps([frit.stats().kernels_compiled, frit.stats().disk_cache_hits]))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FRIT_CACHE_DIR", str(tmp_path / "kernels"))
    monkeypatch.delenv("FRIT_CACHE_MIB")
    return tmp_path / "kernels"


def files_in(cache):
    return sorted(path for path in cache.rglob("*") if path.is_file())


def counted(call):
    """How many kernels it compiles, and how many it finds on disk."""
    before = frit.stats()
    call()
    after = frit.stats()
    return (
        after.kernels_compiled - before.kernels_compiled,
        after.disk_cache_hits - before.disk_cache_hits,
    )


def multiply(factor=7000):
    """The definition dies, and its code in memory with it."""

    def call():
        with frit.FusionDefinition() as fd:
            fd.add_output(fd.from_array(X) * factor)
        assert_array_equal(fd.execute([X])[0], X * factor)

    return counted(call)


def start(prelude=""):
    return subprocess.Popen([sys.executable, "-c", SCRIPT, prelude], stdout=subprocess.PIPE)


def counts_of(process):
    output, _ = process.communicate()
    assert process.returncode == 0
    return json.loads(output)


def test_a_second_process_compiles_nothing(cache):
    assert counts_of(start()) == [6, 0]
    assert counts_of(start()) == [0, 6]


@pytest.mark.parametrize("variable", ["FRIT_CACHE_DIR", "XDG_CACHE_HOME"])
def test_a_tilde_is_the_home_folder(cache, variable, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "new home"))
    monkeypatch.delenv("FRIT_CACHE_DIR")
    monkeypatch.setenv(variable, "~/x")
    multiply()
    assert len(files_in(tmp_path / "new home" / "x")) == len(files_in(tmp_path)) == 1

    monkeypatch.setenv(variable, "~nobody-at-all/x")
    with pytest.raises(frit.Error, match=f"{variable} is .* no user's home; give the whole path"):
        multiply()


def test_eight_processes_fill_it_at_once(cache):
    for process in [start() for _ in range(8)]:
        assert sum(counts_of(process)) == 6
    assert len(files_in(cache)) == 6
    assert counts_of(start()) == [0, 6]


def file_size_limit(action):
    return (
        f"import resource, signal; signal.signal(signal.SIGXFSZ, signal.{action});"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))"
    )


def test_a_process_that_is_killed_while_writing_harms_no_other(cache):
    victim = start(file_size_limit("SIG_DFL"))
    victim.communicate()
    assert victim.returncode == -signal.SIGXFSZ
    assert [path.stat().st_size for path in files_in(cache)] == [500]
    assert counts_of(start()) == [6, 0]


def test_a_full_disk_keeps_nothing(cache):
    assert counts_of(start(file_size_limit("SIG_IGN"))) == [6, 0]
    assert files_in(cache) == []


def with_a_bit_flipped(place):
    def damage(data):
        data[int(place * (len(data) - 1))] ^= 4
        return data

    return damage


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[:-100],
    "extended": lambda data: data + bytes(8),
    "zeroed": lambda data: bytes(len(data)),
    **{f"flipped at {place}": with_a_bit_flipped(place) for place in (0, 0.3, 0.8, 0.95, 1)},
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE.keys())
def test_a_damaged_file_is_replaced(cache, damage):
    multiply()
    (path,) = files_in(cache)
    path.write_bytes(damage(bytearray(path.read_bytes())))
    assert [multiply(), multiply()] == [(1, 0), (0, 1)]


def test_a_file_under_another_name_is_not_believed(cache):
    multiply(7000)
    (first,) = files_in(cache)
    multiply(7001)
    (second,) = set(files_in(cache)) - {first}
    first.replace(second)
    assert multiply(7001) == (1, 0)


def test_only_its_user_may_read_or_write_it(cache):
    multiply()
    assert {stat.S_IMODE(path.stat().st_mode) & 0o77 for path in [cache, *cache.rglob("*")]} == {0}
    (path,) = files_in(cache)
    path.chmod(0o666)
    assert multiply() == (1, 0)
    if os.geteuid() == 0:
        os.chown(path, OTHER_USER, -1)
        assert multiply() == (1, 0)


def test_a_read_only_cache_is_still_read(cache):
    cache.mkdir()
    as_a_user = ""
    if os.geteuid() == 0:
        # Root may write anywhere. The other user could not pass the folders above the cache.
        os.chown(cache, OTHER_USER, -1)
        as_a_user = (
            f"import os; os.chdir({str(cache)!r}); os.environ['FRIT_CACHE_DIR'] = '.';"
            f"os.setuid({OTHER_USER})"
        )
    assert counts_of(start(as_a_user)) == [6, 0]
    missing, *kept = files_in(cache)
    missing.unlink()
    for path in [*cache.rglob("*"), cache]:
        path.chmod(0o500)
    assert counts_of(start(as_a_user)) == [1, 5]
    assert files_in(cache) == kept


def test_a_place_that_cannot_be_a_directory_keeps_nothing(cache):
    cache.write_text("a file")
    assert [multiply(), multiply()] == [(1, 0), (1, 0)]


def test_it_stays_within_its_bound_and_keeps_what_is_used(cache, monkeypatch):
    monkeypatch.setenv("FRIT_CACHE_MIB", "1")
    multiply()
    (used,) = files_in(cache)
    for shelf in "0123456789abcdef":
        (cache / shelf).mkdir(exist_ok=True)
        stale = cache / shelf / "stale.frit"
        stale.write_bytes(bytes(2**16 - 2**10))
        os.utime(stale, (100, 100))
    os.utime(used, (0, 0))
    assert multiply() == (0, 1)
    # One new kernel in 16 lands on the shelf of the one that is used.
    for factor in range(7001, 7400):
        multiply(factor)
        if not (used.parent / "stale.frit").exists():
            break
    else:
        pytest.fail("the stale file was never evicted")
    assert used.exists()
    assert sum(path.stat().st_size for path in files_in(cache)) <= 2**20


def test_code_for_one_cpu_is_not_given_to_another(cache):
    def explain(target):
        return counted(lambda: define(lambda ops, x: x * 7000, X).explain([X], target))

    targets = ["cpu:haswell", "cpu:znver2", "cpu:haswell"]
    assert [explain(target) for target in targets] == [(1, 0), (1, 0), (0, 1)]


@pytest.mark.cuda
def test_a_cuda_kernel_comes_back_whole(cache):
    kernels = []

    def explain(target):
        kernels.extend(define(lambda ops, x: x * 7000, X).explain([X], target).kernels)

    counts = [counted(lambda t=t: explain(t)) for t in ("cuda:sm_80", "cuda:sm_86", "cuda:sm_80")]
    assert counts == [(1, 0), (1, 0), (0, 1)]
    assert kernels[2] == kernels[0]


@pytest.mark.parametrize(
    ("name", "value"), [("FRIT_DISABLE", "disk_cache"), ("FRIT_CACHE_MIB", "0")]
)
def test_it_can_be_switched_off(cache, monkeypatch, name, value):
    multiply()
    monkeypatch.setenv(name, value)
    assert [multiply(), multiply(7001)] == [(1, 0), (1, 0)]
    assert len(files_in(cache)) == 1


def test_a_bad_bound_is_an_error(cache, monkeypatch):
    monkeypatch.setenv("FRIT_CACHE_MIB", "much")
    with pytest.raises(frit.Error, match="FRIT_CACHE_MIB is 'much', but must be a whole number"):
        multiply()


def test_the_command_shows_and_clears_it_and_spares_other_files(cache, capsys):
    multiply()
    others = [cache / "notes.txt", files_in(cache)[0].parent / "notes.txt"]
    for path in others:
        path.write_text("mine")
    assert main(["info"]) == 0
    assert f"{cache}: 1 kernels, 0.0 of 512 MiB" in capsys.readouterr().out
    assert main(["cache", "clear"]) == 0
    assert files_in(cache) == sorted(others)


def test_it_is_under_the_users_cache_by_default(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("FRIT_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    main(["info"])
    assert f"{tmp_path}/frit: 0 kernels" in capsys.readouterr().out


def test_the_kernels_of_one_plan_are_each_compiled_once_and_stored(cache):
    def chain(ops, x):
        for constant in [*range(8100, 8112)] * 2:
            x = ops.segment_set(x ^ constant)
        return x

    # The even number of each leaves the elements as they were.
    assert counted(lambda: assert_array_equal(define(chain, X).execute([X])[0], X)) == (12, 0)
    assert len(files_in(cache)) == 12
