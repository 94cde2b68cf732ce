"""A whole module passes between PyTorch and Rushlight in either direction, and gives the same."""

import functools
import io
import os

import pytest
import torch
from torch.utils._pytree import tree_leaves

import rushlight
from opinfo.test_layers import LAYERS, all_samples, call, translated
from rushlight.serialization import Placeholder, safe_globals
from support import convert, run_python, same

pytestmark = pytest.mark.filterwarnings("ignore")
nn, F = rushlight.nn, rushlight.nn.functional


def passed(thing, writer=rushlight, reader=rushlight, **options):
    writer.save(thing, file := io.BytesIO())
    return reader.load(io.BytesIO(file.getvalue()), **{"weights_only": False} | options)


@pytest.mark.parametrize("name", LAYERS)
def test_each_layer(name):
    sample = all_samples(name)[0]
    theirs = call(getattr(torch.nn, name), sample.constructor_input).eval()
    expected = tree_leaves(call(theirs, sample.forward_input))
    loaded = passed(theirs, torch)
    same(
        tree_leaves(call(loaded, sample.forward_input, translated)), expected, rtol=2e-5, atol=2e-5
    )
    ours = call(getattr(nn, name), sample.constructor_input, translated).eval()
    ours.load_state_dict(convert(theirs.state_dict(), {}))
    with torch.no_grad():
        actual = tree_leaves(call(passed(ours, reader=torch), sample.forward_input))
    torch.testing.assert_close(actual, expected, equal_nan=True)


def doubled(module, args, result):
    return result * 2


def model(library):
    nn, F = library.nn, library.nn.functional
    made = nn.Sequential(
        nn.utils.weight_norm(nn.Conv1d(2, 4, 3)),
        nn.Upsample(scale_factor=2),
        nn.DataParallel(nn.TransformerEncoderLayer(6, 2, 8, activation=F.gelu, batch_first=True)),
        nn.Flatten(),
    )
    made[3].functions = [
        F.relu,
        F.logsigmoid,
        library.tanh,
        library.special.erf,
        library.Tensor.abs,
    ]
    made[3].norm = functools.partial(nn.LayerNorm, eps=0.5)
    made[3].extras = nn.ModuleDict({"a": nn.ReLU()}), nn.ParameterList([library.ones(1)])
    made[3].register_forward_hook(doubled)
    return made.eval()


@pytest.mark.parametrize("writer", [torch, rushlight])
def test_a_model_with_functions_and_hooks(writer):
    original, x = model(writer), writer.linspace(-1, 1, 10).view(1, 2, 5)
    with safe_globals([doubled]):
        loaded = passed(original, writer)
    close = functools.partial(pytest.approx, abs=1e-5)
    assert loaded(rushlight.tensor(x.tolist()))[0].tolist() == close(original(x)[0].tolist())
    assert loaded[3].functions == model(rushlight)[3].functions
    assert (loaded[3].norm(2).eps, len(loaded[3].extras[1])) == (0.5, 1)
    with pytest.raises(TypeError, match=r"placeholder for .*doubled.*safe_globals"):
        passed(original, writer)(rushlight.ones(1, 2, 5))


def test_pytorch_runs_our_model():
    original, x = model(rushlight), torch.linspace(-1, 1, 10).view(1, 2, 5)
    theirs = passed(original, reader=torch)
    assert type(theirs[0]) is torch.nn.Conv1d and theirs[3].functions[2] is torch.tanh
    same(original(convert(x, {})), theirs(x).detach(), atol=1e-5)


class Net(nn.Module):
    def __init__(self, width=2):
        super().__init__()
        self.layer, self.act = nn.utils.parametrizations.weight_norm(nn.Linear(2, width)), F.relu
        self.owners = [self]

    def forward(self, x):
        return self.act(self.layer(x))


@pytest.mark.parametrize("width", [2, 600_000])
def test_listing_a_model_is_enough(width):
    net, x = Net(width), rushlight.ones(2)
    assert type(passed(net, weights_only=True)) is Placeholder
    with safe_globals([Net]):
        loaded = passed(net, weights_only=True)
    loaded.load_state_dict(net.state_dict())
    assert loaded(x).equal(net(x)) and loaded.owners[0] is loaded


def test_a_module_with_a_part_that_rushlight_lacks_stays_a_placeholder():
    theirs = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.ao.quantization.QuantStub())
    loaded = passed(theirs, torch)
    assert type(loaded) is Placeholder
    assert list(loaded.state_dict()) == list(theirs.state_dict())
    assert repr(passed(loaded, reader=torch)) == repr(theirs)


def test_a_file_cannot_give_a_module_something_harmful_to_call(tmp_path):
    layer = nn.Identity()
    layer.forward = os.mkdir
    with pytest.raises(TypeError, match="cannot be called"):
        passed(layer)(tmp_path / "ran")


PROGRAM = """
    import torch

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.ModuleList([torch.nn.Linear(2, 2), torch.nn.LSTM(2, 2)])
            self.act = torch.nn.functional.silu

        def forward(self, x):
            return self.act(self.layers[1](self.layers[0](x))[0])
"""


def test_one_program_under_both_libraries(tmp_path):
    def run(ending, prelude=""):
        done = run_python(
            f"\n    import os; os.chdir({str(tmp_path)!r}); {prelude}{PROGRAM}    {ending}"
        )
        assert done.returncode == 0, done.stderr

    check = "net, y = torch.load('a.pt', weights_only=False); "
    check += "assert net(torch.ones(3, 2)).allclose(y, atol=1e-6); torch.save((net, y), 'a.pt')"
    run("net = Net(); torch.save((net, net(torch.ones(3, 2)).detach()), 'a.pt')")
    run(check, "import rushlight; rushlight.install_as_torch()")
    run(check)
