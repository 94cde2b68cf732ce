"""Feeds damaged files to the parsers, which must answer with tensors or with a clear error.

    python tools/fuzz_files.py                         # five minutes; takes libFuzzer's flags
    python tools/fuzz_files.py crash-1234              # runs one saved input again

libFuzzer itself reports a hang, a crash or a huge allocation.
"""

from __future__ import annotations

import argparse
import collections
import contextlib
import dataclasses
import datetime
import decimal
import enum
import functools
import io
import os
import pickle
import pickletools
import random
import re
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

GOLDEN = Path(__file__).parents[1] / "tests" / "files" / "golden"
# Checksums stop nearly every change to an archive, so an input that starts with one of these is
# the member itself, and gets a sound archive around it.
PICKLE, ARRAY = b"pickle: ", b"member: "
_MOST_READ = 1 << 16
_ODD_VALUES = (None, True, -1, 0, 1, 3, 2**31, 2**58, 2**63, 2**3000, np.nan, "", (), (0,), [], {})
_OPERANDS = [pickle.dumps(value, 2)[2:-1] for value in _ODD_VALUES]
_WORDS = [
    b"0",
    b"1",
    b"9" * 30,
    b"-1",
    b"[]",
    b"{}",
    b"null",
    b"\0",
    b"\1",
    b"\x09",
    b"\x80",
    b"\xff",
]


class Stage(enum.Flag):
    FIT, TEST = 1, 2


@dataclasses.dataclass(frozen=True)
class Settings:
    stage: Any


class Options(collections.OrderedDict):
    pass


def _saved(thing: Any, format: str) -> bytes:
    import rushlight

    rushlight.save(thing, file := io.BytesIO(), format=format)
    return file.getvalue()


