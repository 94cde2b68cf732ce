"""The methods and properties of `Tensor` that have to do with gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._history import edges
from .._history.edges import INFERENCE, leaf_of, node_of
from .._ops.traits.detaching import detach
from .._prims import Tensor, device_of, rebind, warn
from . import backward as passes
from .faces import Node, face_of
from .handles import RemovableHandle, add_hook
from .hooks import hooks_of

_backward = passes.backward.__wrapped__  # type: ignore[attr-defined]  # A mode sees one call.


def backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """Add the tensor's gradient to the `grad` of each leaf that it depends on, or of just `inputs`.

    >>> x = rushlight.tensor([1.0, 2.0], requires_grad=True)
    >>> (x * x).sum().backward()
    >>> x.grad
    tensor([2., 4.])
    """
    _backward(self, gradient, retain_graph, create_graph, inputs=inputs)


def requires_grad(self: Tensor) -> bool:
    """Whether gradients are worked out for it. A leaf's can be set.

    >>> (rushlight.ones(2, requires_grad=True) * 2).requires_grad
    True
    """
    return edges.requires_grad(self)


def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Set `requires_grad`, and return the tensor.

    >>> rushlight.ones(2).requires_grad_()
    tensor([1., 1.], requires_grad=True)
    """
    if not isinstance(requires_grad, bool):
        raise TypeError(f"requires_grad must be a bool, not {type(requires_grad).__name__}")
    edges.set_requires_grad(self, requires_grad)
    return self


def set_requires_grad(self: Tensor, requires_grad: bool) -> None:
    if not isinstance(requires_grad, bool):
        raise RuntimeError(f"requires_grad must be a bool, not {type(requires_grad).__name__}")
    if not is_leaf(self):
        raise RuntimeError("you can only change requires_grad flags of leaf variables")
    edges.set_requires_grad(self, requires_grad)


def is_leaf(self: Tensor) -> bool:
    """Whether it has no history: it needs no gradient, or was made by the user.

    >>> x = rushlight.ones(2, requires_grad=True)
    >>> x.is_leaf, (x * 2).is_leaf
    (True, False)
    """
    return not edges.requires_grad(self) or self._node is self._leaf


def grad_fn(self: Tensor) -> Node | None:
    """The node of the op that made it, unless it is a leaf.

    >>> (rushlight.ones(2, requires_grad=True) * 2).grad_fn.name()
    'MulBackward0'
    """
    return None if is_leaf(self) else face_of(self._node)


def output_nr(self: Tensor) -> int:
    """Which of its node's outputs it is.

    >>> rushlight.ones(2).output_nr
    0
    """
    return 0 if node_of(self) is None else self._output


def grad(self: Tensor) -> Tensor | None:
    """The sum of the gradients that `backward` has found for it, if any. It can be set.

    >>> x = rushlight.ones((), requires_grad=True)
    >>> (x * 3).backward()
    >>> x.grad
    tensor(3.)
    """
    leaf = self._leaf
    if leaf is not None and (leaf.grad is not None or self._node is leaf):
        return leaf.grad  # type: ignore[no-any-return]
    if not (is_leaf(self) or retains_grad(self)):
        warn(
            "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed. It stays "
            "None unless you call retain_grad() first."
        )
    return None


def set_grad(self: Tensor, grad: Tensor | None = None) -> None:
    if grad is not None:
        if not isinstance(grad, Tensor):
            raise TypeError(
                f"assigned grad expected to be a Tensor or None but got {type(grad).__name__}"
            )
        if grad is self:
            raise RuntimeError("can't assign Variable as its own grad")
        for what, own, given in [
            ("type", self._spec.dtype, grad._spec.dtype),
            ("device", device_of(self), device_of(grad)),
            ("size", list(self._spec.shape), list(grad._spec.shape)),
        ]:
            if own != given:
                raise RuntimeError(
                    f"attempting to assign a gradient of {what} '{given}' to a tensor of {what} "
                    f"'{own}'"
                )
    if grad is not None or self._leaf is not None:
        leaf_of(self).grad = grad


