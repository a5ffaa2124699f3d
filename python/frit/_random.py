"""Random numbers: their operators, and the seed that each call draws."""

import sys
from collections.abc import Sequence

from frit import _core
from frit._arguments import integer
from frit._dtypes import DataType, to_core
from frit._errors import BadValueError
from frit._recorder import Recorder
from frit._values import Operand, Size, Tensor


def manual_seed(seed: int) -> None:
    """Restarts the generator that calls draw their seeds from, so that they can be repeated.

    Once PyTorch is imported that is its default CPU generator, which `torch.manual_seed` restarts
    too.
    """
    seed = integer(seed, "manual_seed", "the seed")
    _core.manual_seed(seed)
    if (torch := sys.modules.get("torch")) is not None:
        torch.default_generator.manual_seed(seed)


def draw_seed() -> int:
    torch = sys.modules.get("torch")
    if torch is None:
        return _core.draw_seed()
    return int(torch.empty((), dtype=torch.int64, device="cpu").random_())


class RandomOperators(Recorder):
    """Each call gives new numbers, unless `rng_seed` and `rng_offset` together decide them."""

    def uniform(
        self,
        minval: Operand,
        maxval: Operand,
        shape: Sequence[Size],
        *,
        rng_seed: Size | None = None,
        rng_offset: Size | None = None,
        dtype: DataType = DataType.Float,
    ) -> Tensor:
        """From `minval` up to, but not including, `maxval`."""
        low = self._operand(minval, "uniform", "minval")
        high = self._operand(maxval, "uniform", "maxval")
        extents = self._operands(shape, "uniform", "shape")
        key = self._key("uniform", rng_seed, rng_offset)
        return self._as_tensor(
            _core.uniform(self._fusion, low, high, extents, to_core(dtype, "uniform"), key)
        )

    def normal(
        self,
        mean: Operand,
        std: Operand,
        shape: Sequence[Size],
        *,
        rng_seed: Size | None = None,
        rng_offset: Size | None = None,
        dtype: DataType = DataType.Float,
    ) -> Tensor:
        centre, scale = self._operand(mean, "normal", "mean"), self._operand(std, "normal", "std")
        extents = self._operands(shape, "normal", "shape")
        key = self._key("normal", rng_seed, rng_offset)
        return self._as_tensor(
            _core.normal(self._fusion, centre, scale, extents, to_core(dtype, "normal"), key)
        )

    def rand_like(
        self, arg: Tensor, rng_seed: Size | None = None, rng_offset: Size | None = None
    ) -> Tensor:
        """Uniform in [0, 1), with the shape and dtype of `arg`."""
        key = self._key("rand_like", rng_seed, rng_offset)
        return self._as_tensor(_core.rand_like(self._tensor(arg, "rand_like"), key))

    def randn_like(
        self, arg: Tensor, rng_seed: Size | None = None, rng_offset: Size | None = None
    ) -> Tensor:
        """Standard normal, with the shape and dtype of `arg`."""
        key = self._key("randn_like", rng_seed, rng_offset)
        return self._as_tensor(_core.randn_like(self._tensor(arg, "randn_like"), key))

    def _key(self, operator: str, seed: Size | None, offset: Size | None) -> _core.RandomKey | None:
        if (seed is None) != (offset is None):
            raise BadValueError(f"{operator}: give both rng_seed and rng_offset, or neither")
        if seed is None:
            return None
        return _core.RandomKey(
            self._operand(seed, operator, "rng_seed"), self._operand(offset, operator, "rng_offset")
        )
