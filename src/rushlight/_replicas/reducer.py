"""Averages the ranks' gradients as a backward pass ends.

Gradients are pending until then. So the kernels that finish them write straight into a bucket, and
the ranks can first tell each other which parameters they used.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._autograd.backward import outermost_pass
from .._autograd.modes import no_grad
from .._core import dtypes
from .._distributed.futures import Future
from .._distributed.groups import ProcessGroup
from .._distributed.reductions import ReduceOp, all_reduce, start_all_reduce
from .._ops.creation import tensor as tensor_from
from .._ops.creation import zeros_like
from .._ops.shaping import cat
from .._tensor import Tensor
from .copying import in_buckets

_NAME = "DistributedDataParallel's"
_UNUSED, _SPARSE, _DENSE = range(3)  # The forms of a gradient. The ranks' greatest prevails.


class GradBucket:
    """The gradients of some parameters, end to end, as a hook of `register_comm_hook` gets them.

    >>> bucket = dist.GradBucket(0, rushlight.ones(6), [rushlight.empty(2, 3)], True)
    >>> bucket.buffer().shape
    torch.Size([6])
    """

    def __init__(self, index: int, flat: Tensor, parameters: list[Tensor], is_last: bool) -> None:
        self._index, self._flat, self._parameters, self._is_last = index, flat, parameters, is_last

    def index(self) -> int:
        """Return its place among the buckets of a backward pass.

        >>> dist.GradBucket(0, rushlight.ones(2), [rushlight.empty(2)], True).index()
        0
        """
        return self._index

    def is_last(self) -> bool:
        """Say whether it is the last of them.

        >>> dist.GradBucket(0, rushlight.ones(2), [rushlight.empty(2)], True).is_last()
        True
        """
        return self._is_last

    def buffer(self) -> Tensor:
        """Return the flat tensor.

        >>> dist.GradBucket(0, rushlight.ones(2), [rushlight.empty(2)], True).buffer()
        tensor([1., 1.])
        """
        return self._flat

    def set_buffer(self, buffer: Tensor) -> None:
        """Put another tensor in its place.

        >>> dist.GradBucket(0, rushlight.ones(2), [], True).set_buffer(rushlight.zeros(2))
        """
        self._flat = buffer

    def parameters(self) -> list[Tensor]:
        """Return the parameters.

        >>> dist.GradBucket(0, rushlight.ones(2), [rushlight.zeros(2)], True).parameters()
        [tensor([0., 0.])]
        """
        return list(self._parameters)

    def gradients(self) -> list[Tensor]:
        """Return each parameter's view of the flat tensor.

        >>> dist.GradBucket(0, rushlight.ones(2), [rushlight.empty(1, 2)], True).gradients()
        [tensor([[1., 1.]])]
        """
        pieces = self._flat.split([each.numel() for each in self._parameters])
        return [piece.view(p.shape) for piece, p in zip(pieces, self._parameters, strict=True)]


class Reducer:
    def __init__(self, parameters: list[Tensor], group: ProcessGroup, limits: list[int]) -> None:
        self.group, self.divisor = group, group.size()
        self.hook: Callable[[GradBucket], Future[Any]] | None = None
        self._parameters, self._limits = parameters, limits
        self._used = [False] * len(parameters)  # Since the last reduction.
        self._is_due = False
        for number, parameter in enumerate(parameters):
            noting = partial(_note_gradient, weakref.ref(self), number)
            weakref.finalize(self, parameter.register_post_accumulate_grad_hook(noting).remove)

    def prepare_for_backward(self, outputs: Sequence[Tensor] = ()) -> None:
        """Have the next backward pass that reaches any of the parameters end with `reduce`."""
        self._is_due = True

    def _rebuild_buckets(self) -> bool:
        """Lightning calls this. The buckets are laid out at each reduction."""
        return False

    @no_grad()
    def reduce(self, has_joined: bool = False) -> None:
        """A parameter that no rank used is left alone. A rank that `has_joined` gives zeros."""
        used, self._used, self._is_due = self._used, [False] * len(self._used), False
        if self.group.size() == 1 and self.hook is None:
            return
        pairs = zip(self._parameters, used, strict=True)
        forms = [_form_of(p.grad) if is_used else _UNUSED for p, is_used in pairs]
        by_any = tensor_from(forms, dtype=dtypes.int8, device="cpu")
        start_all_reduce(f"{_NAME} used parameters", [by_any], ReduceOp.MAX, self.group).wait()
        wanted = []
        for parameter, form in zip(self._parameters, by_any.tolist(), strict=True):
            if form == _SPARSE:
                self._average_sparse(parameter, has_joined)
            elif form == _DENSE:
                wanted.append(parameter)
        buckets = in_buckets(reversed(wanted), self._limits)
        in_flight = []
        for index, parameters in enumerate(buckets):
            scale = self.divisor if self.hook is None else 1  # First, so that no sum overflows.
            flat = cat([(_given(p, has_joined) / scale).reshape(-1) for p in parameters])
            bucket = GradBucket(index, flat, parameters, index == len(buckets) - 1)
            in_flight.append((bucket, (self.hook or self._summed)(bucket)))
            if len(in_flight) > 1:  # One travels while the next is filled.
                _unpack(*in_flight.pop(0), has_joined)
        for each in in_flight:
            _unpack(*each, has_joined)

    def _average_sparse(self, parameter: Tensor, has_joined: bool) -> None:
        grad = parameter.grad
        if has_joined or grad is None:
            grad = zeros_like(parameter).to_sparse(1)  # An embedding's has whole rows.
        all_reduce(mean := grad / self.divisor, group=self.group)
        if not has_joined:
            parameter.grad = mean

    def _summed(self, bucket: GradBucket) -> Future[Any]:
        work = start_all_reduce(f"{_NAME} gradients", [bucket.buffer()], ReduceOp.SUM, self.group)
        return work.get_future()


def _note_gradient(owner: Callable[[], Reducer | None], number: int, parameter: Tensor) -> None:
    if (reducer := owner()) is None:
        return
    reducer._used[number] = True
    if reducer._is_due and reducer not in (running := outermost_pass()).notes:
        running.notes[reducer] = True
        running.callbacks.append(reducer.reduce)


def _form_of(grad: Tensor | None) -> int:
    return _UNUSED if grad is None else _SPARSE if grad.is_sparse else _DENSE


def _given(parameter: Tensor, has_joined: bool) -> Tensor:
    """Return what this rank adds to a parameter's gradient."""
    grad = parameter.grad
    return zeros_like(parameter) if has_joined or grad is None else grad.to_dense()


def _unpack(bucket: GradBucket, future: Future[Any], is_unwanted: bool) -> None:
    if not isinstance(future, Future):
        raise TypeError(f"a communication hook must return a Future, not {type(future).__name__}")
    result = future.wait()
    if is_unwanted:
        return
    bucket.set_buffer(result[0] if isinstance(result, list) else result)
    for parameter, mean in zip(bucket.parameters(), bucket.gradients(), strict=True):
        if _form_of(parameter.grad) != _DENSE:
            parameter.grad = zeros_like(parameter)
        parameter.grad.copy_(mean)
