"""Mistakes on some of the ranks. Every rank raises an error, and all are in step afterwards."""

import contextlib

import numpy as np
from fusions import define
from numpy.testing import assert_array_equal

import frit

X = np.ones(24, np.float32)


@contextlib.contextmanager
def refused(place, *phrases):
    """With one rank, nobody disagrees."""
    message = ""
    try:
        yield
    except frit.Error as error:
        message = str(error)
    if place.size > 1:
        assert all(phrase in message for phrase in phrases), message or "nothing was raised"
    assert_array_equal(place.run(summing(X), X)[0][0], place.size * X)


def summing(x):
    return define(lambda ops, x: ops.all_reduce(x), x)


def on_last(place, odd, usual):
    return odd if place.rank == place.size - 1 else usual


def case_an_extent_that_the_ranks_do_not_divide(place):
    fd = define(lambda ops, x: ops.reduce_scatter(x), X)
    for length in (13, on_last(place, 13, len(X))):
        with refused(place, "reduce_scatter", "13", f"{place.size} ranks"):
            place.run(fd, np.ones(length, np.float32))


def case_shapes_or_dtypes_that_differ(place):
    last = f"rank {place.size - 1}: "
    for odd, words in [(X[:8], "[8]"), (X.reshape(6, 4), "[6, 4]"), (X.astype("int32"), "int32")]:
        x = on_last(place, odd, X)
        for call in ("execute", "capture"):
            with refused(place, "the ranks disagree", last, words, "[24]", "float32"):
                getattr(summing(x), call)([place.put(x)])


def case_reductions_or_trip_counts_that_differ(place):
    fd = define(lambda ops, x: ops.all_reduce(x, op=on_last(place, "max", "sum")), X)
    with refused(place, "the ranks disagree", "(maximum)", "(add)"):
        place.run(fd, X)
    fd = define(lambda ops, x, n: ops.for_loop(n, lambda i, y: [ops.all_reduce(y)], [x])[0], X, 1)
    for count in (7, 0):
        with refused(place, "the ranks disagree", "5"):
            place.run(fd, X, on_last(place, count, 5))
    assert_array_equal(place.run(fd, X, -place.rank)[0][0], X)


def case_groups_that_differ_or_leave_out_a_rank(place):
    ranks = list(range(place.size))
    fd = define(lambda ops, x: ops.all_gather(x, groups=[on_last(place, ranks[::-1], ranks)]), X)
    with refused(place, "the ranks disagree", f"in the groups {ranks}"):
        place.run(fd, X)
    with refused(place, f"must have each of the {place.size} ranks once"):
        define(lambda ops, x: ops.all_reduce(x, groups=[ranks[1:]]), X)


def case_a_bad_input_on_one_rank(place):
    for bad, words in [(X.astype("float64"), "float64"), ("text", "must be an array")]:
        for call in ("execute", "capture"):
            with refused(place, words, on_last(place, "input 0", "raised an error")):
                getattr(summing(X), call)([place.put(on_last(place, bad, X))])


def case_the_reason_arrives_from_a_deep_stack(place):
    x = place.put(on_last(place, "text", X))

    def call_at(depth):
        return call_at(depth - 1) if depth else summing(X).execute([x])

    with refused(place, "must be an array"):
        call_at(100)


def case_a_bad_device_or_schedule_on_one_rank(place):
    for bad, words in [({"device": "tpu"}, "tpu"), ({"schedule": "fast"}, "'fast'")]:
        for call in ("execute", "capture", "validate"):
            with refused(place, words):
                getattr(summing(X), call)([place.put(2 * X)], **on_last(place, bad, {}))


def case_too_few_references_on_one_rank(place):
    with refused(place, on_last(place, "has length 0", "")):
        summing(X).validate([place.put(X)], on_last(place, [], [place.size * X]))


def case_a_target_that_is_read_only_on_one_rank(place):
    target = on_last(place, np.broadcast_to(X, X.shape), place.put(X))
    with refused(place, "is read-only"):
        define(lambda ops, x: ops.all_reduce(x), X, updates=1).execute([target])


def case_a_kernel_that_fails_between_collectives(place):
    if place.is_gpu:
        return

    def body(ops, x, indices):
        return ops.all_reduce(ops.index_select(ops.all_reduce(x), indices, 0))

    # Long enough that a message to the rank that failed waits for it.
    inputs = [X, np.full(100_000, on_last(place, 99, 0))]
    fd = define(body, *inputs)
    buffer = fd.capture(inputs)
    for call in (lambda: fd.execute(inputs), buffer.replay):
        with refused(place, "index 99 is out of range"):
            call()


def case_a_number_that_does_not_fit_on_one_rank(place):
    fd = define(lambda ops, x, scale: ops.all_reduce(x * scale), X, 1.0)
    with refused(place, "does not fit float32"):
        place.run(fd, X, on_last(place, 1e300, 1.0))


def case_a_start_that_does_not_fit_on_one_rank(place):
    if place.is_gpu:
        return
    for given in int, np.array:
        inputs = [X, given(on_last(place, 21, 0))]
        fd = define(lambda ops, x, i: ops.all_reduce(ops.dynamic_slice(x, [i], [4])), *inputs)
        with refused(place, "start 21 is out of range"):
            fd.execute(inputs)


def case_ranks_that_make_different_calls(place):
    inputs = [place.put(np.ones(100_000, np.float32))]
    fd = summing(X)
    buffer = fd.capture(inputs)
    for usual in (lambda: fd.execute(inputs), buffer.replay):
        with refused(place, "out of step", "is in barrier"):
            on_last(place, place.comm.barrier, usual)()
    with refused(place, "the ranks disagree", "a capture of"):
        on_last(place, fd.capture, fd.execute)(inputs)
