"""What scripts import beside FusionDefinition."""

import unittest

import pytest
import torch

import frit
from frit import DataType, FusionDefinition, pytorch_utils
from frit.nvfuser_version import Version

X = torch.arange(6.0).reshape(2, 3)


def test_the_version_compares_with_strings_by_number():
    version = frit.version()
    assert "0.2.4" < version < "0.10"
    assert version == "0.2.36+git1"
    assert version >= frit.version() != "main"
    assert version > Version("0.0.9")
    assert (str(version), version.split(".")[1]) == ("0.2.36", "2")


@pytest.mark.parametrize(
    ("sizes", "strides", "contiguity", "stride_order"),
    [
        ([], [], [], []),
        ([2, 3, 4], [12, 4, 1], [True] * 3, [2, 1, 0]),
        ([2, 3, 4, 5], [60, 1, 15, 3], [True] * 4, [3, 0, 2, 1]),
        ([2, 3], [2, 8], [False, False], [0, 1]),
        ([4, 1, 3], [3, 3, 1], [True, None, True], [2, 1, 0]),
        ([3, 5, 2], [1, 0, 3], [True, None, True], [0, 1, 2]),
    ],
)
def test_compute_tensor_descriptor(sizes, strides, contiguity, stride_order):
    assert frit.compute_tensor_descriptor(sizes, strides) == (contiguity, stride_order)


def test_compute_contiguity_keeps_the_order_of_the_axes():
    assert frit.compute_contiguity([2, 7, 3, 4], [12, 0, 1, 3]) == [False, None, False, False]
    assert frit.compute_contiguity([2, 1, 3], [6, 9, 2]) == [True, None, False]
    with pytest.raises(ValueError, match="cannot be negative"):
        frit.compute_contiguity([2], [-1])
    with pytest.raises(ValueError, match="do not fit"):
        frit.compute_tensor_descriptor([2], [1, 1])


@pytest.mark.parametrize(
    ("kind", "members"),
    [
        (frit.SchedulerType, "none no_op pointwise matmul reduction transpose expr_eval resize"),
        (frit.SchedulerType, "inner_persistent inner_outer_persistent outer_persistent"),
        (frit.LoadStoreOpType, "set load_matrix cp_async tma"),
        (frit.CacheOp, "unspecified all_levels streaming global"),
        (frit.CommunicatorBackend, "nccl ucc cuda"),
        (frit.MemoryType, "local shared global tensor symmetric"),
        (frit.ParallelType, "grid_x grid_y grid_z block_x block_y block_z mesh_x mesh_y mesh_z"),
        (frit.ParallelType, "serial unroll unswitch vectorize mma tma stream"),
        (DataType, "Double Float Half BFloat16 Int Int32 UInt64 Bool Null Index Float8_e5m2"),
    ],
)
def test_enumerations(kind, members):
    assert set(members.split()) <= set(kind.__members__)


def test_dtypes_of_pytorch_and_python():
    convert = pytorch_utils.torch_dtype_to_nvfuser_dtype
    given = torch.int64, torch.bfloat16, torch.complex64, float, int, bool, complex
    wanted = ["Int", "BFloat16", "ComplexFloat", "Double", "Int", "Bool", "ComplexDouble"]
    assert [convert(dtype).name for dtype in given] == wanted
    assert pytorch_utils.python_scalar_to_nvfuser_dtype(True) is DataType.Bool
    with pytest.raises(frit.Unsupported, match="quint8"):
        convert(torch.quint8)
    with pytest.raises(TypeError, match="not 'float32'"):
        convert("float32")
    with pytest.raises(TypeError, match="a Python number"):
        pytorch_utils.python_scalar_to_nvfuser_dtype(X)


def test_device_properties_need_a_gpu():
    assert (pytorch_utils.DEVICE_PROPERTIES is not None) == torch.cuda.is_available()


def test_a_test_that_runs_out_of_memory_is_retried_and_then_skipped():
    @pytorch_utils.retry_on_oom_or_skip_test
    def test(failures):
        if failures:
            raise failures.pop()
        return "passed"

    assert test([torch.OutOfMemoryError()]) == "passed"
    with pytest.raises(unittest.SkipTest, match="out of memory twice"):
        test([torch.OutOfMemoryError()] * 2)


@pytest.mark.parametrize(
    "use",
    [
        lambda fd, x: frit.schedule.inline_most(),
        lambda fd, x: fd.define_tensor([2], dtype=DataType.Float8_e8m0fnu),
        lambda fd, x: fd.manual_validate([X]),
        lambda fd, x: fd.define_tensor([1], dtype=DataType.Float4_e2m1fn),
        lambda fd, x: fd.define_scalar(1.0, DataType.Float4_e2m1fn_x2),
        lambda fd, x: x.split(0, 2),
    ],
)
def test_what_frit_lacks_exists_and_says_so(use):
    fd = FusionDefinition()
    with pytest.raises(frit.Unsupported):
        use(fd, fd.from_pytorch(X))
