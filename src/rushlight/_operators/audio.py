"""Rushlight's versions of the recursive filters in torchaudio's extension."""

from __future__ import annotations

import numpy as np
import scipy.signal

from .._ops.creation import as_tensor
from .._tensor import Tensor

_OVERDRIVE_POLE = 0.995


def _recurse(signal: Tensor, flipped: Tensor, padded: Tensor) -> None:
    """Filter each channel by its own poles, into an output that starts with zeros."""
    samples, poles = signal.detach().clone().numpy(force=True), flipped.flip(1).numpy(force=True)
    for channel, own in enumerate(poles):
        samples[:, channel] = scipy.signal.lfilter(np.ones(1, own.dtype), own, samples[:, channel])
    padded[..., flipped.size(1) - 1 :] = as_tensor(samples, device=padded.device)


def _overdrive(sound: Tensor, driven: Tensor, before: Tensor, after: Tensor, out: Tensor) -> None:
    state = (_OVERDRIVE_POLE * after - before)[:, None].numpy(force=True)
    poles = [1, -_OVERDRIVE_POLE]
    filtered, _ = scipy.signal.lfilter([1, -1], poles, driven.numpy(force=True), zi=state)
    out.copy_(sound * 0.5 + as_tensor(filtered, device=out.device) * 0.75)


OPERATORS = {
    "_torchaudio::cuda_version() -> int?": lambda: None,
    "_torchaudio::is_align_available() -> bool": lambda: False,
    "_lfilter_core_loop(Tensor signal, Tensor flipped, Tensor(a!) padded) -> ()": _recurse,
    "_overdrive_core_loop(Tensor sound, Tensor driven, Tensor before, Tensor after, "
    "Tensor(a!) out) -> ()": _overdrive,
}