def _zipped(members: dict[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return file.getvalue()


def _pickle_of(thing: Any) -> bytes:
    return zipfile.ZipFile(io.BytesIO(_saved(thing, "pt"))).read("archive/data.pkl")


def seeds() -> list[bytes]:
    """Return small, sound inputs that between them reach every parser."""
    import rushlight

    x = rushlight.arange(64.0).view(2, 32)
    scales, points = rushlight.ones(2), rushlight.tensor([0, 1])
    labelled = x[0]
    labelled.label = "row"
    plain = [
        {1: {2}, (3, "a"): b"b", None: bytearray(b"c"), 2.5: [1j, range(3), slice(2), 2**70]},
        collections.OrderedDict(a=collections.Counter("ab"), b=collections.defaultdict(list)),
        [collections.deque([1], 2), argparse.Namespace(rate=0.1), Path("a/b"), frozenset([1])],
        [np.arange(6).reshape(2, 3).T, np.float32(2), np.array(["ab"])],
    ]
    tensors = [
        [x, x.T[1:], x.view(rushlight.uint32), rushlight.nn.Parameter(x), labelled, x.storage()],
        [x.shape, x.dtype, x.device, x.layout],
        rushlight.quantize_per_tensor(x, 0.5, 1, rushlight.qint8),
        rushlight.quantize_per_channel(x, scales, points, 0, rushlight.quint8),
        rushlight.quantize(x, "q4_0").T,
        rushlight.quantize(x, "int8"),
    ]
    layer = rushlight.nn.Sequential(rushlight.nn.Linear(2, 1, bias=False))
    layer.act = functools.partial(rushlight.softmax, dim=0)
    objects = [
        [
            datetime.datetime(2024, 2, 29, tzinfo=datetime.UTC),
            decimal.Decimal(1),
            np.array([None]),
            print,
        ],
        {Settings(Stage.FIT): Options(a=Settings([Stage.FIT | Stage.TEST]))},
        layer,
    ]
    array = _saved(x[:, :3], "npy")
    prelude = b"".join(pickle.dumps(each, 2) for each in (0x1950A86A20F9469CFC6C, 1001, {}))
    storage = pickle.dumps(["0"], 2) + (64).to_bytes(8, "little") + bytes(256)
    return [
        *[path.read_bytes() for path in sorted(GOLDEN.iterdir())],
        *[PICKLE + _pickle_of(thing) for thing in plain + tensors + objects],
        PICKLE + pickle.dumps(plain[:2], 0),
        PICKLE + pickle.dumps(plain + objects[:2], 5),
        _saved(x, "pt") + _saved(x, "pt"),
        ARRAY + array,
        _zipped({"a.npy": array}, zipfile.ZIP_DEFLATED),
        prelude + _pickle_of(x) + storage,
        b'{"weight_map": {"a": "a.safetensors"}}',
    ]


def _pieces(data: bytes) -> list[bytes]:
    """Split an input where a change has a chance of leaving it well formed."""
    if data.startswith(PICKLE):
        with (
            contextlib.suppress(ValueError, OverflowError),
            warnings.catch_warnings(action="ignore"),
        ):
            starts = [len(PICKLE) + at for *_, at in pickletools.genops(data[len(PICKLE) :])]
            return [data[a:b] for a, b in zip([0, *starts], [*starts, len(data)], strict=True)]
    return re.findall(rb"\w+|.", data, re.DOTALL)


def mutate(data: bytes, chance: random.Random) -> bytes:
    """Change one or two instructions of a pickle, or words or bytes of anything else."""
    pieces = _pieces(data) or [b"0"]
    for _ in range(chance.choice([1, 1, 2])):
        at = chance.randrange(len(pieces))
        if data.startswith(PICKLE):
            other = chance.choice([*_OPERANDS, *chance.choices(pieces, k=len(_OPERANDS))])
            # "0" drops what the piece made, so that the other takes its place as an operand.
            pieces[at] = chance.choice([other, pieces[at] + b"0" + other, pieces[at] + other])
        else:  # The length stays, since a header states it.
            size, other = len(pieces[at]), chance.choice([*_WORDS, chance.choice(pieces)])
            pieces[at] = other[:size].ljust(size)
    return b"".join(pieces)


def _as_file(data: bytes) -> bytes:
    if data.startswith(PICKLE):
        storages = {f"a/data/{key}": bytes(range(256)) for key in range(4)}
        return _zipped({"a/data.pkl": data.removeprefix(PICKLE), **storages})
    if data.startswith(ARRAY):
        return _zipped({"a.npy": data.removeprefix(ARRAY)}, zipfile.ZIP_DEFLATED)
    return data


def _check_bounds(tensor: Any) -> None:
    """Have NumPy check that a tensor lies within its memory, without compiling a kernel."""
    from rushlight._ops.quantized.packed import packed_of, unreadable_reason
    from rushlight._prims import array_of

    spec, packed = tensor._spec, packed_of(tensor)
    if packed is None:
        if spec.numel <= _MOST_READ and spec.nbytes:
            array_of(tensor).tobytes()
    elif not unreadable_reason(tensor):
        low, high = tensor._offset + spec.low, tensor._offset + spec.high
        assert not spec.numel or 0 <= low < high <= packed.numel
        for part in packed.parts:
            _check_bounds(part)
        if packed.integers and packed.numel:
            assert all(part.numel() == packed.integers[1] for part in packed.parts[1:])


def check(data: bytes) -> bool:
    """Say whether the input loads. Any error but one that names the file is a fault."""
    import rushlight
    from rushlight._files.errors import FileError
    from rushlight._files.listing import entries

    contents = _as_file(data)
    try:
        found = entries(rushlight.load(io.BytesIO(contents)), "<BytesIO>")
        rushlight.load(io.BytesIO(contents), weights_only=False)
    except FileError as error:
        assert str(error).startswith("<BytesIO>: ") and len(str(error)) < 5000, error
        return False
    for _, thing in found:
        if isinstance(thing, rushlight.Tensor):
            _check_bounds(thing)
        elif isinstance(thing, rushlight.serialization.Placeholder):
            repr(thing)
    return True


def main() -> None:
    import atheris

    import rushlight

    with atheris.instrument_imports(include=["rushlight._files", "pickletools"]):
        from rushlight._files import converting  # noqa: F401 (with `writing`, it imports every parser)

    def run(data: bytes) -> None:
        check(data)

    def mutator(data: bytes, most: int, seed: int) -> bytes:
        chance = random.Random(seed)
        return mutate(data, chance)[:most] if chance.random() < 0.7 else atheris.Mutate(data, most)

    usual = ["-max_total_time=300", "-timeout=20", "-rss_limit_mb=2048", "-max_len=8192"]
    flags = [sys.argv[0], *usual, *sys.argv[1:]]
    with tempfile.TemporaryDirectory(prefix=f"{rushlight.__name__}-fuzz-") as corpus:
        for number, seed in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(seed)
        is_replay = any(os.path.isfile(word) for word in sys.argv[1:])
        atheris.Setup(flags if is_replay else [*flags, corpus], run, custom_mutator=mutator)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
