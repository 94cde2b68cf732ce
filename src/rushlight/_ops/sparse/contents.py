"""What a sparse tensor's storage holds.

A sparse tensor is a plain `Tensor` with the whole shape, whose storage has no memory. The entry
sends its calls to `table.py`, and any other way to its elements raises.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ..._core.layout import Shape
from ..._core.spec import spec_of
from ..._dispatch.signatures import sparse_classes
from ..._history.edges import counter_of, share_node
from ..._prims import Tensor, is_batched
from ..creation.options import Layout, strided
from ..quantized.packed import Unreadable
from .indices import indices_of, pattern_of
from .layouts import Form
from .pattern import Pattern


class Contents(Unreadable):
    """`values` has no history. The tensor has `indices`, a `pattern`, or both.

    `sizes` are those of all but the dense dimensions, so they include a compressed form's batch.
    """

    def __init__(
        self,
        form: Form,
        sizes: Shape,
        values: Tensor,
        where: Pattern | tuple[Tensor, ...],
        is_coalesced: bool,
    ) -> None:
        if is_batched(values):
            raise NotImplementedError("a sparse tensor cannot differ between the samples of vmap")
        message = f"this needs a dense tensor, but got a {form.layout} one; use to_dense() first"
        super().__init__(0, "sparse", message, values._spec.dtype)
        self.device = values._storage.value.device
        self.form, self.sizes, self.values = form, sizes, values
        self.batch = sizes[:-2] if form.is_compressed else ()
        self.nnz = values._spec.shape[len(self.batch)]
        self.dense_shape = values._spec.shape[len(self.batch) + 1 :]
        self.is_coalesced = is_coalesced
        self._pattern = where if isinstance(where, Pattern) else None
        self._indices = () if isinstance(where, Pattern) else where
        self._versions: list[int] = []

    def _versions_now(self) -> list[int]:
        return [counter_of(each).version for each in self._indices]

    @property
    def indices(self) -> tuple[Tensor, ...]:
        """The tensors that users see, and may write to."""
        if not self._indices:
            self._indices = indices_of(self.pattern, self.form)
            self._versions = self._versions_now()
        return self._indices

    @property
    def pattern(self) -> Pattern:
        if self._pattern is None or self._versions != self._versions_now():
            self._pattern = pattern_of(self._indices, self.form, self.sizes)
            self._versions = self._versions_now()
        return self._pattern

    @property
    def flat_values(self) -> Tensor:
        """The values of all the batch, with one slice for each of the pattern's entries."""
        return self.values.flatten(0, len(self.batch)) if self.batch else self.values

    @property
    def stored(self) -> tuple[Tensor, ...]:
        return (self.values, *self.indices)

    def around(self, values: Tensor) -> Contents:
        """Return the same entries with other values. The indices follow those to their device."""
        where: Pattern | tuple[Tensor, ...]
        if self._pattern is not None and values.device == self.values.device:
            where = self.pattern
        else:
            where = tuple([each.to(values.device, copy=True) for each in self.indices])
        return Contents(self.form, self.sizes, values, where, self.is_coalesced)

    def with_each_part(self, convert: Callable[[Tensor], Tensor]) -> Contents:
        indices = tuple(map(convert, self.indices))
        return Contents(self.form, self.sizes, convert(self.values), indices, self.is_coalesced)

    def whole(self) -> Tensor:
        """Return a new tensor that has these contents."""
        shape = self.sizes + self.dense_shape
        return self.tensor(spec_of(self.values._spec.dtype, shape, (0,) * len(shape)))


sparse_classes.add(Contents)


def is_sparse(thing: Any) -> bool:
    """Say whether something is a tensor in any of the sparse layouts."""
    return isinstance(thing, Tensor) and type(thing._storage.value.packed) is Contents


def contents_of(tensor: Tensor) -> Contents:
    if not is_sparse(tensor):
        found = f"a {strided} one" if isinstance(tensor, Tensor) else type(tensor).__name__
        raise RuntimeError(f"expected a sparse tensor, but got {found}")
    return tensor._storage.value.packed  # type: ignore[return-value]


def layout_of(tensor: Tensor) -> Layout:
    packed = tensor._storage.value.packed
    return packed.form.layout if type(packed) is Contents else strided


def holding(form: Form, pattern: Pattern, values: Tensor, is_coalesced: bool) -> Tensor:
    """Return a tensor with no history, given values with none, in the order that the form needs."""
    if form.is_compressed and (batch := pattern.sizes[:-2]):
        values = values.reshape(
            *batch, pattern.count // max(math.prod(batch), 1), *values.shape[1:]
        )
    is_coalesced = is_coalesced or form.is_compressed or pattern.count < 2
    return Contents(form, pattern.sizes, values, pattern, is_coalesced).whole()


def with_values(like: Contents, values: Tensor) -> Tensor:
    return holding(like.form, like.pattern, values, like.is_coalesced)


def as_it_is(tensor: Tensor) -> Tensor:
    """Return a stand-in with the same history, for when the tensor gets new contents."""
    return share_node(contents_of(tensor).whole(), tensor) if is_sparse(tensor) else tensor
