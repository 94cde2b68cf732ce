"""Turns tensors, arrays and numbers into TensorBoard's messages."""

from __future__ import annotations

import io
import wave
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2, summary_v2

from .._core.dtypes import Array
from .._tensor import Tensor

_IMAGES_IN_A_ROW = 8
_BINS = 64


def _array(thing: Any) -> Array:
    return np.asarray(thing.numpy(force=True) if isinstance(thing, Tensor) else thing)


def _one(tag: str, **value: Any) -> Summary:
    return Summary(value=[Summary.Value(tag=tag, **value)])


def scalar(tag: str, value: Any) -> Summary:
    if (array := _array(value)).size != 1:
        raise ValueError(f"{tag}: expected one number, but got shape {list(array.shape)}")
    return _one(tag, simple_value=float(array.item()))


def histogram(tag: str, values: Any, bins: Any) -> Summary:
    numbers = _array(values).astype(np.float64).ravel()
    if not (numbers.size and np.isfinite(numbers).any()):
        raise ValueError(f"{tag}: a histogram needs at least one finite number")
    chosen = _BINS if isinstance(bins, str) and bins == "tensorflow" else bins
    counts, edges = np.histogram(numbers[np.isfinite(numbers)], chosen)
    totals = {"num": numbers.size, "sum": numbers.sum(), "sum_squares": numbers @ numbers}
    spread = {"min": numbers.min(), "max": numbers.max()}
    buckets = {"bucket_limit": edges.tolist(), "bucket": [0, *counts.tolist()]}
    return _one(tag, histo=HistogramProto(**totals, **spread, **buckets))


def image(tag: str, images: Any, dataformats: str) -> Summary:
    """Lay one image or a batch out in a grid. Floats run from 0 to 1."""
    from PIL import Image

    pixels, axes = _array(images), dataformats.upper()
    if pixels.ndim != len(axes) or not {"H", "W"} <= set(axes) <= set("NHWC"):
        raise ValueError(f"{tag}: shape {list(pixels.shape)} does not have the axes {axes!r}")
    if pixels.dtype != np.uint8:
        pixels = (pixels.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)
    absent = "".join(axis for axis in "NHWC" if axis not in axes)
    pixels = np.einsum(f"{absent}{axes}->NHWC", pixels[(None,) * len(absent)])
    count, height, width, channels = pixels.shape
    columns = min(count, _IMAGES_IN_A_ROW)
    pixels = np.pad(pixels, [(0, -count % columns), (0, 0), (0, 0), (0, 0)])
    grid = pixels.reshape(-1, columns, height, width, channels).swapaxes(1, 2)
    grid = grid.reshape(-1, columns * width, channels).repeat(3 if channels == 1 else 1, 2)
    Image.fromarray(grid).save(file := io.BytesIO(), "PNG")
    sizes = dict(zip(("height", "width", "colorspace"), grid.shape, strict=True))
    return _one(tag, image=Summary.Image(encoded_image_string=file.getvalue(), **sizes))


def audio(tag: str, samples: Any, rate: int) -> Summary:
    if (sound := _array(samples).squeeze()).ndim != 1:
        raise ValueError(f"{tag}: expected one channel, but got shape {list(sound.shape)}")
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, rate, len(sound), "NONE", ""))
        writer.writeframes((sound.clip(-1, 1) * 32767).astype("<i2").tobytes())
    details = {"sample_rate": rate, "num_channels": 1, "length_frames": len(sound)}
    encoded = {"encoded_audio_string": file.getvalue(), "content_type": "audio/wav"}
    return _one(tag, audio=Summary.Audio(**details, **encoded))


def hparams(
    hparam_dict: Mapping[str, Any],
    metric_dict: Mapping[str, Any],
    hparam_domain_discrete: Mapping[str, Sequence[Any]] | None = None,
) -> tuple[Summary, Summary, Summary]:
    """Return the messages that describe an experiment, the start of a run, and its end."""
    values = {
        name: each.item() if isinstance(each, Tensor) else each
        for name, each in hparam_dict.items()
        if each is not None
    }
    domains = {k: summary_v2.Discrete(v) for k, v in (hparam_domain_discrete or {}).items()}
    experiment = summary_v2.hparams_config_pb(
        [summary_v2.HParam(name, domains.get(name)) for name in values],
        [summary_v2.Metric(name) for name in metric_dict],
    )
    success = plugin_data_pb2.SessionEndInfo(status=api_pb2.STATUS_SUCCESS)
    end = metadata.create_summary_metadata(
        plugin_data_pb2.HParamsPluginData(session_end_info=success)
    )
    start = summary_v2.hparams_pb(values)
    return experiment, start, _one(metadata.SESSION_END_INFO_TAG, metadata=end)
