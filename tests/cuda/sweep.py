"""Runs OpInfo samples on a simulated GPU, and notes which ops use the host.

python tests/cuda/sweep.py [--emulated] [--samples N] [NAME ...]
"""

import argparse
import re
import sys
import warnings
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))

from cuda.simulated import simulated_gpus
from cuda.simulated_runtime import machine
from opinfo import driver
from rushlight._core.settings import counters
from rushlight._lazy.state import current
from support import working_on

LARGEST_ELEMENT = 16  # Reading one element at a time is only a synchronisation.
_MOVERS = {"cpu", "to"}


def listed_ops():
    """Return the names in the manual's section on the ops that go through the host."""
    page = (Path(__file__).parents[2] / "docs/gpu.md").read_text()
    section = page.partition("## Ops that go through the host")[2].partition("\n## ")[0]
    return set(re.findall(r"`([\w.]+)`", section))


class Outcome(driver.Outcome):
    def __init__(self):
        super().__init__()
        self.host_uses, self.case = [], None

    def count(self, case):
        self.case = case  # To blame if the host is used.
        before = counters.kernels_run - machine.launches
        has_values = super().count(case)
        if counters.kernels_run - machine.launches > before:
            self.host_uses.append(f"{case} runs a kernel on the CPU")
        return has_values


def _spread(cases, count):
    cases = [case for case in cases if case.form != "error"]
    return cases[:: max(len(cases) // count, 1) | 1][:count]


def run_op(name, count, *, everything=False):
    """Run this many cases of each variant, spread over its types and forms, on simulated GPUs.

    They are drawn from all of its samples, or else from the few that the suite uses.
    """
    outcome, compare = Outcome(), driver.compare

    def note_copy(nbytes):
        if current().is_inside_op and nbytes > LARGEST_ELEMENT:
            outcome.host_uses.append(f"{outcome.case} copies {nbytes} bytes to the host")

    def compare_devices_too(case, sample, ours, theirs):
        assert name in _MOVERS or all(t.is_cuda for t in driver.tensors_in(ours)), "on the CPU"
        compare(case, sample, ours, theirs)

    with (
        warnings.catch_warnings(action="ignore"),
        working_on("cuda"),
        mock.patch.object(machine, "watchers", [note_copy]),
        mock.patch.object(driver, "compare", compare_devices_too),
    ):
        for info in driver.database()[name]:
            outcome.cover(info, _spread(driver.cases(info, everything, True), count), ["function"])
    return outcome


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--emulated", action="store_true", help="run the generated CUDA C")
    parser.add_argument("--samples", type=int, default=1000)
    options, overall, host_uses = parser.parse_args(), driver.Outcome(), 0
    driver.torch.set_num_threads(1)
    with simulated_gpus("emulated" if options.emulated else "routed"):
        for name in options.names or driver.ALL_NAMES:
            outcome = run_op(name, options.samples, everything=True)
            unlisted = [] if name in listed_ops() else outcome.host_uses
            overall.add(outcome)
            host_uses += len(unlisted)
            for problem in outcome.failures[:2] + unlisted[:1]:
                print(problem, flush=True)
    print(f"{overall}\n{host_uses} uses of the host are not listed.")
    return bool(overall.failures or host_uses)


if __name__ == "__main__":
    sys.exit(main())
