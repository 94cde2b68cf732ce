"""The forms of the views that give contiguous copies, such as `permute_copy`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._core.spec import spec_of
from ..._dispatch import op
from ..._prims import Tensor, copy, view_with
from .. import elementwise, shaping, traits


def _copied(tensor: Tensor) -> Tensor:
    return copy(tensor, spec_of(tensor._spec.dtype, tensor._spec.shape))


def _copying(name: str, viewer: Callable[..., Any]) -> Callable[..., Any]:
    def copier(input: Tensor, *args: Any, out: Any = None, **kwargs: Any) -> Any:
        views = viewer(input, *args, **kwargs)
        return _copied(views) if isinstance(views, Tensor) else tuple(map(_copied, views))

    copier.__name__ = copier.__qualname__ = f"{name}_copy"
    copier.__module__, copier.__doc__ = "rushlight", f"Return a contiguous copy of `{name}`."
    return op(copier, goes_by_memory=viewer is shaping.as_strided)


def _slice(
    input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    return input.movedim(dim, 0)[start:end:step].movedim(0, dim)


_VIEWERS: dict[str, Callable[..., Any]] = {
    "alias": lambda input: view_with(input, input._spec),
    "detach": traits.detach,
    "expand": lambda input, size, implicit=False: input.expand(size),
    "slice": _slice,
    "split": lambda input, split_size, dim=0: input.split(split_size, dim),
    "unfold": lambda input, dimension, size, step: input.unfold(dimension, size, step),
    "view": lambda input, *args, **kwargs: input.contiguous().view(*args, **kwargs),
    "view_as_complex": elementwise.view_as_complex,
    "view_as_real": elementwise.view_as_real,
}
_PLAIN = "as_strided diagonal permute select split_with_sizes squeeze t transpose unbind unsqueeze"
_VIEWERS |= {name: getattr(shaping, name) for name in _PLAIN.split()}
globals().update({f"{name}_copy": _copying(name, viewer) for name, viewer in _VIEWERS.items()})
