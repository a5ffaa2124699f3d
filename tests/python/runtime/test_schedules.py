"""Schedules by hand: what each method does, and what is refused."""

import re

import numpy as np
import pytest
from backends import on_both
from fusions import define

import frit
from frit import MemoryType, ParallelType

pytestmark = on_both


def floats(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


class Centring:
    """Subtracts from each row of a matrix its mean."""

    def __init__(self, rows=6, columns=50):
        self.inputs = [floats(rows, columns)]
        with frit.FusionDefinition() as self.fd:
            self.x = self.fd.define_tensor([-1, -1])
            self.doubled = self.x * 2
            self.mean = self.fd.ops.mean(self.doubled, [1], keepdim=True)
            self.unused = self.x + 1
            self.fd.add_output(self.doubled - self.mean)
        self.rows = self.fd.make_schedule(self.inputs)

    def validate(self, *inputs):
        self.fd.validate(list(inputs) or self.inputs, schedule=self.rows)


def test_the_first_schedule_is_serial_and_right():
    case = Centring()
    assert case.rows.rank == 2
    assert re.findall(r"for .*: (.*)", str(case.rows)) == ["serial", "reduced, serial", "serial"]
    case.validate()


def test_explain_reports_the_schedule(backend):
    # A GPU's vectors need rows that are aligned.
    case = Centring(columns=backend.pick(cpu=50, cuda=48))
    case.rows.vectorize(1, 4)
    (kernel,) = case.fd.explain(case.inputs, schedule=case.rows).kernels
    assert kernel.scheduler == "by hand"
    assert [access.vector_width for access in kernel.accesses if access.tensor == "out0"] == [4]


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (40, 16), (2, 9000)])
def test_a_schedule_serves_other_sizes(shape):
    case = Centring()
    case.rows.split(0, 4)
    total = case.rows.compute_at(case.mean, 1)
    total.split(1, 16)
    partial = total.rfactor([1])
    partial.parallelize(-1, "vectorize")
    partial.store_in(MemoryType.local)
    case.rows.parallelize(0, ParallelType.block_x)
    case.validate(floats(*shape))


def test_a_schedule_compiles_once_and_again_when_it_changes():
    case = Centring(columns=51)
    case.rows.split(1, 37)
    case.validate()
    compiled = frit.stats().kernels_compiled
    case.validate()
    assert frit.stats().kernels_compiled == compiled
    case.rows.split(0, 5)
    case.validate()
    assert frit.stats().kernels_compiled == compiled + 1


@pytest.mark.parametrize("columns", [50, 9000], ids=["float32", "widened"])
def test_the_stage_of_a_mean_has_the_reduced_loop(columns):
    case = Centring(columns=columns)
    total = case.rows.compute_at(case.mean, 1)
    total.vectorize(0)
    assert "reduced, vector" in str(total)
    case.validate()


def test_rfactor_divides_the_loops_between_two_stages():
    case = Centring()
    total = case.rows.compute_at(case.mean, 1)
    total.split(0, 8)
    partial = total.rfactor([1])
    assert (total.rank, partial.rank) == (1, 2)
    assert str(total).count("<- reduce") == 2
    case.validate()


def test_the_reductions_inside_a_composite_can_be_reached():
    x = floats(5, 40)
    fd = define(lambda ops, x: ops.softmax(x, 1), x)
    rows = fd.make_schedule([x])
    passes = rows.place_reductions()
    for stage in passes:
        stage.vectorize(-1)
    assert len(passes) == str(rows).count("reduced, vector") == 2
    fd.validate([x], schedule=passes[0])


def test_every_output_stage_is_exposed():
    inputs = [floats(4, 6), floats(9)]
    fd = define(lambda ops, x, y: (x + 1, y * 2), *inputs)
    matrix, vector = fd.make_schedule(inputs).stages()
    matrix.merge(0)
    vector.split(0, 2)
    assert (matrix.rank, vector.rank) == (1, 2)
    fd.validate(inputs, schedule=vector)


def test_cancelling_reshapes_removes_div_and_mod():
    inputs = [floats(16, 32, 2)]
    with frit.FusionDefinition() as fd:
        x = fd.from_array(inputs[0], static_sizes=True)
        merged = fd.ops.reshape(fd.ops.permute(x, [1, 0, 2]), [32, 32])
        fd.add_output(-merged)
    stage = fd.make_schedule(inputs)
    stage.cancel_reshapes(merged)
    assert stage.rank == 2
    stage.cancel_reshapes(x)
    assert stage.rank == 3
    fd.validate(inputs, schedule=stage)


def test_prefetching_and_streaming_apply_to_the_final_loops(backend):
    case = Centring(columns=1024)
    case.rows.prefetch()
    case.rows.stream()
    case.rows.split(0, 4)
    case.rows.vectorize(2)
    assert ("prefetch in0" in str(case.rows)) == backend.pick(cpu=True, cuda=False)
    case.validate()


