"""scikit-learn, SciPy and einops take and return tensors, directly and under `rushlight run`.

The checks are programs, since SciPy reads its switch at import and `torch` can be replaced only
in a new process.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support import run_python

PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.parametrize("program", ["with_scikit_learn", "with_scipy", "with_einops"])
@pytest.mark.parametrize(
    ("launcher", "namespace"),
    [([], "rushlight.array_api"), (["-m", "rushlight", "run"], "array_api_compat.torch")],
    ids=["directly", "as torch"],
)
def test_library(program, launcher, namespace):
    done = subprocess.run(
        [sys.executable, *launcher, PROGRAMS / f"{program}.py"],
        env=os.environ | {"SCIPY_ARRAY_API": "1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == namespace


@pytest.mark.parametrize(
    "imports",
    [
        "import einops, rushlight",
        "import rushlight; assert 'einops' not in sys.modules; import einops",
        "import rushlight; from einops.layers.torch import Rearrange; import einops",
    ],
)
def test_einops_knows_tensors_whatever_the_order_of_imports(imports):
    done = run_python(f"""
        import gc, sys
        {imports}
        gc.collect()
        for library in filter(None, [sys.modules.get("torch"), rushlight]):
            x = einops.rearrange(library.ones(2, 3), "a b -> b a")
            assert type(x) is library.Tensor and x.shape == (3, 2)
    """)
    assert done.returncode == 0, done.stderr


def test_array_api_compat_and_einops_layers_take_their_pytorch_paths():
    done = run_python("""
        import rushlight
        rushlight.install_as_torch()
        import array_api_compat, torch
        from einops.layers.torch import EinMix, Rearrange, Reduce
        from torch.utils.checkpoint import checkpoint
        from torch.utils.dlpack import from_dlpack, to_dlpack

        x = torch.arange(6.0).reshape(2, 3)
        info = array_api_compat.array_namespace(x).__array_namespace_info__()
        assert x.device in info.devices() and array_api_compat.size(x) == 6
        mix = EinMix("b a -> b c", weight_shape="a c", a=2, c=4)
        model = torch.nn.Sequential(Rearrange("a b -> b a"), mix, Reduce("b c -> c", "sum"))
        result = checkpoint(model, from_dlpack(to_dlpack(x)), use_reentrant=False)
        torch.testing.assert_close(result, (x.T @ mix.weight).sum(0))
    """)
    assert done.returncode == 0, done.stderr


def test_the_namespace_is_imported_when_it_is_first_named():
    done = run_python("""
        import sys, rushlight
        print("array_api" in dir(rushlight), "rushlight._array_api.data_types" in sys.modules)
        print(rushlight.array_api.ones(1), hasattr(rushlight, "array_apis"))
    """)
    assert done.stdout == "True False\ntensor([1.]) False\n", done.stderr
