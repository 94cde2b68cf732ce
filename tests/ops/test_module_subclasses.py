"""A subclass, or a library that patches `nn`, is called just where PyTorch would call it."""

import inspect
from unittest import mock

import pytest
import torch

import rushlight
from support import both

pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor is True")

LAYERS = [
    name
    for name, thing in vars(rushlight.nn).items()
    if isinstance(thing, type) and issubclass(thing, rushlight.nn.Module)
]
# Python calls some of these itself, as when it makes a list. The rest only read an attribute.
UNWATCHED = {"__init__", "__len__", "__iter__", "__getattr__", "__setattr__", "__delattr__"}


def arguments(lib, name):
    nn = lib.nn
    if name in ("TransformerEncoder", "TransformerDecoder"):
        return getattr(nn, f"{name}Layer")(4, 2, 4), 1
    by_start = {
        "AdaptiveLog": (8, 4, [2]),
        "Conv": (2, 4, 1),
        "DataParallel": (nn.ELU(),),
        "Embedding": (3, 2, 0),
        "Fractional": (2, 2),
        "InstanceNorm": (2, 1e-5, 0.1, True, True),
        "Linear": (2, 3),
        "RNNBase": ("GRU", 2, 2),
        "ModuleDict": ({"a": nn.ELU()},),
        "ModuleList": ([nn.ELU(), nn.ELU()],),
        "MultiheadAttention": (4, 2, 0.0, True, True),
        "ParameterDict": ({"a": lib.ones(1)},),
        "ParameterList": ([lib.ones(1)],),
        "Sequential": (nn.ELU(), nn.ELU()),
        "TransformerDecoderLayer": (4, 2, 4),
        "TransformerEncoderLayer": (4, 2, 4),
        "Transformer": (4, 2, 1, 1, 4),
        "Unflatten": (0, (1, 2)),
    }
    needed = inspect.signature(getattr(rushlight.nn, name)).parameters.values()
    count = sum(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in needed)
    return next((by_start[start] for start in by_start if name.startswith(start)), (2,) * count)


def watched(lib, name, calls):
    """Return a subclass that notes each call of a method that both libraries' classes have."""

    def noting(method, function):
        def note(self, *args, **kwargs):
            calls.append([method, *[each for each in args if isinstance(each, str)]])
            if method.endswith("reset_parameters"):  # It may read any of the settings.
                calls.append({each for each in SETTINGS if hasattr(self, each)})
            return function(self, *args, **kwargs)

        return note

    base = getattr(lib.nn, name)
    shared = set(dir(getattr(torch.nn, name))) & set(dir(getattr(rushlight.nn, name)))
    methods = {each: inspect.getattr_static(base, each) for each in shared - UNWATCHED}
    members = {
        method: noting(method, function)
        for method, function in methods.items()
        if inspect.isfunction(function) and not method.endswith("extra_state")
    }
    return type("Watched", (base,), members)


SETTINGS = ["weight", "bias", "running_mean", "output_padding", "transposed", "out_proj", "mode"]


def construction(lib, name, given):
    calls = []

    def noting(method):
        def note(tensor, *args, **kwargs):
            calls.append([method, [*tensor.shape], [round(each, 9) for each in args], kwargs])

        return note

    fills = {each: noting(each) for each in rushlight.nn.init.__all__ if each.endswith("_")}
    with mock.patch.multiple(lib.nn.init, **fills):
        watched(lib, name, calls)(*given)
    return calls


# A lazy layer is first made empty, in steps that no subclass has reason to count on.
@pytest.mark.parametrize("name", [name for name in LAYERS if not name.startswith("Lazy")])
def test_a_constructor_calls_what_pytorchs_does(name):
    ours, theirs = (construction(lib, name, arguments(lib, name)) for lib in (rushlight, torch))
    assert ours == theirs


@pytest.mark.parametrize("name", ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList"])
def test_an_empty_container_calls_nothing(name):
    assert construction(rushlight, name, ()) == construction(torch, name, ()) == []


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_leaves_free_the_private_names_that_pytorchs_does(name):
    ours, theirs = (getattr(lib.nn, name)(*arguments(lib, name)) for lib in (rushlight, torch))
    taken = {each for each in set(dir(ours)) - set(dir(theirs)) if each[0] == "_" != each[-1]}
    assert taken <= {"_abc_impl", "_MutableMapping__marker"}


_LISTS = "m.append(layer); m.extend([layer]); m.insert(0, layer); m.pop(0); m[0] = layer; del m[0]"
STATEMENTS = {
    "Sequential": f"{_LISTS}; m = m[:1]; m += nn.Sequential(layer); m = m + m",
    "ModuleList": f"{_LISTS}; m = m[:1]; m += [layer]; m = m + m",
    "ModuleDict": "m['b'] = layer; m.update({'b': layer}); m.pop('a'); 'a' in m; m.clear()",
    "ParameterList": "m.append(x); m.extend([x]); m = m[:1]; m[-1] = x; m += [x]; list(m)",
    "ParameterDict": "m['b'] = x; m.update({'b': x}); m.pop('a')",
    "BatchNorm1d": """
        m.gain = nn.Parameter(x); m.bias = None; m.part = layer; m.table = nn.Buffer(x)
        m.running_mean = x; m.register_module('part', layer); m.set_submodule('part', layer)
        m.load_state_dict(m.state_dict()); m.load_state_dict(m.state_dict(), assign=True)
        m.double(); m.cpu(); m.to('cpu'); m.eval(); m.requires_grad_(False)
        list(m.parameters(False)); list(m.buffers()); list(m.modules())
    """.strip().replace("\n", ";"),
}


@pytest.mark.parametrize(
    ("name", "statement"),
    [(name, each.strip()) for name, text in STATEMENTS.items() for each in text.split(";")],
)
def test_a_method_calls_what_pytorchs_does(name, statement):
    def run(lib):
        calls = []
        module = watched(lib, name, calls)(*arguments(lib, name))
        calls.clear()
        scope = {"m": module, "nn": lib.nn, "layer": lib.nn.ReLU(), "x": lib.ones(2)}
        exec(statement, scope)
        return calls[:], type(scope["m"]).__name__, [*scope["m"].state_dict(), *scope["m"]._modules]

    assert run(rushlight) == run(torch)


def test_a_dict_of_modules_may_have_its_own_update():
    def run(lib):
        class Metrics(lib.nn.ModuleDict):
            def __init__(self):
                super().__init__()
                self["act"] = lib.nn.ReLU()

            def update(self, prediction, target):
                return self["act"](prediction - target)

        return Metrics().update(lib.ones(2), lib.arange(2) * 2)

    both(run)


def test_a_module_may_start_the_bases_after_it():
    def run(lib):
        class Named:
            def __init__(self, name):
                self.name = name

        class Layer(lib.nn.Module, Named):
            call_super_init = True

        with pytest.raises(TypeError):
            lib.nn.Module("first")
        return Layer("first").name

    both(run)
