"""Entering and leaving `autocast`. OpInfo's samples check which ops it casts."""

import threading

import pytest
import torch

import rushlight
from rushlight import autocast, bfloat16, float16, float32
from rushlight._controls import autocast_lists
from support import both


def product_type():
    return (rushlight.ones(2, 2) @ rushlight.ones(2, 2)).dtype


@pytest.mark.usefixtures("either_path")
def test_blocks_nest_and_inherit_their_type():
    seen = [product_type() for _ in range(5)][-1:]
    with autocast("cpu", float16):
        with autocast("cpu"):
            seen += [product_type(), rushlight.get_autocast_dtype("cpu")]
        with pytest.raises(KeyError), autocast("cpu", enabled=False):
            seen.append(product_type())
            raise KeyError
        with rushlight.cpu.amp.autocast():
            seen.append(product_type())
        seen.append(product_type())
    assert [*seen, product_type()] == [
        float32,
        float16,
        float16,
        float32,
        bfloat16,
        float16,
        float32,
    ]


def test_it_decorates_and_belongs_to_its_thread():
    @autocast("cpu")
    def types(depth):
        thread = threading.Thread(target=lambda: seen.append(product_type()))
        thread.start()
        thread.join()
        return [*(types(depth - 1) if depth else []), product_type()]

    seen = []
    assert (types(1), seen) == ([bfloat16] * 2, [float32] * 2)
    assert not rushlight.is_autocast_enabled("cpu")


@pytest.mark.usefixtures("either_path")
def test_the_values_are_those_of_the_lower_type():
    def run(lib, x, weight):
        with lib.autocast("cpu"):
            y = lib.nn.functional.linear(x, weight).relu()
            return y, lib.nn.functional.mse_loss(y, x), lib.cat([y, x])

    both(run, torch.randn(40, 40), torch.eye(40) * 1.001)


def test_what_is_left_alone():
    x = rushlight.ones(32, 32)
    with autocast("cpu"):
        kept = x.clone().addmm_(x, x), rushlight.mm(x, x, out=x.clone()), x @ x.quantize("q8_0")
        assert {each.dtype for each in kept} == {float32}
        assert (x.double() @ x.double()).dtype is rushlight.float64
        assert (x.long() @ x.long()).dtype is rushlight.int64


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM", "GRUCell", "LSTMCell"])
def test_a_recurrent_layer_takes_what_an_earlier_layer_gave(kind):
    first, second = rushlight.nn.Linear(3, 4), getattr(rushlight.nn, kind)(4, 2)
    x = rushlight.randn(20, 3)
    with autocast(x.device.type, bfloat16):
        found = second(first(x))[0]
    assert found.dtype is bfloat16
    rushlight.testing.assert_close(found.float(), second(first(x))[0], rtol=0, atol=0.03)


def test_bad_arguments():
    with pytest.warns(UserWarning, match="bfloat16 or float16"), autocast("cpu", float32):
        assert not rushlight.is_autocast_enabled("cpu")
    with pytest.raises(ValueError, match="must be a string"):
        autocast(rushlight.device("cpu"))
    with pytest.raises(RuntimeError, match="not 'meta'"):
        autocast("meta")
    with pytest.raises(TypeError, match="floating-point"):
        autocast("cpu", rushlight.int8)


def test_every_listed_name_is_an_op():
    names = [
        n for kind in autocast_lists._OPS.values() for ops in kind.values() for n in ops.split()
    ]
    assert [name for name in names if not autocast_lists._entries(name)] == []
