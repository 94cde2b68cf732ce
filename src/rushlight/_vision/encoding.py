"""Images to their encoded bytes, through Pillow, and bytes to and from files."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
from PIL import Image

from .._core.dtypes import uint8
from .._prims import Tensor, array_of, from_array


def _check_bytes(data: Tensor, rank: int) -> None:
    if data.dtype is not uint8:
        raise RuntimeError(f"Input tensor dtype should be uint8, but it is {data.dtype}")
    if data.ndim != rank:
        raise RuntimeError(
            f"Input data should be a {rank}-dimensional tensor, but has shape {list(data.shape)}"
        )


def _encoded(image: Tensor, kind: str, **options: int) -> Tensor:
    _check_bytes(image, 3)
    if len(image) not in (1, 3):
        raise RuntimeError(f"The number of channels should be 1 or 3, got: {len(image)}")
    if not image.numel():
        raise RuntimeError(f"the image has shape {list(image.shape)}, so it has no pixels")
    pixels, file = image.permute(1, 2, 0).squeeze(2).contiguous(), io.BytesIO()
    Image.fromarray(array_of(pixels)).save(file, kind, **options)
    return from_array(file.getbuffer())


def encode_png(data: Tensor, compression_level: int) -> Tensor:
    if not 0 <= compression_level <= 9:
        raise RuntimeError(f"Compression level should be between 0 and 9, not {compression_level}")
    return _encoded(data, "PNG", compress_level=compression_level)


def encode_jpeg(data: Tensor, quality: int) -> Tensor:
    return _encoded(data, "JPEG", quality=quality)


def encode_jpegs_cuda(decoded_images: list[Tensor], quality: int) -> list[Tensor]:
    """The host encodes them."""
    return [encode_jpeg(each.cpu(), quality).to(each.device) for each in decoded_images]


def read_file(filename: str) -> Tensor:
    try:
        contents = np.fromfile(filename, np.uint8)
    except OSError as error:
        raise RuntimeError(str(error)) from error
    if not contents.size:
        raise RuntimeError(f"Expected a non empty file, but {filename!r} is empty")
    return from_array(contents)


def write_file(filename: str, data: Tensor) -> None:
    _check_bytes(data, 1)
    try:
        Path(filename).write_bytes(array_of(data).tobytes())
    except OSError as error:
        raise RuntimeError(str(error)) from error
