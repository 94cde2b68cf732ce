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
from .normalization import cosine_similarity, pairwise_distance, pdist
from .windows import pixel_shuffle, pixel_unshuffle

__all__ = [
    "conv1d",
    "conv2",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "cosine_similarity",
    "pairwise_distance",
    "pdist",
    "pixel_shuffle",
    "pixel_unshuffle",
    "prelu",
    "xcorr2",
]
