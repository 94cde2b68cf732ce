"""Lists the public functions and methods that the soak's programs never call.

PYTHONPATH=tests python -m soak.reach [PROGRAMS]
"""

import inspect
import re
import sys
from pathlib import Path

import torch

import rushlight
from soak import scopes
from soak.programs import program_for

# A function and a method of one name are one op, and `forms.py` turns the one into the other.
_HOLDERS = {
    "": [rushlight, rushlight.Tensor],
    "F": [rushlight.nn.functional],
    "linalg": [rushlight.linalg],
    "fft": [rushlight.fft],
    "special": [rushlight.special],
}


def _functions(holders):
    return {
        name
        for holder in holders
        for name, member in inspect.getmembers(holder, callable)
        if name[0] != "_" and not inspect.isclass(member)
    }


def main(count):
    torch.set_num_threads(1)
    lines = {line for seed in range(count) for line in program_for(seed).lines}
    helpers = Path(scopes.__file__).read_text().replace("nn.functional", "F")
    text = "\n".join([helpers, *lines])
    called = {
        (holder if holder in _HOLDERS else "", name)
        for holder, name in re.findall(r"(\w*)\.(?=(\w+))", text)
    }
    for title, holders in _HOLDERS.items():
        names = _functions(holders)
        missed = sorted(name for name in names if (title, name) not in called)
        print(f"{title or 'tensors'}: {len(names) - len(missed)} of {len(names)}; not", *missed)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
