"""The optimisers' steps as functions of lists, for programs that keep the state themselves.

Each takes the parameters, their gradients, and a list for each part of the state. The switches that
only choose among PyTorch's implementations are accepted, and change nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._autograd.modes import is_grad_enabled, no_grad
from ..._tensor import Tensor
from .adam import Adam, Adamax, NAdam, RAdam
from .adaptive import Adadelta, Adagrad, RMSprop
from .descent import ASGD, SGD, Rprop
from .stepping import _Stepped

_PAIRS = {
    "betas": ("beta1", "beta2"),
    "etas": ("etaminus", "etaplus"),
    "step_sizes": ("step_size_min", "step_size_max"),
}
# What each list holds for one parameter.
_MEMBERS = {
    "acc_deltas": "acc_delta",
    "axs": "ax",
    "etas": "eta",
    "exp_avg_sqs": "exp_avg_sq",
    "exp_avgs": "exp_avg",
    "exp_infs": "exp_inf",
    "grad_avgs": "grad_avg",
    "max_exp_avg_sqs": "max_exp_avg_sq",
    "momentum_buffer_list": "momentum_buffer",
    "mu_products": "mu_product",
    "mus": "mu",
    "prevs": "prev",
    "square_avgs": "square_avg",
    "state_steps": "step",
    "state_sums": "sum",
    "step_sizes": "step_size",
}


def _step(kind: type[_Stepped], grads: Sequence[Tensor], given: dict[str, Any]) -> None:
    if (found_inf := given.get("found_inf")) is not None and found_inf:
        return
    if (scale := given.get("grad_scale")) is not None:
        with no_grad():
            grads = [grad.div_(scale.to(grad.device)) for grad in grads]
    lists = {_MEMBERS[name]: given[name] for name in given.keys() & _MEMBERS if given[name]}
    group = given | {name: (given[a], given[b]) for name, (a, b) in _PAIRS.items() if a in given}
    params = given["params"]
    states = {param: {name: lists[name][n] for name in lists} for n, param in enumerate(params)}
    pairs = list(zip(params, grads, strict=True))
    numbers = [each for each in given.values() if isinstance(each, Tensor)]
    is_recorded = is_grad_enabled() and any(t.requires_grad for t in [*params, *grads, *numbers])
    kind._update_(group, pairs, states, is_recorded)
    for name, members in lists.items():  # A buffer that was None has been made.
        for number, param in enumerate(params):
            if members[number] is None:
                members[number] = states[param][name]


def _functional(
    name: str, kind: type[_Stepped], positional: str, **fixed: Any
) -> Callable[..., None]:
    """Make a function that takes arguments of these names by position, and the settings by name."""
    names = ["params", *positional.split()]

    def function(*args: Any, **kwargs: Any) -> None:
        given = dict(zip(names[: len(args)], args, strict=True)) | kwargs | fixed
        try:
            _step(kind, given[names[1]], given)
        except KeyError as error:
            raise TypeError(f"{name}: the argument {error} is missing") from None

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"""Take one step of `{kind.__name__}`.

    The arguments by position are {", ".join(names)}.

    >>> from rushlight.optim.sgd import sgd
    >>> x, settings = rushlight.ones(1), dict(momentum=0, dampening=0, nesterov=False)
    >>> sgd([x], [rushlight.ones(1)], [None], lr=0.25, weight_decay=0, maximize=False, **settings)
    >>> x
    tensor([0.7500])
    """
    return function


_ADAM = """grads exp_avgs exp_avg_sqs max_exp_avg_sqs state_steps foreach capturable differentiable
    fused grad_scale found_inf has_complex decoupled_weight_decay"""

sgd = _functional(
    "sgd", SGD, "d_p_list momentum_buffer_list has_sparse_grad foreach fused grad_scale found_inf"
)
adam = _functional("adam", Adam, _ADAM)
adamw = _functional("adamw", Adam, _ADAM, decoupled_weight_decay=True)
adamax = _functional(
    "adamax",
    Adamax,
    "grads exp_avgs exp_infs state_steps foreach maximize differentiable capturable has_complex",
)
nadam = _functional(
    "nadam",
    NAdam,
    """grads exp_avgs exp_avg_sqs mu_products state_steps decoupled_weight_decay foreach capturable
    differentiable has_complex maximize""",
)
radam = _functional(
    "radam",
    RAdam,
    """grads exp_avgs exp_avg_sqs state_steps decoupled_weight_decay foreach differentiable
    capturable has_complex maximize""",
)
adagrad = _functional(
    "adagrad",
    Adagrad,
    """grads state_sums state_steps fused grad_scale found_inf has_sparse_grad foreach
    differentiable has_complex""",
)
adadelta = _functional(
    "adadelta",
    Adadelta,
    "grads square_avgs acc_deltas state_steps capturable foreach differentiable has_complex",
)
rmsprop = _functional(
    "rmsprop",
    RMSprop,
    """grads square_avgs grad_avgs momentum_buffer_list state_steps foreach maximize differentiable
    capturable has_complex""",
)
rprop = _functional(
    "rprop",
    Rprop,
    "grads prevs step_sizes state_steps foreach capturable maximize differentiable has_complex",
)
asgd = _functional(
    "asgd",
    ASGD,
    "grads axs mus etas state_steps foreach maximize differentiable capturable has_complex",
)
