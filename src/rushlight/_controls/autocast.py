"""`autocast`, and which ops it casts the operands of."""

from __future__ import annotations

import functools
import sys
import threading
from contextlib import ContextDecorator
from typing import Any, Self

from .._core import gpus
from .._core.device import Device
from .._core.dtypes import DType, bfloat16, float16
from .._dispatch.autocast import Policy, Rules, lower, refused, single, widest
from .._lazy.state import current, warn

__all__ = [
    "autocast",
    "get_autocast_dtype",
    "get_autocast_gpu_dtype",
    "is_autocast_enabled",
    "set_autocast_dtype",
    "set_autocast_enabled",
]

# A name stands for the function, the method and the one in `nn.functional`, whichever there are.
# Ops inside an op are never cast, so these lists also have what PyTorch composes of listed ops.
_PRODUCTS = """
    __matmul__ __rmatmul__ addbmm addmm baddbmm bmm conv1d conv2d conv3d conv_transpose1d
    conv_transpose2d conv_transpose3d linalg.vecdot linear matmul mm prelu
    scaled_dot_product_attention
"""
_LOSSES = """
    binary_cross_entropy_with_logits cdist cross_entropy huber_loss kl_div l1_loss mse_loss nll_loss
    prod smooth_l1_loss
"""
_OPS: dict[str, dict[Policy, str]] = {
    "cpu": {
        lower: _PRODUCTS,
        single: f"""{_LOSSES}
            adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d binary_cross_entropy cholesky
            cholesky_inverse cholesky_solve fft.fft fft.fft2 fft.fftn fft.hfft fft.ifft fft.ifft2
            fft.ifftn fft.ihfft fft.irfft fft.irfft2 fft.irfftn fft.rfft fft.rfft2 fft.rfftn geqrf
            grid_sample inverse linalg.cholesky linalg.cholesky_ex linalg.cond linalg.eig
            linalg.eigh linalg.eigvals linalg.eigvalsh linalg.householder_product linalg.inv
            linalg.inv_ex linalg.lstsq linalg.matrix_rank linalg.qr linalg.solve linalg.svd
            linalg.svdvals max_pool3d nanquantile orgqr ormqr pinverse polar qr quantile stft svd
            trace triangular_solve view_as_complex
        """,
        widest: "cat index_copy stack",
    },
    "cuda": {
        lower: f"{_PRODUCTS} addmv addr einsum linalg.multi_dot mv",
        single: f"""{_LOSSES}
            acos asin cosh cosine_similarity cumprod cumsum dist erfinv exp expm1 group_norm
            interpolate layer_norm linalg.matrix_norm linalg.vector_norm log log10 log1p log2
            log_softmax logsumexp norm pdist pow reciprocal renorm rms_norm rsqrt sinh softmax
            softplus sum tan
        """,
        widest: "addcdiv addcmul atan2 cross dot grid_sample index_put scatter_add tensordot vdot",
        refused: "binary_cross_entropy",
    },
}
_USUAL_TYPES = {"cpu": bfloat16, "cuda": float16, "mps": float16, "xpu": float16}


def _entries(name: str) -> list[Any]:
    package = sys.modules["rushlight"]
    module, _, name = name.rpartition(".")
    holders = (
        [getattr(package, module)] if module else [package, package.Tensor, package.nn.functional]
    )
    found = [getattr(getattr(holder, name, None), "_entry", None) for holder in holders]
    return [entry for entry in found if entry is not None]


@functools.cache
def _rules(types: tuple[tuple[str, DType], ...]) -> dict[Any, Rules]:
    rules: dict[Any, Rules] = {}
    for kind, dtype in types:
        for policy, names in _OPS.get(kind, {}).items():
            for name in names.split():
                for entry in _entries(name):
                    rules.setdefault(entry, {})[kind] = policy, dtype
    return rules


class _Choices(threading.local):
    def __init__(self) -> None:
        self.types = _USUAL_TYPES.copy()
        self.is_on = dict.fromkeys(_USUAL_TYPES, False)
        self.outer: list[tuple[bool, DType]] = []

    def change(self, kind: str, is_on: bool, dtype: DType) -> None:
        self.is_on[kind], self.types[kind] = is_on, dtype
        current().autocast = _rules(tuple([e for e in self.types.items() if self.is_on[e[0]]]))


_choices = _Choices()


