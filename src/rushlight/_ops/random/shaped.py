"""Samples that have a shape parameter, so that their gradients must be found implicitly."""

from __future__ import annotations

from ..._core.dtypes import float64
from ..._dispatch import op
from ..._kernel import rejection
from ..._kernel.maths.quantile_slopes import dirichlet_slope, gamma_slope
from ..._prims import Tensor, apply, cast, detached, view_with
from ..._prims.composites import composite, straight_through
from ..checks import check_floating
from ..elementwise.common import float_function
from ..traits import finfo
from .generator import Generator
from .sampling import by_element

GAMMA_SLOPE = float_function("standard_gamma_grad", gamma_slope, 800)
DIRICHLET_SLOPE = float_function("dirichlet_grad", dirichlet_slope, 1000)


@op
def _standard_gamma_grad(input: Tensor, output: Tensor) -> Tensor:
    """Return the derivative of each gamma sample in `output` with respect to its shape."""
    return apply(GAMMA_SLOPE, input, output)


@op
def _dirichlet_grad(x: Tensor, alpha: Tensor, total: Tensor) -> Tensor:
    """Return the derivative of each element of a Dirichlet sample by its own, over `1 - x`."""
    return apply(DIRICHLET_SLOPE, x, alpha, total)


@composite
def _as_gamma(samples: Tensor, shape: Tensor) -> Tensor:
    return view_with(samples, samples._spec)


@_as_gamma.derivative("shape")
def _by_shape(grad: Tensor, shape: Tensor, result: Tensor) -> Tensor:
    return grad * _standard_gamma_grad(shape, result)


@composite
def _as_dirichlet(samples: Tensor, alpha: Tensor) -> Tensor:
    return view_with(samples, samples._spec)


@_as_dirichlet.derivative("alpha")
def _by_alpha(grad: Tensor, alpha: Tensor, result: Tensor) -> Tensor:
    """One element moves as a beta sample, and the others shrink in proportion."""
    total = cast(alpha, float64).sum(-1, keepdim=True)  # Rounded, it could lose a small alpha.
    slopes = _dirichlet_grad(result, alpha, total.expand(alpha.shape))
    return slopes * (grad - (grad * result).sum(-1, keepdim=True))


def _log_gammas(shape: Tensor, generator: Generator | None) -> Tensor:
    check_floating(shape._spec.dtype)
    return by_element(rejection.LOG_GAMMA, generator, detached(shape))


@op
def _standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Return a positive sample of the gamma distribution, at a rate of 1, for each shape."""
    samples, dtype = _log_gammas(input, generator).exp(), input._spec.dtype
    return _as_gamma(cast(samples.clamp(min=finfo(dtype).tiny), dtype), input)


@op
def _sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Return a Dirichlet sample, with no element at 0 or 1, for each row of concentrations."""
    shares, limits = _log_gammas(input, generator).softmax(-1), finfo(input._spec.dtype)
    inside = shares.clamp(limits.tiny, 1 - limits.eps / 2)
    return _as_dirichlet(cast(inside, input._spec.dtype), input)


@op
def above_zero(samples: Tensor) -> Tensor:
    """Raise samples that have underflowed to the least normal number, and keep their gradients."""
    return straight_through(detached(samples).clamp(min=finfo(samples._spec.dtype).tiny), samples)


@op(is_differentiable=False)
def von_mises(concentration: Tensor) -> Tensor:
    """Return an angle about 0 for each concentration."""
    return cast(by_element(rejection.VON_MISES, None, concentration), concentration._spec.dtype)
