"""Compares a function's derivatives with finite differences.

A complex tensor counts as twice as many real numbers, so every Jacobian here is a real matrix.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from .._autograd import engine
from .._autograd.backward import grad
from .._autograd.forward import DualLevel
from .._autograd.modes import enable_grad, no_grad
from .._batching.levels import Level
from .._core.dtypes import Array, complex128, float64
from .._history.nodes import Leaf
from .._history.recorder import is_inexact
from .._lazy.state import warn
from .._ops.creation.data import tensor as tensor_of
from .._ops.creation.fills import zeros_like
from .._ops.shaping import stack
from .._prims import Tensor, array_of
from .arguments import Function


class GradcheckError(RuntimeError):
    """A derivative is not what finite differences give, or is not the same each time.

    >>> x = rushlight.ones(2, dtype=rushlight.float64, requires_grad=True)
    >>> try:
    ...     rushlight.autograd.gradcheck(lambda x: x * x.detach(), x)
    ... except RuntimeError as error:
    ...     print(type(error).__name__)
    GradcheckError
    """


def _size(tensor: Tensor) -> int:
    return tensor.numel() * (1 + tensor.is_complex())


def _reals(tensor: Tensor | None, like: Tensor) -> Array:
    """Return a copy of the numbers in a tensor, or as many zeros as in another."""
    if tensor is None:
        return np.zeros(_size(like))
    wide = tensor.detach().to("cpu", complex128 if like.is_complex() else float64)
    return array_of(wide).flatten().view(np.float64)


def _from_reals(numbers: Array, like: Tensor) -> Tensor:
    elements = numbers.view(np.complex128 if like.is_complex() else np.float64)
    return tensor_of(elements.reshape(like.shape), dtype=like.dtype, device=like.device)


def _as_tuple(things: Any) -> tuple[Any, ...]:
    return tuple(things) if isinstance(things, tuple | list) else (things,)


def _is_inexact(thing: Any) -> bool:
    return isinstance(thing, Tensor) and is_inexact(thing.dtype)


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except GradcheckError:
        raise
    except (RuntimeError, TypeError, AttributeError) as error:
        raise GradcheckError(f"While computing {what}, got: {error}") from error


class _Check:
    """Each Jacobian is seen through some directions: all the unit vectors, or if fast one other."""

    def __init__(
        self, func: Function, inputs: Any, eps: float, atol: float, rtol: float, is_fast: bool
    ) -> None:
        self._func, self._args, self._is_fast = func, _as_tuple(inputs), is_fast
        self._eps, self._atol, self._rtol = eps, atol, rtol
        self._inputs = {
            n: x for n, x in enumerate(self._args) if _is_inexact(x) and x.requires_grad
        }
        self._check_inputs()
        self._outputs = self._run(self._args)
        self._tracked = {n: x for n, x in self._outputs.items() if x.requires_grad}
        self._random = np.random.default_rng(0)
        self._across = {n: self._directions(x) for n, x in self._inputs.items()}
        self._down = {n: self._directions(x) for n, x in self._outputs.items()}
        self._numerical = {n: self._differences(n) for n in self._inputs}

    def _check_inputs(self) -> None:
        if not self._inputs:
            raise ValueError(
                "gradcheck expects at least one input tensor to require gradient, but none of the "
                "them have requires_grad=True."
            )
        for number, tensor in self._inputs.items():
            if tensor.dtype not in (float64, complex128):
                warn(
                    f"Input #{number} requires gradient and is not a double precision floating "
                    "point or complex. This check will likely fail."
                )
            if any(
                n > 1 and not step for n, step in zip(tensor.shape, tensor.stride(), strict=True)
            ):
                raise RuntimeError(
                    f"The {number}th input has a dimension with stride 0, so its elements cannot "
                    "be changed one by one. Call contiguous() on it first."
                )

    def _run(self, args: Sequence[Any]) -> dict[int, Tensor]:
        return {n: x for n, x in enumerate(_as_tuple(self._func(*args))) if _is_inexact(x)}

    def _directions(self, tensor: Tensor) -> Array:
        if not self._is_fast:
            return np.eye(_size(tensor))
        numbers = self._random.random((min(_size(tensor), 1), _size(tensor)))
        return numbers / (np.linalg.norm(numbers) or 1)

    def _matrices(self, columns: list[dict[int, Array]]) -> dict[int, Array]:
        """Return a matrix for each output, given all their derivatives in each direction."""
        return {
            n: self._seen(self._down[n], [each[n] for each in columns]).T for n in self._outputs
        }

    def _seen(self, directions: Array, rows: list[Array]) -> Array:
        matrix = np.reshape(rows, (len(rows), directions.shape[1]))
        return matrix @ directions.T if self._is_fast else matrix

    def _differences(self, place: int) -> dict[int, Array]:
        """The input itself is changed, since the function may reach it by other ways."""
        data, columns = self._inputs[place].data, []
        original = data.clone()

        def at(step: Array) -> dict[int, Array]:
            data.copy_(original + _from_reals(step, data))
            return {n: _reals(x, x) for n, x in self._run(self._args).items()}

        try:
            for direction in self._across[place]:
                after, before = at(direction * self._eps), at(direction * -self._eps)
                with np.errstate(invalid="ignore"):
                    columns.append({n: (after[n] - before[n]) / (2 * self._eps) for n in after})
        finally:
            data.copy_(original)
        return self._matrices(columns)

    def _compare(self, found: Array, place: int, output: int, how: str) -> None:
        wanted, atol = self._numerical[place][output], self._atol
        if self._is_fast:  # The errors of all the elements add up.
            atol *= self._across[place].sum() * self._down[output].sum()
        if not np.allclose(found, wanted, self._rtol, atol):
            raise GradcheckError(
                f"Jacobian {how}mismatch for output {output} with respect to input {place},\n"
                f"numerical:{wanted.T}\nanalytical:{found.T}\n"
            )

    def _pull(self, output: Tensor, cotangent: Tensor, **options: Any) -> tuple[Any, ...]:
        inputs = [*self._inputs.values()]
        return grad(output, inputs, cotangent, retain_graph=True, allow_unused=True, **options)  # type: ignore[no-any-return]

    def _rows(self, number: int, checks_dtypes: bool) -> dict[int, Array]:
        """Return an output's matrix for each input, by reverse mode."""
        output = self._outputs[number]
        rows: dict[int, list[Array]] = {place: [] for place in self._inputs}
        for direction in self._down[number]:
            grads = self._pull(output, _from_reals(direction, output))
            for (place, input), found in zip(self._inputs.items(), grads, strict=True):
                if checks_dtypes and found is not None and found.dtype is not input.dtype:
                    raise GradcheckError(f"Gradient has dtype mismatch for input {place}")
                rows[place].append(_reals(found, input))
        return {place: self._seen(self._across[place], own) for place, own in rows.items()}

    def backward(self, nondet_tol: float, checks_dtypes: bool) -> None:
        if not self._tracked:
            matrices = [each for own in self._numerical.values() for each in own.values()]
            if any(each.any() for each in matrices):
                raise GradcheckError("Numerical gradient for function expected to be zero")
        for number, output in self._tracked.items():
            first, second = self._rows(number, checks_dtypes), self._rows(number, False)
            for place in self._inputs:
                if not np.allclose(first[place], second[place], 0, nondet_tol, equal_nan=True):
                    raise GradcheckError(
                        "Backward is not reentrant: it gave other values when it was run again. "
                        f"The tolerance for nondeterminism was {nondet_tol}."
                    )
                self._compare(first[place], place, number, "")
            if any(x is not None and x.any() for x in self._pull(output, zeros_like(output))):
                raise GradcheckError("backward not multiplied by grad_output")

    def _push(self, tangents: dict[int, Tensor]) -> dict[int, Tensor | None]:
        with DualLevel() as level:
            args = list(self._args)
            for place, input in self._inputs.items():
                args[place] = input.detach().requires_grad_()
                if place in tangents:
                    args[place] = level.dual(args[place], tangents[place])
            return {n: level.tangent_of(x) for n, x in self._run(args).items()}

    def forward(self, omits_others: bool) -> None:
        """The inputs that are not being varied have zeros for tangents, or none."""
        others = {} if omits_others else {n: zeros_like(x) for n, x in self._inputs.items()}
        for place, input in self._inputs.items():
            pushed = [
                self._push(others | {place: _from_reals(direction, input)})
                for direction in self._across[place]
            ]
            columns = [{n: _reals(x, self._outputs[n]) for n, x in own.items()} for own in pushed]
            for number, found in self._matrices(columns).items():
                self._compare(found, place, number, "computed with forward mode ")

    def undefined_gradients(self) -> None:
        """A node that is given no gradient at all must give none, or zeros."""
        for node in {output._node for output in self._tracked.values()}:
            if type(node) is Leaf:
                continue
            needs = tuple([edge is not None and edge.requires_grad for edge in node.edges])
            with no_grad(), _explaining("gradients from undefined output grads"):
                grads = engine.pull(node, [None] * len(node.specs), needs)
            if any(each is not None and each.any() for each in grads):
                raise GradcheckError(
                    "Expected all input grads to be undefined or zero when all output grads are "
                    "undefined or zero."
                )

    def _compare_batch(self, what: str, like: Tensor, run: Callable[[Tensor], Any]) -> None:
        samples = [_from_reals(self._random.standard_normal(_size(like)), like) for _ in range(2)]
        wanted = zip(*map(run, samples), strict=True)
        with _explaining(what), Level(len(samples), "same") as level:
            results = run(level.enter(stack(samples)))
            found = [None if each is None else level.leave(each) for each in results]
        for batch, singles in zip(found, wanted, strict=True):
            if singles[0] is not None:
                whole = stack(singles)
                if not np.allclose(_reals(batch, whole), _reals(whole, whole), equal_nan=True):
                    raise GradcheckError(f"The {what} are not those of each sample in turn")

    def batched_backward(self) -> None:
        for output in self._tracked.values():
            self._compare_batch("batched gradients", output, partial(self._pull, output))

    def batched_forward(self) -> None:
        for place, input in self._inputs.items():
            self._compare_batch("batched forward gradients", input, partial(self._push_one, place))

    def _push_one(self, place: int, tangent: Tensor) -> list[Tensor | None]:
        return [*self._push({place: tangent}).values()]


