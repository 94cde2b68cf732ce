"""Adam and its kin, which keep running averages of the gradient and of its size."""

from __future__ import annotations

from typing import Any

from ..._tensor import Tensor
from .base import Group, Number, ParamsT
from .stepping import Terms, _Stepped, check_setting, decay_terms, settings_in, shrunk

Betas = tuple[Number, Number]


class _Moments(_Stepped):
    _numbers_: tuple[str, ...] = ("lr", "betas", "weight_decay")

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        first, second = defaults["betas"]
        if isinstance(first, Tensor) != isinstance(second, Tensor):
            raise ValueError("betas must be either both floats or both Tensors")
        for number, beta in enumerate((first, second)):
            check_setting(f"betas[{number}]", beta, 0, 1)
            if beta == 1:
                raise ValueError(f"betas[{number}] is {beta}, but it must be less than 1")
        super().__init__(params, defaults)

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        return "exp_avg", "exp_avg_sq"


def _moment_terms(group: Group, step: float) -> dict[str, Any]:
    """`rate` and `unbias` make up for the averages' starting at zero."""
    beta1, beta2 = group["betas"]
    return decay_terms(group, group.get("decoupled_weight_decay", False)) | {
        "mix1": 1 - beta1,
        "beta2": beta2,
        "mix2": 1 - beta2,
        "eps": group["eps"],
        "rate": group["lr"] / (1 - beta1**step),
        "unbias": (1 - beta2**step) ** -0.5,
    }


def _moments(k: Terms, grad: Tensor, mean: Tensor, square: Tensor) -> tuple[Tensor, Tensor]:
    return mean.lerp(grad, k.mix1), (square * k.beta2).addcmul(grad * k.mix2, grad)


class Adam(_Moments):
    """Steps by the average gradient over the root of its average square.

    With `amsgrad`, it divides by the greatest such root so far.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> optimizer = rushlight.optim.Adam([x], lr=0.25)
    >>> x.square().backward()
    >>> optimizer.step()
    >>> x
    tensor(2.7500, requires_grad=True)
    """

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, settings_in(locals()))

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        return ("exp_avg", "exp_avg_sq", "max_exp_avg_sq")[: 3 if group["amsgrad"] else 2]

    _terms_ = staticmethod(_moment_terms)

    @staticmethod
    def _rule_(
        k: Terms, param: Tensor, grad: Tensor, mean: Tensor, square: Tensor, *greatest: Tensor
    ) -> list[Tensor]:
        mean, square = _moments(k, grad, mean, square)
        squares = [square, *[each.maximum(square) for each in greatest]]
        size = k.eps.addcmul(squares[-1].sqrt(), k.unbias)
        return [shrunk(k, param).addcdiv(mean * -k.rate, size), mean, *squares]


class AdamW(Adam):
    """`Adam` whose weight decay shrinks the parameter, and stays out of the averages.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> rushlight.optim.AdamW([x], lr=0.25, weight_decay=1).step(lambda: x.square().backward())
    >>> x
    tensor(2., requires_grad=True)
    """

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        settings = settings_in(locals())
        super().__init__(params, **settings, decoupled_weight_decay=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True


class Adamax(_Moments):
    """`Adam` that divides by a fading maximum of the gradient's size.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> rushlight.optim.Adamax([x], lr=0.25).step(lambda: x.square().backward())
    >>> x
    tensor(2.7500, requires_grad=True)
    """

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 2e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, settings_in(locals()))

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        return "exp_avg", "exp_inf"

    _terms_ = staticmethod(_moment_terms)

    @staticmethod
    def _rule_(k: Terms, param: Tensor, grad: Tensor, mean: Tensor, size: Tensor) -> list[Tensor]:
        mean, size = mean.lerp(grad, k.mix1), (size * k.beta2).maximum(grad.abs() + k.eps)
        return [param.addcdiv(mean * -k.rate, size), mean, size]


