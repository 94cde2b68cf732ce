"""Gradient descent: with momentum, with averaging, and by signs."""

from __future__ import annotations

from typing import Any

from ..._tensor import Tensor
from .base import Group, Number, ParamsT
from .stepping import Terms, _Stepped, decay_terms, is_used, settings_in


class SGD(_Stepped):
    """Steps against the gradient, or against its running sum with `momentum`.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> optimizer = rushlight.optim.SGD([x], lr=0.25, momentum=0.9)
    >>> x.square().backward()
    >>> optimizer.step()
    >>> x
    tensor(1.5000, requires_grad=True)
    """

    _counters_ = ()
    _numbers_ = ("lr", "weight_decay", "momentum", "dampening")

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: Number = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError(
                f"momentum is {momentum} and dampening {dampening}, but nesterov needs some "
                "momentum and no dampening"
            )
        super().__init__(params, settings_in(locals()))

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        return ("momentum_buffer",) if is_used(group["momentum"]) else ()

    @staticmethod
    def _terms_(group: Group, step: float) -> dict[str, Any]:
        return decay_terms(group, False) | {
            "rate": -group["lr"],
            "momentum": group["momentum"],
            "intake": 1 if step == 1 else 1 - group["dampening"],
            "is_nesterov": bool(group["nesterov"]),
        }

    @staticmethod
    def _rule_(k: Terms, param: Tensor, grad: Tensor, total: Tensor | None = None) -> list[Tensor]:
        if total is None:
            return [param.addcmul(grad, k.rate)]
        total = (total * k.momentum).addcmul(grad, k.intake)
        direction = grad.addcmul(total, k.momentum) if k.is_nesterov else total
        return [param.addcmul(direction, k.rate), total]

    @classmethod
    def _sparse_update_(
        cls, group: Group, param: Tensor, grad: Tensor, states: Any, is_recorded: bool
    ) -> None:
        """Momentum goes on moving slices that this gradient lacks, so its sum is sparse too."""
        grad, momentum = -grad if group["maximize"] else grad, group["momentum"]
        if is_used(group["weight_decay"]):
            grad = param * group["weight_decay"] + grad
        if is_used(momentum):
            old = states[param].get("momentum_buffer")
            total = (
                grad.clone() if old is None else old * momentum + grad * (1 - group["dampening"])
            )
            total = states[param]["momentum_buffer"] = (
                total.coalesce() if total.is_sparse else total
            )
            grad = grad + total * momentum if group["nesterov"] else total
        param.sub_(grad * group["lr"])


class ASGD(_Stepped):
    """Gradient descent at a falling rate. From step `t0`, its state `ax` averages the parameter.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> optimizer = rushlight.optim.ASGD([x], lr=0.25, lambd=0)
    >>> optimizer.step(lambda: x.square().backward())
    >>> optimizer.state[x]["ax"]
    tensor(1.5000)
    """

    _counters_ = ("step", "eta", "mu")

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, settings_in(locals()))

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        return ("ax",)

    @staticmethod
    def _initial_(name: str, group: Group) -> Any:
        return {"eta": group["lr"], "mu": 1.0}.get(name, 0.0)

    @staticmethod
    def _terms_(group: Group, step: float, eta: float, mu: float) -> dict[str, Any]:
        lr, lambd = group["lr"], group["lambd"]
        return decay_terms(group, False) | {
            "rate": eta,
            "kept": 1 - lambd * eta,
            "mix": mu,
            "eta": lr / (1 + lambd * lr * step) ** group["alpha"],
            "mu": 1 / max(1, step - group["t0"]),
        }

    @staticmethod
    def _rule_(k: Terms, param: Tensor, grad: Tensor, average: Tensor) -> list[Tensor]:
        param = param * k.kept - grad * k.rate
        return [param, average.lerp(param, k.mix)]


class Rprop(_Stepped):
    """Gives each element a step size, which grows while its gradient keeps its sign.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> rushlight.optim.Rprop([x], lr=0.25).step(lambda: x.square().backward())
    >>> x
    tensor(2.7500, requires_grad=True)
    """

    _numbers_ = ()

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"etas is {etas}, but it needs one from 0 to 1 and then one above 1")
        super().__init__(params, settings_in(locals()))

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        return "prev", "step_size"

    @staticmethod
    def _initial_(name: str, group: Group) -> Any:
        return group["lr"] if name == "step_size" else 0.0

    @staticmethod
    def _terms_(group: Group, step: float) -> dict[str, Any]:
        numbers = *group["etas"], *group["step_sizes"]
        return dict(zip(("slower", "faster", "least", "most"), numbers, strict=True))

    @staticmethod
    def _rule_(k: Terms, param: Tensor, grad: Tensor, last: Tensor, size: Tensor) -> list[Tensor]:
        agreement = grad * last
        has_turned = agreement < 0
        factor = k.slower.where(has_turned, k.faster.where(agreement > 0, 1))
        size, grad = (size * factor).clamp(k.least, k.most), grad.masked_fill(has_turned, 0)
        return [param - grad.sign() * size, grad, size]
