"""Programs written for PyTorch, run unchanged. PyTorch is installed, and must never be reached."""

import copy
import operator
import os
import pickle
import subprocess
import sys
import textwrap
import venv
from pathlib import Path

import numpy as np
import pytest

import rushlight
from rushlight._stand_in.version import FOLLOWED_RELEASE
from support import run_python

RUSHLIGHT = [str(Path(sys.executable).with_name("rushlight"))]
DESCRIBE_SELF = """
    import atexit, sys
    print(sys.argv, sys.path[0], __name__, __file__, __package__, __spec__ and __spec__.name)
    print(sorted(globals()), type(__loader__))
    atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals(), sys.argv))
"""


@pytest.fixture
def run(tmp_path):
    """Return a function that writes `app/main.py` and runs a command beside that folder."""

    def write_and_run(source, *command):
        (tmp_path / "app").mkdir(exist_ok=True)
        for name in ("main.py", "__main__.py"):
            (tmp_path / "app" / name).write_text(textwrap.dedent(source))
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        return done.returncode, done.stdout, done.stderr

    return write_and_run


def succeeds(source):
    done = run_python(source)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (DESCRIBE_SELF, ["app/main.py", "-h", "--", "-m", "two words"]),
        (DESCRIBE_SELF, ["-m", "app.main", "--version", "--", "x"]),
        (DESCRIBE_SELF, ["app", "x"]),
        ("raise SystemExit(7)", ["app/main.py"]),
        ("def fail(): raise KeyError(1)\nfail()", ["app/main.py"]),
        ("1 / 0", ["-m", "app"]),
        ("if:", ["app/main.py"]),
        ("raise KeyboardInterrupt", ["app/main.py"]),
    ],
    ids=["script", "module", "folder", "exit", "error", "module error", "syntax", "interrupt"],
)
def test_run_is_indistinguishable_from_python(run, source, words):
    assert run(source, *RUSHLIGHT, "run", *words) == run(source, sys.executable, *words)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["run", "absent.py"], 2, "can't open 'absent.py': no such file"),
        (["run", "-m", "absent"], 1, "No module named absent"),
        (["run"], 2, "is required"),
    ],
)
def test_bad_commands(run, words, status, message):
    code, _, errors = run("", sys.executable, "-m", "rushlight", *words)
    assert code == status
    assert message in errors
    assert "Traceback" not in errors


def test_an_uncaught_missing_method_is_explained(run):
    _, _, errors = run("import torch; torch.ones(2).to_mkldnn()", *RUSHLIGHT, "run", "app/main.py")
    assert "Rushlight has no Tensor.to_mkldnn;" in errors


@pytest.mark.skipif(os.name != "posix", reason="only spawn exists elsewhere")
def test_child_processes_get_rushlight(run):
    source = """
        import multiprocessing
        import torch.nn.functional as F
        import torch

        def work(x):
            return F.__name__, F.relu(x)

        if __name__ == "__main__":
            for method in ("spawn", "fork", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.apply_async(work, [torch.tensor([-1, 2])]).get(120))
    """
    code, output, errors = run(source, *RUSHLIGHT, "run", "app/main.py")
    assert (code, output) == (0, "rushlight.nn.functional tensor([0, 2])\n" * 3), errors


def test_the_whole_process_tree_finds_the_package(run, tmp_path):
    venv.create(tmp_path / "other")
    source = """
        import importlib.metadata, importlib.util, os, subprocess, sys

        print(importlib.metadata.version("torch"), bool(importlib.util.find_spec("torch")))
        import torch.nn
        print(torch.Tensor.__module__, os.environ["PYTHONPATH"].count("for_children"), flush=True)
        if len(sys.argv) < 3:
            subprocess.run([sys.executable, *sys.argv, "deeper"], check=True)
        else:  # Another environment's Python keeps what it has.
            open("other/torch.py", "w").write("print('its own')")
            paths = {"PYTHONPATH": os.environ["PYTHONPATH"].split(os.pathsep)[0] + ":other"}
            subprocess.run(["other/bin/python", "-c", "import torch"], env=paths, check=True)
    """
    code, output, errors = run(source, *RUSHLIGHT, "run", "app/main.py")
    assert (code, output) == (0, "2.13.0 True\nrushlight 1\n" * 3 + "its own\n"), errors


