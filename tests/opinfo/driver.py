"""Runs PyTorch's own OpInfo samples on Rushlight and compares.

    python tests/opinfo/driver.py add linalg.svd    # or --family shaping, or nothing for every op
    --kernels   send even tiny work through kernels
    --all       every dtype and every sample, where the test suite takes a share

Each file in `families/` defines:

    NAMES       the OpInfo names to run, as one string; all their variants run
    EXCEPTIONS  optional: a list of (name, reason, applies), for samples that are known to differ
    CHECKS      optional: name -> check(sample, ours, theirs), for results that are not unique

`applies` takes a `Case` and the failure's text. A check gets the sample as PyTorch made it, and
both results as PyTorch tensors; dtypes and shapes have been compared already.
"""

import argparse
import collections
import contextlib
import dataclasses
import functools
import operator
import random
import runpy
import sys
import types
import unittest
import warnings
import zlib
from pathlib import Path

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

sys.path.insert(0, str(Path(__file__).parents[1]))

import rushlight
from support import TOLERANCES, changed, convert, same, to_torch

FAMILIES = {
    path.stem: runpy.run_path(str(path))
    for path in sorted(Path(__file__).parent.glob("families/*.py"))
}
NAMES = [name for family in FAMILIES.values() for name in family["NAMES"].split()]
EXCEPTIONS = [entry for family in FAMILIES.values() for entry in family.get("EXCEPTIONS", ())]
CHECKS = {k: v for family in FAMILIES.values() for k, v in family.get("CHECKS", {}).items()}

USUAL_DTYPES = (torch.float32, torch.float16, torch.int64, torch.uint8, torch.bool, torch.complex64)
OTHER_DTYPES = (
    torch.float64,
    torch.bfloat16,
    torch.int32,
    torch.int16,
    torch.int8,
    torch.complex128,
)


@dataclasses.dataclass
class Case:
    info: object
    dtype: torch.dtype | None
    sample: object
    form: str  # "function", "method", "strided", "out", "in place" or "error".
    error: type | None = None

    def __str__(self):
        def brief(thing):
            if isinstance(thing, torch.Tensor):
                return f"{str(thing.dtype)[6:]}{list(thing.shape)}/{list(thing.stride())}"
            if isinstance(thing, list | tuple):
                return "[" + ", ".join(map(brief, thing)) + "]"
            return repr(thing)

        words = [*map(brief, (self.sample.input, *self.sample.args))]
        words += [f"{key}={brief(value)}" for key, value in self.sample.kwargs.items()]
        return f"{self.info.name} [{self.form}] ({', '.join(words)})"[:300]


def seed_the_cpu(seed):
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)


@functools.cache
def database():
    # PyTorch's test helpers want expecttest only as a base class, which the samples never use.
    sys.modules.setdefault("expecttest", types.SimpleNamespace(TestCase=unittest.TestCase))
    from torch.testing._internal import common_utils
    from torch.testing._internal.common_methods_invocations import op_db
    from torch.testing._internal.opinfo import core

    # For each sample, these walk the stack, which takes longer than our checks do.
    common_utils.set_rng_seed = seed_the_cpu
    common_utils.extract_test_fn = core.extract_test_fn = lambda: None
    infos = collections.defaultdict(list)
    for info in op_db:
        infos[info.name].append(info)
    return dict(infos)


def find(library, name):
    """Return a library's function or, failing that, its method or property."""
    with contextlib.suppress(AttributeError):
        found = operator.attrgetter(name)(library)
        if callable(found) and not isinstance(found, type) and hasattr_path(torch, name):
            return found
    return method(library, name)


def hasattr_path(root, name):
    with contextlib.suppress(AttributeError):
        return callable(operator.attrgetter(name)(root))
    return False


def method(library, name):
    found = getattr(library.Tensor, name)
    return found if callable(found) else operator.attrgetter(name)


