"""New tensors of uniform, normal and whole random numbers."""

from __future__ import annotations

from collections.abc import Sequence
from operator import index
from typing import Any, Unpack, overload

from ..._core.dtypes import DType, int64
from ..._core.layout import integers
from ..._core.settings import settings
from ..._core.spec import spec_of
from ..._dispatch import op
from ..._kernel import distributions
from ..._prims import Tensor, cast
from ..._prims.random import permutation
from ..creation.options import MemoryFormat, Options, as_dtype, check_options, shape_of, spec_like
from . import sampling
from .generator import Generator

__all__ = ["rand", "rand_like", "randint", "randint_like", "randn", "randn_like", "randperm"]


@op
def rand(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return uniform samples from 0 up to, but never equal to, 1.

    >>> rushlight.rand(2, 3).floor()
    tensor([[0., 0., 0.],
            [0., 0., 0.]])
    """
    check_options(options)
    spec = spec_of(dtype or settings.default_dtype, shape_of(sizes, size))
    return sampling.uniform(spec, 0.0, 1.0, generator)


@op
def randn(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return normal samples with mean 0 and variance 1, which complex parts share equally.

    >>> rushlight.randn(100, 100).std().round()
    tensor(1.)
    """
    check_options(options)
    spec = spec_of(dtype or settings.default_dtype, shape_of(sizes, size))
    return sampling.normal(spec, 0.0, 1.0, generator)


@op(is_differentiable=False)
def rand_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Do `rand` with a tensor's shape, type and memory order.

    >>> rushlight.rand_like(rushlight.empty(2, 3)).shape
    torch.Size([2, 3])
    """
    check_options(options)
    return sampling.uniform(spec_like(input, dtype, memory_format), 0.0, 1.0, generator)


@op(is_differentiable=False)
def randn_like(
    input: Tensor,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Do `randn` with a tensor's shape, type and memory order.

    >>> rushlight.randn_like(rushlight.empty(2).double()).dtype
    torch.float64
    """
    check_options(options)
    return sampling.normal(spec_like(input, dtype, memory_format), 0.0, 1.0, generator)


def _after_optional_low(args: tuple[Any, ...], **named: Any) -> list[Any]:
    """Bind arguments to the named parameters, of which the first, `low`, may be left out."""
    missing = [name for name, value in named.items() if value is None]
    if missing[:1] == ["low"] and len(args) < len(missing):
        args = (0, *args)
    if len(args) != len(missing):
        raise TypeError(f"expected {', '.join(named)}, of which only low may be left out")
    return list((named | dict(zip(missing, args, strict=True))).values())


@overload
def randint(
    high: int,
    size: Sequence[int],
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor: ...
@overload
def randint(
    low: int,
    high: int,
    size: Sequence[int],
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor: ...
@op
def randint(
    *args: Any,
    low: int | None = None,
    high: int | None = None,
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return whole numbers from `low`, which is 0 by default, up to but not including `high`.

    >>> rushlight.randint(3, 6, (1000,)).unique()
    tensor([3, 4, 5])
    """
    check_options(options)
    first, end, shape = _after_optional_low(args, low=low, high=high, size=size)
    if not isinstance(shape, tuple | list):
        raise TypeError(f"size must be a tuple of integers, not {shape!r}")
    return sampling.whole_numbers(spec_of(dtype or int64, integers(shape)), first, end, generator)


@op(is_differentiable=False)
def randint_like(
    input: Tensor,
    *bounds: int | Tensor,
    low: int | None = None,
    high: int | Tensor | None = None,
    generator: Generator | None = None,
    dtype: DType | None = None,
    memory_format: MemoryFormat | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Do `randint` with a tensor's shape, type and memory order, given `high` or `low, high`.

    >>> rushlight.randint_like(rushlight.empty(1000), 2).unique()
    tensor([0., 1.])
    """
    check_options(options)
    first, end = _after_optional_low(bounds, low=low, high=high)
    end = int(end) if isinstance(end, Tensor) else end
    return sampling.whole_numbers(spec_like(input, dtype, memory_format), first, end, generator)


@op
def randperm(
    n: int,
    *,
    generator: Generator | None = None,
    out: Tensor | None = None,
    dtype: DType | None = None,
    **options: Unpack[Options],
) -> Tensor:
    """Return the numbers from 0 to `n - 1` in a random order.

    >>> rushlight.randperm(4).sort().values
    tensor([0, 1, 2, 3])
    """
    check_options(options)
    count, dtype = index(n), as_dtype(dtype, int64)
    if not 0 <= count <= (most := sampling.last_countable(dtype) + 1):
        raise RuntimeError(f"n must be from 0 to {most} for {dtype}, but is {count}")
    bits = sampling.sample(distributions.BITS, spec_of(int64, (count,)), (), generator)
    return cast(permutation(bits) if count else bits, dtype)
