"""Products, decompositions and solvers."""

import re

import torch

from opinfo.accuracy import RESIZED_OUT, is_only_rounding, is_only_strides_of_out

NAMES = """
__rmatmul__ addbmm addmm addmv addr baddbmm bmm cdist cross dot einsum inner kron matmul matrix_exp
mm mv outer tensordot vdot

cholesky cholesky_inverse cholesky_solve geqrf logdet lu_unpack ormqr pinverse qr svd
triangular_solve

linalg.cholesky linalg.cholesky_ex linalg.cond linalg.cross linalg.det linalg.diagonal linalg.eig
linalg.eigh linalg.eigvals linalg.eigvalsh linalg.householder_product linalg.inv linalg.inv_ex
linalg.lstsq linalg.lu linalg.lu_factor linalg.lu_factor_ex linalg.lu_solve linalg.matrix_norm
linalg.matrix_power linalg.matrix_rank linalg.multi_dot linalg.norm linalg.pinv linalg.qr
linalg.slogdet linalg.solve linalg.solve_ex linalg.solve_triangular linalg.svd linalg.svdvals
linalg.vander linalg.vecdot
"""


def assert_near(actual, expected):
    """Allow a backward-stable algorithm's error, which scales with the largest element."""
    if expected.numel():
        allowed = 8 * expected.shape[-1] * torch.finfo(expected.dtype).eps * expected.abs().max()
        torch.testing.assert_close(actual, expected, rtol=0, atol=float(allowed))


def assert_orthonormal(columns):
    gram = columns.mH @ columns
    assert_near(gram, torch.eye(gram.shape[-1], dtype=gram.dtype).expand_as(gram))


def check_svd(sample, ours, theirs):
    (left, values, right), size = ours, theirs.S.shape[-1]
    assert_near(values, theirs.S)
    if not sample.kwargs.get("compute_uv", True):
        assert not left.any() and not right.any()
        return
    right = right.mH if hasattr(theirs, "Vh") else right
    assert_orthonormal(left)
    assert_orthonormal(right)
    assert_near((left[..., :size] * values[..., None, :]) @ right[..., :size].mH, sample.input)


def check_eigh(sample, ours, theirs):
    values, vectors = ours
    assert_near(values, theirs.eigenvalues)
    assert_orthonormal(vectors)
    rebuilt, expected = ((v * w[..., None, :]) @ v.mH for w, v in (ours, theirs))
    assert_near(rebuilt, expected)


def check_eigvals(sample, ours, theirs):
    if ours.numel():
        distances = (ours[..., :, None] - theirs[..., None, :]).abs()
        assert_near(theirs.gather(-1, distances.argmin(-1)), ours)
        assert_near(ours.gather(-1, distances.argmin(-2)), theirs)


def check_eig(sample, ours, theirs):
    values, vectors = ours
    check_eigvals(sample, values, theirs.eigenvalues)
    assert_near(sample.input.to(vectors.dtype) @ vectors, vectors * values[..., None, :])
    assert_near(vectors.norm(dim=-2), theirs.eigenvectors.norm(dim=-2))


CHECKS = {
    "linalg.eig": check_eig,
    "linalg.eigh": check_eigh,
    "linalg.eigvals": check_eigvals,
    "linalg.svd": check_svd,
    "svd": check_svd,
}


def _projectors(left, right):
    """Return the outer product of each pair of columns, which their common phase leaves alone."""
    return left.unsqueeze(-2) * right.conj().unsqueeze(-3)


def observe_svd(left, values, right):
    size = values.shape[-1]
    left, right = left[..., :size], right[..., :size]
    return values, left.abs(), right.abs(), _projectors(left, right)


OBSERVED = {
    "linalg.eig": lambda values, vectors: (values, _projectors(vectors, vectors)),
    "linalg.eigh": lambda values, vectors: (values, _projectors(vectors, vectors)),
    "linalg.svd": lambda left, values, right: observe_svd(left, values, right.mH),
    "svd": observe_svd,
}


