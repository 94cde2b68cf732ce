"""Runs PyTorch's OpInfo samples through each feature of the entry.

    python tests/opinfo/ways.py [--way WAY] [--samples N] [NAME ...]

Some ways must give the plain call's values. The others must give what PyTorch gives in the same
way, in all but values. Every case is counted, as in `driver.py`.
"""

import argparse
import collections
import contextlib
import dataclasses
import functools
import itertools
import sys
import warnings
from pathlib import Path

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._pytree import tree_map_only

sys.path.insert(0, str(Path(__file__).parents[1]))

import rushlight
from cuda.simulated import simulated_gpus
from opinfo import driver
from opinfo.decoys import with_decoys
from opinfo.way_differences import DIFFERENCES
from rushlight._lazy.base import CONJUGATED, NEGATED
from rushlight._prims import array_of, bytes_of
from support import changed, convert, working_on


@functools.cache
def _samples(name, variant, dtype, count):
    info = driver.database()[name][variant]
    if dtype not in (info.supported_dtypes("cpu") or info.supported_dtypes("cuda")):
        return []
    driver.seed_the_cpu(0)
    samples = list(info.sample_inputs("cpu", dtype))
    return samples[:: max(len(samples) // count, 1) | 1][:count]


def cases(name, dtypes, count, forms):
    """Yield up to this many samples of each variant and type, with the forms in turn."""
    for variant, info in enumerate(driver.database()[name]):
        turns = itertools.cycle(["function", *driver.forms_of(info) * forms])
        for dtype in dtypes:
            for sample in _samples(name, variant, dtype, count):
                yield driver.Case(info, dtype, sample, next(turns))


def with_signs(function, *args, **kwargs):
    """Make each float tensor a negated view, and each complex one a conjugated view."""
    flipped = set()
    for tensor in driver.tensors_in([args, kwargs]):
        dtype = tensor.dtype
        if (dtype.is_floating_point or dtype.is_complex) and not tensor._signs:
            if tensor._storage not in flipped and tensor.numel():
                stored = bytes_of(tensor._storage).view(dtype)
                stored.conj_physical_() if dtype.is_complex else stored.neg_()
                flipped.add(tensor._storage)
            tensor._signs = CONJUGATED if dtype.is_complex else NEGATED
    return function(*args, **kwargs)


class _SchemaChecker(rushlight.overrides.TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        if not hasattr(func, "_entry"):
            return func(*args, **kwargs)
        schema, given = func._entry.schema, driver.tensors_in([args, kwargs])
        targets = schema.targets(args, kwargs)
        others = [t for t in given if all(t._storage is not each._storage for each in targets)]
        before, layouts = [*map(_contents, others)], [*map(_layout, given[:1])]
        result = func(*args, **kwargs)
        assert before == [*map(_contents, others)], f"{schema.name} writes, undeclared"
        is_resized = any(each is given[0] for each in driver.tensors_in(kwargs.get("out")))
        is_still = layouts == [*map(_layout, given[:1])] or is_resized
        assert is_still or (schema.writes and schema.aliases), f"{schema.name} changes a view"
        for made in driver.tensors_in(result):
            is_view = any(made._storage is t._storage and made is not t for t in others)
            assert schema.aliases or not is_view, f"{schema.name} gives a view, undeclared"
        return result


def _layout(tensor):
    return tensor._storage, tensor.shape, tensor.stride(), tensor.storage_offset()


def _contents(tensor):
    return _layout(tensor), array_of(bytes_of(tensor._storage)).tobytes()


def with_schema_checked(function, *args, **kwargs):
    with _SchemaChecker():
        return function(*args, **kwargs)


def with_decoys_in_kernels(function, *args, **kwargs):
    with changed(small=0):
        return with_decoys(function, *args, **kwargs)


def _same_values(way, case):
    try:
        driver.run(dataclasses.replace(case, sample=_copied(case.sample)))
    except Exception:
        raise driver.NoAnswerError("the plain call differs, as its family lists") from None
    driver.run(dataclasses.replace(case, sample=_copied(case.sample), way=way))


def _copied(sample):
    return sample.transform(driver.copied)


def _tensors(library, function, tree):
    return tree_map_only(library.Tensor, function, tree)


def _outline(result):
    return [
        f"{each.dtype}{list(each.shape)} on {each.device}" for each in driver.tensors_in(result)
    ]


def _strict_subclass(library, called):
    """Return a subclass that notes what it is offered, and whose methods no op may call."""

    def refuse(*arguments):
        raise AssertionError("an op called a subclass's method")

    class Noting(library.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            called.append(func)
            if library is rushlight:
                with contextlib.ExitStack() as stack:
                    for name in ("view", "reshape", "to", "sum", "__mul__", "__getitem__"):
                        setattr(cls, name, refuse)
                        stack.callback(delattr, cls, name)
                    return super().__torch_function__(func, types, args, kwargs)
            return super().__torch_function__(func, types, args, kwargs)

    return Noting


def as_subclass(library, function, args, kwargs):
    called = []
    kind = _strict_subclass(library, called)
    args, kwargs = _tensors(library, lambda each: each.as_subclass(kind), (args, kwargs))
    results = driver.tensors_in(function(*args, **kwargs))
    return [type(each).__name__ for each in results], called[:1] == [function]


def on_meta(library, function, args, kwargs):
    """PyTorch's meta kernels have faults of their own, so its CPU gives the answer."""
    if library is torch:
        return [each.replace("cpu", "meta") for each in _outline(function(*args, **kwargs))]
    args, kwargs = _tensors(library, functools.partial(_twin_on, "meta"), (args, kwargs))
    with working_on("meta"):
        kwargs |= {"device": "meta"} if "device" in kwargs else {}
        return _outline(function(*args, **kwargs))


def _twin_on(device, tensor):
    whole = bytes_of(tensor._storage).to(device)
    return rushlight.empty(0, dtype=tensor.dtype, device=device).set_(
        whole.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def in_cpu_autocast(library, function, args, kwargs):
    with library.autocast("cpu"):
        return _outline(function(*args, **kwargs))


def in_cuda_autocast(library, function, args, kwargs):
    """Without a GPU, PyTorch can still say what its fake tensors would become."""

    def moved(each):
        if library is rushlight:
            return _twin_on("cuda", each)
        return torch.empty_strided(each.shape, each.stride(), dtype=each.dtype, device="cuda:0")

    with FakeTensorMode() if library is torch else simulated_gpus("routed"):
        args, kwargs = _tensors(library, moved, (args, kwargs))
        kwargs |= {"device": "cuda:0"} if "device" in kwargs else {}
        library.set_autocast_enabled("cuda", True)
        try:
            return [str(each.dtype) for each in driver.tensors_in(function(*args, **kwargs))]
        finally:
            library.set_autocast_enabled("cuda", False)


def _same_outcome(way, case):
    sample = _copied(case.sample)
    args, kwargs, storages = [sample.input, *sample.args], dict(sample.kwargs), {}
    if any(each.layout is not torch.strided for each in driver.tensors_in([args, kwargs])):
        raise driver.NoAnswerError("PyTorch gives no answer")
    our_args, our_kwargs = convert(args, storages), convert(kwargs, storages)
    try:
        expected = way(torch, case.function(torch), args, kwargs)
    except Exception:
        raise driver.NoAnswerError("PyTorch gives no answer") from None
    found = way(rushlight, case.function(rushlight), our_args, our_kwargs)
    assert found == expected, f"{found}, not {expected}"


_KINDS = torch.float32, torch.complex64, torch.int64
# For each way: how a case is checked, the types of the samples, and whether to use every form.
WAYS = {
    "decoys": (functools.partial(_same_values, with_decoys), _KINDS, True),
    "decoys in kernels": (functools.partial(_same_values, with_decoys_in_kernels), _KINDS, True),
    "signs": (functools.partial(_same_values, with_signs), _KINDS[:2], True),
    "schema": (functools.partial(_same_values, with_schema_checked), _KINDS, True),
    "subclass": (functools.partial(_same_outcome, as_subclass), _KINDS[::2], False),
    "meta": (functools.partial(_same_outcome, on_meta), _KINDS, False),
    "cpu autocast": (
        functools.partial(_same_outcome, in_cpu_autocast),
        (torch.float32, torch.bfloat16),
        False,
    ),
    "cuda autocast": (
        functools.partial(_same_outcome, in_cuda_autocast),
        (torch.float32, torch.float16),
        False,
    ),
}


def run_way(way, names, count):
    """Return the outcome, and the names that had a case of a listed difference."""
    (check, dtypes, forms), outcome, differing = WAYS[way], driver.Outcome(), set()
    with warnings.catch_warnings(action="ignore"):
        for name, case in ((n, case) for n in names for case in cases(n, dtypes, count, forms)):
            try:
                check(case)
                outcome.agreed[way] += 1
            except driver.NoAnswerError as error:
                outcome.uncompared[str(error)] += 1
            except Exception as error:
                text = f"{type(error).__name__}: {' '.join(str(error).split())}"[:200]
                listed = DIFFERENCES.get(way, ())
                reasons = [why for why, sign, ops in listed if name in ops.split() and sign in text]
                outcome.excepted += collections.Counter(reasons[:1])
                outcome.failures += [] if reasons else [f"{case}\n      {text}"]
                differing.add(name)
    return outcome, differing


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--way", choices=WAYS, action="append")
    parser.add_argument("--samples", type=int, default=25, help="of each op and type")
    options, has_failed = parser.parse_args(), False
    torch.set_num_threads(1)
    for way in options.way or WAYS:
        outcome, _ = run_way(way, options.names or driver.ALL_NAMES, options.samples)
        firsts = {failure.partition(" ")[0]: failure for failure in outcome.failures[::-1]}
        print(f"{way}:", *reversed(firsts.values()), outcome, sep="\n", flush=True)
        has_failed |= bool(outcome.failures)
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
