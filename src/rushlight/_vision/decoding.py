"""Images from their encoded bytes, through Pillow, which torchvision itself depends on."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import numpy as np
from PIL import (
    ExifTags,
    GifImagePlugin,
    Image,
    ImageFile,
    ImageSequence,
    JpegImagePlugin,
    PngImagePlugin,
    WebPImagePlugin,
)

from .._core.dtypes import Array, uint8
from .._prims import Tensor, array_of, from_array, warn

# PNG's weights of red, green and blue in grey, out of 2**15.
_GREY_WEIGHTS = np.array([9794, 19234, 3740], np.uint32)
_SRGB_GAMMA = 0.45455
# Pillow keeps only the high byte of deep colour. Read with these layouts, it gives the low byte.
_LOW_BYTES = {"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L"}
# For each EXIF orientation: whether to swap rows and columns, and then which of them to reverse.
_TURNS = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}


class Mode(IntEnum):
    """Each but the first is its number of channels."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4


def _bytes_of(data: Tensor) -> bytes:
    if data.dtype is not uint8:
        raise RuntimeError(f"Input tensor must have uint8 data type, got {data.dtype}")
    if data.ndim != 1 or not len(data):
        raise RuntimeError(
            f"Input tensor must be 1-dimensional and non-empty, got shape {list(data.shape)}"
        )
    return array_of(data).tobytes()


def _check_mode(mode: int, allowed: list[Mode], kind: str) -> None:
    if mode not in allowed:
        names = ", ".join([each.name for each in allowed])
        raise RuntimeError(f"The provided mode is not supported for {kind} files; use {names}")


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except (OSError, SyntaxError, ValueError, EOFError, IndexError, struct.error) as error:
        raise RuntimeError(f"the data is not a {kind} image, or is corrupted: {error}") from error


def _as_tensor(pixels: Array, orientation: int | None = None) -> Tensor:
    """Return (channel, row, column) over memory that has the channels last."""
    swaps, reversed_axes = _TURNS.get(orientation or 1, (False, ()))
    pixels = np.flip(pixels.swapaxes(0, 1) if swaps else pixels, reversed_axes)
    return from_array(pixels).movedim(-1, -3)


def _orientation(image: ImageFile.ImageFile, is_wanted: bool) -> int | None:
    return image.getexif().get(ExifTags.Base.Orientation) if is_wanted else None


def _pixels(image: Image.Image) -> Array:
    return np.atleast_3d(np.asarray(image))


def _png_samples(encoded: bytes, image: ImageFile.ImageFile) -> Array:
    """Return the channels that the file has: 16-bit ones whole, and shallow ones in 8 bits."""
    stored = image.tile[0][3]
    if stored not in ("LA;16B", *_LOW_BYTES):
        pixels = _pixels(image.convert("L") if image.mode == "1" else image)
        return pixels.astype(np.uint16) if stored == "I;16B" else pixels
    again = PngImagePlugin.PngImageFile(io.BytesIO(encoded))
    again.tile = [again.tile[0]._replace(args=_LOW_BYTES.get(stored, "RGBA"))]
    if stored == "LA;16B":
        return _pixels(again).view(">u2").astype(np.uint16)
    whole: Array = _pixels(image).astype(np.uint16) << 8 | _pixels(again)
    return whole


def _grey(colour: Array, gamma: float) -> Array:
    """Mix colours in linear light, rounding as libpng does. It takes a gamma near 1 to be 1."""
    full = np.iinfo(colour.dtype).max
    if abs(gamma - 1) <= 0.05 or gamma <= 0:
        return (colour @ _GREY_WEIGHTS + (1 << 14 if full > 255 else 0)) >> 15
    levels = np.arange(full + 1) / full
    to_light, from_light = (np.rint(levels**x * full).astype(np.uint32) for x in (1 / gamma, gamma))
    mixed = from_light[(to_light[colour] @ _GREY_WEIGHTS + (1 << 14)) >> 15]
    return np.where(np.ptp(colour, 2), mixed, colour[..., 0])


