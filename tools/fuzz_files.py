"""Feeds damaged files to the parsers, which must answer with tensors or with a clear error.

    python tools/fuzz_files.py                         # five minutes; takes libFuzzer's flags
    python tools/fuzz_files.py crash-1234              # runs one saved input again

libFuzzer itself reports a hang, a crash or a huge allocation. The files also name the things in
canaries.py, and each is loaded under its watch, so any call that a file causes is a fault.
"""

from __future__ import annotations

import argparse
import codecs
import collections
import contextlib
import dataclasses
import datetime
import decimal
import enum
import functools
import importlib
import io
import itertools
import os
import pickle
import pickletools
import random
import re
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import canaries
import rushlight
from rushlight import nn

GOLDEN = Path(__file__).parents[1] / "tests" / "files" / "golden"
# Checksums stop nearly every change to an archive, so an input that starts with one of these is
# the member itself, and gets a sound archive around it.
PICKLE, ARRAY = b"pickle: ", b"member: "
_MOST_READ = 1 << 16
# Those that Python's own readers of pickles, archives and JSON choose among.
_CODECS = """
    ascii latin_1 cp437 raw_unicode_escape utf_8_sig utf_16 utf_16_be utf_16_le utf_32 utf_32_be
    utf_32_le
"""
_ODD_VALUES = (None, True, -1, 0, 1, 3, 2**31, 2**58, 2**63, 2**3000, np.nan, "", (), (0,), [], {})
_OPERANDS = [pickle.dumps(value, 2)[2:-1] for value in _ODD_VALUES]
_CANARIES = [*canaries.INSTANCES.values(), *map(canaries.named, canaries.NAMES)]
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
    rushlight.save(thing, file := io.BytesIO(), format=format)
    return file.getvalue()


def _zipped(members: dict[str, bytes], compression: int = zipfile.ZIP_STORED) -> bytes:
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return file.getvalue()


def _pickle_of(thing: Any) -> bytes:
    return zipfile.ZipFile(io.BytesIO(_saved(thing, "pt"))).read("archive/data.pkl")


def _models() -> list[Any]:
    """Return objects whose classes restore their own state when `pickle` loads them."""
    hooked = nn.Identity()
    hooked.register_forward_hook(rushlight.add, with_kwargs=True)
    return [
        hooked,
        nn.ParameterList([rushlight.ones(1)]),
        nn.ParameterDict({"a": rushlight.ones(1)}),
        nn.Conv1d(1, 1, 1, bias=False),
        nn.utils.weight_norm(nn.Linear(1, 1, bias=False)),
        rushlight.distributions.Normal(0.0, 1.0),
        rushlight.Generator(),
    ]


def forgeries() -> list[bytes]:
    """Return pickles that no `save` writes: each way to call or fill a canary, and old states."""
    uses = [
        b")R",  # REDUCE
        b"K\7\x85R",
        b")\x81",  # NEWOBJ
        b"K\7\x85\x81",
        b")}\x92",  # NEWOBJ_EX
        b")}Vlevel\nK\1s\x92",
        b"Q",  # BINPERSID
        b"2\x86Q",
        b"",
    ]
    # Then nothing, BUILD with each form of state, SETITEMS, APPENDS or ADDITEMS.
    fills = [
        b"",
        b"}Vlevel\nK\1sb",
        b"N}Vlevel\nK\1s\x86b",
        b"K\1b",
        b"(K\1K\2u",
        b"(K\1e",
        b"(K\1\x90",
    ]
    made = []
    for name in canaries.NAMES:
        thing, (first, _, rest) = canaries.named(name), name.partition(".")
        made += [thing + use for use in uses]
        made += [b"(i" + thing[1:], b"(K\1i" + thing[1:], b"(%bo" % thing, b"(%bK\1o" % thing]
        made.append(b"Vcanaries\nV%b\n\x93)R" % name.encode())  # STACK_GLOBAL
        made.append(
            b"c__builtin__\ngetattr\n%bV%b\n\x86R)R" % (canaries.named(first), rest.encode())
        )
        made.append(b"ccopy_reg\n_reconstructor\n%b2N\x87R" % thing)
        made.append(b"cfunctools\npartial\n%b\x85R(%b)}Ntb" % (thing, thing))
        made.append(b"ccollections\ndefaultdict\n%b\x85R" % thing)
    made += [b"\x82\xf0)R", b"\x83\xf0\0)R", b"\x84\xf0\0\0\0)R"]  # EXT1, EXT2 and EXT4
    made += [b"Pcanaries.function\n", b"ccanaries_absent\nfunction\n)R"]
    made = [each + fill for each in made for fill in fills]
    tables = b"V_parameters\n}V_buffers\n}V_modules\n}"
    for each in canaries.INSTANCES.values():
        made += [b"}%bK\1s" % each, b"\x8f(%b\x90" % each, b"(%b\x85\x91" % each]  # As a key.
        start = b"crushlight\nGenerator\n)\x81"
        rest = b"Vdevice\nctorch\ndevice\nVcpu\n\x85RV_counter\nK\0"
        made += [start + each + b"b", start + b"}(V_seed\n%b%bub" % (each, rest)]
        for kind, state in [
            (b"nn\nParameterList", b"V_names\n" + each),
            (b"nn\nIdentity", b"V_forward_pre_hooks\n}K\0N%b\x86s" % each),
            (b"nn\nConv1d", b"Vpadding\nK\0\x85Vkernel_size\n" + each),
            (b"nn.parallel\nDistributedDataParallel", b"V_modules\n}Vmodule\n%bs" % each),
        ]:
            made.append(b"crushlight.%b\n)\x81}(%b%bub" % (kind, tables, state))
    return [PICKLE + each + b"." for each in made]


