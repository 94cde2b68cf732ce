"""Neural-network ops. `rushlight.nn.functional` lists them all; these are top-level names too."""

from .convolution import conv1d, conv2, conv2d, conv3d, xcorr2

__all__ = ["conv1d", "conv2", "conv2d", "conv3d", "xcorr2"]
