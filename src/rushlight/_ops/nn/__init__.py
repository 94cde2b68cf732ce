"""Neural-network ops. `rushlight.nn.functional` lists them all; these are top-level names too."""

from .activations import prelu
from .convolution import (
    conv1d,
    conv2,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
    xcorr2,
)
from .distances import cosine_similarity, pairwise_distance, pdist
from .rarer_layers import bilinear, channel_shuffle, conv_tbc, native_channel_shuffle
from .windows import pixel_shuffle, pixel_unshuffle

__all__ = [
    "bilinear",
    "channel_shuffle",
    "conv1d",
    "conv2",
    "conv2d",
    "conv3d",
    "conv_tbc",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "cosine_similarity",
    "native_channel_shuffle",
    "pairwise_distance",
    "pdist",
    "pixel_shuffle",
    "pixel_unshuffle",
    "prelu",
    "xcorr2",
]
