"""Subclasses, other classes and modes, through `__torch_function__`."""

import copy
import inspect
import io
import pickle
import threading

import numpy as np
import pytest
import torch

import rushlight
from rushlight import overrides
from support import run_python

STATEMENTS = """
x + 1; 1 + x; x - 1; 1 - x; 2 * x; x / 2; 2 / x; x // 2; 2 // x; x % 2; 2 % x; x ** 2; 2 ** x
x @ x; p @ x; p + x; i & 1; 1 & i; 1 | i; i ^ 1; i << 1; 1 >> i; x == 1; x != 1; x < 1; x >= 1
-x; +x; abs(x); ~i; x.__iadd__(1); x.__imul__(1); x.__ipow__(1); i.__ior__(1); p.add_(x)
x[0]; x[i[0]]; x.__setitem__(0, 1); len(x); 1 in x; reversed(x); float(s); int(s); bool(s); repr(x)
x.shape; x.T; x.mT; x.data; x.real; x.dtype; x.device; x.requires_grad; x.size(); x.dim()
x.nelement(); x.stride(); x.is_contiguous(); x.contiguous(); x.cpu(); x.float(); x.half(); s.item()
x.tolist(); x.new(2); x.new_zeros(2); x.max(0); x.to(p); p.to(x); x.unbind(); x.split(1); x.t_()
x.where(x > 0, p); x.apply_(abs); x.sum(); lib.sum(x); lib.sum(input=x); lib.cat([p, x])
lib.add(x, 1, out=p); lib.add(p, 1, out=x); lib.zeros_like(x); lib.conj_physical(x); lib.numel(x)
lib.complex(x, p); lib.nn.functional.relu(x); lib.nn.functional.linear(p, x); lib.fft.fft(x)
lib.linalg.norm(x); lib.tensor(x); lib.as_tensor(x); lib.as_tensor(x, dtype=lib.half); lib.Tensor(x)
x.as_subclass(lib.Tensor); setattr(x, "data", p); hash(x); lib.is_tensor(x)
"""


class Metres(rushlight.Tensor):
    pass


