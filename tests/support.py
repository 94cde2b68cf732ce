"""Shared by the tests: moving between the libraries, comparing, and counting."""

import contextlib
import os
import subprocess
import sys
import textwrap
from unittest import mock

import numpy as np
import torch

import rushlight
from rushlight import _prims
from rushlight._backends.events import observers
from rushlight._core.settings import settings
from rushlight._core.spec import spec_of
from rushlight._ops.nn import attending, filtering
from rushlight._prims.products import style_for
from rushlight._schedule import resizing
from rushlight._schedule.plan import plan_for_cpu
from rushlight._schedule.program import Key

# PyTorch's own defaults, as (relative, absolute).
TOLERANCES = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
    torch.complex64: (1.3e-6, 1e-5),
    torch.complex128: (1e-7, 1e-7),
}


# The settings that send work each way that it can go.
PATHS = {"default": {}, "warm": {"warm_up": False}, "kernels": {"small": 0}}


class Placement:
    device = "cpu"  # Where `from_torch` puts tensors. `pytest --device` changes it.


def our_dtype(dtype):
    return getattr(rushlight, str(dtype).removeprefix("torch."))


def their_dtype(dtype):
    return getattr(torch, str(dtype).removeprefix("torch."))


def from_torch(tensor, storages=None):
    """Copy a tensor with its strides and offset. Those that share `storages` stay aliases."""
    tensor = tensor.detach().resolve_conj().resolve_neg()
    storages = {} if storages is None else storages
    key = tensor.untyped_storage().data_ptr()
    if key not in storages or not key:
        raw = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
        array = np.from_dlpack(raw)  # `numpy()` would stop PyTorch from ever resizing the tensor.
        storages[key] = _prims.from_array(array).to(Placement.device)._storage, raw
    spec = spec_of(our_dtype(tensor.dtype), tuple(tensor.shape), tensor.stride())
    return _prims.over(storages[key][0], spec, tensor.storage_offset())


def to_torch(tensor):
    """Return a contiguous copy, without sharing the tensor's memory."""
    array = np.array(_prims.array_of(tensor), order="C")
    return torch.from_numpy(array).view(their_dtype(tensor.dtype))


def convert(thing, storages):
    """Turn PyTorch's tensors, dtypes and so on into Rushlight's, inside containers too."""
    if isinstance(thing, torch.Tensor):
        return from_torch(thing, storages)
    if isinstance(thing, torch.dtype | torch.memory_format | torch.layout):
        return our_dtype(thing)
    if isinstance(thing, torch.device) or (isinstance(thing, str) and thing == "cpu"):
        return str(thing).replace("cpu", Placement.device)
    if isinstance(thing, dict):
        return {key: convert(value, storages) for key, value in thing.items()}
    if isinstance(thing, list | tuple):
        kind = list if isinstance(thing, list) else tuple
        return kind(convert(each, storages) for each in thing)
    return thing


def same(ours, theirs, *, exact=False, rtol=None, atol=None):
    """Assert equal dtypes, shapes and values. `exact` also tells the two zeros apart."""
    if isinstance(theirs, np.ndarray):
        theirs = torch.from_numpy(np.array(theirs))
    if isinstance(theirs, tuple | list):
        assert len(ours) == len(theirs)
        for mine, reference in zip(ours, theirs, strict=True):
            same(mine, reference, exact=exact, rtol=rtol, atol=atol)
        return
    if not isinstance(theirs, torch.Tensor):
        assert ours == theirs or (ours != ours and theirs != theirs), f"{ours} is not {theirs}"
        return
    assert isinstance(ours, rushlight.Tensor), f"{type(ours)} is not a tensor"
    actual, theirs = to_torch(ours), theirs.resolve_conj().resolve_neg()
    usual = (0, 0) if exact else TOLERANCES.get(theirs.dtype, (0, 0))
    rtol, atol = usual[0] if rtol is None else rtol, usual[1] if atol is None else atol
    torch.testing.assert_close(actual, theirs, rtol=rtol, atol=atol, equal_nan=True)
    if exact and theirs.is_floating_point():
        actual, theirs = actual.double(), theirs.double()  # PyTorch's 8-bit floats have no signbit.
        assert (theirs.isnan() | (actual.signbit() == theirs.signbit())).all(), "a zero's sign"


def both(function, *inputs, **closeness):
    """Assert that `function(library, *inputs)` agrees between the two, given PyTorch inputs."""
    ours = function(rushlight, *convert(inputs, {}))
    same(ours, function(torch, *inputs), **closeness)
    return ours


@contextlib.contextmanager
def counting():
    """Yield a dict that afterwards holds how much each of `stats` grew."""
    before, grown = rushlight.stats(), {}
    yield grown
    grown.update({name: count - before[name] for name, count in rushlight.stats().items()})


@contextlib.contextmanager
def allocating():
    """Yield a list that afterwards holds how many bytes each kernel, and what led to it, took."""
    marks, sizes = [rushlight.stats()["bytes_allocated"]], []

    def mark(event):
        marks.append(rushlight.stats()["bytes_allocated"])

    observers.append(mark)
    try:
        yield sizes
    finally:
        observers.remove(mark)
    mark(None)
    sizes += np.diff(marks).tolist()


@contextlib.contextmanager
def changed(**controls):
    """Change settings for a while, as in `changed(small=0, fuse=False, threads=3)`."""
    before = {name: getattr(settings, name) for name in controls}
    settings.change(**controls)
    try:
        yield
    finally:
        settings.change(**before)


@contextlib.contextmanager
def switching_often(seconds=1e-5):
    """Have Python's threads take turns inside ops, for a while."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(seconds)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)


@contextlib.contextmanager
def working_on(device):
    """Put both converted and new tensors on a device for a while."""
    before, Placement.device = Placement.device, device
    try:
        with rushlight.device(device):
            yield
    finally:
        Placement.device = before


def cut_into_blocks(monkeypatch, nbytes):
    """Make convolution's columns, and attention's scores, about this many bytes at a time."""

    def style(tensor):
        return style_for(tensor)._replace(block_bytes=nbytes)

    for module in attending, filtering:
        monkeypatch.setattr(module, "style_for", style)


def run_python(source, **environment):
    """Run a program in a new process."""
    command = [sys.executable, "-c", textwrap.dedent(source)]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )


@contextlib.contextmanager
def checked_resizing():
    """Make a formula of every plan, and compare each plan that one gives with the planner's."""
    resize, keys = resizing.resized, []
    fields = "recipes work slots scalars integers allocations steps owners finished released"

    def described(plan):
        names = [*fields.split(), "bytes_moved", "names", "overwrites"]
        launches = [[getattr(each, name) for name in names] for each in plan.launches]
        return launches, plan.unstored, plan.slots, plan.write_is_safe, plan.allocated_bytes

    def checked(model, key, numbers):
        plan = resize(model, key, numbers)
        assert described(plan) == described(plan_for_cpu(Key(*key)))
        keys.append(key)
        return plan

    with mock.patch.multiple(resizing, PLANS_BEFORE_A_FORMULA=1, resized=checked):
        yield keys
