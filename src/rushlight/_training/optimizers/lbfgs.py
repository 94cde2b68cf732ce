"""The limited-memory BFGS method, which treats all its parameters as one real vector."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._autograd.modes import enable_grad, no_grad
from ..._dispatch import op
from ..._ops.checks import check_choice
from ..._ops.shaping import cat
from ..._tensor import Tensor
from .base import Closure, Number, Optimizer, ParamsT
from .line_search import Point, strong_wolfe
from .stepping import State, as_real, check_setting, settings_in

_LEAST_CURVATURE = 1e-10


@op
def _unwind(vector: Tensor, move: Tensor, change: Tensor, ro: Tensor) -> tuple[Tensor, Tensor]:
    weight = move.dot(vector) * ro
    return vector - change * weight, weight


@op
def _rewind(vector: Tensor, move: Tensor, change: Tensor, ro: Tensor, weight: Tensor) -> Tensor:
    return vector + move * (weight - change.dot(vector) * ro)


def _direction(state: State, grad: Tensor, most: int) -> Tensor:
    """Multiply minus the gradient by the inverse Hessian that the remembered moves suggest."""
    history = list(zip(state["old_stps"], state["old_dirs"], state["ro"], strict=True))
    vector, weights = -grad, state.setdefault("al", [None] * most)
    for number in reversed(range(len(history))):
        vector, weights[number] = _unwind(vector, *history[number])
    vector = vector * state["H_diag"]
    for memory, weight in zip(history, weights, strict=False):
        vector = _rewind(vector, *memory, weight)
    return vector


def _remember(state: State, grad: Tensor, most: int) -> None:
    """Note the latest move and how it changed the gradient, if the loss curves up along it."""
    change, move = grad - state["prev_flat_grad"], state["d"] * state["t"]
    if (curvature := change.dot(move)) > _LEAST_CURVATURE:
        for name, latest in ("old_dirs", change), ("old_stps", move), ("ro", 1 / curvature):
            state[name].append(latest)
            del state[name][: max(len(state[name]) - most, 0)]
        state["H_diag"] = curvature / change.dot(change)


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max())


class LBFGS(Optimizer):
    """A quasi-Newton method. Each step takes up to `max_iter` moves, so it needs a closure.

    It has one group. `line_search_fn` may be "strong_wolfe"; without that, every move is `lr` long.

    >>> x = rushlight.zeros(2, requires_grad=True)
    >>> optimizer = rushlight.optim.LBFGS([x], line_search_fn="strong_wolfe")
    >>> def closure():
    ...     optimizer.zero_grad()
    ...     loss = (x - rushlight.tensor([3.0, 4.0])).square().sum()
    ...     loss.backward()
    ...     return loss
    >>> optimizer.step(closure).item()
    25.0
    >>> x.detach().round(decimals=3)
    tensor([3., 4.])
    """

    def __init__(
        self,
        params: ParamsT,
        lr: Number = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        check_setting("lr", lr)
        max_eval = max_iter * 5 // 4 if max_eval is None else max_eval
        super().__init__(params, settings_in(locals()))
        if (count := len(self.param_groups)) != 1:
            raise ValueError(f"LBFGS takes one group of parameters, but got {count}")

    @property
    def _params(self) -> list[Tensor]:
        return self.param_groups[0]["params"]  # type: ignore[no-any-return]

    def _gather_flat_grad(self) -> Tensor:
        grads = [p.new_zeros(p.shape) if p.grad is None else p.grad for p in self._params]
        return cat([as_real(grad).reshape(-1) for grad in grads])

    def _add_grad(self, step_size: Number, update: Tensor) -> None:
        targets = [as_real(param) for param in self._params]
        pieces = (update * step_size).split([each.numel() for each in targets])
        for target, piece in zip(targets, pieces, strict=True):
            target.add_(piece.view(target.shape))

    def _searched_(
        self, loss_here: Callable[[], float], start: Point, direction: Tensor, *limits: Any
    ) -> tuple[Point, int]:
        """Do `strong_wolfe`, and leave the parameters where they were."""
        origins = [param.clone() for param in self._params]

        def probe(step: float) -> Point:
            self._add_grad(step, direction)
            loss, grad = loss_here(), self._gather_flat_grad()
            for param, origin in zip(self._params, origins, strict=True):
                param.copy_(origin)
            return Point(step, loss, float(grad.dot(direction)), grad)

        return strong_wolfe(probe, start, *limits)

    @no_grad()
    def step(self, closure: Closure) -> Any:  # type: ignore[override]
        """Move until a limit or a tolerance is met, and return the closure's first loss.

        >>> x = rushlight.tensor(3.0, requires_grad=True)
        >>> def closure():
        ...     x.grad = 2 * x.detach()
        ...     return x.square()
        >>> _ = rushlight.optim.LBFGS([x]).step(closure)
        >>> x
        tensor(0., requires_grad=True)
        """
        (group,), closure = self.param_groups, enable_grad()(closure)
        check_choice(
            "line_search_fn", group["line_search_fn"], (None, "strong_wolfe"), RuntimeError
        )
        state, least_change = self.state[self._params[0]], group["tolerance_change"]
        state.setdefault("func_evals", 0)
        state.setdefault("n_iter", 0)
        first_loss = closure()
        loss, grad, evaluations = float(first_loss), self._gather_flat_grad(), 1
        for moves in range(1, group["max_iter"] + 1):
            if _largest(grad) <= group["tolerance_grad"]:
                break
            direction, step = self._plan_move_(state, grad, loss)
            if (slope := float(grad.dot(direction))) > -least_change:
                break
            if group["line_search_fn"] is None:
                self._add_grad(step, direction)
                if moves < group["max_iter"]:
                    loss, grad = float(closure()), self._gather_flat_grad()
                    evaluations += 1
            else:
                start = Point(0.0, loss, slope, grad)
                limits = step, 1e-9 / _largest(direction), group["max_eval"] - evaluations
                end, probes = self._searched_(lambda: float(closure()), start, direction, *limits)
                step, loss, _, grad = end
                state["t"], evaluations = step, evaluations + probes
                self._add_grad(step, direction)
            change = min(_largest(direction) * step, abs(loss - state["prev_loss"]))
            if evaluations >= group["max_eval"] or change < least_change:
                break
        state["func_evals"] += evaluations
        return first_loss

    def _plan_move_(self, state: State, grad: Tensor, loss: float) -> tuple[Tensor, float]:
        """Return a direction and a step along it, and note them."""
        (group,), step = self.param_groups, float(self.param_groups[0]["lr"])
        state["n_iter"] += 1
        if state["n_iter"] == 1:  # Nothing is known of the scale yet.
            state.update(d=-grad, old_dirs=[], old_stps=[], ro=[], H_diag=1)
            step /= max(1.0, float(grad.abs().sum()))
        else:
            _remember(state, grad, group["history_size"])
            state["d"] = _direction(state, grad, group["history_size"])
        state.update(t=step, prev_flat_grad=grad, prev_loss=loss)
        return state["d"], step