def test_layers_have_pytorchs_paths_and_still_open_without_the_stand_in(run, tmp_path):
    source = """
        import pickle, torch
        from torch import nn

        kinds = [each for each in vars(nn).values() if isinstance(each, type)]
        kinds = [x for x in kinds if issubclass(x, nn.Module) and ".modules." in x.__module__]
        print(*sorted(f"{each.__module__}.{each.__name__}" for each in kinds), sep="\\n")
        model = nn.Sequential(nn.LSTM(2, 2), nn.Tanh(), nn.TransformerDecoderLayer(2, 1, 2))
        pickle.dump(model, open("model.pickle", "wb"))
        torch.save(model, "model.pt")
        assert repr(torch.load("model.pt", weights_only=False)) == repr(model)
    """
    theirs = run(source, sys.executable, "app/main.py")
    assert run(source, *RUSHLIGHT, "run", "app/main.py") == theirs
    pickled = pickle.loads((tmp_path / "model.pickle").read_bytes())
    for model in (pickled, rushlight.load(tmp_path / "model.pt", weights_only=False)):
        assert type(model[1]) is rushlight.nn.Tanh
        assert model[0](rushlight.ones(3, 2))[0].shape == (3, 2)


def test_a_notebooks_first_cell_is_enough():
    succeeds("""
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
        shell.run_cell("import rushlight; rushlight.install_as_torch()").raise_error()
        asked = "import importlib.metadata as m, torch; m.version('torch'), torch.Tensor.__module__"
        assert shell.run_cell(asked).result == ("2.13.0", "rushlight")
    """)


def test_importing_rushlight_changes_nothing():
    succeeds("""
        import importlib.metadata, os, sys
        before = dict(os.environ), list(sys.path)
        import rushlight
        assert rushlight.xpu.is_available() is False
        assert (os.environ, sys.path) == before and "torch" not in sys.modules
        assert importlib.metadata.distribution("torch").files
    """)


def test_the_tables_hide_none_of_our_names_and_all_resolve():
    succeeds("""
        import importlib, rushlight
        from rushlight._stand_in.compatibility import COMPATIBLE
        from rushlight._stand_in.import_only import ALL, IMPORT_ONLY
        rushlight.install_as_torch()
        listed = [(module, name) for module, names in COMPATIBLE.items() for name in names]
        for modules in IMPORT_ONLY.values():
            listed += [(module, x) for module, names in modules.items() for x in names.split()]
        assert len(set(listed)) == len(listed)
        for module, name in listed:
            holder = importlib.import_module(f"torch.{module}".rstrip("."))
            if name != ALL and "tensorboard" not in module:  # Its library job has it installed.
                assert name not in vars(holder) and hasattr(holder, name), (module, name)
    """)


def test_functorch_has_the_transforms():
    succeeds("""
        import rushlight
        rushlight.install_as_torch()
        from functorch import FunctionalModule, grad, vmap
        assert vmap(grad(rushlight.square))(rushlight.ones(2)).tolist() == [2, 2]
        assert not isinstance(rushlight.nn.Identity(), FunctionalModule)
    """)


def test_every_import_gives_the_same_objects():
    succeeds("""
        import importlib, importlib.util, sys
        import rushlight
        assert "torch" not in sys.modules
        rushlight.install_as_torch()
        import torch
        state = torch, list(sys.path), list(sys.meta_path)
        rushlight.install_as_torch()
        assert (sys.modules["torch"], sys.path, sys.meta_path) == state

        assert "rushlight" in importlib.util.find_spec("torch").origin
        assert importlib.util.find_spec("torch.fft")
        import torch.nn.functional as F
        import torch.linalg, torch.backends.cudnn
        from torch import nn, Tensor
        from torch.nn import functional
        from torch.types import Number
        assert F is functional is rushlight.nn.functional is sys.modules["torch.nn.functional"]
        assert nn is rushlight.nn and Tensor is rushlight.Tensor
        assert torch.linalg is rushlight.linalg
        assert importlib.import_module("torch.fft") is rushlight.fft
        assert (F.__name__, F.__spec__.name) == ("rushlight.nn.functional",) * 2
        for name in dir(rushlight):
            assert name[0] == "_" or getattr(torch, name) is getattr(rushlight, name)
        for name, module in sys.modules.items():
            assert not name.startswith("torch.") or module.__name__.startswith("rushlight.")
        assert torch.__version__ == "2.13.0" != rushlight.__version__
        assert isinstance(None, Tensor | None)

        del sys.modules["torch"]
        assert importlib.import_module("torch") is torch
    """)


