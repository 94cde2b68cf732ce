"""Compares derivatives with PyTorch's, on its own OpInfo samples, in each way in `modes.py`.

    python tests/opinfo/gradients.py add linalg.svd    # or --family shaping, or nothing for all
    --all       every sample, where the test suite takes a share
    --mode      only this way of comparing
    --warm      trace at the first call, and run each case thrice with fresh data, to replay that
    --kernels   send even tiny work through kernels
    --device    a GPU, or one of the simulations in tests/cuda

Besides what `driver.py` reads, a file in `families/` may define:

    GRADIENT_EXCEPTIONS  as EXCEPTIONS; a case's `form` is its mode's name
    GRADIENT_UNCOMPARED  as UNCOMPARED
    OBSERVED             name -> function of the results, for those that are not unique; it gives
                         the tensors to differentiate, and runs on either library

Every case is counted: it agrees, it is listed, or it fails. So does a variant of an op fail if
none of its first derivatives was compared.
"""

import argparse
import contextlib
import sys
import warnings
import zlib
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from opinfo import driver
from opinfo.modes import ALL_TYPES, MODES, NO_GRADIENT, REFUSALS
from support import PATHS, changed, working_on

_SHARES = {"default": 8, "warm": 1, "kernels": 2, "gpu": 1}  # Cases of each op, for the suite.


_ONLY_OURS = "PyTorch has no derivative of this order, and Rushlight has"


def listed(name):
    return [entry for family in driver.FAMILIES.values() for entry in family.get(name, ())]


EXCEPTIONS = [
    *listed("GRADIENT_EXCEPTIONS"),
    (
        None,
        "rounding, with at most twice PyTorch's own error, or two roundings of the largest element",
        lambda case, text: "only rounded otherwise" in text,
    ),
    (
        None,
        "a higher derivative with no elements is None",
        lambda case, text: case.form in ("second", "third") and "None, not empty" in text,
    ),
    (
        None,
        "a third derivative that is always zero is None",
        lambda case, text: case.form == "third" and "None, not 0" in text,
    ),
]
UNCOMPARED = [
    *listed("GRADIENT_UNCOMPARED"),
    (
        None,
        _ONLY_OURS,
        lambda case, text: "derivative fails" in text and "not implemented" in text,
    ),
]


def samples(info, dtype, seed, requires_grad=True):
    driver.seed_the_cpu(seed)
    return list(info.sample_inputs("cpu", dtype, requires_grad=requires_grad, set_seed=False))


def cases(info, modes, repeats=1):
    """Yield lists of a case and its repeats, which have other data."""
    supported = info.supported_backward_dtypes("cpu") or info.supported_dtypes("cpu")
    modes = modes if info.supports_autograd else [mode for mode in modes if mode == "first"]
    for dtype in (dtype for dtype in ALL_TYPES if dtype in supported):
        for alike in zip(*[samples(info, dtype, n) for n in range(repeats)], strict=False):
            for mode in (mode for mode in modes if dtype in MODES[mode].dtypes):
                yield [driver.Case(info, dtype, sample, mode) for sample in alike]


def share_of(info, things, share):
    turn = zlib.crc32(info.full_name.encode()) + share
    return [things[(turn + 7919 * n) % len(things)] for n in range(min(share, len(things)))]


class Outcome(driver.Outcome):
    exceptions, without_answer = EXCEPTIONS, UNCOMPARED

    @staticmethod
    def run(case):
        return MODES[case.form].check(case)

    def cover(self, info, groups, share):
        """Count a share of the cases, and then others until a first derivative is compared."""
        chosen = groups if share is None else share_of(info, groups, share)
        firsts = [group[0] for group in groups if group[0].form == "first"]
        before = self._compared(info)
        for case in (case for group in chosen for case in group):
            self.count(case)
        while firsts and self._compared(info) == before:
            self.count(firsts.pop(0))
            if not firsts and self._compared(info) == before:
                self.failures.append(f"{info.full_name} has no case whose derivatives agree")
        del self.agreed[None]

    def _compared(self, info):
        ignored = (None, NO_GRADIENT, REFUSALS) if info.supports_autograd else (None,)
        agreed = sum(count for what, count in self.agreed.items() if what not in ignored)
        return agreed + self.uncompared[_ONLY_OURS] * (not info.supports_autograd)


def run_op(name, path="default", *, everything=False, modes=MODES):
    """`path` is one of `PATHS`, or "gpu" if the caller has chosen such a device."""
    outcome = Outcome()
    with warnings.catch_warnings(action="ignore"), changed(**PATHS.get(path, {})):
        for info in driver.database()[name]:
            groups = list(cases(info, modes, 3 if path == "warm" else 1))
            outcome.cover(info, groups, None if everything else _SHARES[path])
    return outcome


@contextlib.contextmanager
def _on(device):
    with contextlib.ExitStack() as stack:
        if device in ("emulated", "routed"):
            from cuda.simulated import simulated_gpus

            stack.enter_context(simulated_gpus(device))
        if device != "cpu":
            stack.enter_context(working_on("cuda"))
        yield


def main(description=__doc__, modes=MODES, run_op=run_op):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--family", choices=driver.FAMILIES, action="append")
    parser.add_argument("--mode", choices=modes, action="append")
    parser.add_argument("--all", action="store_true")
    paths = parser.add_mutually_exclusive_group()
    for path in ("warm", "kernels"):
        paths.add_argument(f"--{path}", dest="path", action="store_const", const=path)
    parser.add_argument("--device", choices=["cpu", "cuda", "emulated", "routed"], default="cpu")
    parser.add_argument("--show", type=int, default=4, help="failures to print for each op")
    options, overall = parser.parse_args(), Outcome()
    torch.set_num_threads(1)
    families = [driver.FAMILIES[family] for family in options.family or driver.FAMILIES]
    names = options.names or [name for family in families for name in family["NAMES"].split()]
    path = options.path or ("default" if options.device == "cpu" else "gpu")
    with _on(options.device):
        for name in names:
            outcome = run_op(name, path, everything=options.all, modes=options.mode or modes)
            overall.add(outcome)
            driver.show_failures(name, outcome, options.show)
    print(overall)
    return bool(overall.failures)


if __name__ == "__main__":
    sys.exit(main())
