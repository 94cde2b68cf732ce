"""Runs PyTorch's own OpInfo samples on Rushlight and compares.

    python tests/opinfo/driver.py add linalg.svd    # or --family shaping, or nothing for every op
    --kernels   send even tiny work through kernels
    --warm      trace and compile at once, and repeat each sample with other data
    --all       every dtype and every sample, where the test suite takes a share

Each file in `families/` defines:

    NAMES       the OpInfo names to run, as one string; all their variants run
    IN_SUITE    optional: the only ones that the test suite runs in every way; a sweep runs all
    EXCEPTIONS  optional: a list of (name, reason, applies), for samples that are known to differ
    UNCOMPARED  optional: the same, for samples on which PyTorch gives no answer to compare with
    CHECKS      optional: name -> check(sample, ours, theirs), for results that are not unique
    ADAPTED     optional: name -> adapt(sample), which changes what the libraries cannot share

`applies` takes a `Case` and the failure's text. A check gets the sample as PyTorch made it, and
both results as PyTorch tensors; dtypes and shapes have been compared already.

Every case is counted: it agrees, it is listed, or it fails. So does a variant of an op fail if
no values were compared for its function, its method, its in-place form or its `out=`.
"""

import argparse
import collections
import copy
import dataclasses
import functools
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
from opinfo.calls import counterpart
from support import PATHS, TOLERANCES, changed, convert, same, to_torch

FAMILIES = {
    path.stem: runpy.run_path(str(path))
    for path in sorted(Path(__file__).parent.glob("families/*.py"))
}
ALL_NAMES = [name for family in FAMILIES.values() for name in family["NAMES"].split()]
IN_SUITE = {key: each.get("IN_SUITE", each["NAMES"]).split() for key, each in FAMILIES.items()}
NAMES = [name for names in IN_SUITE.values() for name in names]
EXCEPTIONS = [entry for family in FAMILIES.values() for entry in family.get("EXCEPTIONS", ())]
UNCOMPARED = [entry for family in FAMILIES.values() for entry in family.get("UNCOMPARED", ())]
CHECKS = {k: v for family in FAMILIES.values() for k, v in family.get("CHECKS", {}).items()}

REHEARSED_SEEDS = 1, 2  # One to trace an op, and one to make a native sequence of the trace.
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
    form: str  # "function", "method", "strided", "out", "resized out", "in place" or "error".
    error: type | None = None
    way: object = None  # What calls Rushlight's function, in place of a plain call.

    def function(self, library, form=None):
        """Return what OpInfo would call for this case's form, or for another."""
        variants = {"method": self.info.method_variant, "in place": self.info.inplace_variant}
        return counterpart(library, variants.get(form or self.form, self.info.op), self.info.name)

    def __str__(self):
        def brief(thing):
            if isinstance(thing, torch.Tensor):
                return f"{str(thing.dtype)[6:]}{list(thing.shape)}/{list(thing.stride())}"
            if isinstance(thing, list | tuple):
                return "[" + ", ".join(map(brief, thing)) + "]"
            return repr(thing)

        words = [*map(brief, (self.sample.input, *self.sample.args))]
        words += [f"{key}={brief(value)}" for key, value in self.sample.kwargs.items()]
        return f"{self.info.full_name} [{self.form}] ({', '.join(words)})"[:300]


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
    infos["rand_like"][0].op = torch.rand_like  # OpInfo calls `randn_like` by mistake.
    for family in FAMILIES.values():
        for name, adapt in family.get("ADAPTED", {}).items():
            for info in infos[name]:
                info.sample_inputs_func = functools.partial(
                    _adapted, info.sample_inputs_func, adapt
                )
    return dict(infos)


def _adapted(samples, adapt, *args, **kwargs):
    for sample in samples(*args, **kwargs):
        adapt(sample)
        yield sample


def forms_of(info):
    """Return the ways to call an op, besides as a plain function."""
    has_out = info.supports_out and info.name not in ("equal", "histogramdd")  # OpInfo is wrong.
    has = {"method": info.method_variant, "out": has_out, "in place": info.inplace_variant}
    return [form for form in has if has[form]]


def cases(info, everything, kernels, seed=0):
    """Yield an op's cases. Short of everything, it is a share of samples, with forms in turn."""
    supported = info.supported_dtypes("cpu") or info.supported_dtypes("cuda")
    forms = ["strided", *forms_of(info)]
    forms += ["resized out"] * ("out" in forms)
    turn = zlib.crc32(info.name.encode())
    for dtype in (dtype for dtype in USUAL_DTYPES + OTHER_DTYPES if dtype in supported):
        seed_the_cpu(seed)
        rushlight.manual_seed(seed)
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


class NoAnswerError(Exception):
    """PyTorch gives nothing to compare with."""


def is_refusal_due(case, error):
    """Say whether the case is one that PyTorch means to refuse, rather than a wrong call."""
    if case.form != "in place":
        return case.form == "error" and isinstance(error, case.error)
    target = case.sample.input
    result = case.function(torch, "function")(target, *case.sample.args, **case.sample.kwargs)
    return (result.shape, result.dtype) != (target.shape, target.dtype)