def _kind_of(device_type: str) -> str:
    if not isinstance(device_type, str):
        raise ValueError(
            f"autocast: device_type must be a string such as 'cpu', not {device_type!r}"
        )
    if (kind := Device(device_type).type) not in _USUAL_TYPES:
        raise RuntimeError(f"autocast: device_type must be one of {[*_USUAL_TYPES]}, not {kind!r}")
    return kind


class autocast(ContextDecorator):
    """A block or function in which this thread's products and convolutions use a half type.

    That is bfloat16 on the CPU and float16 on a GPU, unless `dtype` or an outer block says
    otherwise. Ops that need the range use float32. Float64, in-place ops and `out=` are left alone.
    Nothing is cached, whatever `cache_enabled` says.

    >>> with rushlight.autocast("cpu"):
    ...     rushlight.ones(1, 2) @ rushlight.ones(2)
    tensor([2.], dtype=torch.bfloat16)
    """

    def __init__(
        self,
        device_type: str,
        dtype: DType | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self._kind = _kind_of(device_type)
        self._dtype = _choices.types[self._kind] if dtype is None else _checked(dtype)
        obstacle = _obstacle(self._kind, self._dtype) if enabled else None
        if obstacle:
            warn(f"autocast is off, since {obstacle}")
        self._is_on = bool(enabled) and not obstacle

    def __enter__(self) -> Self:
        _choices.outer.append((_choices.is_on[self._kind], _choices.types[self._kind]))
        _choices.change(self._kind, self._is_on, self._dtype)
        return self

    def __exit__(self, *error: object) -> None:
        _choices.change(self._kind, *_choices.outer.pop())


def _checked(dtype: object) -> DType:
    if not (isinstance(dtype, DType) and dtype.is_floating_point):
        raise TypeError(f"autocast: dtype must be a floating-point type, not {dtype!r}")
    return dtype


def _obstacle(kind: str, dtype: DType) -> str | None:
    if kind == "cuda":
        return None if gpus.survey()[0] else "there is no GPU"
    return None if dtype._is_half else f"on {kind} it needs bfloat16 or float16, not {dtype}"


class CpuAutocast(autocast):
    """The older spelling of `autocast("cpu")`.

    >>> with rushlight.cpu.amp.autocast():
    ...     rushlight.is_autocast_enabled("cpu")
    True
    """

    def __init__(
        self, enabled: bool = True, dtype: DType = bfloat16, cache_enabled: bool = True
    ) -> None:
        super().__init__("cpu", dtype, enabled, cache_enabled)


class CudaAutocast(autocast):
    """The older spelling of `autocast("cuda")`.

    >>> with rushlight.cuda.amp.autocast(enabled=False):
    ...     rushlight.is_autocast_enabled("cuda")
    False
    """

    def __init__(
        self, enabled: bool = True, dtype: DType = float16, cache_enabled: bool = True
    ) -> None:
        super().__init__("cuda", dtype, enabled, cache_enabled)


def is_autocast_available(device_type: str) -> bool:
    """Say whether `autocast` takes this kind of device.

    >>> rushlight.amp.is_autocast_available("cpu"), rushlight.amp.is_autocast_available("meta")
    (True, False)
    """
    return Device(device_type).type in _USUAL_TYPES


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Say whether this thread is inside `autocast` for a kind of device.

    >>> rushlight.is_autocast_enabled("cpu")
    False
    """
    return _choices.is_on[_kind_of(device_type)]


def get_autocast_dtype(device_type: str) -> DType:
    """Return the type that `autocast` has, or would have, on a kind of device.

    >>> rushlight.get_autocast_dtype("cpu")
    torch.bfloat16
    """
    return _choices.types[_kind_of(device_type)]


def get_autocast_gpu_dtype() -> DType:
    """Return `get_autocast_dtype("cuda")`.

    >>> rushlight.get_autocast_gpu_dtype()
    torch.float16
    """
    return get_autocast_dtype("cuda")


def set_autocast_enabled(device_type: str, enabled: bool) -> None:
    """Turn `autocast` on or off for this thread, with no block.

    >>> rushlight.set_autocast_enabled("cpu", False)
    """
    _choices.change(_kind_of(device_type), bool(enabled), get_autocast_dtype(device_type))


def set_autocast_dtype(device_type: str, dtype: DType) -> None:
    """Choose this thread's type for `autocast`, with no block.

    >>> rushlight.set_autocast_dtype("cpu", rushlight.bfloat16)
    """
    _choices.change(_kind_of(device_type), is_autocast_enabled(device_type), _checked(dtype))