def retain_grad(self: Tensor) -> None:
    """Have `backward` fill in `grad`, though the tensor is no leaf.

    >>> y = rushlight.ones((), requires_grad=True) * 2
    >>> y.retain_grad()
    >>> (y * 3).backward()
    >>> y.grad
    tensor(3.)
    """
    if not edges.requires_grad(self):
        raise RuntimeError("can't retain_grad on Tensor that has requires_grad=False")
    if not is_leaf(self):
        hooks_of(self._node).retained[leaf_of(self)] = self._output


def retains_grad(self: Tensor) -> bool:
    """Whether it is no leaf, and `retain_grad` has been called.

    >>> rushlight.ones(2).retains_grad
    False
    """
    node = node_of(self)
    return node is not None and node.hooks is not None and self._leaf in node.hooks.retained


def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Call a function on the tensor's gradient. It may return another, to be used in its place.

    >>> x = rushlight.ones((), requires_grad=True)
    >>> handle = x.register_hook(lambda grad: grad * 10)
    >>> (x * 3).backward()
    >>> x.grad
    tensor(30.)
    """
    if not edges.requires_grad(self):
        raise RuntimeError("cannot register a hook on a tensor that doesn't require gradient")
    return add_hook(hooks_of(self._node).on_outputs.setdefault(self._output, {}), hook)


def register_post_accumulate_grad_hook(
    self: Tensor, hook: Callable[[Tensor], None]
) -> RemovableHandle:
    """Call a function on a leaf, each time that its `grad` has been added to.

    >>> x = rushlight.ones((), requires_grad=True)
    >>> handle = x.register_post_accumulate_grad_hook(lambda leaf: print(leaf.grad))
    >>> (x * 3).backward()
    tensor(3.)
    """
    if not edges.requires_grad(self):
        raise RuntimeError("cannot register a hook on a tensor that doesn't require gradient")
    if not is_leaf(self):
        raise RuntimeError("post accumulate grad hooks cannot be registered on non-leaf tensors")
    return add_hook(hooks_of(self._node).accumulated, hook)


def detach_(self: Tensor) -> Tensor:
    """Cut the tensor's history off, and return it. Unlike in PyTorch, it may be a view.

    >>> (rushlight.ones(2, requires_grad=True) * 2).detach_()
    tensor([2., 2.])
    """
    self._node = self._base = None
    return self


def data(self: Tensor) -> Tensor:
    """A view with no history, whose writes go unnoticed. Assigning makes this a view of that.

    >>> x = rushlight.zeros(2)
    >>> x.data = rushlight.arange(3)
    >>> x
    tensor([0, 1, 2])
    """
    view = detach(self)
    if view._counter is not INFERENCE:
        view._counter = edges.new_counter(0)
    return view


def set_data(self: Tensor, source: Tensor) -> None:
    if not isinstance(source, Tensor):
        raise TypeError(f"data: expected a tensor, but got {type(source).__name__}")
    dtype = source._spec.dtype
    if edges.requires_grad(self) and not (dtype.is_floating_point or dtype.is_complex):
        raise RuntimeError(
            "data set to a tensor that requires gradients must be floating point or complex, not "
            f"{dtype}"
        )
    node_of(self)  # A view takes its base's latest history with it.
    if self._storage is not source._storage and self._counter is None:
        self._counter = edges.new_counter(self._storage.version)
    rebind(self, source)
    self._base = None


def is_view(self: Tensor) -> bool:
    return self._base is not None


def version(self: Tensor) -> int:
    if self._counter is INFERENCE:
        raise RuntimeError("Inference tensors do not track version counter.")
    return edges.counter_of(self).version


def is_inference(input: Tensor) -> bool:
    """Say whether a tensor was made inside `inference_mode`.

    >>> with rushlight.inference_mode():
    ...     rushlight.ones(2).is_inference()
    True
    """
    return input._counter is INFERENCE
