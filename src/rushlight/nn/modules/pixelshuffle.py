"""The layers that trade channels for pixels."""

from ..._modules.spatial import PixelShuffle, PixelUnshuffle

__all__ = ["PixelShuffle", "PixelUnshuffle"]
