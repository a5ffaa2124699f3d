"""Runs the inputs that PyTorch's OpInfos list as errors. Where eager raises one, so must Frit.

python tests/python/pytorch/opinfo_errors.py
"""

import collections
import copy
import logging
import sys
import warnings

import torch
from torch import fx
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_unflatten

import frit
from frit.pytorch import backend


def raised(function, leaves: list) -> Exception | None:
    """On copies, which keep the strides and the sharing of memory."""
    try:
        function(*copy.deepcopy([x.detach() for x in leaves if torch.is_tensor(x)]))
    except Exception as error:
        return error
    return None


def verdict(info, sample) -> str:
    leaves, spec = tree_flatten((sample.input, sample.args, sample.kwargs))

    def call(*tensors):
        given = iter(tensors)
        first, args, kwargs = tree_unflatten(
            [next(given) if torch.is_tensor(x) else x for x in leaves], spec
        )
        return [x for x in tree_flatten(info.op(first, *args, **kwargs))[0] if torch.is_tensor(x)]

    def compiled(*tensors):
        """Through AOTAutograd and Frit. Dynamo would raise many of the errors before them."""
        graph = fx.Graph()
        inputs = tuple(graph.placeholder(f"x{position}") for position in range(len(tensors)))
        graph.output(graph.call_function(call, inputs))
        return backend(fx.GraphModule({}, graph), tensors)(*tensors)

    if raised(call, leaves) is None:
        return "are accepted by eager"
    error = raised(compiled, leaves)
    if error is None or isinstance(error, frit.InternalError):
        print(f"{info.full_name}: {error or 'no error'} for {sample.summary()}", flush=True)
        return "FAIL"
    return "raise an error"


def main() -> int:
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)
    tally = collections.Counter(
        verdict(info, case.sample_input)
        for info in op_db
        if info.error_inputs_func
        for case in info.error_inputs("cpu")
    )
    for name, count in tally.most_common():
        print(f"{count:8} {name}")
    return int("FAIL" in tally)


if __name__ == "__main__":
    sys.exit(main())
