"""Layers that look rows up in a weight."""

from __future__ import annotations

from typing import Any, Self

from .._core.device import DeviceLike
from .._core.dtypes import DType
from .._ops.creation import empty
from .._ops.nn import bags, layers
from .._tensor import Tensor
from .initializers import initialize
from .parameter import Parameter
from .weighted import Weighted, changed_settings


class _Table(Weighted):
    def __init__(
        self,
        shape: tuple[int, int],
        padding_idx: int | None,
        weight: Tensor | None,
        is_frozen: bool,
        **placement: Any,
    ) -> None:
        super().__init__()
        self.num_embeddings, self.embedding_dim = shape
        layers.check_padding_index(padding_idx, self.num_embeddings)
        self.padding_idx = padding_idx and padding_idx % self.num_embeddings
        if weight is None:
            self.weight = Parameter(empty(shape, **placement), not is_frozen)
            self.reset_parameters()
        elif weight.shape == shape:
            self.weight = Parameter(weight, not is_frozen)
        else:
            raise AssertionError(f"the weight has shape {list(weight.shape)}, not {list(shape)}")

    def reset_parameters(self) -> None:
        initialize("normal_", self.weight)
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            self.weight.detach()[self.padding_idx] = 0


class Embedding(_Table):
    """Applies `functional.embedding`. The row at `padding_idx` starts as zeros.

    >>> rushlight.nn.Embedding(10, 2, padding_idx=0)(rushlight.tensor([0]))
    tensor([[0., 0.]], grad_fn=<EmbeddingBackward0>)
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        shape = num_embeddings, embedding_dim
        super().__init__(shape, padding_idx, _weight, _freeze, device=device, dtype=dtype)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """Return a layer whose weight is a view of this matrix.

        >>> rushlight.nn.Embedding.from_pretrained(rushlight.eye(2))(rushlight.tensor(1))
        tensor([0., 1.])
        """
        rows, width = embeddings.shape
        return cls(  # By name, since a subclass may take them in another order.
            num_embeddings=rows,
            embedding_dim=width,
            padding_idx=padding_idx,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
            _weight=embeddings,
            _freeze=freeze,
        )

    def forward(self, input: Tensor) -> Tensor:
        settings = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.sparse
        return layers.embedding(input, self.weight, self.padding_idx, *settings)

    def extra_repr(self) -> str:
        changed = changed_settings(self, padding_idx=None, max_norm=None, norm_type=2.0)
        changed += changed_settings(self, scale_grad_by_freq=False, sparse=False)
        return f"{self.num_embeddings}, {self.embedding_dim}{changed}"


class EmbeddingBag(_Table):
    """Applies `functional.embedding_bag`.

    >>> indices, offsets = rushlight.tensor([1, 2, 7]), rushlight.tensor([0, 2])
    >>> rushlight.nn.EmbeddingBag(10, 4)(indices, offsets).shape
    torch.Size([2, 4])
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: DeviceLike = None,
        dtype: DType | None = None,
    ) -> None:
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        shape = num_embeddings, embedding_dim
        super().__init__(shape, padding_idx, _weight, False, device=device, dtype=dtype)
        self.mode, self.include_last_offset = mode, include_last_offset

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> Self:
        """Return a layer whose weight is a view of this matrix.

        >>> rushlight.nn.EmbeddingBag.from_pretrained(rushlight.eye(2))(rushlight.tensor([[0, 1]]))
        tensor([[0.5000, 0.5000]])
        """
        rows, width = embeddings.shape
        settings = max_norm, norm_type, scale_grad_by_freq, mode, sparse
        layer = cls(rows, width, *settings, embeddings, include_last_offset, padding_idx)
        layer.weight.requires_grad = not freeze
        return layer

    def forward(
        self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None
    ) -> Tensor:
        settings = self.max_norm, self.norm_type, self.scale_grad_by_freq, self.mode, self.sparse
        rest = per_sample_weights, self.include_last_offset, self.padding_idx
        return bags.embedding_bag(input, self.weight, offsets, *settings, *rest)

    def extra_repr(self) -> str:
        changed = changed_settings(self, max_norm=None, norm_type=2.0, scale_grad_by_freq=False)
        changed += f", mode={self.mode!r}{changed_settings(self, padding_idx=None)}"
        return f"{self.num_embeddings}, {self.embedding_dim}{changed}"
