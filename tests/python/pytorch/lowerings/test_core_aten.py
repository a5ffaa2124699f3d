"""The backend claims all of Core ATen, but for what is listed here."""

import torch
from agreement import assert_fused, noise

from frit.pytorch.lowerings import lowering_of

aten = torch.ops.aten

# None of these is pointwise, a reduction, a view or indexing, except where its shape is data.
NOT_CLAIMED = {
    "sums of overlapping blocks, or of bags": "col2im _embedding_bag",
    "resampling": "grid_sampler_2d",
    "distances within one set": "_pdist_forward",
    "shuffling": "randperm",
    "Fourier transforms": "_fft_c2r _fft_r2c",
    "a shape that depends on data": "nonzero",
    "a Python number as the result": "_local_scalar_dense",
}


def core_operators():
    """Those that a traced graph can hold. It mutates nothing, and has no composite operator."""
    for name in torch._C._dispatch_get_all_op_names():
        namespace, _, rest = name.partition("::")
        packet, _, overload = rest.partition(".")
        if namespace == "aten":
            operator = getattr(getattr(aten, packet), overload or "default")
            is_traced = not (operator._schema.is_mutable or operator._can_decompose())
            if torch.Tag.core in operator.tags and is_traced:
                yield operator


def test_all_that_is_not_listed_is_claimed():
    operators = list(core_operators())
    unclaimed = [operator for operator in operators if lowering_of(operator) is None]
    assert len(operators) > 150
    assert {operator.overloadpacket.__name__ for operator in unclaimed} == {
        name for names in NOT_CLAIMED.values() for name in names.split()
    }
    for operator in unclaimed:
        assert not operator.is_view
        assert not {torch.Tag.pointwise, torch.Tag.reduction} & set(operator.tags)


def test_forms_that_no_opinfo_sample_reaches():
    def fn(x, i):
        return (
            aten.detach_copy(x),
            aten.select_copy(x, 1, -1),
            aten.slice_copy(x, 1, 1, None, 2),
            aten.split_copy(x, 3, 1),
            aten.squeeze_copy(x[None], [0, 1]),
            aten.view_copy(x, torch.int32),
            aten.norm.Scalar(x, 3),
            aten.norm(x, None, [1], True, dtype=torch.float64),
            aten._unsafe_index_put(x, [None, i], x[:, :2], True),
        )

    assert_fused(fn, lambda: (noise(4, 5), torch.tensor([3, 3])))
