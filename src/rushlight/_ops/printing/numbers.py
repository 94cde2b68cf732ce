"""Chooses one way to write all of a tensor's numbers, so that they line up."""

from __future__ import annotations

import numpy as np

from ..._core.dtypes import Array
from .options import options


class Style:
    """The notation and the width for some real numbers."""

    def __init__(self, numbers: Array) -> None:
        self.is_float = numbers.dtype.kind == "f"
        self.is_whole = self.is_scientific = False
        self.width = 1
        if self.is_float:
            # Zeros, infinities and NaNs have no say, even if they then stick out.
            numbers = numbers[np.isfinite(numbers) & (numbers != 0)].astype(np.float64)
            self.is_whole = bool((numbers == np.ceil(numbers)).all())
            self.is_scientific = numbers.size > 0 and self._needs_exponents(np.abs(numbers))
        self.width = max(map(len, map(self.write, numbers.ravel().tolist())), default=1)

    def _needs_exponents(self, sizes: Array) -> bool:
        if options.sci_mode is not None:
            return options.sci_mode
        smallest, largest = float(sizes.min()), float(sizes.max())
        return largest / smallest > 1000 or largest > 1e8 or smallest < 1e-4

    def write(self, number: float) -> str:
        if not self.is_float:
            text = str(number)
        elif self.is_scientific:
            text = f"{number:.{options.precision}e}"
        elif self.is_whole:
            text = f"{number:#.0f}"
        else:
            text = f"{number:.{options.precision}f}"
        return text.rjust(self.width)


class ComplexStyle:
    """A style for each part. Only the real part is padded."""

    def __init__(self, numbers: Array) -> None:
        self.real, self.imaginary = Style(numbers.real), Style(numbers.imag)
        self.width = self.real.width + self.imaginary.width + 1

    def write(self, number: complex) -> str:
        imaginary = self.imaginary.write(number.imag).lstrip()
        sign = "" if imaginary.startswith("-") else "+"
        return f"{self.real.write(number.real)}{sign}{imaginary}j"
