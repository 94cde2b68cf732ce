"""How far each training program's resident memory peaks above the import's. It needs Linux."""

import re
import subprocess
import sys
from pathlib import Path

import training
from harness import OURS, REFERENCE, ratio
from statements import library_named


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(library, name):
    torch = library_named(library)
    torch.optim.AdamW([torch.zeros(1)])  # PyTorch's first optimiser imports much more.
    imported = megabytes("VmRSS")
    call = training.trainer(torch, *training.NAMED[name](torch))
    for _ in range(4):
        call()
    return imported, megabytes("VmHWM")


def table():
    rows = [
        "| Peak above the import, in MB | Rushlight | PyTorch | vs PyTorch | In all |",
        "| --- | ---: | ---: | ---: | ---: |",
    ]
    for name in training.NAMED:
        commands = [[sys.executable, __file__, library, name] for library in (OURS, REFERENCE)]
        ours, theirs = ([*map(float, subprocess.check_output(each).split())] for each in commands)
        own, peer = ours[1] - ours[0], theirs[1] - theirs[0]
        gains = f"{ratio(peer / own)} | {ratio(theirs[1] / ours[1])}"
        rows.append(f"| {name} | {own:.0f} | {peer:.0f} | {gains} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(*measure(*sys.argv[1:]))
