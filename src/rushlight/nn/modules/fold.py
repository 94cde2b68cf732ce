"""The layers that cut images into patches and join them."""

from ..._modules.spatial import Fold, Unfold

__all__ = ["Fold", "Unfold"]