# Each entry gives the legal calls that come first, and the call that is refused.
REFUSALS = {
    "split: there is no loop 2 among 2": (None, lambda c, s: s.split(2, 4)),
    "split: the factor 0 is not a positive number": (None, lambda c, s: s.split(0, 0)),
    "split: loop 0 is already bound to threads": (
        lambda c, s: s.parallelize(0, "threads"),
        lambda c, s: s.split(0, 2),
    ),
    "merge: another stage runs just inside loop 0": (
        lambda c, s: s.compute_at(c.mean, 1),
        lambda c, s: s.merge(0),
    ),
    "reorder: [0, 0] is not a permutation": (None, lambda c, s: s.reorder([0, 0])),
    "reorder: loop 1 counts the tiles": (
        lambda c, s: s.split(1, 8),
        lambda c, s: s.reorder([0, 2, 1]),
    ),
    "threads take the outermost loops": (None, lambda c, s: s.parallelize(1, "threads")),
    "parallelize: stage 1 runs inside another's loops": (
        lambda c, s: s.compute_at(c.mean, 1),
        lambda c, s: s.stages()[1].parallelize(0, "grid_x"),
    ),
    "units of a GPU": (None, lambda c, s: s.parallelize(0, ParallelType.mma)),
    "parallelize: unknown type 'warp'": (None, lambda c, s: s.parallelize(0, "warp")),
    "vectorize: the loops inside loop 0 are not all unrolled": (None, lambda c, s: s.vectorize(0)),
    "vectorize: 3 lanes is not a power of two": (None, lambda c, s: s.vectorize(1, 3)),
    "is not a constant": (None, lambda c, s: s.parallelize(1, "unroll")),
    "compute_at: there is no place 3": (None, lambda c, s: s.compute_at(c.mean, 3)),
    "compute_at: no output needs the tensor": (None, lambda c, s: s.compute_at(c.unused, 1)),
    "compute_at: loop 1 is vectorised": (
        lambda c, s: s.vectorize(1),
        lambda c, s: s.compute_at(c.doubled, 2),
    ),
    "place a tensor before those that it is computed from": (
        lambda c, s: s.compute_at(c.doubled, 1),
        lambda c, s: s.compute_at(c.mean, 1),
    ),
    "more than 1 GiB": (
        lambda c, s: s.split(0, 2**30),
        lambda c, s: s.compute_at(c.doubled, 1),
    ),
    "rfactor: this stage does not reduce": (None, lambda c, s: s.rfactor([1])),
    "split one first": (
        lambda c, s: s.compute_at(c.mean, 1),
        lambda c, s: s.stages()[1].rfactor([0]),
    ),
    "store_in: stage 0 writes outputs": (None, lambda c, s: s.store_in("shared")),
    "use local or shared": (None, lambda c, s: s.store_in("global")),
    "stream: scratch memory": (
        lambda c, s: s.compute_at(c.doubled, 1),
        lambda c, s: s.stages()[1].stream(),
    ),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_an_illegal_call_is_refused_and_changes_nothing(reason):
    case = Centring()
    prepare, illegal = REFUSALS[reason]
    if prepare is not None:
        prepare(case, case.rows)
    before = str(case.rows)
    with pytest.raises(frit.Error, match=re.escape(reason)):
        illegal(case, case.rows)
    assert str(case.rows) == before


def test_a_huge_unroll_is_refused():
    inputs = [floats(20, 20)]
    stage = define(lambda ops, x: -x, *inputs, static=True).make_schedule(inputs)
    stage.parallelize(1, "unroll")
    with pytest.raises(frit.Error, match="more than 256 copies"):
        stage.parallelize(0, "unroll")


def test_no_loop_may_come_between_those_of_a_scan():
    inputs = [floats(8, 6)]
    with frit.FusionDefinition() as fd:
        running = fd.ops.cumsum(fd.from_array(inputs[0], static_sizes=True), 0)
        fd.add_output(running)
    scan = fd.make_schedule(inputs).compute_at(running, 0)
    scan.split(0, 4)
    with pytest.raises(frit.Error, match="run in order, and must stay together"):
        scan.reorder([0, 2, 1])


def test_an_updated_input_is_not_held_in_scratch():
    inputs = [floats(4, 6)]
    with frit.FusionDefinition() as fd:
        x = fd.define_tensor([-1, -1])
        fd.add_output(x + 1, alias_input=x)
    stage = fd.make_schedule(inputs)
    with pytest.raises(frit.Error, match="updates in place"):
        stage.compute_at(x, 1)


def test_a_fusion_of_several_kernels_is_refused_with_the_reason_for_the_cut():
    inputs = [floats(4, 6)]
    fd = define(lambda ops, x: ops.segment_set(x + 1) * 2, *inputs)
    (cut,) = fd.explain(inputs).cuts
    with pytest.raises(frit.Error, match=re.escape(f"needs 2: {cut.reason}")):
        fd.make_schedule(inputs)


def test_a_schedule_is_for_the_definition_as_it_stood():
    case = Centring()
    with pytest.raises(frit.Error, match="another definition"):
        Centring().fd.execute(case.inputs, schedule=case.rows)
    case.fd.add_output(case.unused)
    with pytest.raises(frit.Error, match="before it changed"):
        case.validate()


def test_a_product_gets_a_micro_kernel(backend):
    inputs = [floats(12, 40), floats(40, 32)]
    with frit.FusionDefinition() as fd:
        a, b = (fd.from_array(x, static_sizes=True) for x in inputs)
        product = a @ b
        fd.add_output(fd.ops.relu(product))
    tiles = fd.make_schedule(inputs)
    fd.validate(inputs, schedule=tiles)
    tiles.split(1, 8)
    tiles.split(0, 4)
    tiles.reorder([2, 0, 1, 3])
    sums = tiles.compute_at(product, 2)
    tiles.compute_at(b, 1)
    sums.reorder([2, 1, 0])
    sums.parallelize(2, "unroll")
    sums.vectorize(1, 8)
    tiles.parallelize(0, "threads")
    fd.validate(inputs, schedule=tiles)
    (kernel,) = fd.explain(inputs, schedule=tiles).kernels
    assert backend.is_cuda or kernel.source.count("= call <8 x float> @llvm.fma") == 4
