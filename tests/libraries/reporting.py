"""What a job imports: inputs that are the same under both libraries, and a way to report results.

A job is an ordinary PyTorch program, which runs in an empty folder.
"""

import atexit
import os
import pickle
import zlib

import numpy as np
import torch

IS_RUSHLIGHT = torch.Tensor.__module__ == "rushlight"

_numbers = np.random.default_rng(0)
_results = {}


def randn(*shape):
    return torch.from_numpy(_numbers.standard_normal(shape, np.float32))


def randint(high, *shape):
    return torch.from_numpy(_numbers.integers(0, high, shape))


def filled(model):
    """Give a model weights that depend on their names alone, since the random streams differ."""
    with torch.no_grad():
        for name, weight in model.named_parameters():
            noise = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(weight.shape)
            if weight.ndim > 1:
                noise /= np.sqrt(weight[0].numel())
            else:
                noise = noise / 10 + name.endswith("weight")
            weight.copy_(torch.from_numpy(np.asarray(noise)))
    return model


def _plain(value):
    if isinstance(value, torch.Tensor):
        return np.array(
            (value if value.layout == torch.strided else value.to_dense()).detach().numpy()
        )
    if hasattr(value, "items"):
        return {key: _plain(each) for key, each in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else value


def report(name, value):
    """Note a result, which must be the same under both. Floats may differ by rounding."""
    assert name not in _results, name
    _results[name] = _plain(value)


@atexit.register
def _hand_over():
    if path := os.environ.get("JOB_RESULTS") if _results else None:
        with open(path, "wb") as file:
            pickle.dump(_results, file)
