"""The layers that look rows up."""

from ..._modules.embeddings import Embedding, EmbeddingBag

__all__ = ["Embedding", "EmbeddingBag"]
