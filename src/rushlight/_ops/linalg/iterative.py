"""A few extreme eigenpairs of a large symmetric matrix, from its products with thin ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import product
from typing import Any

from ..._dispatch import op
from ..._prims import Tensor, clone, composite, positions
from ..checks import check_choice
from ..precision import SIGNIFICANT_BITS
from ..random import randn
from ..shaping import cat, stack
from . import common, spectral
from .elimination import Pair


def _times(matrix: Tensor | None, block: Tensor) -> Tensor:
    return block if matrix is None else matrix @ block


def _member(matrices: Tensor | None, index: tuple[int, ...]) -> Any:
    if matrices is None:
        return None
    return matrices.detach()[index] if matrices.ndim > 2 else matrices.detach()


class Search:
    """Knyazev's locally optimal block conjugate gradients, on one matrix. A tracker is given this.

    `E`, `X` and `R` are the latest values, vectors and residuals.
    """

    def __init__(
        self,
        A: Tensor,
        B: Tensor | None,
        iK: Tensor | None,
        X: Tensor,
        k: int,
        tol: float,
        largest: bool,
    ) -> None:
        self.A, self.B, self.iK = A, B, iK
        self.iparams = {"m": X.size(0), "n": X.size(1), "k": k}
        self.fparams, self.bparams = {"tol": tol}, {"largest": largest}
        self.ivars, self.bvars = {"istep": 0, "converged_count": 0}, {"force_stop": False}
        self.tvars: dict[str, Tensor] = {}
        norms = {"A_norm": (A @ X).norm(), "B_norm": _times(B, X).norm()}
        self.fvars = {name: float(norm / X.norm()) for name, norm in norms.items()}
        self._eps = 2.0 ** (1 - SIGNIFICANT_BITS[X.dtype])
        self.X = self._orthonormal(self._orthonormal(X))
        if self.X.shape != X.shape:
            raise ValueError(
                "lobpcg: the columns of X must be independent, and B positive definite"
            )
        self._choose_from(self.X)

    def _orthonormal(self, block: Tensor) -> Tensor:
        """Return a basis that is orthonormal under `B`, less what is mere rounding."""
        if not block.size(1):
            return block
        gram = block.mT @ _times(self.B, block)
        scales = gram.diagonal().rsqrt().nan_to_num(0, 0)
        values, vectors = spectral.eigh(gram * scales * scales[:, None])
        lost = int((values <= values[-1] * len(values) * self._eps).sum())
        basis: Tensor = block @ (scales[:, None] * vectors[:, lost:] * values[lost:].rsqrt())
        return basis

    def _choose_from(self, basis: Tensor) -> None:
        """Take the best vectors in the span of a basis that starts with the last ones."""
        images, count = self.A @ basis, self.iparams["n"]
        values, weights = spectral.eigh(basis.mT @ images)
        if self.bparams["largest"]:
            values, weights = values.flip(0), weights.flip(1)
        self.S, self.E, weights = basis, values[:count], weights[:, :count]
        self.X, self._momentum = basis @ weights, basis[:, count:] @ weights[count:]
        self.R = images @ weights - _times(self.B, self.X) * self.E
        scales = self.fvars["A_norm"] + self.E.abs() * self.fvars["B_norm"]
        self.tvars["rerr"] = errors = (
            self.R.norm(2, 0) / (self.X.norm(2, 0) * scales)
        ).nan_to_num()
        self.ivars["converged_count"] = int((errors < self.fparams["tol"]).cumprod(0).sum())
        self.ivars["istep"] += 1

    def run(self, steps: int, tracker: Callable[[Search], Any] | None) -> Pair:
        k = self.iparams["k"]
        while True:
            if tracker is not None:
                tracker(self)
            is_done = self.ivars["converged_count"] >= k or self.ivars["istep"] == steps
            if is_done or self.bvars["force_stop"]:
                return self.E[:k], self.X[:, :k]
            fresh = cat([_times(self.iK, self.R), self._momentum], 1)
            for _ in range(2):  # One pass leaves too much of `X` when the residuals are small.
                fresh = self._orthonormal(fresh - self.X @ (self.X.mT @ _times(self.B, fresh)))
            self._choose_from(cat([self.X, fresh], 1))


@composite
def _eigenpairs_of(a: Tensor, values: Tensor, vectors: Tensor, *, largest: bool) -> Pair:
    return clone(values), clone(vectors)


@_eigenpairs_of.derivative("a")
def _of_pairs(grad: tuple[Any, Any], a: Tensor, result: Pair, largest: bool) -> Tensor:
    """A vector turns towards all the others, so its gradient needs the whole spectrum."""
    (values, vectors), (of_values, of_vectors) = result, grad
    pulls = vectors * (0 if of_values is None else of_values.unsqueeze(-2))
    if of_vectors is not None:
        every, basis = spectral.eigh(a)
        size, own = a.size(-1), positions(values.size(-1))
        is_own = common.with_column(positions(size)) == (size - 1 - own if largest else own)
        gaps = (values.unsqueeze(-2) - every.unsqueeze(-1)).masked_fill(is_own, math.inf)
        pulls = pulls + basis @ (basis.mT @ of_vectors / gaps)
    return pulls @ vectors.mT  # type: ignore[no-any-return]


@op
def _with_history(A: Tensor, values: Tensor, vectors: Tensor, largest: bool) -> Pair:
    return _eigenpairs_of((A + A.mT) / 2, values, vectors, largest=largest)


def lobpcg(
    A: Tensor,
    k: int | None = None,
    B: Tensor | None = None,
    X: Tensor | None = None,
    n: int | None = None,
    iK: Tensor | None = None,
    niter: int | None = None,
    tol: float | None = None,
    largest: bool | None = None,
    method: str | None = None,
    tracker: Callable[[Search], Any] | None = None,
    ortho_iparams: dict[str, int] | None = None,
    ortho_fparams: dict[str, float] | None = None,
    ortho_bparams: dict[str, bool] | None = None,
) -> Pair:
    """Return the `k` largest or smallest values `E`, and vectors `X`, with `A @ X = B @ X * E`.

    It starts from `X`, or from `n` random columns, and `iK` is a preconditioner. The basis is
    always kept orthonormal, whatever `method` and its parameters say.

    >>> rushlight.lobpcg(rushlight.arange(9.0).diag(), 2)[0].round()
    tensor([8., 7.])
    """
    check_choice("lobpcg: method", method, (None, "ortho", "basic"))
    batch, size = common.square_sizes_of(A, "lobpcg: A")
    if B is not None and B.shape != A.shape:
        raise ValueError(f"lobpcg: B has shape {list(B.shape)}, but A has {list(A.shape)}")
    if not A.dtype.is_floating_point or (B is not None and (A.requires_grad or B.requires_grad)):
        raise ValueError("lobpcg: A must hold real floats, and a gradient needs B to be None")
    k = (1 if X is None else X.size(-1)) if k is None else k
    n = (k if n is None else n) if X is None else X.size(-1)
    if not 1 <= k <= n <= size / 3:
        raise ValueError(
            f"lobpcg: k is {k} and n is {n}, but they must rise from 1 to a third of {size} rows"
        )
    largest = largest is None or bool(largest)
    tol = 2.0 ** ((1 - SIGNIFICANT_BITS[A.dtype]) / 2) if tol is None else tol
    X = randn((*batch, size, n), dtype=A.dtype, device=A.device) if X is None else X
    found = []
    for index in product(*map(range, batch)):
        a, b, ik, x = (_member(each, index) for each in (A, B, iK, X))
        found.append(Search(a, b, ik, x, k, tol, largest).run(niter or 1000, tracker))
    values, vectors = (stack(each) for each in zip(*found, strict=True))
    values, vectors = values.view(*batch, k), vectors.view(*batch, size, k)
    return _with_history(A, values, vectors, largest) if A.requires_grad else (values, vectors)
