"""Cuts a failing program down to a short one that fails in the same way."""

import re

_OPTIONAL = {"fusing", "looking_on", "low_limits", "taking_turns", "threads", "warm_up"}


def _simpler(program):
    """Yield programs that are one step simpler, the boldest first."""
    (header, *lines), controls, _ = program
    for length in (8, 3, 1):
        for start in reversed(range(0, len(lines), length)):
            yield program._replace(lines=[header, *lines[:start], *lines[start + length :]])
    for number, line in enumerate(lines):  # Use a line's operand in place of its result.
        if found := re.match(r"(t\d+) = .*?\b(t\d+)\b", line):
            rest = [re.sub(rf"\b{found[1]}\b", found[2], each) for each in lines[number + 1 :]]
            yield program._replace(lines=[header, *lines[:number], *rest])
    for name in sorted(controls.keys() & _OPTIONAL):
        yield program._replace(controls={key: controls[key] for key in controls if key != name})
    for size in re.finditer(r"\d+(?=,)", header):
        if int(size[0]) > 2:
            halved = f"{header[: size.start()]}{(int(size[0]) + 1) // 2}{header[size.end() :]}"
            yield program._replace(lines=[halved, *lines])


def shrink(program, fails):
    while smaller := next(filter(fails, _simpler(program)), None):
        program = smaller
    return program


def reproduction(program):
    """Return a script that repeats the failure, when run with `tests` on its path."""
    controls = "".join(f", {name}={value!r}" for name, value in program.controls.items())
    text = "\n".join(program.lines)
    return (
        f"from {program.checker.__name__} import check\nfrom soak.guards import guarded\n\n"
        f'with guarded():\n    check("""\n{text}\n"""{controls})\n'
    )
