"""The layers that compare vectors."""

from ..._modules.stateless import CosineSimilarity, PairwiseDistance

__all__ = ["CosineSimilarity", "PairwiseDistance"]
