"""What distributions share: broadcasting, lazy attributes, and ways to write a parameter."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from numbers import Number
from typing import Any, Generic, TypeVar, overload

from .._autograd.modes import enable_grad
from .._controls.overrides import is_tensor_like
from .._core.dtypes import DType
from .._dispatch import op
from .._ops.creation import tensor
from .._ops.random import rand, randn
from .._ops.shaping import broadcast_tensors, tril_indices
from .._ops.traits import finfo, get_default_dtype
from .._prims import check_none
from .._tensor import Tensor

Owner = TypeVar("Owner")
Result = TypeVar("Result")
Shape = Sequence[int]

euler_constant = 0.5772156649015329
LOG_TAU = math.log(math.tau)


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Broadcast tensors and numbers. The numbers take the first tensor's type and device.

    >>> rushlight.distributions.utils.broadcast_all(rushlight.zeros(2), 1)
    (tensor([0., 0.]), tensor([1., 1.]))
    """
    tensors: list[Any] = list(values)
    for place, value in enumerate(values):
        if isinstance(value, Tensor) or is_tensor_like(value):
            continue
        if not isinstance(value, Number):
            raise ValueError(
                "Input arguments must all be instances of Number, torch.Tensor or objects "
                f"implementing __torch_function__, but one is {type(value).__name__}"
            )
        model = next((each for each in values if isinstance(each, Tensor)), None)
        tensors[place] = (
            tensor(value, dtype=get_default_dtype())
            if model is None
            else tensor(value, dtype=model.dtype, device=model.device)
        )
    return tuple(broadcast_tensors(*tensors))


class lazy_property(Generic[Owner, Result]):
    """Compute an attribute when it is first read, with gradients enabled, and keep it.

    >>> class Square:
    ...     @rushlight.distributions.utils.lazy_property
    ...     def area(self):
    ...         return 4
    >>> square = Square()
    >>> square.area, vars(square)
    (4, {'area': 4})
    """

    def __init__(self, wrapped: Callable[[Owner], Result]) -> None:
        self.wrapped = wrapped
        functools.update_wrapper(self, wrapped)  # type: ignore[arg-type]

    @overload
    def __get__(self, instance: None, obj_type: Any = None) -> Any: ...
    @overload
    def __get__(self, instance: Owner, obj_type: Any = None) -> Result: ...
    def __get__(self, instance: Any, obj_type: Any = None) -> Any:
        if instance is None:
            return _lazy_property_and_property(self.wrapped)
        with enable_grad():
            value = self.wrapped(instance)
        setattr(instance, self.wrapped.__name__, value)
        return value


class _lazy_property_and_property(lazy_property[Any, Any], property):
    """What the class shows. On an instance, a real property would hide the kept value."""

    def __init__(self, wrapped: Callable[[Any], Any]) -> None:
        property.__init__(self, wrapped)


def is_unset(owner: object, name: str) -> bool:
    """Say whether an attribute is lazy and has not been computed."""
    return name not in vars(owner) and isinstance(getattr(type(owner), name, None), lazy_property)


class _Untrue(Exception):
    pass


def _raise_untrue(condition: object) -> None:
    raise _Untrue


@op
def _require(condition: Tensor) -> None:
    check_none(~condition, _raise_untrue, condition)


def holds(condition: Tensor) -> bool:
    """Do `bool(condition.all())`, over every sample of a `vmap` too."""
    try:
        _require(condition)
    except _Untrue:
        return False
    return True


def _standard_normal(shape: Shape, dtype: DType, device: Any) -> Tensor:
    return randn(shape, dtype=dtype, device=device)


def normals(shape: Shape, like: Tensor) -> Tensor:
    return randn(shape, dtype=like.dtype, device=like.device)


def uniforms(shape: Shape, like: Tensor) -> Tensor:
    return rand(shape, dtype=like.dtype, device=like.device)


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


def log_beta(a: Tensor, b: Tensor) -> Tensor:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities one epsilon away from 0 and from 1.

    >>> rushlight.distributions.utils.clamp_probs(rushlight.tensor([0.0, 0.5]))
    tensor([1.1921e-07, 5.0000e-01])
    """
    margin = finfo(probs.dtype).eps
    return probs.clamp(margin, 1 - margin)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Return the probabilities for log odds, or else for log weights along the last dimension.

    >>> rushlight.distributions.utils.logits_to_probs(rushlight.zeros(4))
    tensor([0.2500, 0.2500, 0.2500, 0.2500])
    """
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """Return the log odds of probabilities, or else their logarithms. Both are finite.

    >>> rushlight.distributions.utils.probs_to_logits(rushlight.tensor(0.75), is_binary=True)
    tensor(1.0986)
    """
    inside = clamp_probs(probs)
    return inside.log() - (-inside).log1p() if is_binary else inside.log()


def _lower_places(side: int, diag: int, like: Tensor) -> Tensor:
    """Return where a matrix's lower triangle is, once the matrix has been flattened."""
    if not -side <= diag < side:
        raise ValueError(f"diag ({diag}) provided is outside [{-side}, {side - 1}].")
    rows, columns = tril_indices(side, side, diag, device=like.device)
    return rows * side + columns


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """Return the elements on and below a diagonal of each square matrix, row by row.

    >>> rushlight.distributions.utils.tril_matrix_to_vec(rushlight.arange(4).view(2, 2))
    tensor([0, 2, 3])
    """
    return mat.flatten(-2).index_select(-1, _lower_places(mat.shape[-1], diag, mat))


def triangle_side(count: int, diag: int) -> int | None:
    """Return the side of the matrix that has this many elements on and below a diagonal."""
    above = max(diag, 0) * (diag + 1)
    # The count is (side + diag) * (side + diag + 1) / 2, less what would stick out on the right.
    rows = (math.isqrt(8 * (count + above) + 1) - 1) // 2
    return rows - diag if rows * (rows + 1) // 2 == count + above else None


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """Undo `tril_matrix_to_vec`, with zeros above the diagonal.

    >>> rushlight.distributions.utils.vec_to_tril_matrix(rushlight.tensor([1, 2, 3]))
    tensor([[1, 0],
            [2, 3]])
    """
    *batch, count = vec.shape
    if (side := triangle_side(count, diag)) is None:
        raise ValueError(
            f"The size of last dimension is {count} which cannot be expressed as the lower "
            "triangular part of a square D x D matrix."
        )
    flat = vec.new_zeros((*batch, side * side)).index_copy(-1, _lower_places(side, diag, vec), vec)
    return flat.unflatten(-1, (side, side))