def test_the_versions_that_scripts_print():
    succeeds("""
        import sys, types, rushlight
        from rushlight._core import gpus
        rushlight.install_as_torch()
        import torch
        assert (torch.version.__version__, torch.version.hip) == ("2.13.0", None)
        assert "cupy" not in sys.modules
        gpus.survey = lambda: (0, "")
        assert torch.version.cuda is None
        gpus.survey = lambda: (1, "")
        gpus.runtime = lambda: types.SimpleNamespace(runtimeGetVersion=lambda: 12080)
        from torch.version import cuda
        assert cuda == "12.8" and sys.modules["torch.version"] is torch.version
    """)


def test_what_is_missing_says_so():
    succeeds("""
        import importlib.util, sys
        import rushlight
        rushlight.install_as_torch()
        import torch
        for statement, kind in [
            ("torch.mkldnn_convolution", AttributeError),
            ("torch._C.NoSuchClass", AttributeError),
            ("torch.nn.NoSuchLoss", AttributeError),
            ("torch.nn.functional.no_such_loss", AttributeError),
            ("torch.xpu.no_such_function", AttributeError),
            ("import torch.monitor", ModuleNotFoundError),
            ("import torch.utils.mobile_optimizer", ModuleNotFoundError),
            ("import torch._C._onnx", ModuleNotFoundError),
            ("import torch._lazy", ModuleNotFoundError),
            ("from torch import monitor", ImportError),
            ("from torch.nn import NoSuchLoss", ImportError),
            ("torch.fx.symbolic_trace(print)", NotImplementedError),
            ("torch.jit.load('model.pt')", NotImplementedError),
            ("import torch._inductor.a.b as b; b.c.d()", NotImplementedError),
            ("type('Mine', (torch.fx.Tracer,), {})()", NotImplementedError),
        ]:
            try:
                exec(statement)
            except kind as error:
                assert "rushlight" in str(error).lower(), error
            else:
                sys.exit(statement)
        assert importlib.util.find_spec("torch.monitor") is None
        assert not isinstance(torch.ones(1), torch.fx.Proxy | None)
    """)


def test_missing_names_say_so_without_the_stand_in():
    with pytest.raises(AttributeError, match=r"Rushlight has no torch\.nn\.NoSuchLoss; check the"):
        _ = rushlight.nn.NoSuchLoss
    assert not hasattr(rushlight, "mkldnn_convolution")


def test_real_pytorch_is_never_replaced():
    import torch

    with pytest.raises(RuntimeError, match="PyTorch is already imported"):
        rushlight.install_as_torch()
    assert sys.modules["torch"] is torch


def test_scipy_works_though_it_looks_for_torch():
    succeeds("""
        import rushlight
        rushlight.install_as_torch()
        import torch
        assert torch.fft.rfft(torch.ones(4)).tolist() == [4, 0, 0]
        assert torch.linalg.inv(torch.eye(2) * 2).tolist() == [[0.5, 0], [0, 0.5]]
        import scipy.signal, scipy.special
        assert scipy.signal.convolve(torch.ones(2), [1, 1]).tolist() == [1, 2, 1]
        assert scipy.special.logsumexp(torch.zeros(1)) == 0
    """)


@pytest.mark.parametrize("name", ["lt", "le", "eq", "gt", "ge"])
def test_version_compares_as_pytorchs_does(name):
    from torch.torch_version import TorchVersion

    compare, theirs = getattr(operator, name), TorchVersion("2.13.0")
    others = ["2.9", "2.13", "2.13.0", "2.13.1", "10.0", "2.13.0rc1", "2.1.0+cpu", "nightly"]
    for other in [*others, (2, 9), (2, 13), (3,), (2, 13, 0)]:
        assert compare(FOLLOWED_RELEASE, other) == compare(theirs, other), other
        assert compare(other, FOLLOWED_RELEASE) == compare(other, theirs), other
        assert operator.ne(FOLLOWED_RELEASE, other) != operator.eq(FOLLOWED_RELEASE, other)


