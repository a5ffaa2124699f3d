"""A stack of MLPs whose weights are split among the ranks, checked against one process.

    mpirun -n 2 python examples/tensor_parallel_mlp.py

Each rank holds some columns of every layer's first matrix, and the same rows of its second. So a
layer needs one all-reduce, and its weights go to the products from where they lie in the stack.
"""

import argparse

import numpy as np
from numpy.typing import NDArray

import frit

Floats = NDArray[np.float32]


def define_layers(width: int, hidden: int, is_split: bool) -> frit.FusionDefinition:
    """`hidden` is the part that one rank holds."""
    with frit.FusionDefinition() as fd:
        ops = fd.ops
        tokens = fd.define_tensor(shape=[-1, width])
        ups = fd.define_tensor(shape=[-1, width, hidden])
        downs = fd.define_tensor(shape=[-1, hidden, width])

        def layer(i: frit.Scalar, x: frit.Tensor) -> list[frit.Tensor]:
            up = ops.reshape(ops.dynamic_slice(ups, [i, 0, 0], [1, width, hidden]), [width, hidden])
            down = ops.reshape(
                ops.dynamic_slice(downs, [i, 0, 0], [1, hidden, width]), [hidden, width]
            )
            y = ops.matmul(ops.gelu(ops.matmul(x, up)), down)
            return [x + (ops.all_reduce(y) if is_split else y)]

        (result,) = ops.for_loop(ups.size(0), layer, [tokens])
        fd.add_output(result)
    return fd


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--layers", type=int, default=4)
    options = parser.parse_args()
    width, hidden = options.width, 4 * options.width
    comm = frit.Communicator.instance()
    if hidden % comm.size() != 0:
        parser.error(f"{comm.size()} ranks cannot share {hidden} columns equally")

    # With one seed, every rank makes the same model.
    random = np.random.default_rng(0)

    def normal(*shape: int, scale: float = 1) -> Floats:
        return (scale * random.standard_normal(shape)).astype(np.float32)

    x = normal(options.tokens, width)
    ups = normal(options.layers, width, hidden, scale=width**-0.5)
    downs = normal(options.layers, hidden, width, scale=hidden**-0.5)

    share = hidden // comm.size()
    own = slice(comm.rank() * share, (comm.rank() + 1) * share)
    inputs = [x, ups[:, :, own].copy(), downs[:, own].copy()]
    split = define_layers(width, share, is_split=True)
    (y,) = split.execute(inputs)

    (expected,) = define_layers(width, hidden, is_split=False).execute([x, ups, downs])
    np.testing.assert_allclose(y, expected, rtol=1e-4, atol=1e-4)
    if comm.rank() == 0:
        report = split.explain(inputs)
        print(
            f"{options.layers} layers: {len(report.kernels)} kernels, {len(report.copies)} copies"
        )
        print(f"{comm.size()} ranks match one process, to within {np.abs(y - expected).max():.1e}")


if __name__ == "__main__":
    main()