def cases(info, everything, kernels):
    """Yield an op's cases. Short of everything, it is a share of samples, with forms in turn."""
    supported = info.supported_dtypes("cpu")
    forms = ["strided"]
    forms += ["method"] * (hasattr(torch.Tensor, info.name) and info.method_variant is not None)
    forms += ["out"] * info.supports_out + ["in place"] * (info.inplace_variant is not None)
    turn = zlib.crc32(info.name.encode())
    for dtype in (dtype for dtype in USUAL_DTYPES + OTHER_DTYPES if dtype in supported):
        seed_the_cpu(0)
        rushlight.manual_seed(0)
        samples = list(info.sample_inputs("cpu", dtype))
        if not everything:
            share = (24 if dtype is torch.float32 else 6 if dtype in USUAL_DTYPES else 2) // (
                6 if kernels else 1
            )
            step = -(-len(samples) // max(share, 1))
            samples = samples[turn % max(step, 1) :: max(step, 1)][:share]
        for sample in samples:
            turn += 1
            chosen = ["function", *(forms if everything else [forms[turn % len(forms)]])]
            for form in [chosen[turn % 2]] if kernels and not everything else chosen:
                yield Case(info, dtype, sample, form)
    if info.error_inputs_func is not None:
        for bad in info.error_inputs("cpu"):
            yield Case(info, None, bad.sample_input, "error", bad.error_type)


def tensors_in(thing):
    if isinstance(thing, dict):
        thing = list(thing.values())
    if isinstance(thing, tuple | list):
        return [tensor for each in thing for tensor in tensors_in(each)]
    return [thing] if isinstance(thing, torch.Tensor | rushlight.Tensor) else []


def tolerance(info, dtype, result):
    """Return PyTorch's default tolerance, or what OpInfo itself allows this op."""
    rtol, atol = TOLERANCES.get(result, (0, 0))
    for entry in info.decorators if result in TOLERANCES else ():
        is_ours = getattr(entry, "device_type", None) in (None, "cpu")
        for decorator in getattr(entry, "decorators", [entry]) if is_ours else ():
            allowed = getattr(decorator, "d", {}).get(dtype)
            if isinstance(allowed, tuple):
                rtol, atol = max(rtol, allowed.rtol), max(atol, allowed.atol)
            elif allowed is not None:
                atol = max(atol, allowed)
    return {"rtol": rtol, "atol": atol}


def significant_strides(tensor):
    pairs = zip(tensor.shape, tensor.stride(), strict=True)
    return [stride for size, stride in pairs if size > 1] if tensor.numel() else []


def compare(case, sample, ours, theirs):
    mine, reference = tensors_in(ours), tensors_in(theirs)
    assert len(mine) == len(reference), f"{len(mine)} tensors, not {len(reference)}"
    for a, b in zip(mine, reference, strict=True):
        assert (str(a.dtype), tuple(a.shape)) == (str(b.dtype), tuple(b.shape)), (
            f"type: {a.dtype}{list(a.shape)}, not {b.dtype}{list(b.shape)}"
        )
    if case.info.name in CHECKS:
        results = [to_torch(each) for each in mine]
        CHECKS[case.info.name](
            sample, results[0] if isinstance(ours, rushlight.Tensor) else results, theirs
        )
    elif not reference:
        same(ours, theirs)
    else:
        for a, b in zip(mine, reference, strict=True):
            same(a, b, **tolerance(case.info, case.dtype, b.dtype))
    for field in getattr(theirs, "_fields", None) or getattr(theirs, "__match_args__", ()):
        assert hasattr(ours, field), f"the result has no `{field}`"
    for a, b in zip(mine, reference, strict=True):
        assert significant_strides(a) == significant_strides(b), (
            f"strides: {a.stride()}, not {b.stride()}"
        )


def copied(tensor):
    if not isinstance(tensor, torch.Tensor):
        return tensor
    twin = torch.empty(0, dtype=tensor.dtype)
    return twin.set_(
        tensor.untyped_storage().clone(), tensor.storage_offset(), tensor.shape, tensor.stride()
    )


def run(case):
    """Raise if Rushlight differs. Return False if PyTorch itself cannot run the case."""
    name, form = case.info.name, case.form
    sample = case.sample.noncontiguous() if form == "strided" else case.sample
    given = tensors_in([sample.input, sample.args, sample.kwargs])
    if any(each.layout is not torch.strided or each.is_meta for each in given):
        return False
    args, kwargs = [sample.input, *sample.args], dict(sample.kwargs)
    if name == "einsum":  # Its samples have the equation last.
        args.reverse()
    if form != "error":
        args[0] = copied(args[0])
    lookup = {"method": method, "in place": lambda lib, n: method(lib, n + "_")}.get(form, find)
    storages = {}
    our_args, our_kwargs = convert(args, storages), convert(kwargs, storages)
    try:
        if form == "out":
            plain = find(torch, name)(copied(args[0]), *args[1:], **kwargs)
            outs = [torch.empty(0, dtype=each.dtype) for each in tree_leaves(plain)]
            kwargs["out"] = outs[0] if isinstance(plain, torch.Tensor) else tuple(outs)
            our_kwargs["out"] = convert(kwargs["out"], storages)
        theirs = lookup(torch, name)(*args, **kwargs)
    except Exception as error:
        if form != "error" or not isinstance(error, case.error):
            return False
        try:
            lookup(rushlight, name)(*our_args, **our_kwargs)
        except case.error:
            return True
        raise AssertionError(f"no error, where PyTorch says: {error}") from None
    if form == "error":
        return False
    ours = lookup(rushlight, name)(*our_args, **our_kwargs)
    compare(case, sample, ours, theirs)
    our_inputs, inputs = tensors_in([our_args, our_kwargs]), tensors_in([args, kwargs])
    for a, b in zip(tensors_in(ours), tensors_in(theirs), strict=True):
        for our_input, their_input in zip(our_inputs, inputs, strict=True):
            if b.numel() and their_input.numel():
                is_view = b.untyped_storage().data_ptr() == their_input.untyped_storage().data_ptr()
                assert (a._storage is our_input._storage) == is_view, (
                    f"aliasing: should be {is_view}"
                )
    if name not in CHECKS and form not in ("in place", "out"):
        for our_input, their_input in zip(our_inputs, inputs, strict=True):
            same(our_input, their_input, **tolerance(case.info, case.dtype, their_input.dtype))
    return True


@dataclasses.dataclass
class Outcome:
    passed: int = 0
    excepted: int = 0
    failures: list = dataclasses.field(default_factory=list)


def run_op(name, *, everything=False, kernels=False):
    outcome = Outcome()
    with warnings.catch_warnings(), changed(**({"small": 0} if kernels else {})):
        warnings.simplefilter("ignore")
        for case in (c for info in database()[name] for c in cases(info, everything, kernels)):
            try:
                outcome.passed += run(case)
            except Exception as error:
                text = f"{type(error).__name__}: {' '.join(str(error).split())}"[:300]
                if any(own == name and applies(case, text) for own, _, applies in EXCEPTIONS):
                    outcome.excepted += 1
                else:
                    outcome.failures.append(f"{case}\n      {text}")
    return outcome


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--family", choices=FAMILIES)
    parser.add_argument("--kernels", action="store_true")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--show", type=int, default=4, help="failures to print for each op")
    options = parser.parse_args()
    torch.set_num_threads(1)
    names = options.names or (
        FAMILIES[options.family]["NAMES"].split() if options.family else NAMES
    )
    passed = excepted = failed = 0
    for name in names:
        outcome = run_op(name, everything=options.all, kernels=options.kernels)
        passed, excepted = passed + outcome.passed, excepted + outcome.excepted
        failed += len(outcome.failures)
        if outcome.failures:
            print(f"{name}: {len(outcome.failures)} differ, {outcome.passed} agree")
            shown = outcome.failures[:: -(-len(outcome.failures) // options.show)]
            print("".join(f"  {failure}\n" for failure in shown), end="", flush=True)
    share = passed / (passed + excepted + failed)
    print(f"{passed} agree ({share:.2%}), {excepted} listed exceptions, {failed} differ")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
