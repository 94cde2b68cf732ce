"""The operators of `ops.image`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import decoding, encoding

_READING = "(Tensor data, int mode, bool apply_exif_orientation=False) -> Tensor"

OPERATORS: dict[str, Callable[..., Any]] = {
    f"decode_image{_READING}": decoding.decode_image,
    f"decode_jpeg{_READING}": decoding.decode_jpeg,
    f"decode_png{_READING}": decoding.decode_png,
    "decode_gif(Tensor encoded_data) -> Tensor": decoding.decode_gif,
    "decode_webp(Tensor encoded_data, int mode) -> Tensor": decoding.decode_webp,
    "decode_jpegs_cuda(Tensor[] encoded_images, int mode, Device device) -> Tensor[]": (
        decoding.decode_jpegs_cuda
    ),
    "encode_jpeg(Tensor data, int quality) -> Tensor": encoding.encode_jpeg,
    "encode_png(Tensor data, int compression_level) -> Tensor": encoding.encode_png,
    "encode_jpegs_cuda(Tensor[] decoded_images, int quality) -> Tensor[]": (
        encoding.encode_jpegs_cuda
    ),
    "read_file(str filename) -> Tensor": encoding.read_file,
    "write_file(str filename, Tensor data) -> ()": encoding.write_file,
}
