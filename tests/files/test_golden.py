"""Files from the first release, which every later one must open. Never write them again."""

from pathlib import Path

import numpy as np
import pytest

import rushlight

GOLDEN = Path(__file__).with_name("golden")
METADATA = {"name": "golden", "layers": 2, "seed": np.uint64(7), "tokens": ["a", "é"]}
# Each scheme keeps these values exactly, so they do not depend on today's encoders.
BYTES = rushlight.arange(64.0).view(2, 32).index_fill(1, rushlight.tensor([0]), 127)
NIBBLES = (rushlight.arange(64.0).view(2, 32) % 16 - 8) * rushlight.tensor([[1.0], [0.5]])
EXPECTED = {
    "plain": (None, BYTES[:, :3].T),
    "bfloat16": (None, BYTES[0, :3].bfloat16()),
    "int8": ("int8", BYTES * rushlight.tensor([[1.0], [2.0]])),
    "q8_0": ("q8_0", BYTES),
    "q4_0": ("q4_0", NIBBLES),
    "q4_0 view": ("q4_0", NIBBLES[:, 30:].T),
    "qint8": ("qint8", NIBBLES[:, :3]),
    "quint8": ("quint8", NIBBLES[:, :3]),
}


@pytest.mark.parametrize(
    "name", ["1.pt", "1.safetensors", "1.npz", "1.gguf", "1-shards.safetensors.index.json"]
)
def test_format_1(name):
    loaded = rushlight.load(GOLDEN / name)
    assert loaded.metadata == METADATA
    assert type(loaded.metadata["seed"]) is np.uint64
    assert loaded.keys() == EXPECTED.keys()
    for key, (scheme, values) in EXPECTED.items():
        assert loaded[key].scheme == scheme
        assert loaded[key].tolist() == values.tolist()
    assert loaded["bfloat16"].dtype is rushlight.bfloat16
    assert (loaded["qint8"].q_scale(), loaded["qint8"].q_zero_point()) == (0.5, 3)
    assert loaded["quint8"].q_per_channel_zero_points().tolist() == [10, 20]


def test_npy():
    loaded = rushlight.load(GOLDEN / "1.npy")
    assert (loaded.dtype, loaded.tolist()) == (rushlight.bfloat16, [127, 1, 2])


@pytest.mark.parametrize("name", ["1.safetensors", "1.gguf", "1.npz"])
def test_a_later_format_is_refused_by_number(name, tmp_path):
    path = tmp_path / name
    path.write_bytes(
        (GOLDEN / name)
        .read_bytes()
        .replace(b'"rushlight":1', b'"rushlight":2')
        .replace(b'rushlight\\":1', b'rushlight\\":2')
    )
    with pytest.raises(RuntimeError, match="format 2, but this release reads only 1"):
        rushlight.load(path)
