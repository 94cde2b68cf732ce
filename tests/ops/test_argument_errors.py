"""Python's own errors about a call's arguments name what the program called."""

import pickle
import re

import pytest

import rushlight
from rushlight import nn

PRIVATE = re.compile(r"\b(_[A-Za-z][\w.]*|\w+_method|(Attributes|Registry|\w+Methods)\.\w+)\(\)")
HOLDERS = {
    "rushlight": lambda: rushlight,
    "nn": lambda: nn,
    "functional": lambda: nn.functional,
    "linalg": lambda: rushlight.linalg,
    "fft": lambda: rushlight.fft,
    "Tensor": lambda: rushlight.ones(2, 2, dtype=rushlight.complex64),
    "Sequential": nn.Sequential,
    "storage": lambda: rushlight.ones(2).untyped_storage(),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_no_error_names_a_private_function(name):
    holder, messages = HOLDERS[name](), []
    for member in dir(holder):
        if member[0] != "_" and callable(function := getattr(holder, member)):
            try:
                function(unheard_of=1)
            except (TypeError, RuntimeError, NotImplementedError) as error:
                messages.append(str(error))
    assert messages
    assert [message for message in messages if PRIVATE.search(message)] == []


def test_the_public_name_is_given():
    with pytest.raises(TypeError, match=r"Tensor\.to\(\) got an unexpected keyword argument 'foo'"):
        rushlight.ones(2).to(foo=1)
    with pytest.raises(TypeError, match=r"Conv2d\.__init__\(\) missing 1 required"):
        nn.Conv2d(1, 2)
    with pytest.raises(TypeError, match=r"^add_: got an unexpected keyword argument 'foo'"):
        rushlight.ones(2).add_(1, foo=1)


@pytest.mark.parametrize(
    "call",
    ["FloatTensor(foo=1)", "LongTensor('a')", "ByteTensor(-1)", "Tensor(1, 'a')", "device()"],
)
def test_a_constructor_is_named(call):
    with pytest.raises((TypeError, RuntimeError), match=rf"^{call.partition('(')[0]}(\(\)|:) "):
        eval(call, vars(rushlight).copy())


def test_renamed_methods_can_be_pickled():
    for method in rushlight.Tensor.split, rushlight.Tensor.size, nn.Conv2d.forward:
        assert pickle.loads(pickle.dumps(method)) is method


def test_an_op_that_a_class_holds_does_not_take_its_instance():
    class Holder(nn.Module):
        act, product, join, fill = (
            rushlight.tanh,
            nn.functional.linear,
            rushlight.cat,
            rushlight.ones,
        )

    class Derived(Holder):
        pass

    holder, x = Derived(), rushlight.ones(2, 2, requires_grad=True)
    for _ in range(5):  # It is traced meanwhile.
        assert holder.act(x).equal(x.tanh()) and holder.product(x, weight=x).equal(x @ x)
        assert holder.join([x, x]).shape == holder.fill(4, 2).shape == (4, 2)
    with pytest.raises(TypeError, match="exp"):
        rushlight.exp(holder, x)
