"""On request, a program's own objects are rebuilt as data, and still nothing from the file runs."""

import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import io
import logging.config
import os
import subprocess
import sys
import types
import typing
import uuid
import zipfile
import zoneinfo

import numpy as np
import pytest
import torch

import rushlight
from rushlight.serialization import Placeholder, safe_globals

RAN = []


def ran(*words):
    RAN.append(words)


def passed(thing, writer=rushlight, protocol=2, **options):
    writer.save(thing, file := io.BytesIO(), pickle_protocol=protocol)
    RAN.clear()
    return rushlight.load(io.BytesIO(file.getvalue()), **{"weights_only": False} | options)


def from_pickle(data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", data)
    return rushlight.load(io.BytesIO(file.getvalue()), weights_only=False)


class Strategy(enum.StrEnum):
    STEPS = "steps"

    @classmethod
    def _missing_(cls, value):
        ran("missing", value)


class Access(enum.Flag):
    READ, WRITE = 1, 2


class Shape(enum.Enum):
    SQUARE = (1, 1)


@dataclasses.dataclass(frozen=True)
class Key:
    name: str
    strategy: Strategy = Strategy.STEPS


@dataclasses.dataclass(frozen=True, slots=True)
class Slotted:
    size: int


@dataclasses.dataclass
class Arguments(typing.Generic[typing.AnyStr]):
    rate: float = 0.1
    parts: list = dataclasses.field(default_factory=list)

    @dataclasses.dataclass
    class Nested:
        kind: type = float

    def __post_init__(self):
        ran("post_init")


class Options(dict):
    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None

    def __setitem__(self, key, value):
        ran("setitem")


class History(list): ...


class Ordered(collections.OrderedDict): ...


class Counts(collections.Counter): ...


class Labels(set): ...


class Name(str): ...


class Batch(collections.UserDict): ...


class Settings(types.SimpleNamespace): ...


VALUES = [
    datetime.date(2024, 2, 29),
    datetime.datetime(2024, 2, 29, 1, 2, 3, 4, datetime.timezone(datetime.timedelta(hours=2), "X")),
    datetime.time(1, 2),
    decimal.Decimal("1.10"),
    fractions.Fraction(1, 3),
    uuid.UUID(int=7),
    Strategy.STEPS,
    Access.READ | Access.WRITE,
    Shape.SQUARE,
    {Key("a"): {Slotted(1)}, (Strategy.STEPS, datetime.date.min): frozenset([Key("b")])},
    Arguments(0.5, [Arguments.Nested(), Slotted(2), np.float32, Strategy]),
    Options(a=History([Ordered(b=Counts("aab"))])),
    [Labels([1]), Name("a"), Batch(a=1), Settings(a=Key("c"))],
    collections.defaultdict(Strategy, a=1),
]


@pytest.mark.parametrize(("writer", "protocol"), [(rushlight, 2), (torch, 2), (torch, 5)])
@pytest.mark.parametrize("thing", VALUES, ids=lambda thing: type(thing).__name__)
def test_values_come_back(thing, writer, protocol):
    loaded = passed(thing, writer, protocol)
    assert not RAN
    assert (type(loaded), loaded, repr(loaded)) == (type(thing), thing, repr(thing))
    assert "Placeholder" in repr(passed(thing, writer, protocol, weights_only=None))


def test_a_named_time_zone():
    if not any(os.path.isfile(f"{folder}/Europe/Paris") for folder in zoneinfo.TZPATH):
        pytest.skip("the system has no time zones")
    moment = datetime.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))
    assert repr(passed(moment)) == repr(moment)


def test_protocol_1():
    things = [Key("a"), Options(a=History([1])), Name("a"), datetime.date.min]
    assert passed(things, torch, 1) == things


def test_sharing_and_cycles_survive():
    root = Arguments()
    root.parts += (root,), Options(root=root), rushlight.ones(2)
    root.parts[2].owner = root
    first, second = passed([root, root])
    assert first is second is first.parts[0][0] is first.parts[1].root is first.parts[2].owner


def test_only_what_is_listed_is_rebuilt():
    things = [Key("a"), Slotted(1), datetime.date.min]
    with safe_globals([Key, Strategy]):
        with safe_globals([Key, datetime.date]):
            assert list(map(type, passed(things, weights_only=True))) == [
                Key,
                Placeholder,
                datetime.date,
            ]
        assert passed(things, weights_only=True)[0] == things[0]
    assert {type(each) for each in passed(things, weights_only=True)} == {Placeholder}


def test_a_class_may_be_listed_under_its_old_name():
    with safe_globals([(History, "old.Log")]):
        assert type(from_pickle(b"\x80\2cold\nLog\n)\x81.")) is History
    with pytest.raises(TypeError, match="a safe global is a class"):
        rushlight.serialization.add_safe_globals(["old.Log"])


