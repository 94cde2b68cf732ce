"""`Variable`, through which libraries also reach the running pass."""

from __future__ import annotations

from typing import Any

from .._lazy.state import current
from .._prims import Tensor


class _Engine:
    """What libraries reach as `Variable._execution_engine`."""

    def queue_callback(self, callback: Any) -> None:
        """Call a function when the backward pass that is running has ended."""
        if (running := current().backward) is None:
            raise RuntimeError("Final callbacks can only be installed during backward pass.")
        running.callbacks.append(callback)


class _AnyTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_AnyTensor):
    """Early Torch's wrapper, which today gives a view of the tensor with no history.

    >>> rushlight.autograd.Variable(rushlight.ones(2), requires_grad=True)
    tensor([1., 1.], requires_grad=True)
    """

    _execution_engine = _Engine()

    def __new__(  # type: ignore[misc]
        cls, data: Tensor, requires_grad: bool = False, volatile: bool = False
    ) -> Tensor:
        return data.detach().requires_grad_(requires_grad)