class NAdam(_Moments):
    """`Adam` with Nesterov's momentum, which warms up as `momentum_decay` says.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> rushlight.optim.NAdam([x], lr=0.25).step(lambda: x.square().backward())
    >>> x
    tensor(2.7359, requires_grad=True)
    """

    _counters_ = ("step", "mu_product")

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 2e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_setting("momentum_decay", momentum_decay)
        super().__init__(params, settings_in(locals()))

    @staticmethod
    def _initial_(name: str, group: Group) -> Any:
        return float(name == "mu_product")

    @staticmethod
    def _terms_(group: Group, step: float, product: float) -> dict[str, Any]:
        lr, beta1, decay = group["lr"], group["betas"][0], group["momentum_decay"]
        now, later = (beta1 * (1 - 0.5 * 0.96 ** (t * decay)) for t in (step, step + 1))
        return _moment_terms(group, step) | {
            "rate": lr * later / (1 - product * now * later),
            "direct_rate": lr * (1 - now) / (1 - product * now),
            "mu_product": product * now,
        }

    @staticmethod
    def _rule_(k: Terms, param: Tensor, grad: Tensor, mean: Tensor, square: Tensor) -> list[Tensor]:
        mean, square = _moments(k, grad, mean, square)
        change, size = grad * k.direct_rate + mean * k.rate, square.sqrt() * k.unbias + k.eps
        return [shrunk(k, param) - change / size, mean, square]


class RAdam(_Moments):
    """`Adam` that trusts the average square only as far as the steps so far bear out.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> rushlight.optim.RAdam([x], lr=0.25).step(lambda: x.square().backward())
    >>> x
    tensor(1.5000, requires_grad=True)
    """

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, settings_in(locals()))

    @staticmethod
    def _terms_(group: Group, step: float) -> dict[str, Any]:
        terms, beta2 = _moment_terms(group, step), group["betas"][1]
        longest = 2 / (1 - beta2) - 1  # In effect, how many squares the average comes to hold.
        length = longest - 2 * step * beta2**step / (1 - beta2**step)
        if length > 5:
            trust = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
            terms["rate"] = terms["rate"] * trust**0.5 / terms["unbias"]
        return terms | {"is_adaptive": float(length > 5)}  # A flag would make another kernel.

    @staticmethod
    def _rule_(k: Terms, param: Tensor, grad: Tensor, mean: Tensor, square: Tensor) -> list[Tensor]:
        mean, square = _moments(k, grad, mean, square)
        size = (square.sqrt() + k.eps).where(k.is_adaptive > 0, 1)
        return [shrunk(k, param).addcdiv(mean * -k.rate, size), mean, square]


class SparseAdam(_Moments):
    """`Adam` for sparse gradients. It changes only the slices that they have, and their averages.

    >>> table = rushlight.nn.Embedding.from_pretrained(rushlight.ones(2, 1), False, sparse=True)
    >>> table(rushlight.tensor([1])).sum().backward()
    >>> rushlight.optim.SparseAdam(table.parameters(), lr=0.25).step()
    >>> table.weight.flatten().detach()
    tensor([1.0000, 0.7500])
    """

    _numbers_ = ("lr", "betas")
    _steps_by_slices_ = True

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1e-3,
        betas: Betas = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, settings_in(locals()))
        given = [param for group in self.param_groups for param in group["params"]]
        if any(param.is_sparse or param.is_complex() for param in given):
            raise ValueError("SparseAdam requires dense parameter tensors, which are not complex")

    @classmethod
    def _update_(cls, group: Group, pairs: Any, states: Any, is_recorded: bool) -> None:
        if not all(grad.is_sparse for _, grad in pairs):
            raise RuntimeError("SparseAdam does not support dense gradients; use Adam")
        super()._update_(group, pairs, states, is_recorded)

    @staticmethod
    def _terms_(group: Group, step: float) -> dict[str, Any]:
        return _moment_terms(group | {"weight_decay": 0}, step)

    @staticmethod
    def _rule_(k: Terms, param: Tensor, grad: Tensor, mean: Tensor, square: Tensor) -> list[Tensor]:
        mean, square = _moments(k, grad, mean, square)
        return [param - k.rate * mean / ((square.sqrt() + k.eps) * k.unbias), mean, square]
