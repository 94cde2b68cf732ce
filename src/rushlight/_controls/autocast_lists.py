"""Which ops `autocast` casts the operands of, on each kind of device."""

from __future__ import annotations

import functools
import sys
from typing import Any

from .._core.dtypes import DType, float32
from .._dispatch.autocast import Condition, Policy, Rules, lower, refused, single, widest
from .._ops.nn import gates

# A name stands for the function, the method and the one in `nn.functional`, whichever there are.
# Ops inside an op are never cast, so these lists also have what PyTorch composes of listed ops.
_PRODUCTS = """
    addbmm addmm advance baddbmm bmm chain_matmul conv1d conv2d conv3d conv_transpose1d
    conv_transpose2d conv_transpose3d linalg.multi_dot linalg.vecdot linear matmul mm prelu
    scaled_dot_product_attention
"""
_LOSSES = """
    binary_cross_entropy_with_logits cdist cosine_embedding_loss cross_entropy
    hinge_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss
    multilabel_margin_loss nll_loss poisson_nll_loss prod smooth_l1_loss soft_margin_loss
    triplet_margin_loss
"""
_OPS: dict[str, dict[Policy, str]] = {
    "cpu": {
        lower: f"{_PRODUCTS} einsum tensordot",
        single: f"""{_LOSSES}
            adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d binary_cross_entropy cholesky
            cholesky_inverse cholesky_solve ctc_loss fft.fft fft.fft2 fft.fftn fft.hfft fft.ifft
            fft.ifft2 fft.ifftn fft.ihfft fft.irfft fft.irfft2 fft.irfftn fft.rfft fft.rfft2
            fft.rfftn fractional_max_pool2d fractional_max_pool3d geqrf grid_sample interpolate
            inverse linalg.cholesky linalg.cholesky_ex linalg.cond linalg.eig linalg.eigh
            linalg.eigvals linalg.eigvalsh linalg.householder_product linalg.inv linalg.inv_ex
            linalg.lstsq linalg.matrix_rank linalg.qr linalg.solve linalg.svd linalg.svdvals
            max_pool3d max_unpool1d max_unpool2d max_unpool3d nanquantile orgqr ormqr pad pinverse
            polar qr quantile stft svd trace triangular_solve view_as_complex linalg.tensorinv
            linalg.tensorsolve pca_lowrank svd_lowrank
        """,
        widest: "cat index_copy stack",
    },
    "cuda": {
        lower: f"{_PRODUCTS} addmv addr einsum mv",
        single: f"""{_LOSSES}
            __rtruediv__ acos asin cosh cosine_similarity cumprod cumsum cumulative_trapezoid dist
            erfinv exp expm1 group_norm interpolate layer_norm linalg.matrix_norm linalg.norm
            linalg.vector_norm local_response_norm log log10 log1p log2 log_softmax logsumexp
            multilabel_soft_margin_loss norm normalize pairwise_distance pdist pow reciprocal renorm
            rms_norm rsqrt sinh softmax softmin softplus square sum tan trapezoid native_layer_norm
        """,
        widest: "addcdiv addcmul atan2 cross dot grid_sample index_put scatter_add tensordot vdot",
        refused: "binary_cross_entropy",
    },
}


def _is_product(equation: Any = None, *operands: Any, **others: Any) -> bool:
    """Say whether `einsum` sums over a letter that two operands have."""
    if not isinstance(equation, str):
        return len(operands) > 2
    terms, _, kept = equation.partition("->")
    letters = [letter for term in terms.split(",") for letter in set(term) if letter.isalpha()]
    return any(letters.count(letter) > 1 and letter not in kept for letter in letters)


def _copies_edges(
    input: Any = None, pad: Any = (), mode: Any = None, *_: Any, **others: Any
) -> bool:
    return mode == "replicate" or (mode == "reflect" and len(pad) <= 4)


def _gives_no_indices(*args: Any, return_indices: Any = False, **others: Any) -> bool:
    return not (return_indices or any(args[6:]))


def _is_not_pooling(*args: Any, mode: Any = None, **others: Any) -> bool:
    return "area" not in (mode, *args[3:4])


def _pools_a_volume(input: Any = None, *args: Any, **others: Any) -> bool:
    return not _is_not_pooling(input, *args, **others) and input.ndim == 5


def _has_no_single_state(mode: str, projected: Any, state: Any, *others: Any) -> bool:
    """In PyTorch, a GRU's state, and an LSTM cell's, keep the type that they came in."""
    is_cell = len(others) == 2
    return state[0].dtype is not float32 or not (mode == "GRU" or (mode == "LSTM" and is_cell))


_CONDITIONS: dict[tuple[str, str], Condition] = {
    ("cpu", "advance"): _has_no_single_state,
    ("cpu", "einsum"): _is_product,
    ("cpu", "interpolate"): _pools_a_volume,
    ("cpu", "max_pool3d"): _gives_no_indices,
    ("cpu", "pad"): _copies_edges,
    ("cuda", "interpolate"): _is_not_pooling,
}


def _entries(name: str) -> list[Any]:
    package = sys.modules["rushlight"]
    module, _, name = name.rpartition(".")
    usual = [package, package.Tensor, package.nn.functional, gates]
    holders = [getattr(package, module)] if module else usual
    found = [getattr(getattr(holder, name, None), "_entry", None) for holder in holders]
    return [entry for entry in found if entry is not None]


@functools.cache
def rules_for(types: tuple[tuple[str, DType], ...]) -> dict[Any, Rules]:
    """Return the rules by each op's entry, given the type for each kind of device that is on."""
    rules: dict[Any, Rules] = {}
    for kind, dtype in types:
        for policy, names in _OPS.get(kind, {}).items():
            for name in names.split():
                for entry in _entries(name):
                    rules.setdefault(entry, {})[kind] = policy, _CONDITIONS.get((kind, name)), dtype
    return rules
