"""Weights whose columns, or rows if they are fewer, stay orthonormal however they are trained."""

from __future__ import annotations

from collections.abc import Callable

from ..._autograd.modes import no_grad
from ..._ops.checks import check_choice
from ..._ops.creation import eye
from ..._ops.linalg.elimination import solve
from ..._ops.linalg.orthogonal import householder_product, qr
from ..._ops.nn.padding import pad
from ..._ops.shaping import cat
from ..._ops.traits import finfo
from ..._tensor import Tensor
from ..module import Module
from .parametrizing import Layer, register_parametrization


def _identity(like: Tensor, rows: int, columns: int) -> Tensor:
    return eye(rows, columns, dtype=like.dtype, device=like.device)


def _skew(tall: Tensor) -> Tensor:
    lower = pad(tall.tril(), (0, tall.size(-2) - tall.size(-1)))
    return lower.sub(lower.mH)


def _by_exponential(tall: Tensor) -> Tensor:
    return _skew(tall).matrix_exp()[..., : tall.size(-1)]


def _by_cayley(tall: Tensor) -> Tensor:
    half, identity = _skew(tall) / 2, _identity(tall, tall.size(-2), tall.size(-2))
    return solve(identity - half, identity + half)[..., : tall.size(-1)]


def _by_reflections(tall: Tensor) -> Tensor:
    """The diagonal holds the columns' signs, and below it are the mirrors, with a 1 understood."""
    mirrors, signs = tall.tril(-1), tall.detach().diagonal(0, -2, -1).trunc()
    return householder_product(mirrors, 2 / (1 + mirrors.square().sum(-2))) * signs.unsqueeze(-2)


def _as_reflections(tall: Tensor) -> Tensor:
    """Undo `_by_reflections`. Where LAPACK leaves a column alone, that reflects it."""
    packed, scales = tall.geqrf()
    diagonal = packed.diagonal(0, -2, -1)
    diagonal.copy_(diagonal.sign().where(scales != 0, -diagonal.sign()))
    return packed


_MAPS: dict[str, Callable[[Tensor], Tensor]] = {
    "matrix_exp": _by_exponential,
    "cayley": _by_cayley,
    "householder": _by_reflections,
}


def _completed(tall: Tensor) -> Tensor:
    """Return a square orthogonal matrix whose first columns span what these do, in order."""
    rows, columns = tall.shape[-2:]
    tolerance = 10 * rows * finfo(tall.dtype).eps
    if rows == columns and (tall.mH @ tall).allclose(_identity(tall, rows, rows), atol=tolerance):
        return tall.clone()
    others = tall.new_empty(*tall.shape[:-1], rows - columns).normal_()
    basis, triangle = qr(cat([tall, others], -1))
    signs = triangle.diagonal(0, -2, -1).sgn()
    return basis * signs.masked_fill(signs == 0, 1).unsqueeze(-2)


class _Orthogonal(Module):
    """With a `base`, the map gives just the rotation away from where the weight was last set."""

    def __init__(
        self, weight: Tensor, orthogonal_map: str, *, use_trivialization: bool = True
    ) -> None:
        super().__init__()
        if weight.is_complex() and orthogonal_map == "householder":
            raise ValueError("the householder map needs a real weight")
        self.shape, self.orthogonal_map = weight.shape, orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def forward(self, X: Tensor) -> Tensor:
        is_wide = X.size(-2) < X.size(-1)
        tall = _MAPS[self.orthogonal_map](X.mT if is_wide else X)
        tall = self.base @ tall if "base" in self._buffers else tall
        return tall.mT if is_wide else tall

    @no_grad()
    def right_inverse(self, Q: Tensor) -> Tensor:
        if Q.shape != self.shape:
            raise ValueError(f"expected shape {list(self.shape)}, but got {list(Q.shape)}")
        is_wide = Q.size(-2) < Q.size(-1)
        if "base" in self._buffers:
            self.base = _completed(Q.mT if is_wide else Q)
            return Q.new_zeros(Q.shape) - _identity(Q, *Q.shape[-2:])  # Each map takes this to I.
        if self.orthogonal_map != "householder":
            raise NotImplementedError(
                f"setting a weight that {self.orthogonal_map} makes needs use_trivialization"
            )
        return _as_reflections(Q.mT).mT if is_wide else _as_reflections(Q)


def orthogonal(
    module: Layer,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> Layer:
    """Keep a matrix, or each of a batch, orthogonal or unitary.

    The map is "matrix_exp", "cayley" or "householder". By default it is the last for a real matrix
    that is not square, and otherwise the first.

    >>> weight = rushlight.nn.utils.parametrizations.orthogonal(rushlight.nn.Linear(5, 2)).weight
    >>> (weight @ weight.T).allclose(rushlight.eye(2), atol=1e-5)
    True
    """
    if not isinstance(weight := getattr(module, name, None), Tensor):
        raise ValueError(f"{module._get_name()} has no parameter or buffer named {name!r}")
    if weight.ndim < 2:
        raise ValueError(f"{name!r} has shape {list(weight.shape)}, but it must be at least 2-d")
    if orthogonal_map is None:
        is_square = weight.size(-2) == weight.size(-1)
        orthogonal_map = "matrix_exp" if is_square or weight.is_complex() else "householder"
    check_choice("orthogonal_map", orthogonal_map, list(_MAPS))
    made = _Orthogonal(weight, orthogonal_map, use_trivialization=use_trivialization)
    return register_parametrization(module, name, made, unsafe=True)
