"""Clusters points by k-means, on NumPy arrays alone.

NumPy writes out every difference between a point and a centre. Frit never stores them.
"""

import argparse
import timeit

import numpy as np
import numpy.typing as npt

import frit

Array = npt.NDArray[np.float32]
Labels = npt.NDArray[np.int64]

# Defined once, for any numbers of points, centres and coordinates.
with frit.FusionDefinition() as fd:
    each_point = fd.define_tensor([-1, 1, -1])
    each_centre = fd.define_tensor([-1, -1])
    offsets = each_point - each_centre
    fd.add_output(fd.ops.argmin(fd.ops.sum(offsets * offsets, [2]), 1))


def nearest(points: Array, centres: Array) -> Labels:
    (labels,) = fd.execute([points[:, None], centres])
    return np.asarray(labels)


def numpy_nearest(points: Array, centres: Array) -> Labels:
    offsets = points[:, None] - centres
    return np.asarray((offsets * offsets).sum(2).argmin(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=100_000)
    count, clusters, coordinates = parser.parse_args().points, 16, 32

    random = np.random.default_rng(0)
    sources = random.standard_normal((clusters, coordinates), np.float32)
    points = random.normal(0, 0.5, (count, coordinates)).astype(np.float32)
    points += sources[np.arange(count) % clusters]

    centres = points[:clusters]
    for _ in range(5):
        labels = nearest(points, centres)
        centres = np.stack([points[labels == k].mean(0) for k in range(clusters)])

    np.testing.assert_array_equal(nearest(points, centres), numpy_nearest(points, centres))
    print(fd.explain([points[:, None], centres]))
    print("The labels agree with NumPy's.")
    ours = min(timeit.repeat(lambda: nearest(points, centres), number=1))
    theirs = min(timeit.repeat(lambda: numpy_nearest(points, centres), number=1))
    print(f"Labelling takes {1e3 * ours:.1f} ms with Frit, and {1e3 * theirs:.1f} ms in NumPy.")


if __name__ == "__main__":
    main()
