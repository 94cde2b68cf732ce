import pytest
import torch

import rushlight
from support import changed

# The oracle's spinning threads would fight those of the other test processes.
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def seeded():
    torch.default_generator.manual_seed(0)
    rushlight.manual_seed(0)


@pytest.fixture(params=["default", "kernels"])
def either_path(request):
    """Run a test as users would, and again with even tiny work sent through kernels."""
    with changed(**({"small": 0} if request.param == "kernels" else {})):
        yield
