"""Above the devices, no code asks where it runs, how large its work is, or what is ready."""

import ast
from pathlib import Path

import rushlight

PACKAGE = Path(rushlight.__file__).parent
ABOVE = "_array_api _controls _dispatch _files _interop _modules _ops _stand_in _tensor _testing.py"
KINDS = {"cpu", "cuda", "meta"}
DEVICE_NAMES = {"CPU", "_CPU", "META"}
DEVICE_FIELDS = {"is_cpu", "is_cuda", "is_meta", "has_data"}
# What only the devices and the lazy graph may look at.
PRIVATE_FIELDS = {"settings.small", "settings.fuse", "value.step", "value.fence"}

# Where the device is itself the subject.
ABOUT_DEVICES = {
    "They choose an op's device, and let the host's numbers and indices mix with it.": """
        _dispatch/entry.py _dispatch/placement.py _ops/indexing/advanced.py
    """,
    "They report a device, or check one that the caller names.": """
        _controls/autocast.py _controls/cuda/devices.py _ops/conversion/casts.py
        _ops/creation/classic.py _ops/printing/text.py _ops/storage/storages.py _stand_in/version.py
        _tensor/attributes.py _tensor/quick.py _modules/sequences.py _ops/sparse/printing.py
        _stand_in/typed_classes.py
    """,
    "They follow a protocol that shares the memory of one kind of device.": """
        _ops/creation/data.py _ops/cuda_arrays.py _ops/exchange/arrays.py _ops/exchange/dlpack.py
        _ops/storage/interprocess.py
    """,
    "They do without the elements that a meta tensor lacks.": """
        _modules/state.py _modules/transformer.py _ops/storage/contents.py _ops/storage/pickling.py
        _stand_in/internals.py
    """,
}


def _names_a_device(node):
    if isinstance(node, ast.Tuple | ast.List | ast.Set):
        return any(map(_names_a_device, node.elts))
    is_name = isinstance(node, ast.Name) and node.id in DEVICE_NAMES
    return is_name or (isinstance(node, ast.Constant) and node.value in KINDS)


def _asks_for_a_device(node):
    if isinstance(node, ast.Compare):
        return any(map(_names_a_device, [node.left, *node.comparators]))
    return isinstance(node, ast.Attribute) and node.attr in DEVICE_FIELDS


def _looks_below(node):
    if not isinstance(node, ast.Attribute):
        return False
    return ".".join(ast.unparse(node).split(".")[-2:]) in PRIVATE_FIELDS


def files_where(is_found):
    paths = [
        path
        for name in ABOVE.split()
        for path in [*(PACKAGE / name).rglob("*.py")] or [PACKAGE / name]
    ]
    return {
        path.relative_to(PACKAGE).as_posix()
        for path in paths
        if any(map(is_found, ast.walk(ast.parse(path.read_text()))))
    }


def test_only_code_about_devices_asks_which_it_has():
    assert files_where(_asks_for_a_device) == {
        n for names in ABOUT_DEVICES.values() for n in names.split()
    }


def test_only_a_control_asks_how_large_work_is_or_whether_it_is_ready():
    # A signature looks at a fence only as a quick way to rule out a batched value.
    assert files_where(_looks_below) == {"_controls/kernel_sources.py", "_dispatch/signatures.py"}