def _with_channels(pixels: Array, mode: int, gamma: float = 1) -> Array:
    """Convert among grey and colour, each with or without alpha."""
    count, full = pixels.shape[2], np.iinfo(pixels.dtype).max
    if mode in (Mode.UNCHANGED, count):
        return pixels
    colour, alpha = np.split(pixels, [3 if count >= Mode.RGB else 1], 2)
    if mode >= Mode.RGB:
        colour = np.broadcast_to(colour, (*pixels.shape[:2], 3))
    elif count >= Mode.RGB:
        colour = _grey(colour, gamma).astype(pixels.dtype)[..., None]
    if mode in (Mode.GRAY, Mode.RGB):
        return colour
    return np.dstack([colour, alpha if alpha.size else np.full_like(pixels[..., 0], full)])


def decode_png(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    """An image with a palette gives its indices, unless a mode asks for colours."""
    encoded = _bytes_of(data)
    _check_mode(mode, list(Mode), "PNG")
    with _reading("PNG"):
        image = PngImagePlugin.PngImageFile(io.BytesIO(encoded))
        if image.mode == "P" and mode != Mode.UNCHANGED:
            pixels = _pixels(image.convert("RGBA"))
        else:
            pixels = _png_samples(encoded, image)
        orientation = _orientation(image, apply_exif_orientation)
    gamma = _SRGB_GAMMA if "srgb" in image.info else image.info.get("gamma", 1)
    return _as_tensor(_with_channels(pixels, mode, gamma), orientation)


def decode_jpeg(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    encoded = _bytes_of(data)
    _check_mode(mode, [Mode.UNCHANGED, Mode.GRAY, Mode.RGB], "JPEG")
    with _reading("JPEG"):
        image = JpegImagePlugin.JpegImageFile(io.BytesIO(encoded))
        if mode == Mode.GRAY:
            image.draft("L", None)  # The file's own brightness, which skips decoding its colour.
        if image.mode == "CMYK" and mode == Mode.UNCHANGED:
            pixels = 255 - _pixels(image)  # As stored.
        else:
            wanted = {Mode.GRAY: "L", Mode.RGB: "RGB"}.get(Mode(mode), image.mode)
            pixels = _pixels(image if image.mode == wanted else image.convert(wanted))
        return _as_tensor(pixels, _orientation(image, apply_exif_orientation))


def decode_gif(encoded_data: Tensor) -> Tensor:
    """An animation has a first dimension of frames. What is transparent shows the background."""
    encoded = _bytes_of(encoded_data)
    with _reading("GIF"):
        image = GifImagePlugin.GifImageFile(io.BytesIO(encoded))
        palette = image.global_palette.palette if image.global_palette else b""
        behind = tuple(palette[3 * image.info.get("background", 0) :][:3]) or (0, 0, 0)
        frames = []
        for frame in ImageSequence.Iterator(image):
            canvas, layer = Image.new("RGB", image.size, behind), frame.convert("RGBA")
            canvas.paste(layer, mask=layer)
            frames.append(_pixels(canvas))
    return _as_tensor(np.stack(frames) if len(frames) > 1 else frames[0])


def decode_webp(encoded_data: Tensor, mode: int) -> Tensor:
    encoded = _bytes_of(encoded_data)
    _check_mode(mode, list(Mode), "WebP")
    with _reading("WebP"):
        image = WebPImagePlugin.WebPImageFile(io.BytesIO(encoded))
        if image.n_frames > 1:
            raise RuntimeError("Animated webp files are not supported.")
        pixels = _pixels(image)
    if mode in (Mode.GRAY, Mode.GRAY_ALPHA):
        warn("Webp does not support grayscale conversions, so the image keeps its colours")
        mode = Mode.UNCHANGED
    return _as_tensor(_with_channels(pixels, mode))


def decode_image(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    """Tell the format from the first bytes."""
    start = _bytes_of(data[:12] if data.ndim == 1 else data)
    if start.startswith(b"\xff\xd8\xff"):
        return decode_jpeg(data, mode, apply_exif_orientation)
    if start.startswith(b"\x89PNG"):
        return decode_png(data, mode, apply_exif_orientation)
    if start.startswith((b"GIF87a", b"GIF89a")):
        return decode_gif(data)
    if start.startswith(b"RIFF") and start[8:] == b"WEBP":
        return decode_webp(data, mode)
    raise RuntimeError(
        f"Unsupported image file, which starts with {start!r}. Only jpeg, png, webp and gif are "
        "supported"
    )


def decode_jpegs_cuda(encoded_images: list[Tensor], mode: int, device: Any) -> list[Tensor]:
    """The host decodes them."""
    return [decode_jpeg(each, mode).contiguous().to(device) for each in encoded_images]
