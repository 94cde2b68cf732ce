"""The image codecs that stand in for torchvision's."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import rushlight
from rushlight._vision import decoding, encoding
from rushlight._vision.decoding import Mode

PIXELS = np.random.default_rng(0).integers(0, 1 << 16, (9, 7, 4))
PICTURE = Image.fromarray(PIXELS[..., :3].astype(np.uint8))


def as_tensor(encoded):
    return rushlight.tensor(list(encoded), dtype=rushlight.uint8)


def decoded(encoded, mode=Mode.UNCHANGED, turns=False):
    return decoding.decode_image(as_tensor(encoded), mode, turns).movedim(-3, -1).numpy()


def saved(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def png_of(pixels, **chunks):
    height, width, channels = pixels.shape
    kind = [0, 4, 2, 6][channels - 1]
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, kind)
    rows = b"".join(b"\0" + row.astype(row.dtype.newbyteorder(">")).tobytes() for row in pixels)
    encoded = b"\x89PNG\r\n\x1a\n"
    for name, body in {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}.items():
        named = name.encode() + body
        encoded += struct.pack(">I", len(body)) + named + struct.pack(">I", zlib.crc32(named))
    return encoded


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_png_is_read_in_every_mode(dtype, channels):
    pixels = PIXELS[..., :channels].astype(dtype)
    encoded = png_of(pixels)
    np.testing.assert_array_equal(decoded(encoded), pixels, strict=True)
    colour = pixels[..., [0, 1, 2] if channels > 2 else [0, 0, 0]]
    alpha = np.full((9, 7), np.iinfo(dtype).max) if channels % 2 else pixels[..., -1]
    np.testing.assert_array_equal(decoded(encoded, Mode.RGB), colour, strict=True)
    np.testing.assert_array_equal(decoded(encoded, Mode.RGB_ALPHA), np.dstack([colour, alpha]))
    grey = decoded(encoded, Mode.GRAY)
    exact = colour @ [0.2989, 0.587, 0.1141]
    np.testing.assert_allclose(grey[..., 0], exact, atol=1 + np.iinfo(dtype).max / 2**15)
    np.testing.assert_array_equal(decoded(encoded, Mode.GRAY_ALPHA), np.dstack([grey, alpha]))


def test_a_png_with_a_gamma_is_made_grey_in_linear_light():
    encoded = png_of(np.array([[[255, 0, 0], [9, 9, 9]]], np.uint8), gAMA=struct.pack(">I", 50000))
    assert decoded(encoded, Mode.GRAY).ravel().tolist() == [round(255 * 0.2989**0.5), 9]


def test_a_palette_gives_indices_unless_colours_are_asked_for():
    image = PICTURE.quantize(9)
    np.testing.assert_array_equal(decoded(saved(image, "PNG"))[..., 0], image)
    np.testing.assert_array_equal(decoded(saved(image, "PNG"), Mode.RGB), image.convert("RGB"))


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(10))
def test_exif_orientation_is_applied_on_request(kind, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    image = Image.open(io.BytesIO(encoded := saved(PICTURE, kind, exif=exif)))
    np.testing.assert_array_equal(decoded(encoded), image)
    np.testing.assert_array_equal(decoded(encoded, turns=True), ImageOps.exif_transpose(image))


@pytest.mark.parametrize("stored", ["L", "RGB", "CMYK"])
def test_jpeg_modes(stored):
    image = Image.open(io.BytesIO(encoded := saved(PICTURE.convert(stored), "JPEG")))
    assert decoded(encoded).shape == (9, 7, len(stored))
    np.testing.assert_array_equal(decoded(encoded, Mode.RGB), image.convert("RGB"))
    assert np.abs(decoded(encoded, Mode.GRAY)[..., 0] / 1 - image.convert("L")).mean() < 1
    with pytest.raises(RuntimeError, match="mode is not supported for JPEG"):
        decoded(encoded, Mode.RGB_ALPHA)


def test_animations():
    frames = [PICTURE, ImageOps.flip(PICTURE)]
    options = {"save_all": True, "append_images": frames[1:]}
    np.testing.assert_array_equal(decoded(saved(PICTURE, "GIF")), PICTURE)
    np.testing.assert_array_equal(decoded(saved(PICTURE, "GIF", **options)), np.stack(frames))
    with pytest.raises(RuntimeError, match="Animated webp"):
        decoded(saved(PICTURE, "WEBP", **options))


def test_webp_modes():
    encoded = saved(PICTURE, "WEBP", lossless=True)
    np.testing.assert_array_equal(decoded(encoded, Mode.RGB_ALPHA), PICTURE.convert("RGBA"))
    with pytest.warns(UserWarning, match="grayscale"):
        np.testing.assert_array_equal(decoded(encoded, Mode.GRAY), PICTURE)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP"])
def test_a_file_that_is_cut_short_is_refused(kind):
    encoded = saved(PICTURE, kind)
    for length in range(1, len(encoded) - 30, 7):
        with pytest.raises(RuntimeError, match=r"corrupted|Unsupported image"):
            decoded(encoded[:length])


@pytest.mark.parametrize("stored", ["L", "RGB"])
def test_images_go_through_files(stored, tmp_path):
    picture, path = PICTURE.convert(stored), str(tmp_path / "image")
    image = rushlight.tensor(np.atleast_3d(picture)).permute(2, 0, 1)
    encoding.write_file(path, encoding.encode_png(image, 6))
    assert decoding.decode_png(encoding.read_file(path), Mode.UNCHANGED).equal(image.cpu())
    assert bytes(encoding.encode_jpeg(image, 60).tolist()) == saved(picture, "JPEG", quality=60)


def test_bad_arguments_are_named(tmp_path):
    image = rushlight.zeros(3, 2, 2, dtype=rushlight.uint8)
    (tmp_path / "empty").touch()
    for message, function, *arguments in [
        ("No such file", encoding.read_file, str(tmp_path / "absent")),
        ("non empty file", encoding.read_file, str(tmp_path / "empty")),
        ("should be uint8", encoding.encode_jpeg, image.float(), 75),
        ("should be 1 or 3, got: 2", encoding.encode_png, image[:2], 6),
        ("between 0 and 9", encoding.encode_png, image, 10),
        ("1-dimensional", decoding.decode_image, image, 0),
        ("not a PNG", decoding.decode_png, as_tensor(saved(PICTURE, "JPEG")), 0),
    ]:
        with pytest.raises(RuntimeError, match=message):
            function(*arguments)