EXCEPTIONS = [
    (name, reason, is_only_rounding)
    for names, reason in [
        ("addr cross linalg.cross linalg.vecdot", "PyTorch rounds half types after every step"),
        ("matmul linalg.multi_dot", "terms that cancel are added in another order"),
        ("linalg.cond", "the smallest singular value depends on the LAPACK's rounding"),
        ("matrix_exp", "squaring magnifies rounding, and PyTorch's half results are not finite"),
    ]
    for name in names.split()
]
EXCEPTIONS += [
    (name, RESIZED_OUT, is_only_strides_of_out)
    for name in ("cholesky", "cholesky_solve", "linalg.lstsq", "linalg.matrix_power")
]
EXCEPTIONS += [
    (
        "addbmm",
        "`addbmm_` refuses a target that is too small, like every other in-place op",
        lambda case, text: case.form == "in place" and "target's shape" in text,
    )
]


def _is_refused_change(case, text):
    return "only we refuse a change" in text


def _has_equal_rows(case, text):
    """Expanding repeats the first slice, which is a row or a column unless it is a batch's."""
    rank, is_norm = case.sample.input.ndim, case.info.name == "linalg.matrix_norm"
    dims = case.sample.args[1] if is_norm else (-2, -1)
    return case.form == "expanded" and 0 in [dim % rank for dim in dims] and "None" not in text


def _is_magnified_rounding(case, text):
    found = re.search(r"Greatest relative difference: (\S+)", text)
    is_single = case.dtype in (torch.float32, torch.complex64)
    return is_single and found is not None and float(found[1]) < 1e-3


def _is_at_zero(case, text):
    higher = "second", "third", "forward of reverse", "reverse of forward"
    return case.form in higher and not case.sample.input.any()


_NEED_FULL_RANK = """
logdet qr svd linalg.cond linalg.eig linalg.eigvals linalg.lstsq linalg.lu linalg.lu_factor_ex
linalg.matrix_norm linalg.norm linalg.qr linalg.slogdet linalg.solve_ex
linalg.solve_triangular linalg.svd linalg.svdvals
"""

GRADIENT_EXCEPTIONS = [
    (name, reason, applies)
    for names, reason, applies in [
        ("kron", "PyTorch misses a change to a factor that it has saved", _is_refused_change),
        (
            "__rmatmul__ cdist matmul",
            "a changed operand is refused, where PyTorch happens to save a reshaped copy",
            _is_refused_change,
        ),
        (
            _NEED_FULL_RANK,
            "the matrix has equal rows, so there is no derivative, and rounding decides the result",
            _has_equal_rows,
        ),
        (
            "svd linalg.pinv linalg.svd",
            "in single precision, close or small singular values magnify the LAPACK's rounding",
            _is_magnified_rounding,
        ),
        (
            "linalg.norm",
            "at zero, a norm's higher derivatives are 0 where PyTorch's are NaN",
            lambda case, text: _is_at_zero(case, text) and "PyTorch's is not finite" in text,
        ),
        (
            "cholesky_inverse",
            "with equal rows the diagonal is complex, which no Cholesky factor's is",
            lambda case, text: _has_equal_rows(case, text) and case.dtype.is_complex,
        ),
    ]
    for name in names.split()
]
GRADIENT_UNCOMPARED = [
    (
        "linalg.lstsq",
        "the matrix has equal rows, and rounding decides whether the driver gels notices",
        lambda case, text: _has_equal_rows(case, text) and "does not have full rank" in text,
    ),
    (
        "linalg.norm",
        "at zero, PyTorch's NaN fails its own check on the phase of singular vectors",
        lambda case, text: _is_at_zero(case, text) and "phase term" in text,
    ),
    (
        "geqrf",
        "PyTorch refuses complex input that requires grad; Rushlight refuses the backward pass",
        lambda case, text: "outputs with complex dtype" in text,
    ),
]

TRANSFORM_EXCEPTIONS = [
    *[each for each in GRADIENT_EXCEPTIONS if each[1].startswith("at zero")],
    (
        "linalg.eigh",
        "only a tangent's Hermitian part counts, and PyTorch assumes that it has no other",
        lambda case, text: (
            case.dtype.is_complex and "vmap" not in case.form and "not close" in text
        ),
    ),
]