def run(case):
    """Return what was compared: "values", "empty results" or "errors". Raise if they differ."""
    name, form = case.info.name, case.form
    sample = case.sample.noncontiguous() if form == "strided" else case.sample
    given = tensors_in([sample.input, sample.args, sample.kwargs])
    if any(each.layout is not torch.strided or each.is_meta for each in given):
        raise NoAnswerError("an operand is sparse, or has no data")
    args, kwargs = [sample.input, *sample.args], dict(sample.kwargs)
    if form != "error":
        args[0] = copied(args[0])
    our_function, function, storages = case.function(rushlight), case.function(torch), {}
    our_function = functools.partial(case.way, our_function) if case.way else our_function
    our_args, our_kwargs = convert(args, storages), convert(kwargs, storages)
    try:
        if form.endswith("out"):
            plain = function(copied(args[0]), *args[1:], **kwargs)
            outs = [t.new_ones(t.shape if form == "out" else 0) for t in tree_leaves(plain)]
            kwargs["out"] = outs[0] if isinstance(plain, torch.Tensor) else tuple(outs)
            unwritten = copy.deepcopy(kwargs["out"])
        theirs = function(*args, **kwargs)
    except Exception as error:
        if not is_refusal_due(case, error):
            raise NoAnswerError(f"PyTorch says: {error}") from None
        expected = case.error or type(error)
        try:
            our_function(*our_args, **our_kwargs)
        except expected:
            return "errors"
        raise AssertionError(f"no error, where PyTorch says: {error}") from None
    if form == "error":
        raise NoAnswerError("PyTorch raises no error")
    if form.endswith("out"):
        our_kwargs["out"] = convert(unwritten, storages)
    ours = our_function(*our_args, **our_kwargs)
    if theirs is None and form.endswith("out"):  # PyTorch fills a list, but does not return it.
        ours, theirs = our_kwargs["out"], kwargs["out"]
    compare(case, sample, ours, theirs)
    our_inputs, inputs = tensors_in([our_args, our_kwargs]), tensors_in([args, kwargs])
    for a, b in zip(tensors_in(ours), tensors_in(theirs), strict=True):
        for our_input, their_input in zip(our_inputs, inputs, strict=True):
            if b.numel() and their_input.numel():
                is_view = b.untyped_storage().data_ptr() == their_input.untyped_storage().data_ptr()
                assert (a._storage is our_input._storage) == is_view, (
                    f"aliasing: should be {is_view}"
                )
    if name not in CHECKS and form not in ("in place", "out", "resized out"):
        for our_input, their_input in zip(our_inputs, inputs, strict=True):
            same(our_input, their_input, **tolerance(case.info, case.dtype, their_input.dtype))
    is_empty = tensors_in(theirs) and not any(each.numel() for each in tensors_in(theirs))
    return "empty results" if is_empty else "values"


class Outcome:
    run, exceptions, without_answer = staticmethod(run), EXCEPTIONS, UNCOMPARED

    def __init__(self):
        self.agreed = collections.Counter()  # By what was compared.
        self.excepted, self.uncompared = collections.Counter(), collections.Counter()  # By reason.
        self.failures = []

    def count(self, case):
        """Run a case and count it. Say whether it had values, and they agreed."""
        try:
            compared = self.run(case)
        except Exception as error:
            text = f"{type(error).__name__}: {' '.join(str(error).split())}"[:300]
            has_answer = not isinstance(error, NoAnswerError)
            for name, reason, applies in self.exceptions if has_answer else self.without_answer:
                if name in (None, case.info.name) and applies(case, text):
                    (self.excepted if has_answer else self.uncompared)[reason] += 1
                    break
            else:
                self.failures.append(f"{case}\n      {text}")
            return False
        self.agreed[compared] += 1
        return compared == "values"

    def cover(self, info, chosen, forms):
        """Count the chosen cases, and then others until each form has had values compared."""
        covered = {case.form for case in chosen if self.count(case)}
        for form in (form for form in forms if form not in covered):
            others = (case for case in cases(info, True, False) if case.form == form)
            if not any(map(self.count, others)):
                self.failures.append(f"{info.full_name} [{form}] has no case whose values agree")

    def add(self, other):
        self.agreed += other.agreed
        self.excepted += other.excepted
        self.uncompared += other.uncompared
        self.failures += other.failures

    def __str__(self):
        groups = {
            "agree": self.agreed,
            "differ, as listed": self.excepted,
            "are not compared, as listed": self.uncompared,
        }
        total = sum(counts.total() for counts in groups.values()) + len(self.failures)
        lines = [f"Of {total} cases, {len(self.failures)} fail."]
        for title, counts in groups.items():
            lines.append(f"{counts.total()} ({counts.total() / total:.2%}) {title}:")
            lines += [f"{count:10}  {reason}" for reason, count in counts.most_common()]
        return "\n".join(lines)


def run_op(name, *, everything=False, kernels=False, warm=False):
    outcome, path = Outcome(), "kernels" if kernels else "warm" if warm else "default"
    with warnings.catch_warnings(), changed(**PATHS[path]):
        warnings.simplefilter("ignore")
        for info in database()[name]:
            for seed in REHEARSED_SEEDS if warm else ():
                outcome.cover(info, cases(info, everything, True, seed), [])
            chosen = cases(info, everything, kernels or warm)
            outcome.cover(info, chosen, ["function", *forms_of(info)])
    return outcome


def show_failures(name, outcome, count):
    if outcome.failures:
        print(f"{name}: {len(outcome.failures)} differ, {outcome.agreed.total()} agree")
        shown = outcome.failures[:: -(-len(outcome.failures) // count)]
        print("".join(f"  {failure}\n" for failure in shown), end="", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--family", choices=FAMILIES)
    parser.add_argument("--kernels", action="store_true")
    parser.add_argument("--warm", action="store_true")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--show", type=int, default=4, help="failures to print for each op")
    options = parser.parse_args()
    torch.set_num_threads(1)
    names = options.names or (
        FAMILIES[options.family]["NAMES"].split() if options.family else ALL_NAMES
    )
    overall = Outcome()
    for name in names:
        outcome = run_op(name, everything=options.all, kernels=options.kernels, warm=options.warm)
        overall.add(outcome)
        show_failures(name, outcome, options.show)
    print(overall)
    return bool(overall.failures)


if __name__ == "__main__":
    sys.exit(main())
