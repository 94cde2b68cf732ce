"""The classes of the results that have named members, under PyTorch's names for them."""

from typing import Any

from .elementwise.rounding import Frexp
from .linalg import (
    determinants,
    elimination,
    indefinite,
    least_squares,
    older,
    orthogonal,
    spectral,
    triangular,
)
from .reductions import results

cummax = results.CumMax
cummin = results.CumMin
kthvalue = results.KthValue
max = results.Max
median = results.Median
min = results.Min
mode = results.Mode
nanmedian = results.NanMedian
sort = results.Sort
topk = results.TopK
aminmax = results.Extremes
frexp = Frexp
geqrf = orthogonal.GeqrfResult
histogram = results.Histogram
histogramdd = results.HistogramDD
lu_unpack = elimination.LUUnpackResult
qr = older.QRResult
slogdet = older.SlogdetResult
svd = older.SVDResult
triangular_solve = older.TriangularSolveResult
linalg_cholesky_ex = triangular.CholeskyResult
linalg_eig = spectral.EigenResult
linalg_eigh = spectral.EighResult
linalg_inv_ex = elimination.InverseResult
linalg_ldl_factor = indefinite.LDLFactorResult
linalg_ldl_factor_ex = indefinite.LDLFactorExResult
linalg_lstsq = least_squares.LstsqResult
linalg_lu = elimination.LUResult
linalg_lu_factor = elimination.LUFactorResult
linalg_lu_factor_ex = elimination.LUFactorExResult
linalg_qr = orthogonal.QRResult
linalg_slogdet = determinants.SlogdetResult
linalg_solve_ex = elimination.SolveResult
linalg_svd = spectral.SVDResult

__all__ = [
    "aminmax",
    "cummax",
    "cummin",
    "frexp",
    "geqrf",
    "histogram",
    "histogramdd",
    "kthvalue",
    "linalg_cholesky_ex",
    "linalg_eig",
    "linalg_eigh",
    "linalg_inv_ex",
    "linalg_ldl_factor",
    "linalg_ldl_factor_ex",
    "linalg_lstsq",
    "linalg_lu",
    "linalg_lu_factor",
    "linalg_lu_factor_ex",
    "linalg_qr",
    "linalg_slogdet",
    "linalg_solve_ex",
    "linalg_svd",
    "lu_unpack",
    "max",
    "median",
    "min",
    "mode",
    "nanmedian",
    "qr",
    "slogdet",
    "sort",
    "svd",
    "topk",
    "triangular_solve",
]

RESULTS: dict[str, type] = {name: globals()[name] for name in __all__}


def _also_from_a_sequence(kind: Any) -> None:
    """PyTorch's take their members as one sequence, so libraries rebuild them as any tuple."""
    by_member = kind.__new__

    def new(cls: type, /, *members: Any, **named: Any) -> Any:
        is_sequence = len(members) == 1 and not named
        return by_member(cls, *(members[0] if is_sequence else members), **named)

    kind.__new__ = staticmethod(new)


def _describe(result: Any) -> str:
    members = ",\n".join(f"{field}={value!r}" for field, value in result._asdict().items())
    return f"torch.return_types.{type(result).__qualname__}(\n{members})"


for name, kind in RESULTS.items():
    _also_from_a_sequence(kind)
    kind.__repr__ = _describe  # type: ignore[assignment,method-assign]
    kind.__module__, kind.__qualname__ = "rushlight.return_types", name  # Pickles name it so.
