"""The optimisers that scale each element's step by the sizes of its past gradients."""

from __future__ import annotations

from typing import Any

from ..._autograd.modes import no_grad
from ..._tensor import Tensor
from .base import Group, Number, ParamsT
from .stepping import Terms, _Stepped, check_setting, decay_terms, is_used, settings_in


class Adagrad(_Stepped):
    """Divides the gradient by the root of the sum of its squares so far.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> rushlight.optim.Adagrad([x], lr=0.25).step(lambda: x.square().backward())
    >>> x
    tensor(2.7500, requires_grad=True)
    """

    _steps_by_slices_ = True

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        check_setting("lr_decay", lr_decay)
        check_setting("initial_accumulator_value", initial_accumulator_value)
        super().__init__(params, settings_in(locals()))
        with no_grad():
            for group in self.param_groups:
                for param in group["params"]:
                    self._start_(self.state[param], group, param)

    def share_memory(self) -> None:
        """Move the sums to memory that child processes share.

        >>> x = rushlight.ones(2)
        >>> optimizer = rushlight.optim.Adagrad([x])
        >>> optimizer.share_memory()
        >>> optimizer.state[x]["sum"].is_shared()
        True
        """
        for state in self.state.values():
            state["sum"].share_memory_()

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        return ("sum",)

    @staticmethod
    def _initial_(name: str, group: Group) -> Any:
        return group["initial_accumulator_value"] if name == "sum" else 0.0

    @staticmethod
    def _terms_(group: Group, step: float) -> dict[str, Any]:
        rate = group["lr"] / (1 + (step - 1) * group["lr_decay"])
        return decay_terms(group, False) | {"rate": rate, "eps": group["eps"]}

    @staticmethod
    def _rule_(k: Terms, param: Tensor, grad: Tensor, total: Tensor) -> list[Tensor]:
        total = total.addcmul(grad, grad)
        return [param.addcdiv(grad * -k.rate, total.sqrt() + k.eps), total]


def _averaging_terms(group: Group, kept: Any) -> dict[str, Any]:
    numbers = {"lr": group["lr"], "eps": group["eps"], "kept": kept, "mix": 1 - kept}
    return decay_terms(group, False) | numbers


def _mean_square(k: Terms, average: Tensor, latest: Tensor) -> Tensor:
    return average.mul(k.kept).addcmul(latest * k.mix, latest)


class Adadelta(_Stepped):
    """Scales the gradient by the typical size of a past step over that of a past gradient.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> rushlight.optim.Adadelta([x]).step(lambda: x.square().backward())
    >>> x
    tensor(2.9968, requires_grad=True)
    """

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_setting("rho", rho, 0, 1)
        super().__init__(params, settings_in(locals()))

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        return "square_avg", "acc_delta"

    @staticmethod
    def _terms_(group: Group, step: float) -> dict[str, Any]:
        return _averaging_terms(group, group["rho"])

    @staticmethod
    def _rule_(
        k: Terms, param: Tensor, grad: Tensor, square: Tensor, step_square: Tensor
    ) -> list[Tensor]:
        square = _mean_square(k, square, grad)
        change = (step_square + k.eps).sqrt() / (square + k.eps).sqrt() * grad
        step_square = _mean_square(k, step_square, change)
        return [param - change * k.lr, square, step_square]


class RMSprop(_Stepped):
    """Divides the gradient by the root of its average square or, if `centered`, of its variance.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> rushlight.optim.RMSprop([x]).step(lambda: x.square().backward())
    >>> x
    tensor(2.9000, requires_grad=True)
    """

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        check_setting("alpha", alpha)
        super().__init__(params, settings_in(locals()))

    @staticmethod
    def _buffers_(group: Group, param: Tensor) -> tuple[str, ...]:
        momentum = ("momentum_buffer",) if is_used(group["momentum"]) else ()
        return "square_avg", *momentum, *(("grad_avg",) if group["centered"] else ())

    @staticmethod
    def _terms_(group: Group, step: float) -> dict[str, Any]:
        return _averaging_terms(group, group["alpha"]) | {
            "momentum": group["momentum"] if is_used(group["momentum"]) else None,
            "is_centered": bool(group["centered"]),
        }

    @staticmethod
    def _rule_(
        k: Terms, param: Tensor, grad: Tensor, square: Tensor, *optional: Tensor
    ) -> list[Tensor]:
        rest = list(optional)
        spread = square = _mean_square(k, square, grad)
        if k.is_centered:
            rest[-1] = mean = rest[-1].lerp(grad, k.mix)
            spread = square - mean * mean
        change = grad / (spread.sqrt() + k.eps)
        if k.momentum is not None:
            rest[0] = change = rest[0] * k.momentum + change
        return [param - change * k.lr, square, *rest]
