"""Pickles outlive the package's private layout, so they may name only its public modules."""

import inspect
import pickle

import pytest

import rushlight

nn = rushlight.nn


def hooked(layer):
    layer.register_forward_pre_hook(print)
    layer.register_forward_hook(print)
    return layer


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
    nn.Transformer(4, 2, 1, 1, 4),
    hooked(nn.ReLU()),
    rushlight.compile(nn.ReLU()),
    nn.ReLU().load_state_dict({}),
    nn.utils.weight_norm(nn.Linear(2, 1)),
    nn.utils.parametrizations.weight_norm(nn.Linear(2, 1)),
    nn.utils.rnn.pack_sequence([rushlight.ones(2)], enforce_sorted=False),
]


@pytest.mark.parametrize("thing", THINGS, ids=lambda thing: type(thing).__name__)
def test_no_private_module_is_named(thing):
    stream = pickle.dumps(thing)
    assert b"rushlight._" not in stream
    twin = pickle.loads(stream)
    assert type(twin) is type(thing)
    assert isinstance(thing, rushlight.Generator) or repr(twin) == repr(thing)


@pytest.mark.parametrize(
    "module",
    [rushlight, rushlight.fft, rushlight.linalg, rushlight.special, nn.functional, nn.init],
)
def test_nor_by_a_function_that_a_model_holds(module):
    functions = filter(inspect.isroutine, [f for name, f in vars(module).items() if name[0] != "_"])
    assert [each for each in functions if b"rushlight._" in pickle.dumps(each)] == []
