"""Sizes and counts, as the commands print them."""

_UNITS = ("B", "kB", "MB", "GB", "TB")


def in_units(nbytes: int) -> str:
    """Return a size in the smallest unit that keeps it under 1,000."""
    for power, unit in enumerate(_UNITS):
        if (amount := round(nbytes / 1000**power, 1)) < 1000 or unit == _UNITS[-1]:
            break
    return f"{amount:.{1 if power else 0}f} {unit}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