def substitutions(seed: bytes) -> Iterator[bytes]:
    """Yield a pickle with a canary in place of each of its values in turn."""
    pieces, instances = _pieces(seed), itertools.cycle(canaries.INSTANCES.values())
    for at in range(2, len(pieces)):
        if pieces[at - 1][:1] not in b"(qr\x94":  # A mark makes no value, and a memo no new one.
            yield b"".join([*pieces[:at], b"0", next(instances), *pieces[at:]])


def seeds() -> list[bytes]:
    """Return small, sound inputs that between them reach every parser."""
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
        x[:, :2].to_sparse(),
        x[:, :2].to_sparse_csr(),
    ]
    layer = rushlight.nn.Sequential(rushlight.nn.Linear(2, 1, bias=False))
    layer.act = functools.partial(rushlight.softmax, dim=0)
    objects = [
        [
            datetime.datetime(2024, 2, 29, tzinfo=datetime.UTC),
            decimal.Decimal(1),
            np.array([None]),
            canaries.function,
        ],
        {Settings(Stage.FIT): Options(a=Settings([Stage.FIT | Stage.TEST]))},
        layer,
        *_models(),
    ]
    array = _saved(x[:, :3], "npy")
    prelude = b"".join(pickle.dumps(each, 2) for each in (0x1950A86A20F9469CFC6C, 1001, {}))
    storage = pickle.dumps(["0"], 2) + (64).to_bytes(8, "little") + bytes(256)
    return [
        *[path.read_bytes() for path in sorted(GOLDEN.iterdir())],
        *[PICKLE + _pickle_of(thing) for thing in plain + tensors + objects],
        PICKLE + b"(%bl." % b"".join(_CANARIES),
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
            other = chance.choice(chance.choice([_OPERANDS, _CANARIES, pieces]))
            # "0" drops what the piece made, so that the other takes its place as an operand.
            pieces[at] = chance.choice([other, pieces[at] + b"0" + other, pieces[at] + other])
        else:  # The length stays, since a header states it.
            size, other = len(pieces[at]), chance.choice([*_WORDS, chance.choice(pieces)])
            pieces[at] = other[:size].ljust(size)
    return b"".join(pieces)


def as_file(data: bytes) -> bytes:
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


@functools.cache
def _import_the_loader() -> None:
    """From here on, any import is a file's doing."""
    for name in ("_files.converting", "distributions", "nn.parallel"):
        importlib.import_module(f"rushlight.{name}")
    importlib.import_module("unicodedata")  # Python's parser wants it for an array's odd header.
    for name in _CODECS.split():
        codecs.lookup(name)


def check(data: bytes) -> bool:
    """Say whether the input loads. Any error but one that names the file is a fault."""
    from rushlight._files.errors import FileError
    from rushlight._files.listing import entries

    _import_the_loader()
    contents = as_file(data)
    try:
        with canaries.watching():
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

    with atheris.instrument_imports(include=["rushlight._files", "pickletools"]):
        from rushlight._files import converting  # noqa: F401 (with `writing`, it imports every parser)

    canaries.add_audit_hook()

    def run(data: bytes) -> None:
        check(data)

    def mutator(data: bytes, most: int, seed: int) -> bytes:
        chance = random.Random(seed)
        return mutate(data, chance)[:most] if chance.random() < 0.7 else atheris.Mutate(data, most)

    usual = ["-max_total_time=300", "-timeout=20", "-rss_limit_mb=2048", "-max_len=8192"]
    flags = [sys.argv[0], *usual, *sys.argv[1:]]
    with tempfile.TemporaryDirectory(prefix=f"{rushlight.__name__}-fuzz-") as corpus:
        for number, seed in enumerate(seeds() + forgeries()[::37]):
            Path(corpus, str(number)).write_bytes(seed)
        is_replay = any(os.path.isfile(word) for word in sys.argv[1:])
        atheris.Setup(flags if is_replay else [*flags, corpus], run, custom_mutator=mutator)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
