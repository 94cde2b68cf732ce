"""The optimisers that treat a parameter as a matrix, and so take several passes over it."""

from __future__ import annotations

import math
from typing import Any

from ..._core import dtypes
from ..._ops.checks import check_choice
from ..._ops.traits import finfo
from ..._tensor import Tensor
from .base import Group, Number, ParamsT
from .stepping import Terms, _Stepped, check_setting, decay_terms, settings_in, shrunk

_MOST_ITERATIONS = 99


def _check_real(name: str, param: Tensor) -> None:
    if param.is_complex():
        raise RuntimeError(f"{name} does not support complex parameters")


def _root_mean_square(tensor: Tensor) -> Tensor:
    return tensor.square().mean().sqrt()


class Adafactor(_Stepped):
    """Keeps a matrix's average squared gradient as just the means of its rows and of its columns.

    A step is at most `lr` of the parameter's own size.

    >>> weight = rushlight.ones(2, 3, requires_grad=True)
    >>> optimizer = rushlight.optim.Adafactor([weight])
    >>> optimizer.step(lambda: weight.sum().backward())
    >>> optimizer.state[weight]["col_var"]
    tensor([[1., 1., 1.]])
    """

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        check_setting("beta2_decay", beta2_decay, -math.inf, 0)
        check_setting("eps[0]", eps[0] or 0)
        check_setting("eps[1]", eps[1])
        check_setting("d", d, 1)
        super().__init__(params, settings_in(locals()))

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        _check_real("Adafactor", param)
        return ("row_var", "col_var") if param.ndim > 1 else ("variance",)

    @classmethod
    def _new_buffer_(cls, name: str, group: Group, param: Tensor) -> Tensor:
        shape = list(param.shape)
        if name != "variance":
            shape[-1 if name == "row_var" else -2] = 1
        return param.new_zeros(shape)

    @staticmethod
    def _terms_(group: Group, step: float) -> dict[str, Any]:
        return decay_terms(group, True) | {
            "mix": step ** group["beta2_decay"],
            "rate": min(group["lr"], step**-0.5),
            "least": group["eps"][0],
            "least_size": group["eps"][1],
            "clip": group["d"],
        }

    @staticmethod
    def _rule_(k: Terms, param: Tensor, grad: Tensor, *averages: Tensor) -> list[Tensor]:
        least, square = finfo(k.dtype).eps if k.least is None else k.least, grad * grad
        if len(averages) == 1:
            news = [variance := averages[0].lerp(square, k.mix)]
        else:
            rows = averages[0].lerp(square.mean(-1, True), k.mix)
            columns = averages[1].lerp(square.mean(-2, True), k.mix)
            news, variance = [rows, columns], rows * columns / rows.mean(-2, True).clamp(least)
        change = grad / variance.sqrt().clamp(least)
        size = _root_mean_square(param).maximum(k.least_size)
        rate = size * k.rate / (_root_mean_square(change) / k.clip).clamp(1)
        return [shrunk(k, param) - change * rate, *news]


def _orthogonalized(k: Terms, matrix: Tensor) -> Tensor:
    """Push every singular value towards 1 by an odd quintic. That is rough, so bfloat16 does."""
    is_tall = matrix.size(0) > matrix.size(1)
    wide = (matrix.T if is_tall else matrix).to(dtypes.bfloat16)
    wide = wide / wide.norm().clamp(k.eps.to(dtypes.bfloat16))
    (a, b, c), count = k.iteration
    for _ in range(count):
        gram = wide @ wide.T
        wide = wide.addmm(gram.addmm(gram, gram, beta=b, alpha=c), wide, beta=a)
    return (wide.T if is_tall else wide).to(matrix.dtype)


class Muon(_Stepped):
    """Steps along the nearest orthogonal matrix to the momentum. It takes only 2-d parameters.

    >>> weight = rushlight.zeros(2, 2, requires_grad=True)
    >>> rushlight.optim.Muon([weight], lr=1).step(lambda: (-weight.trace()).backward())
    >>> weight > 0
    tensor([[ True, False],
            [False,  True]])
    """

    _counters_ = ()

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        check_choice("adjust_lr_fn", adjust_lr_fn, (None, "original", "match_rms_adamw"))
        super().__init__(params, settings_in(locals()))
        for group in self.param_groups:
            for param in group["params"]:
                self._check_matrix_(param)

    @staticmethod
    def _check_matrix_(param: Tensor) -> None:
        if param.ndim != 2:
            raise ValueError(
                f"Muon only supports 2D parameters, but one has shape {list(param.shape)}"
            )

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        _check_real("Muon", param)
        Muon._check_matrix_(param)
        return ("momentum_buffer",)

    @staticmethod
    def _terms_(group: Group, step: float) -> dict[str, Any]:
        check_setting("ns_steps", group["ns_steps"], 0, _MOST_ITERATIONS)
        return decay_terms(group, True) | {
            "lr": group["lr"],
            "momentum": group["momentum"] if group["nesterov"] else None,
            "mix": 1 - group["momentum"],
            "eps": group["eps"],
            "iteration": (tuple(group["ns_coefficients"]), group["ns_steps"]),
            "is_like_adamw": group["adjust_lr_fn"] == "match_rms_adamw",
        }

    @staticmethod
    def _rule_(k: Terms, param: Tensor, grad: Tensor, mean: Tensor) -> list[Tensor]:
        mean, (rows, columns) = mean.lerp(grad, k.mix), param.shape
        change = _orthogonalized(k, mean if k.momentum is None else grad.lerp(mean, k.momentum))
        gain = 0.04 * max(rows, columns) if k.is_like_adamw else max(1, rows / max(columns, 1))
        return [shrunk(k, param) - change * (k.lr * math.sqrt(gain)), mean]
