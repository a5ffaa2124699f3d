"""What each optimisation gains on the forms of RoPE, found by switching it off."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from unittest import mock

import torch
from torch import Tensor

from benchmarks.contenders import compiled
from benchmarks.settings import Settings
from benchmarks.table import Table
from benchmarks.timing import race
from benchmarks.workloads import Workload, chosen_from
from frit.pytorch import backend

FEATURES = ["vectorize", "reorder", "cancel_reshape"]
CPU_FEATURES = ["tile", "stream", "prefetch"]
NOTHING = ""


def run(settings: Settings) -> None:
    features = FEATURES + CPU_FEATURES if settings.device == "cpu" else FEATURES
    table = Table("Ablation: the time without a feature over the time with it", ["ms", *features])
    for workload in chosen_from("rope", settings):
        with table.attempt(workload.name):
            torch.compiler.reset()
            inputs = workload.make_inputs(settings.device)
            variants = {word: _without(word, workload, inputs) for word in [NOTHING, *features]}
            seconds = race(variants, settings.device)
            gains = [seconds[feature] / seconds[NOTHING] for feature in features]
            table.add_row(workload.name, [1e3 * seconds[NOTHING], *gains])


def _without(feature: str, workload: Workload, inputs: Sequence[Tensor]) -> Callable[[], object]:
    # A definition reads the variable when it first runs. Dynamo would reuse the definitions of a
    # backend that it has seen, so each variant gets an object of its own.
    with mock.patch.dict(os.environ, FRIT_DISABLE=feature):
        return compiled(workload, inputs, partial(backend))
