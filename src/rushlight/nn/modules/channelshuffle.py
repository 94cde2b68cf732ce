"""The layer that shuffles channels."""

from ..._modules.spatial import ChannelShuffle

__all__ = ["ChannelShuffle"]
