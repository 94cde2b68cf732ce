"""Weights that are divided by their largest singular value, which power iteration tracks."""

from __future__ import annotations

from ..._autograd.modes import no_grad
from ..._core.layout import wrap_dim
from ..._dispatch import op
from ..._ops.nn.normalization import normalize
from ..._tensor import Tensor
from ..convolutions import _ConvTransposeNd
from ..module import Module
from ..parameter import Parameter
from .parametrizing import Layer, register_parametrization
from .refreshing import Refresher, check_plain_parameter

_FIRST_ITERATIONS = 15


def _as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def _guesses(matrix: Tensor, eps: float) -> list[Tensor]:
    return [normalize(matrix.new_empty(size).normal_(), dim=0, eps=eps) for size in matrix.shape]


@op(is_differentiable=False)
def _iterated(matrix: Tensor, right: Tensor, count: int, eps: float) -> tuple[Tensor, Tensor]:
    """Return better left and right singular vectors."""
    for _ in range(count):
        left = normalize(matrix @ right, dim=0, eps=eps)
        right = normalize(matrix.mH @ left, dim=0, eps=eps)
    return left, right


@no_grad()
def _refine(matrix: Tensor, left: Tensor, right: Tensor, count: int, eps: float) -> None:
    for vector, better in zip((left, right), _iterated(matrix, right, count, eps), strict=True):
        vector.copy_(better)


def _divided(weight: Tensor, dim: int, left: Tensor, right: Tensor) -> Tensor:
    """The vectors are copied, since another call may refine them before the backward pass."""
    return weight / left.clone().vdot(_as_matrix(weight, dim) @ right.clone())


def _check_iterations(count: int) -> None:
    if count < 1:
        raise ValueError(f"n_power_iterations is {count}, but it must be positive")


def _dim_of_outputs(module: Module, dim: int | None) -> int:
    return int(isinstance(module, _ConvTransposeNd)) if dim is None else dim


class _SpectralNorm(Module):
    def __init__(
        self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        super().__init__()
        _check_iterations(n_power_iterations)
        self.dim, self.eps = wrap_dim(dim, weight.ndim), eps
        if weight.ndim > 1:
            self.n_power_iterations, matrix = n_power_iterations, _as_matrix(weight, self.dim)
            for name, guess in zip(("_u", "_v"), _guesses(matrix, eps), strict=True):
                self.register_buffer(name, guess)
            _refine(matrix, self._u, self._v, _FIRST_ITERATIONS, eps)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return normalize(weight, dim=0, eps=self.eps)
        if self.training:
            matrix = _as_matrix(weight, self.dim)
            _refine(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return _divided(weight, self.dim, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def parametrized_spectral_norm(
    module: Layer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Layer:
    """Divide a weight by its largest singular value, as a matrix with a row for each of `dim`.

    In training, each use of the weight refines the estimate.

    >>> layer = rushlight.nn.utils.parametrizations.spectral_norm(rushlight.nn.Linear(4, 1))
    >>> round(layer.weight.norm().item(), 4)
    1.0
    """
    if not isinstance(weight := getattr(module, name, None), Tensor):
        raise ValueError(f"{module._get_name()} has no parameter or buffer named {name!r}")
    norm = _SpectralNorm(weight, n_power_iterations, _dim_of_outputs(module, dim), eps)
    return register_parametrization(module, name, norm)


class SpectralNorm(Refresher):
    """The hook of `nn.utils.spectral_norm`, which works the weight out before each call.

    >>> layer = rushlight.nn.utils.spectral_norm(rushlight.nn.Linear(2, 3))
    >>> [hook.name for hook in layer._forward_pre_hooks.values()]
    ['weight']
    """

    _suffixes_ = ("orig", "u", "v")

    def __init__(
        self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12
    ) -> None:
        _check_iterations(n_power_iterations)
        self.name, self.dim, self.n_power_iterations, self.eps = name, dim, n_power_iterations, eps

    def compute_weight(self, module: Module, do_power_iteration: bool = False) -> Tensor:
        weight, left, right = self._parts_(module)
        if do_power_iteration:  # This form starts from the left vector.
            _refine(_as_matrix(weight, self.dim).mH, right, left, self.n_power_iterations, self.eps)
        return _divided(weight, self.dim, left, right)

    def __call__(self, module: Module, inputs: object = None) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))

    @staticmethod
    def apply(
        module: Module, name: str, n_power_iterations: int, dim: int, eps: float
    ) -> SpectralNorm:
        """Do `spectral_norm`, and return the hook.

        >>> from rushlight.nn.utils.spectral_norm import SpectralNorm
        >>> SpectralNorm.apply(rushlight.nn.Linear(2, 3), "weight", 1, 0, 1e-12).dim
        0
        """
        hook = SpectralNorm(name, n_power_iterations, dim, eps)
        weight: Parameter = check_plain_parameter("spectral_norm", module, name)
        hook._install_(module, weight, *_guesses(_as_matrix(weight, dim), eps))
        setattr(module, name, weight.data)  # So that an initializer can still fill it.
        return hook


def spectral_norm(
    module: Layer,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Layer:
    """Do `parametrizations.spectral_norm`, but work the weight out before each call of the module.

    >>> list(rushlight.nn.utils.spectral_norm(rushlight.nn.Linear(2, 3)).state_dict())
    ['bias', 'weight_orig', 'weight_u', 'weight_v']
    """
    SpectralNorm.apply(module, name, n_power_iterations, _dim_of_outputs(module, dim), eps)
    return module


def remove_spectral_norm(module: Layer, name: str = "weight") -> Layer:
    """Undo `spectral_norm`, keeping the weight's present value.

    >>> layer = rushlight.nn.utils.spectral_norm(rushlight.nn.Linear(2, 3))
    >>> list(rushlight.nn.utils.remove_spectral_norm(layer).state_dict())
    ['bias', 'weight']
    """
    SpectralNorm._uninstall_(module, name)
    return module
