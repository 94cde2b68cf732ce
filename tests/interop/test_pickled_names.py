"""Pickles outlive the package's private layout, so they may name only its public modules."""

import pickle

import pytest

import rushlight

THINGS = [
    rushlight.bool,
    rushlight.qint8,
    rushlight.Size([2]),
    rushlight.device("cuda:1"),
    rushlight.channels_last,
    rushlight.Generator(),
    rushlight.ones(2).max(0),
    rushlight.linalg.eigh(rushlight.eye(2)),
    rushlight.nn.Parameter(rushlight.ones(2), requires_grad=False),
    rushlight.nn.Parameter(rushlight.quantize(rushlight.ones(32), "q4_0")),
    rushlight.nn.Sequential(rushlight.nn.Linear(2, 1), rushlight.nn.ReLU()),
]


@pytest.mark.parametrize("thing", THINGS, ids=lambda thing: type(thing).__name__)
def test_no_private_module_is_named(thing):
    stream = pickle.dumps(thing)
    assert b"rushlight._" not in stream
    twin = pickle.loads(stream)
    assert type(twin) is type(thing)
    assert isinstance(thing, rushlight.Generator) or repr(twin) == repr(thing)
