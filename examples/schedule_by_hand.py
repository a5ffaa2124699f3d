"""Takes an RMS norm from naive loops to a fast kernel, one step at a time, and times each."""

import argparse
import functools
import statistics
import timeit
from collections.abc import Callable, Iterator

import numpy as np
import numpy.typing as npt

import frit

Array = npt.NDArray[np.float32]

WIDTH = 4096
EPSILON = 1e-6


def define_rms_norm() -> tuple[frit.FusionDefinition, frit.Tensor]:
    """The fusion, and the tensor in it that the schedule places."""
    with frit.FusionDefinition() as fd:
        x = fd.define_tensor([-1, WIDTH])
        weight = fd.define_tensor([WIDTH])
        mean_square = fd.ops.mean(x * x, [1], keepdim=True)
        fd.add_output(x * fd.ops.rsqrt(mean_square + EPSILON) * weight)
    return fd, mean_square


def improve(rows: frit.Stage, mean_square: frit.Tensor) -> Iterator[str]:
    """Changes the schedule, and names each step once it is taken."""
    yield "naive"

    squares = rows.compute_at(mean_square, 1)
    rows.vectorize(1)
    yield "vectors for the output"

    squares.split(0, 64)
    partial = squares.rfactor([0])
    partial.vectorize(1)
    squares.vectorize(0)
    yield "64 partial sums, in vectors"

    rows.parallelize(0, frit.ParallelType.grid_x)
    yield "threads"

    rows.prefetch()
    rows.stream()
    yield "prefetching and streaming"


def numpy_rms_norm(x: Array, weight: Array) -> Array:
    scale = 1 / np.sqrt(np.mean(x * x, axis=1, keepdims=True) + EPSILON)
    return np.asarray(x * scale * weight, np.float32)


def median_seconds(call: Callable[[], object]) -> float:
    call()
    return statistics.median(timeit.repeat(call, number=1, repeat=11))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4096, help="how many rows to normalise")
    random = np.random.default_rng(0)
    x = random.standard_normal((parser.parse_args().rows, WIDTH), np.float32)
    inputs = [x, random.standard_normal(WIDTH, np.float32)]
    expected = numpy_rms_norm(*inputs)

    fd, mean_square = define_rms_norm()
    automatic = median_seconds(lambda: fd.execute(inputs))
    rows = fd.make_schedule(inputs)
    run = functools.partial(fd.execute, inputs, schedule=rows)
    for step in improve(rows, mean_square):
        np.testing.assert_allclose(run()[0], expected, rtol=1e-4, atol=1e-6)
        print(f"{step}: {median_seconds(run) / automatic:.2f}x the automatic schedule's time")
        print(rows)
    print("Every step agrees with NumPy.")


if __name__ == "__main__":
    main()