class Image(rushlight.Tensor):
    def as_subclass(self, cls):
        ran("as_subclass")


def test_a_subclass_of_tensor():
    image = rushlight.ones(2).as_subclass(Image)
    image.label = Key("a")
    loaded = passed(image)
    assert (type(loaded), loaded.tolist(), loaded.label, RAN) == (Image, [1, 1], Key("a"), [])
    assert passed(image, weights_only=True).arguments[0].tolist() == [1, 1]


def test_a_generator_goes_on_where_it_was():
    rushlight.rand(3, generator=(generator := rushlight.Generator().manual_seed(1)))
    assert rushlight.rand(3, generator=passed(generator)).equal(
        rushlight.rand(3, generator=generator)
    )


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


class Watching(type):
    def __call__(cls, *args):
        ran("metaclass")
        return super().__call__(*args)


class Eager(metaclass=Watching):
    """It notes each of its methods that runs."""

    def __new__(cls):
        ran("new")
        return super().__new__(cls)

    def __getattribute__(self, name):
        ran("getattribute", name)
        return super().__getattribute__(name)

    def __setattr__(self, name, value):
        ran("setattr")

    def __setstate__(self, state):
        ran("setstate")

    def __hash__(self):
        ran("hash")
        return 0

    def __eq__(self, other):
        ran("eq")

    level = property(ran, ran)


class Finalized:
    def __del__(self):
        ran("del")


class OwnState:
    def __getstate__(self):
        return [7]

    def __setstate__(self, state):
        (self.number,) = state


def test_no_method_of_a_rebuilt_class_runs():
    vars(eager := Eager()).update(level=1, items=2)
    loaded = passed([eager, {eager: 1}, {(eager,)}, {Key(eager)}, Options({eager: eager})])
    assert not RAN
    assert (type(loaded[0]), loaded[0].items) == (Eager, 2)
    assert type(next(iter(loaded[1]))) is Placeholder


@pytest.mark.parametrize("weights_only", [None, False])
@pytest.mark.parametrize("protocol", [2, 4])
def test_nothing_that_the_file_chooses_is_called(protocol, weights_only, tmp_path):
    marker = str(tmp_path / "ran")
    things = [
        Calls(os.mkdir, marker),
        Calls(subprocess.Popen, ["mkdir", marker]),
        Calls(ran, 1),
        Calls(Eager),
        Calls(Arguments, 1),
        Calls(Strategy, "unknown"),
        Calls(rushlight.save, 1, marker),
        Calls(rushlight.ones, 3),
        Calls(functools.partial(os.mkdir, marker)),
        Calls(datetime.date, Calls(ran)),
    ]
    for listed in ([], [ran, os.mkdir, Eager, Arguments, Strategy]):
        with safe_globals(listed):
            loaded = passed(things, torch, protocol, weights_only=weights_only)
        assert {type(each) for each in loaded} == {Placeholder}
        assert not RAN and not os.path.exists(marker)


def test_nothing_is_rebuilt_that_would_act_later():
    acting = logging.config.ConvertingDict(model={"()": "os.getcwd"})
    hidden = Arguments()
    vars(hidden)["__deepcopy__"] = 1
    things = [Finalized(), OwnState(), acting, hidden, os.system, eval, subprocess.Popen, ran, Key]
    things += rushlight.load, rushlight.from_dlpack, rushlight.UntypedStorage, Key("a").__repr__
    things += functools.partial(os.mkdir, "a"), collections.defaultdict(os.abort)
    assert {type(each) for each in passed(things)} == {Placeholder}


def test_a_listed_class_restores_its_own_state():
    with safe_globals([OwnState, ran]):
        restored, function = passed([OwnState(), ran], weights_only=True)
    assert (restored.number, function) == (7, ran)


@pytest.mark.parametrize(
    "data",
    [
        b"cthis\ns\n)\x81.",
        b"(ithis\ns\n.",
        b"c__builtin__\ngetattr\ncconcurrent\nfutures\nX\x13\0\0\0ProcessPoolExecutor\x86R.",
        b"crushlight\nTensor\n)\x81.",
        b"crushlight._lazy.values\nValue\n)\x81}X\7\0\0\0addressK\1sb.",
        b"crushlight._ops.indexing.advanced\ngather\n.",
        b"ctorch\nFloatStorage\nJ\xff\xff\xff\x7f\x85R.",
        b"cdatetime\ndate\nC\4\7\xe8\2\x1f\x85R.",
        b"cfractions\nFraction\nX\x0b\0\0\0001e999999999\x85R.",
    ],
)
def test_nothing_is_imported_or_forged(data):
    from_pickle(b"N.")
    before = set(sys.modules)
    assert type(from_pickle(data)) is Placeholder
    assert set(sys.modules) == before
