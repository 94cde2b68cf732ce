"""Times `load` beside `torch.load`, and measures the memory that each takes at its peak.

PyTorch writes the files, which are in the page cache. Each library has a process of its own.
"""

import importlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import median_seconds

# Each is so many float32 tensors of so many elements, and then options for `torch.save`.
CASES = {
    "1 tensor of 400 MB": (1, 100_000_000, {}),
    "50 tensors of 8 MB": (50, 2_000_000, {}),
    "1,000 tensors of 400 KB": (1000, 100_000, {}),
    "5,000 tensors of 40 KB": (5000, 10_000, {}),
    "50 of 8 MB, in the older format": (50, 2_000_000, {"_use_new_zipfile_serialization": False}),
}


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(library, path, warm_up):
    """Return the seconds for a load, and how far the first one raised the resident set."""
    load = importlib.import_module(library).load
    load(warm_up)
    before = resident_bytes("VmRSS")
    load(path)
    peak = resident_bytes("VmHWM") - before
    return median_seconds(lambda: load(path), 2.0), peak


def in_own_process(*words):
    return json.loads(subprocess.check_output([sys.executable, __file__, *words]))


def table():
    import torch

    rows = [
        ["File", "Rushlight, ms", "PyTorch, ms", "vs PyTorch", "Peak / file", "PyTorch's"],
        ["---"] + ["---:"] * 5,
    ]
    with tempfile.TemporaryDirectory() as folder:
        path, warm_up = Path(folder, "weights.pt"), Path(folder, "small.pt")
        torch.save(torch.ones(1), warm_up)
        for case, (count, size, options) in CASES.items():
            torch.save({f"layer.{n}": torch.rand(size) for n in range(count)}, path, **options)
            ours, theirs = (in_own_process(name, path, warm_up) for name in ("rushlight", "torch"))
            times = [f"{1e3 * seconds:.0f}" for seconds, _ in (ours, theirs)]
            peaks = [f"{peak / path.stat().st_size:.2f}" for _, peak in (ours, theirs)]
            rows.append([case, *times, f"{theirs[0] / ours[0]:.2f}x", *peaks])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])) if sys.argv[1:] else table())
