"""The names that a program can use, as each library means them."""

import contextlib
import functools
import math
import pickle
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import torch
from torch.utils import _pytree as pytree

import rushlight
from quantized.samples import HALVES
from rushlight import _prims
from rushlight._kernel.quantized.schemes import BLOCK_SCHEMES
from rushlight._ops.quantized.packed import from_blocks
from soak import subclasses
from soak.guards import allocator
from soak.mending import mended_torch

_POOL = 1 << 16
_MOST_DRAWN = 1 << 25  # An operand may have a long dimension twice, and a check keeps many copies.
_CALLS_TO_REPLAY = 3
_SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 0.5, 1e-40, 6e-8, 3e38, -65504.0, 1e19]


class Unsuitable(ValueError):
    """The two libraries are not meant to agree on this line."""


def name_of(dtype):
    return str(dtype).removeprefix("torch.")


def numpy_type(dtype):
    return np.dtype(ml_dtypes.bfloat16 if name_of(dtype) == "bfloat16" else name_of(dtype))


@functools.cache
def _pool(dtype, flavour):
    """Return small whole numbers, any numbers, or those with a few or many extreme ones."""
    random, kind = np.random.default_rng(flavour), numpy_type(dtype)
    numbers = random.integers(-9, 10, _POOL)
    if kind.kind == "b":
        return numbers > [0, -9, 8, 3][flavour]
    if kind.kind == "c":
        parts = np.roll(_pool("float32", flavour % 3), 1).astype(np.finfo(kind).dtype)
        return parts.view(kind)
    if kind.kind in "iu":
        limits = np.iinfo(kind)
        special = np.array([limits.min, limits.min + 1, limits.max, limits.max // 2 + 1, 0], kind)
        numbers = numbers * 11 + 3 if flavour == 1 else numbers
    else:
        special = np.array(_SPECIAL)
        numbers = random.standard_normal(_POOL) * 3 if flavour else numbers
    with np.errstate(over="ignore"):
        numbers, special = numbers.astype(kind), special.astype(kind)
    is_special = random.random(_POOL) < [0, 0, 0.01, 0.25][flavour]
    return np.where(is_special, random.choice(special, _POOL), numbers)


def _draw(pool, shape, seed):
    start, count = seed * 7919 % (len(pool) // 2), math.prod(shape)
    if count > _MOST_DRAWN:
        raise Unsuitable
    rest = pool[start:]
    return (rest[:count] if count <= len(rest) else np.resize(rest, count)).reshape(shape)


@functools.cache
def _naturals():
    return np.random.default_rng(0).integers(0, 1 << 30, _POOL)


def _numbers(dtype, shape, seed):
    return _draw(_pool(dtype, seed % 4), shape, seed)


def _array(dtype, shape, seed):
    array = allocator.empty(tuple(shape), numpy_type(dtype))
    array[...] = _numbers(dtype, shape, seed)
    return array


def elements(thing):
    """Return an array's or either library's tensor's elements, without sharing ours."""
    if isinstance(thing, rushlight.Tensor):
        array = _prims.array_of(thing)
        return array.view(ml_dtypes.bfloat16) if thing.dtype is rushlight.bfloat16 else array
    if not isinstance(thing, torch.Tensor):
        return np.asarray(thing)
    with torch._C.DisableTorchFunctionSubclass():
        if thing.dtype is torch.bfloat16:
            return thing.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
        return thing.numpy(force=True)


def overwrite(thing, array):
    """Give an array or one of PyTorch's tensors other elements, even if it overlaps itself."""
    if isinstance(thing, torch.Tensor) and thing.is_neg():
        overwrite(thing._neg_view(), -array)
    elif isinstance(thing, torch.Tensor) and thing.is_conj():
        overwrite(thing.conj(), array.conj())
    else:
        elements(thing)[...] = array


def their_tensor(array):
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16).copy()).view(torch.bfloat16)
    return torch.from_numpy(array.copy())


def quantized(scheme, shape, seed):
    if scheme in HALVES:
        layout = BLOCK_SCHEMES[scheme]
        count = math.prod(shape) // layout.block
        blocks = _draw(_naturals(), (count, layout.block_bytes), seed).astype(np.uint8)
        for at in HALVES[scheme]:
            scales = _draw(_pool("float16", 1), (count, 1), seed + at) / layout.block
            blocks[:, at : at + 2] = scales.view(np.uint8)
        return from_blocks(scheme, rushlight.tensor(blocks), shape)
    floats = rushlight.tensor(_draw(_pool("float32", 1), shape, seed))
    if scheme == "qint8":
        return rushlight.quantize_per_tensor(floats, 0.07, -3, rushlight.qint8)
    if scheme == "quint8":
        points = rushlight.tensor(_draw(_naturals(), shape[:1], seed) % 50 + 100)
        return rushlight.quantize_per_channel(floats, points / 2048, points, 0, rushlight.quint8)
    return rushlight.quantize(floats, scheme)


def _whole(tensor):
    """Return small whole numbers, whose sums and products are the same in any order."""
    if tensor.is_floating_point() or tensor.is_quantized:
        return tensor.nan_to_num().clamp(-4, 4).round()
    return tensor


def _filled(tensor):
    """On empty operands, PyTorch's convolutions and `pixel_unshuffle` give the wrong shape."""
    if not tensor.numel():
        raise Unsuitable
    return tensor


def _stored(tensor):
    """PyTorch's `apply_` and its kin, and its DLPack export, overlook that a view is negated."""
    if tensor.is_neg():
        raise Unsuitable
    return tensor


def _fitting(target, result):
    if (target.shape, target.dtype) != (result.shape, result.dtype):
        raise Unsuitable
    return target


def _shared_names(lib, tensor):
    def data(dtype, shape, seed):
        return tensor(_numbers(dtype, shape, seed))

    def indices(bound, shape, seed):
        if not bound:
            raise Unsuitable
        return tensor(_draw(_naturals(), shape, seed) % bound)

    def gapped(result):
        """Return somewhere to put a result, whose elements are not neighbours."""
        if not isinstance(result, lib.Tensor):
            return tuple(map(gapped, result))
        return tensor(_numbers(result.dtype, (*result.shape, 2), 0))[..., 1]

    def last_too_large(indices):
        indices = indices.flatten().clone().view(indices.shape)
        indices.view(-1)[-1] = 99_999
        return indices

    def mapped(function, dim, *batches):
        """Call a function under `vmap`. One that only writes gives nothing back."""
        if not all(each.numel() for each in batches):
            raise Unsuitable
        if lib is not rushlight:  # Its `vmap` takes some operands that it refuses for one sample.
            try:
                function(*[each.detach().select(dim, 0).clone() for each in batches])
            except (IndexError, RuntimeError) as error:
                raise Unsuitable from error

        def on_samples(*samples):
            result = function(*samples)
            return () if result is None else result[...]  # Or PyTorch may return the batch itself.

        result = lib.vmap(on_samples, dim)(*batches)
        return result if isinstance(result, tuple) else result[...]  # PyTorch's is always a view.

    def packed(tensor):
        return tensor.clone(memory_format=lib.contiguous_format)

    def pulled(function, tensor):
        """Return the gradient of a sum of the function's results, with whole weights."""
        result = function(leaf := tensor.detach().requires_grad_())
        if result.dtype not in (lib.float32, lib.float64):
            raise Unsuitable
        is_same = (result.shape, result.stride()) == (leaf.shape, leaf.stride())
        if lib is not rushlight and is_same and overlaps_itself(leaf):
            raise Unsuitable  # Its `as_strided` evens out the gradients of elements in one place.
        weights = data(result.dtype, result.shape, 0)
        return packed(lib.autograd.grad(result, leaf, weights)[0]) + 0

    return {
        **(subclasses.OURS if lib is rushlight else subclasses.THEIRS),
        "lib": lib,
        "is_ours": lib is rushlight,
        "np": np,
        "read": _unchanged,
        "F": lib.nn.functional,
        "array": _array,
        "data": data,
        "filled": _filled,
        "fitting": _fitting,
        "gapped": gapped,
        "indices": indices,
        "last_too_large": last_too_large,
        "mapped": mapped,
        "packed": packed,
        "pulled": pulled,
        "misshapen": lambda right: right.new_ones([size + 2 for size in right.shape]),
        "mistyped": lambda right: right.to(
            lib.float32 if right.dtype is lib.float64 else lib.double
        ),
        "shuffled": lambda count, seed: tensor(_draw(_naturals(), (count,), seed).argsort()),
        "spare": lambda tensor: (tensor * 1 if tensor.is_quantized else tensor).clone(),
        "stored": _stored,
        "stretched": lambda right: right[..., :1].expand_as(right),
        "whole": _whole,
        "tame": _tame,
        "regular": lambda tensor: _tame(tensor)[..., :3, :3] + 4 * lib.eye(3),
    }


def _tame(tensor):
    return tensor.nan_to_num().float().tanh()


def _unchanged(thing):
    return thing


def _reversed_view(tensor, dim):
    return tensor[(slice(None),) * dim + (slice(None, None, -1),)]


def _replayed(function, tensor):
    """Call a function on other data until its ops have been traced, and then on the tensor."""
    other = tensor if tensor.is_quantized else tensor.clone().fill_(1)
    for _ in range(_CALLS_TO_REPLAY):
        function(other)
    return function(tensor)


def _called(function, tensor):
    return function(tensor)


def our_scope(*, repeats):
    return _shared_names(rushlight, rushlight.tensor) | {
        "backwards": _reversed_view,
        "copied": _unchanged,
        "evaluate": rushlight.evaluate,
        "fuse": rushlight.fuse,
        "quantized_linear": rushlight.nn.functional.quantized_linear,
        "replayed": _replayed if repeats else _called,
        "pickled": lambda tensor: pickle.loads(pickle.dumps(tensor)),
        "quantized": quantized,
        "writable": lambda tensor, rounds=False: tensor,
        "write_backwards": lambda target, dim, source: _reversed_view(target, dim).copy_(source),
    }


def _flipped(tensor, dim):
    if not tensor.ndim:
        raise Unsuitable
    return tensor.flip(dim)


def _slid(matrix, kernel, padding):
    if matrix.ndim != 2:
        raise Unsuitable
    return torch.conv2d(matrix[None], kernel[None, None], padding=padding)[0].contiguous()


def whole_batch(tensor):
    """Return what holds all the samples of one of PyTorch's tensors under `vmap`."""
    return torch.func.debug_unwrap(tensor)


def storage_of(tensor):
    return whole_batch(tensor).untyped_storage()._cdata


def overlaps_itself(tensor):
    reach = 0
    for step, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and step <= reach:
            return True
        reach += (size - 1) * step
    return False


def their_scope():
    """PyTorch refuses operands that overlap the output, so it alone copies them.

    A quantized tensor is floats to it, in a storage that `twins` lists.
    """
    twins = SimpleNamespace(storages={})

    def add(tensor):
        twins.storages[storage_of(tensor)] = tensor
        return tensor

    def writable(tensor, rounds=False):
        if overlaps_itself(whole_batch(tensor)) or twins.has(tensor) != rounds:
            raise Unsuitable
        return tensor

    def quantized_linear(input, weight, bias=None, activations="int8"):
        if weight.ndim != 2:
            raise Unsuitable
        input = input.double()
        if activations == "int8":
            steps = [
                part.abs().amax(-1, True).expand_as(part) / 127 for part in input.split(32, -1)
            ]
            input = (input / torch.cat(steps, -1)).round() * torch.cat(steps, -1)
        return (input @ weight.double().T + (0 if bias is None else bias)).float()

    twins.add = add
    twins.has = lambda tensor: storage_of(tensor) in twins.storages
    return _shared_names(mended_torch, their_tensor) | {
        "backwards": _flipped,
        "copied": lambda thing: pytree.tree_map_only(torch.Tensor, torch.clone, thing),
        "fuse": contextlib.nullcontext,
        "quantized_linear": quantized_linear,
        "replayed": _called,
        "slid": _slid,
        "evaluate": lambda *tensors: None,
        "pickled": torch.clone,
        "quantized": lambda scheme, shape, seed: add(torch.zeros(shape)),
        "twins": twins,
        "writable": writable,
        "write_backwards": lambda target, dim, source: target.copy_(
            _flipped(source.expand_as(target), dim)
        ),
    }
