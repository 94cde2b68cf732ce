"""Neural-network ops. `rushlight.nn.functional` lists them all; these are top-level names too."""

from .convolution import conv1d, conv2, conv2d, conv3d, conv_transpose1d, conv_transpose2d, xcorr2
from .normalization import cosine_similarity, pairwise_distance

__all__ = [
    "conv1d",
    "conv2",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "cosine_similarity",
    "pairwise_distance",
    "xcorr2",
]
