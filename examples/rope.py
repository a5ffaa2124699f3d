"""Fuses Llama's rotary position embedding of queries and keys, checks it, and times it."""

import argparse
import statistics
import timeit
from collections.abc import Callable

import numpy as np
import numpy.typing as npt

import frit

Array = npt.NDArray[np.float32]

# The attention of Llama 3 8B.
QUERY_HEADS = 32
KEY_HEADS = 8
HEAD_SIZE = 128
HALF = HEAD_SIZE // 2


def define_rope() -> frit.FusionDefinition:
    """Takes q and k as [tokens, heads * HEAD_SIZE], and gives [heads, tokens, HEAD_SIZE]."""
    with frit.FusionDefinition() as fd:
        q, k = fd.define_tensor([-1, -1]), fd.define_tensor([-1, -1])
        cos, sin = fd.define_tensor([-1, HEAD_SIZE]), fd.define_tensor([-1, HEAD_SIZE])
        for projected in (q, k):
            heads = fd.ops.reshape(projected, [projected.size(0), -1, HEAD_SIZE])
            x = fd.ops.transpose(heads, 0, 1)
            rotated = fd.ops.cat([-x[..., HALF:], x[..., :HALF]], dim=-1)
            fd.add_output(x * cos + rotated * sin)
    return fd


def numpy_rope(q: Array, k: Array, cos: Array, sin: Array) -> list[Array]:
    results = []
    for projected in (q, k):
        x = projected.reshape(len(projected), -1, HEAD_SIZE).swapaxes(0, 1)
        rotated = np.concatenate([-x[..., HALF:], x[..., :HALF]], axis=-1)
        results.append(x * cos + rotated * sin)
    return results


def make_inputs(tokens: int) -> list[Array]:
    random = np.random.default_rng(0)
    q = random.standard_normal((tokens, QUERY_HEADS * HEAD_SIZE), np.float32)
    k = random.standard_normal((tokens, KEY_HEADS * HEAD_SIZE), np.float32)
    frequencies = 500_000.0 ** (-np.arange(HALF) / HALF)
    angles = np.tile(np.outer(np.arange(tokens), frequencies), 2)
    return [q, k, np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)]


def print_timings(contenders: dict[str, Callable[[], object]]) -> None:
    """The contenders take turns, so that a slow spell of the machine slows them all."""
    rounds = [[timeit.timeit(call, number=1) for call in contenders.values()] for _ in range(11)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(contenders, medians, strict=True):
        print(f"{name:32}{1e3 * seconds:8.2f} ms{seconds / medians[0]:8.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=4096, help="the length of the sequence")
    inputs = make_inputs(parser.parse_args().tokens)

    rope = define_rope()
    for got, expected in zip(rope.execute(inputs), numpy_rope(*inputs), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-6, atol=1e-6)
    print(rope.explain(inputs))
    print("The results agree with NumPy's.\n")

    source = np.concatenate(inputs[:2], axis=1)
    target = source.copy()
    print_timings(
        {
            "Frit": lambda: rope.execute(inputs),
            "NumPy": lambda: numpy_rope(*inputs),
            "a copy of q and k, on one core": lambda: np.copyto(target, source),
        }
    )


if __name__ == "__main__":
    main()
