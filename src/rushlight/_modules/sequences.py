"""Batches of sequences that differ in length, padded or packed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .._core import dtypes
from .._core.dtypes import Scalar
from .._ops.checks import check_choice
from .._ops.creation import arange, as_tensor, tensor
from .._ops.shaping import cat
from .._tensor import Tensor


class _Packed(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


def _conversion(name: str) -> Callable[..., PackedSequence]:
    def convert(self: PackedSequence, *args: Any, **kwargs: Any) -> PackedSequence:
        return self.to(getattr(self.data.new_empty(0), name)(*args, **kwargs))

    convert.__name__, convert.__qualname__ = name, f"PackedSequence.{name}"
    convert.__doc__ = f"""Do `to`, with what `Tensor.{name}` would choose.

    >>> rushlight.nn.utils.rnn.pack_sequence([rushlight.ones(1)]).long().data
    tensor([1])
    """
    return convert


class PackedSequence(_Packed):
    """Each sequence's first element, then each one's second, and so on, longest sequence first.

    >>> sequences = [rushlight.tensor([1, 2]), rushlight.tensor([7])]
    >>> packed = rushlight.nn.utils.rnn.pack_sequence(sequences)
    >>> packed.data, packed.batch_sizes
    (tensor([1, 7, 2]), tensor([2, 1]))
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if sorted_indices is not None and unsorted_indices is None:
            unsorted_indices = sorted_indices.argsort()
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """Convert the data as `Tensor.to` does. The orders follow it to its device.

        >>> rushlight.nn.utils.rnn.pack_sequence([rushlight.ones(1)]).to(rushlight.int64).data
        tensor([1])
        """
        data = self.data.to(*args, **kwargs)
        orders = self.sorted_indices, self.unsorted_indices
        moved = [None if order is None else order.to(data.device) for order in orders]
        return PackedSequence(data, self.batch_sizes, *moved)

    def pin_memory(self) -> PackedSequence:
        """Return a copy in page-locked memory, but for the batch sizes.

        >>> packed = rushlight.nn.utils.rnn.pack_sequence([rushlight.ones(1)])
        >>> if rushlight.cuda.is_available():
        ...     assert packed.pin_memory().is_pinned()
        """
        data, _, *orders = self
        pinned = [None if order is None else order.pin_memory() for order in orders]
        return PackedSequence(data.pin_memory(), self.batch_sizes, *pinned)

    def is_pinned(self) -> bool:
        """Say whether the data is in page-locked memory.

        >>> rushlight.nn.utils.rnn.pack_sequence([rushlight.ones(1)]).is_pinned()
        False
        """
        return self.data.is_pinned()

    @property
    def is_cuda(self) -> bool:
        """Whether the data is on a GPU.

        >>> rushlight.nn.utils.rnn.pack_sequence([rushlight.ones(1, device="cpu")]).is_cuda
        False
        """
        return self.data.is_cuda

    byte, char, short, int, long = map(_conversion, ("byte", "char", "short", "int", "long"))
    half, float, double, cpu, cuda = map(_conversion, ("half", "float", "double", "cpu", "cuda"))


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """Return the order that undoes another.

    >>> rushlight.nn.utils.rnn.invert_permutation(rushlight.tensor([1, 2, 0]))
    tensor([2, 0, 1])
    """
    return None if permutation is None else permutation.argsort()


def reordered(tensor: Tensor, dim: int, order: Tensor | None) -> Tensor:
    return tensor if order is None else tensor.index_select(dim, order)