def scale_and_shift(x):
    return x.mul_(2).add_(1)


class ScaleAndShift(rushlight.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("weight", rushlight.ones(2))

    def forward(self, x):
        return scale_and_shift(x)


@pytest.mark.parametrize("model", [scale_and_shift, ScaleAndShift()], ids=["function", "module"])
def test_compile_changes_nothing(model):
    for compiled in [
        rushlight.compile(model),
        rushlight.compile(model, mode="max-autotune", dynamic=True),
        rushlight.compile(fullgraph=True)(model),
        rushlight.compile(model, disable=True),
    ]:
        array = np.ones(70_001, "float32")
        compiled(rushlight.from_numpy(array))
        assert (array == 3).all()


def test_a_compiled_module_is_a_view_of_the_original():
    model = ScaleAndShift()
    compiled = rushlight.compile(model).eval().to(rushlight.float64)
    compiled.label = "mine"
    assert isinstance(compiled, rushlight.nn.Module)
    assert compiled.weight is model.weight
    assert (model.training, model.weight.dtype, model.label) == (False, rushlight.float64, "mine")
    assert list(compiled.state_dict()) == ["_orig_mod.weight"]
    assert copy.deepcopy(compiled)(rushlight.ones(1)).item() == 3
    compiled._orig_mod = other = ScaleAndShift()
    assert [*compiled.children()] == [other]


def test_compile_refuses_what_cannot_be_called():
    with pytest.raises(TypeError, match="compile: expected a function or a module, but got int"):
        rushlight.compile(3)


def test_script_returns_its_argument():
    model = ScaleAndShift()
    assert rushlight.jit.script(model) is model
    assert rushlight.jit.script(scale_and_shift) is scale_and_shift


def test_the_idioms_of_published_code_run_as_they_do_in_pytorch(run):
    source = """
        from typing import Dict, List, Optional, Tuple
        import torch, torch.fx
        from torch.autograd import Function, Variable
        from torch.autograd.function import once_differentiable
        from torch.cuda.amp import autocast
        from torch.nn.modules.loss import Module, _Loss
        from torch.utils.data._utils.collate import default_collate
        from torch.utils.weak import WeakIdKeyDictionary
        from torch.nn.modules.utils import _pair

        class Scale(Function):
            @staticmethod
            def forward(ctx, x, factor):
                ctx.save_for_backward(x)
                ctx.factor = factor
                print(ctx.needs_input_grad, torch.is_grad_enabled())
                return x * factor

            @staticmethod
            @once_differentiable
            def backward(ctx, gradient):
                return gradient * ctx.factor, None

        class Negate(Function):
            forward = staticmethod(lambda x: -x)
            setup_context = staticmethod(lambda ctx, inputs, output: None)

        @torch.fx.wrap
        @autocast(enabled=False)
        def model(x):
            torch._C._log_api_usage_once("model")
            torch._assert(torch._C._get_tracing_state() is None, "not traced")
            torch._assert(x.ndim == 1, "a vector")
            with torch.amp.autocast("cpu", enabled=False):
                return Negate.apply(Scale.apply(x, 3)), torch.is_autocast_enabled("cpu")

        x = torch.ones(2)
        print(model(Variable(x)), isinstance(x, Variable), _pair(3), _pair([1, 2]))
        print(_Loss().reduction, torch.onnx.is_in_onnx_export(), torch.compiler.is_exporting())
        notes = WeakIdKeyDictionary({x: "kept", torch.ones(2): "dropped"})
        print([*notes.items()], x.clone() in notes, Module is torch.nn.Module)
        kinds = int, List[int], Optional[torch.Tensor], Tuple[int, str], Dict[str, int], (int, str)
        for thing in 1, [1], [x], x, None, (1, "a"), (1, 2), {"a": 1}, {"a": x}:
            print([torch.jit.isinstance(thing, kind) for kind in kinds])
        try:
            model(x[None])
        except AssertionError as error:
            print(error)
    """
    theirs = run(source, sys.executable, "app/main.py")
    assert theirs[0] == 0, theirs[2]
    assert run(source, *RUSHLIGHT, "run", "app/main.py")[:2] == theirs[:2]
