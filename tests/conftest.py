import pytest

from support import changed


@pytest.fixture(params=["default", "kernels"])
def either_path(request):
    """Run a test as users would, and again with even tiny work sent through kernels."""
    with changed(**({"small": 0} if request.param == "kernels" else {})):
        yield
