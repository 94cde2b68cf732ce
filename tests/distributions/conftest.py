import pytest

from twins import LIBRARIES


@pytest.fixture
def in_float64():
    """PyTorch makes some constants in the default type, whatever its parameters have."""
    for library in LIBRARIES:
        library.set_default_dtype(library.float64)
    yield
    for library in LIBRARIES:
        library.set_default_dtype(library.float32)
