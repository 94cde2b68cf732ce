"""Reads the tables of ops that programs are made of.

A heading gives the kinds of type that `{x}` may have (bool, integer, float, complex), and how close
to PyTorch the ops under it must be; `comparing.py` explains the words. Ops are separated by ` ; `
or a new line. `abs|absolute` stands for either name, and `fields.py` fills the braces in. Where
PyTorch lacks an op, `if is_ours else` gives it another way to the same result.
"""

import re
from typing import NamedTuple

_NAMES = re.compile(r"\w+(?:\|\w+)+")


class Template(NamedTuple):
    text: str
    closeness: str

    def filled(self, fields):
        return _NAMES.sub(lambda names: fields.either(names[0]), self.text).format_map(fields)


def by_kind(table):
    found = {kind: [] for kind in "bifc"}
    for row in table.strip().splitlines():
        if row.startswith("#"):
            _, kinds, closeness = row.split()
            continue
        for kind in kinds:
            found[kind] += [Template(text, closeness) for text in row.split(" ; ")]
    return found
