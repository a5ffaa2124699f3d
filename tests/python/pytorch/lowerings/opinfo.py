"""Runs PyTorch's OpInfo samples through the backend, and compares the results with eager's.

    python opinfo.py                all of them
    python opinfo.py gather var     those of some OpInfos
    python opinfo.py --share 0.05   a few samples each, of a seeded share

Several samples make one graph, which goes through AOTAutograd and Frit, but not through Dynamo.
"""

import argparse
import collections
import contextlib
import enum
import logging
import random
import sys
import warnings
from dataclasses import dataclass, field
from unittest import mock

import torch
from opinfo_samples import Sample, all_samples, claimed, groups
from torch import fx
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException
from torch.fx.traceback import annotate
from torch.testing._comparison import default_tolerances

from frit.pytorch import backend, compiler
from frit.pytorch.lowerings import find_lowering
from frit.pytorch.metadata import is_inexact

SAMPLES_IN_A_GRAPH = 16
SAMPLES_IN_A_SHARE = 4

# The gradient of these is a product of rounded matrices whose terms cancel, so chance decides which
# of its elements err most. Each may err as much as eager's worst one.
CANCELLING = ("nn.functional.linear_cross_entropy bfloat16",)
# Where OpInfo itself allows a larger error between two orders of a sum: its `rtol` and `atol`.
OWN_TOLERANCES = {
    "nn.functional.conv_transpose3d float32": (0, 1.3e-4),
    "nn.functional.conv_transpose3d complex64": (1.3e-5, 1.3e-4),
    "nn.functional.conv3d complex64": (3e-6, 2e-5),
}


class Verdict(enum.Enum):
    AGREES = "agree with eager"
    AS_ACCURATE = "differ from eager by rounding, as eager in float64 shows"
    INDEFINITE = "have random or uninitialised values, and agree in all else"
    DECLINED = "agree, but PyTorch ran all of their operators"
    BREAKS_GRAPH = "depend on data, and so are not one graph"
    FAILS = "FAIL"


@dataclass
class Run:
    """What became of one sample. Without `error`, the outputs are as `outputs` gives them."""

    outputs: tuple = ()
    error: Exception | None = None
    fused: set = field(default_factory=set)
    declined: set = field(default_factory=set)


def outputs(sample: Sample, tensors: list[torch.Tensor], label=contextlib.nullcontext):
    """The results with copies of those that are views, and the gradients."""
    with label():
        gradients, results = sample.gradients(tensors), sample.results(tensors)
    return results + [results[position].clone() for position in sample.views], gradients


def run_compiled(samples: list[Sample]) -> list[Run]:
    runs, operands = [Run() for _ in samples], [sample.tensors() for sample in samples]
    counts = {}

    def everything(*flat):
        given, returned = iter(flat), []
        for number, sample in enumerate(samples):
            tensors = [next(given) for _ in operands[number]]
            try:
                parts = outputs(sample, tensors, lambda n=number: annotate({"sample": n}))
            except Exception as error:  # In tracing, which this function is only called for.
                runs[number].error, parts = error, ([], [])
            counts[number] = [len(part) for part in parts]
            returned += [x for part in parts for x in part]
        return returned

    def runs_of(nodes):
        labelled = ((node, node.meta.get("custom", {}).get("sample")) for node in nodes)
        return [(node, runs[n]) for node, n in labelled if n is not None and find_lowering(node)]

    def watch_region(region, define=compiler.define):
        for node, run in runs_of(region.body):
            run.fused.add(node.target)
        return define(region)

    def watch_graph(*args, compile_graph=compiler.compile_graph):
        compiled, placement = compile_graph(*args)
        for node, run in runs_of(placement.reasons):
            run.declined.add(placement.reasons[node])
        return compiled, placement

    def watch_fallback(reason, _args):
        """Eager accepts these samples, so a refusal is a false alarm. Else, find the culprit."""
        assert "refuses" not in reason
        assert len(samples) == 1, reason
        for run in runs:
            run.fused, run.declined = set(), {reason}

    graph, flat = fx.Graph(), [x for tensors in operands for x in tensors]
    placeholders = tuple(graph.placeholder(f"x{position}") for position in range(len(flat)))
    graph.output(graph.call_function(everything, placeholders))
    watchers = {
        "define": watch_region,
        "compile_graph": watch_graph,
        "log_fallback": watch_fallback,
    }
    with mock.patch.multiple(compiler, **watchers):
        returned = iter(backend(fx.GraphModule({}, graph), flat)(*flat))
    for number, run in enumerate(runs):
        results, gradients = ([next(returned) for _ in range(count)] for count in counts[number])
        run.outputs = results, gradients, operands[number]
    return runs


def run_each(samples: list[Sample]) -> list[Run]:
    """Finds the culprits, if their graph raises an error."""
    try:
        return run_compiled(samples)
    except Exception as error:
        if len(samples) == 1:
            return [Run(error=error)]
    return [run for sample in samples for run in run_each([sample])]


def run_eagerly(sample: Sample) -> tuple:
    tensors = sample.tensors()
    return *outputs(sample, tensors), tensors