def outcome(lib, statement):
    """Return the class of a statement's result, and the first function that was offered."""

    class Noting(lib.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            offered.append(func)
            return super().__torch_function__(func, types, args, kwargs)

    made = {"x": lib.ones(2, 2), "i": lib.ones(2, 2, dtype=lib.int64), "s": lib.ones(())}
    scope, offered = {name: each.as_subclass(Noting) for name, each in made.items()}, []
    result = eval(statement, scope | {"lib": lib, "p": lib.ones(2, 2)})
    return type(result[0] if isinstance(result, tuple) else result).__name__.lower(), offered[:1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("statement", STATEMENTS.strip().replace("\n", "; ").split("; "))
def test_an_override_sees_what_it_sees_in_pytorch(statement):
    expected, functions = outcome(torch, statement)
    names = [torch.overrides.resolve_name(each) for each in functions]
    assert outcome(rushlight, statement) == (
        expected,
        [eval(n, {"torch": rushlight}) for n in names],
    )


def test_a_method_is_not_the_function_and_has_its_signature():
    assert rushlight.Tensor.sum is not rushlight.sum
    assert inspect.signature(rushlight.Tensor.sum) == inspect.signature(rushlight.sum)
    things = rushlight.Tensor.sum, rushlight.fft.fft, rushlight.Tensor.T.__get__, print
    names = ["torch.Tensor.sum", "torch.fft.fft", "torch.Tensor.T.__get__", None]
    assert [*map(overrides.resolve_name, things)] == names


def test_every_method_that_takes_a_tensor_is_offered():
    class Refusing(rushlight.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            raise LookupError

    x, missed = rushlight.ones(2).as_subclass(Refusing), []
    for name in (name for name in dir(x) if name[0] != "_"):
        try:
            member = getattr(x, name)
            member() if callable(member) else None
        except LookupError:
            continue
        except TypeError:
            pass
        missed.append(name)
    constants = "ipu maia mkldnn mps mtia nested vulkan xla xpu"
    assert missed == ["as_subclass", *[f"is_{name}" for name in constants.split()]]


def test_a_subclass_survives_loops_copies_files_and_numpy():
    x, stream = rushlight.arange(600.0).view(300, 2).as_subclass(Metres), io.BytesIO()
    x.unit = "m"
    rushlight.save(x, stream)
    loaded = rushlight.load(io.BytesIO(stream.getvalue()), weights_only=False)
    twins = [copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x)), loaded]
    assert [each.unit for each in twins] == ["m"] * 4
    made = [*twins, *x, np.sqrt(x), np.mean(x), rushlight.nn.LSTM(2, 1)(x)[0]]
    assert {type(each) for each in made} == {Metres}
    assert repr(x[0]) == "Metres([0., 1.])"


def test_the_most_derived_class_goes_first_and_strangers_are_refused():
    class Kilometres(Metres):
        pass

    class Seconds(rushlight.Tensor):
        pass

    metres, kilometres, seconds = (kind([1.0]) for kind in (Metres, Kilometres, Seconds))
    assert type(metres + kilometres) is Kilometres
    with pytest.raises(TypeError, match="no implementation found for 'add'"):
        metres.add(seconds)
    with pytest.raises(TypeError, match="unsupported operand"):
        metres + seconds


def test_an_op_calls_no_method_of_a_subclass_and_so_traces_none():
    class Odd(rushlight.Tensor):
        __torch_function__ = rushlight._C._disabled_torch_function_impl

        def __mul__(self, other):
            return 5

        __sub__ = view = sum = __mul__

    x = rushlight.tensor([1.0, 3.0])
    for each in [x.as_subclass(Odd)] * 5 + [x]:
        result = rushlight.nn.functional.mse_loss(each, x * 2), rushlight.var(each)
        assert [(type(each), each.item()) for each in result] == [
            (rushlight.Tensor, 5),
            (rushlight.Tensor, 2),
        ]


def test_a_class_that_is_no_tensor_keeps_a_table():
    class Scaled:
        def __init__(self, factor):
            self.factor = factor

        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return table.get(func, lambda *_: NotImplemented)(*args, **kwargs)

    table = {rushlight.mean: lambda x: x.factor, rushlight.Tensor.mul: lambda t, x: t * x.factor}
    assert rushlight.mean(Scaled(3)) == (rushlight.ones(1) * Scaled(3)).item() == 3
    assert overrides.is_tensor_like(Scaled(1))
    with pytest.raises(TypeError, match="no implementation found"):
        rushlight.cat([rushlight.ones(1), Scaled(3)])


def test_parameters_give_plain_tensors_unless_their_data_overrides():
    plain, marked = (rushlight.nn.Parameter(each) for each in (rushlight.ones(2), Metres([1.0])))
    layer = rushlight.nn.Module()
    layer.first, layer.second = plain, marked
    assert (type(plain * 2), type(plain.data), type(marked * 2)) == (
        *[rushlight.Tensor] * 2,
        Metres,
    )
    assert [type(each) for each in layer.double().parameters()] == [type(plain), Metres]
    layer.requires_grad_().load_state_dict({"first": Metres(plain), "second": marked}, assign=True)
    assert [type(each) for each in layer.parameters()] == [Metres] * 2
    assert not isinstance(marked * 2, rushlight.nn.Parameter)


class Naming(overrides.TorchFunctionMode):
    def __init__(self, names, mark=""):
        self.names, self.mark = names, mark

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.names.append(self.mark + func.__name__)
        return func(*args, **kwargs)


def test_modes_nest_see_only_outer_calls_and_belong_to_their_thread():
    x, names = Metres([1.0, 2.0]), []
    with Naming(names, "outer "), Naming(names):
        thread = threading.Thread(target=lambda: x.sum().item())
        thread.start()
        thread.join()
        result = x.softmax(0)
        with rushlight._C.DisableTorchFunction():
            assert type(x + x.size(0)) is rushlight.Tensor
        with rushlight._C.DisableTorchFunctionSubclass():
            assert type(rushlight.tensor(x.shape)) is rushlight.Tensor
    assert type(result) is Metres
    assert names == [
        f"{mark}{n}" for n in ("softmax", "__get__", "tensor") for mark in ("", "outer ")
    ]


def test_a_mode_stays_on_after_an_error_and_goes_off_at_the_end():
    names = []
    with Naming(names):
        with pytest.raises(RuntimeError):
            rushlight.ones(-1)
        assert overrides.has_torch_function([1]) and len(rushlight.ones(1)) == 1
    assert not overrides.has_torch_function([rushlight.ones(1)])
    assert names == ["ones", "ones", "__len__"]


def test_a_subclass_that_keeps_its_class_through_a_few_ops_as_torchvisions_do():
    done = run_python("""
        import rushlight
        rushlight.install_as_torch()
        import torch
        from torch._C import DisableTorchFunctionSubclass

        class Boxes(torch.Tensor):
            @classmethod
            def __torch_function__(cls, func, types, args=(), kwargs=None):
                with DisableTorchFunctionSubclass():
                    result = func(*args, **kwargs or {})
                if func in {torch.Tensor.clone, torch.Tensor.to} and isinstance(args[0], cls):
                    return result.as_subclass(cls)
                return result.as_subclass(torch.Tensor) if isinstance(result, cls) else result

        boxes = torch.ones(2, 4).as_subclass(Boxes)
        made = boxes.clone(), boxes.to(torch.half), torch.clone(boxes), boxes + 1, boxes.add_(1)
        print(*[type(each).__name__ for each in made])
    """)
    assert done.stdout == "Boxes Boxes Tensor Tensor Tensor\n", done.stderr
