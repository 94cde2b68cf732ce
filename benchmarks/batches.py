"""Times a pass over a `DataLoader` beside PyTorch's. Each library has a process of its own.

A pass includes starting and ending its workers, and reads one element of every batch.
"""

import importlib
import json
import subprocess
import sys

import numpy as np
from harness import median_seconds


class Arrays:
    """Samples as a typical dataset gives them: an array and a label."""

    def __init__(self, count, *shape):
        self.count, self.arrays = count, np.ones((64, *shape), "float32")

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return self.arrays[index % 64], index % 10


def tensors(lib, count, *shape):
    return lib.utils.data.TensorDataset(lib.rand(count, *shape), lib.arange(count))


# Each is a function of the library that makes the dataset, and then the batch size.
CASES = {
    "`TensorDataset`, 1,000 batches of 32 x 20": (lambda lib: tensors(lib, 32_000, 20), 32),
    "`TensorDataset`, 400 of 128 x 784": (lambda lib: tensors(lib, 51_200, 784), 128),
    "NumPy samples, 1,000 of 32 x 20": (lambda lib: Arrays(32_000, 20), 32),
    "NumPy samples, 100 of 32 x 3 x 224 x 224": (lambda lib: Arrays(3200, 3, 224, 224), 32),
}


def measure(library, case, workers):
    lib, (make, batch_size) = importlib.import_module(library), CASES[case]
    loader = lib.utils.data.DataLoader(make(lib), batch_size, True, num_workers=int(workers))

    def one_pass():
        for samples, _ in loader:
            samples.view(-1)[-1].item()

    one_pass()
    return median_seconds(one_pass, 2.0)


def in_own_process(*words):
    return json.loads(subprocess.check_output([sys.executable, __file__, *words]))


def table():
    rows = [
        ["Dataset", "Workers", "Rushlight, ms", "PyTorch, ms", "vs PyTorch"],
        ["---"] + ["---:"] * 4,
    ]
    for case in CASES:
        for workers in ("0", "2"):
            ours, theirs = (in_own_process(name, case, workers) for name in ("rushlight", "torch"))
            times = [f"{1e3 * seconds:.0f}" for seconds in (ours, theirs)]
            rows.append([case, workers, *times, f"{theirs / ours:.2f}x"])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])) if sys.argv[1:] else table())