def kinds(outputs: tuple) -> list:
    """Dtypes and shapes; and but for gradients, whose layout is autograd's choice, strides."""
    results, gradients, operands = outputs
    dense = [x for x in results + operands if x.layout == torch.strided and x.numel()]
    strides = [[step for n, step in zip(x.shape, x.stride(), strict=True) if n > 1] for x in dense]
    return [(x.dtype, tuple(x.shape)) for x in results + gradients + operands] + strides


def is_close(ours: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    """By `assert_close`'s tolerances for the dtype of `ours`, which for integers are 0."""
    rtol, atol = default_tolerances(ours)
    return (
        torch.isclose(ours, expected.to(ours.dtype), rtol, atol, equal_nan=True)
        if rtol
        else ours == expected
    )


def is_as_accurate(
    ours: torch.Tensor, eager: torch.Tensor, exact: torch.Tensor, cancels: bool
) -> torch.Tensor:
    """Each element is close to eager's or to the exact one, or errs no more than eager's does."""
    is_right = is_close(ours, eager) | is_close(ours, exact)
    if is_inexact(ours.dtype) and ours.numel():
        error, allowed = ((x.to(exact.dtype) - exact).abs() for x in (ours, eager))
        is_right |= error <= (allowed.max() if cancels else allowed)
    return is_right


def flat(outputs: tuple) -> list[torch.Tensor]:
    return [x.to_dense() for part in outputs for x in part]


def judge(sample: Sample, run: Run) -> tuple[Verdict, str]:
    if isinstance(run.error, DataDependentOutputException | DynamicOutputShapeException):
        return Verdict.BREAKS_GRAPH, ""
    if run.error:
        return Verdict.FAILS, f"raises {run.error!r:.300}"
    eager = run_eagerly(sample)
    if kinds(run.outputs) != kinds(eager):
        return Verdict.FAILS, f"layout is {kinds(run.outputs)}, not {kinds(eager)}"
    pairs = list(zip(flat(run.outputs), flat(eager), strict=True))
    if not sample.has_definite_values:
        verdict = Verdict.INDEFINITE
    elif all(is_close(*pair).all() for pair in pairs):
        verdict = Verdict.AGREES
    else:
        verdict, exacts = Verdict.AS_ACCURATE, flat(run_eagerly(sample.in_float64()))
        cancels = sample.name.startswith(CANCELLING)
        for position, (pair, exact) in enumerate(zip(pairs, exacts, strict=True)):
            is_wrong = ~is_as_accurate(*pair, exact, cancels)
            if allowed := OWN_TOLERANCES.get(sample.name.partition(" #")[0]):
                is_wrong &= ~torch.isclose(pair[0].to(exact.dtype), exact, *allowed)
            if is_wrong.any():
                ours, theirs, truth = (x[is_wrong][0].item() for x in (*pair, exact))
                return Verdict.FAILS, (
                    f"values of output {position} differ in {is_wrong.sum()} of {is_wrong.numel()} "
                    f"places, such as {ours} for eager's {theirs}, or {truth} in float64"
                )
    return (verdict, "") if run.fused else (Verdict.DECLINED, "; ".join(sorted(run.declined)))


def chosen_samples(arguments: argparse.Namespace):
    """Yields the samples of each graph."""
    dice, (part, parts) = random.Random(arguments.seed), arguments.part
    for info, dtype in groups()[part - 1 :: parts]:
        is_named = not arguments.names or {info.name, info.full_name} & set(arguments.names)
        if arguments.dtype not in (None, str(dtype).removeprefix("torch.")):
            continue
        if not is_named or (arguments.share and dice.random() >= arguments.share):
            continue
        samples = all_samples(info, dtype)
        if arguments.share:
            samples = dice.sample(samples, min(SAMPLES_IN_A_SHARE, len(samples)))
        samples = list(claimed(samples))
        for start in range(0, len(samples), SAMPLES_IN_A_GRAPH):
            yield samples[start : start + SAMPLES_IN_A_GRAPH]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="OpInfos; by default, all")
    parser.add_argument("--dtype", help="such as complex64; by default, all")
    parser.add_argument("--share", type=float, help="the chance of each OpInfo in each dtype")
    parser.add_argument("--seed", type=int, default=0, help="for the choice of that share")
    parser.add_argument("--part", type=int, nargs=2, default=(1, 1), metavar=("K", "OF"))
    parser.add_argument("--verbose", action="store_true", help="print a line for each sample")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)

    tally, fused = collections.Counter(), set()
    for samples in chosen_samples(arguments):
        for sample, run in zip(samples, run_each(samples), strict=True):
            verdict, detail = judge(sample, run)
            tally[verdict] += 1
            fused |= run.fused
            if arguments.verbose or verdict is Verdict.FAILS:
                operators = " ".join(sorted(map(str, run.fused)))
                print(sample.name, verdict.name, operators, detail, sep=" | ", flush=True)
    print(f"{tally.total()} samples, in which Frit ran {len(fused)} ATen overloads:")
    for verdict in Verdict:
        print(f"{tally[verdict]:8} {verdict.value}")
    return int(tally[Verdict.FAILS] > 0 or not fused)


if __name__ == "__main__":
    sys.exit(main())