def gradcheck(
    func: Function,
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Check a function's derivatives by those of its inputs that require gradients.

    The inputs should be in double precision. `fast_mode` checks one random product with each
    Jacobian. It takes no sparse tensors, so `masked` changes nothing.

    >>> x = rushlight.rand(3, dtype=rushlight.float64, requires_grad=True)
    >>> rushlight.autograd.gradcheck(rushlight.tanh, x, check_forward_ad=True)
    True
    """
    if not (check_forward_ad or check_backward_ad):
        raise AssertionError(
            "Expected at least one of check_forward_ad or check_backward_ad to be True"
        )
    if check_batched_grad and not check_backward_ad:
        raise AssertionError(
            "Setting check_batched_grad=True requires check_backward_ad to be True"
        )
    if check_batched_forward_grad and not check_forward_ad:
        raise AssertionError(
            "Setting check_batched_forward_grad=True requires check_forward_ad to be True"
        )
    try:
        check = _Check(func, inputs, eps, atol, rtol, fast_mode)
        if check_backward_ad:
            check.backward(nondet_tol, check_grad_dtypes)
        if check_backward_ad and check_undefined_grad:
            check.undefined_gradients()
        if check_forward_ad:
            check.forward(False)
        if check_forward_ad and check_undefined_grad:
            check.forward(True)
        if check_batched_grad:
            check.batched_backward()
        if check_batched_forward_grad:
            check.batched_forward()
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


def gradgradcheck(
    func: Function,
    inputs: Any,
    grad_outputs: Any = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    gen_non_contig_grad_outputs: bool = False,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    fast_mode: bool = False,
    masked: bool = False,
) -> bool:
    """Do `gradcheck` on a function's backward pass from `grad_outputs`, or from random ones.

    >>> x = rushlight.rand(3, dtype=rushlight.float64, requires_grad=True)
    >>> rushlight.autograd.gradgradcheck(rushlight.tanh, x)
    True
    """
    args = _as_tuple(inputs)

    def outputs_of(given: Sequence[Any]) -> list[Tensor]:
        return [x for x in _as_tuple(func(*given)) if _is_inexact(x) and x.requires_grad]

    if grad_outputs is None:
        random, grad_outputs = np.random.default_rng(1), []
        for output in outputs_of(args):
            seed = _from_reals(random.uniform(-1, 1, _size(output)), output)
            seed = stack([seed, seed], -1)[..., 0] if gen_non_contig_grad_outputs else seed
            grad_outputs.append(seed.detach().requires_grad_())
    places = [n for n, x in enumerate(args) if _is_inexact(x) and x.requires_grad]

    def gradients(*given: Any) -> tuple[Tensor, ...]:
        with enable_grad():
            outputs, seeds = outputs_of(given[: len(args)]), given[len(args) :]
        found = grad(outputs, [given[n] for n in places], seeds, None, True, allow_unused=True)
        return tuple([each for each in found if each is not None])

    return gradcheck(
        gradients,
        args + _as_tuple(grad_outputs),
        eps=eps,
        atol=atol,
        rtol=rtol,
        raise_exception=raise_exception,
        nondet_tol=nondet_tol,
        check_undefined_grad=check_undefined_grad,
        check_grad_dtypes=check_grad_dtypes,
        check_batched_grad=check_batched_grad,
        check_forward_ad=check_fwd_over_rev,
        check_backward_ad=check_rev_over_rev,
        fast_mode=fast_mode,
    )