def pad_sequence(
    sequences: Sequence[Tensor] | Tensor,
    batch_first: bool = False,
    padding_value: Scalar = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack sequences, after padding each to the length of the longest.

    >>> sequences = [rushlight.tensor([1, 2]), rushlight.tensor([7])]
    >>> rushlight.nn.utils.rnn.pad_sequence(sequences, batch_first=True)
    tensor([[1, 2],
            [7, 0]])
    """
    check_choice("padding_side", padding_side, ("left", "right"), RuntimeError)
    if not (listed := list(sequences)):
        raise RuntimeError("pad_sequence: expected at least one sequence")
    for each in listed:
        if not isinstance(each, Tensor):
            raise TypeError(f"pad_sequence: expected tensors, but got a {type(each).__name__}")
    lengths, first = np.array([len(each) for each in listed]), listed[0]
    longest, trailing = int(lengths.max()), first.shape[1:]
    steps = np.arange(longest)[:: -1 if padding_side == "left" else 1]
    rows, columns = np.nonzero(steps < lengths[:, None])
    places = rows * longest + columns if batch_first else columns * len(listed) + rows
    alike = [
        each if each.shape[1:] == trailing else each.expand(len(each), *trailing) for each in listed
    ]
    padded = first.new_full((len(listed) * longest, *trailing), padding_value)
    padded.index_copy_(0, tensor(places, device=first.device), cat(alike).to(first.dtype))
    return padded.unflatten(0, (len(listed), longest) if batch_first else (longest, len(listed)))


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False
) -> list[Tensor]:
    """Undo `pad_sequence`, and return copies.

    >>> rushlight.nn.utils.rnn.unpad_sequence(rushlight.tensor([[1, 7], [2, 0]]), [2, 1])
    [tensor([1, 2]), tensor([7])]
    """
    rows, counts = padded_sequences.unbind(0 if batch_first else 1), as_tensor(lengths).tolist()
    return [row[:count].clone() for row, count in zip(rows, counts, strict=True)]


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Pack a padded batch. With `enforce_sorted`, the lengths must not increase.

    >>> padded = rushlight.tensor([[1, 2], [7, 0]])
    >>> rushlight.nn.utils.rnn.pack_padded_sequence(padded, [2, 1], batch_first=True).data
    tensor([1, 7, 2])
    """
    steps = input.transpose(0, 1) if batch_first else input
    given = as_tensor(lengths, dtypes.int64, "cpu")
    if given.shape != steps.shape[1:2] or not 0 < given.min() <= given.max() <= len(steps):
        raise RuntimeError(
            f"pack_padded_sequence: the lengths are {given.tolist()}, but there must be "
            f"{steps.size(1)} of them, each from 1 to {len(steps)}"
        )
    descending, order = given.sort(descending=True)
    if enforce_sorted and not descending.equal(given):
        raise RuntimeError(
            f"pack_padded_sequence: the lengths {given.tolist()} must not increase, unless "
            "enforce_sorted is False"
        )
    is_present = arange(int(descending[0]), device="cpu")[:, None] < descending
    orders = () if enforce_sorted else (order.to(input.device),)
    steps = reordered(steps[: len(is_present)], 1, orders[0] if orders else None)
    return PackedSequence(steps[is_present.to(input.device)], is_present.sum(1), *orders)


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: Scalar = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`, and return the lengths too.

    >>> rnn = rushlight.nn.utils.rnn
    >>> packed = rnn.pack_sequence([rushlight.tensor([1, 2]), rushlight.tensor([7])])
    >>> rnn.pad_packed_sequence(packed, batch_first=True)
    (tensor([[1, 2],
            [7, 0]]), tensor([2, 1]))
    """
    data, batch_sizes, _, order = sequence
    longest, batch = len(batch_sizes), int(batch_sizes[0])
    if total_length is not None and total_length < longest:
        raise ValueError(
            f"pad_packed_sequence: total_length is {total_length}, but must be at least {longest}"
        )
    is_present = arange(batch, device="cpu") < batch_sizes[:, None]
    padded = data.new_full((total_length or longest, batch, *data.shape[1:]), padding_value)
    padded[:longest][is_present.to(data.device)] = data
    lengths = reordered(is_present.sum(0), 0, None if order is None else order.cpu())
    if batch_first:
        return reordered(padded.transpose(0, 1), 0, order), lengths
    return reordered(padded, 1, order), lengths


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences.

    >>> rushlight.nn.utils.rnn.pack_sequence([rushlight.tensor([1, 2]), rushlight.tensor([7])]).data
    tensor([1, 7, 2])
    """
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`.

    >>> rnn = rushlight.nn.utils.rnn
    >>> rnn.unpack_sequence(rnn.pack_sequence([rushlight.tensor([1, 2]), rushlight.tensor([7])]))
    [tensor([1, 2]), tensor([7])]
    """
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
