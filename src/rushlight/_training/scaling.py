"""Scaling a loss up, so that gradients in half precision do not vanish."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import Any

from .._autograd.modes import no_grad
from .._controls.cuda.devices import is_available
from .._core import dtypes
from .._core.device import Device
from .._dispatch import op
from .._ops.creation import full
from .._prims import make_ready, warn
from .._tensor import Tensor


class OptState(enum.Enum):
    """How far an optimiser has got since the scaler's last `update`.

    >>> rushlight.amp.grad_scaler.OptState.READY.value
    0
    """

    READY, UNSCALED, STEPPED = range(3)


@op(writes=True, is_differentiable=False)
def _unscale(grad: Tensor, inverse: Tensor, is_finite: Tensor) -> Tensor:
    """Multiply a gradient in place, and say whether it and all those before it were finite."""
    is_finite = is_finite & grad.isfinite().all()
    make_ready(is_finite, grad.mul_(inverse))
    return is_finite


def _has_overflowed(state: dict[str, Any]) -> bool:
    """Read an optimiser's flags only once, since that waits for their devices."""
    if "has_overflowed" not in state:
        state["has_overflowed"] = any(state["found_inf_per_device"].values())
    return state["has_overflowed"]  # type: ignore[no-any-return]


class GradScaler:
    """Multiplies the loss by a large scale, and divides the gradients by it before each step.

    It skips a step whose gradients overflowed, and multiplies the scale by `backoff_factor`. After
    `growth_interval` steps in a row that did not, it multiplies it by `growth_factor`.

    >>> x = rushlight.tensor(3.0, requires_grad=True)
    >>> optimizer, scaler = rushlight.optim.SGD([x], lr=0.25), rushlight.amp.GradScaler("cpu")
    >>> scaler.scale(x.square()).backward()
    >>> scaler.step(optimizer)
    >>> scaler.update()
    >>> x
    tensor(1.5000, requires_grad=True)
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and device == "cuda" and not is_available():
            warn("GradScaler is enabled, but CUDA is not available. Disabling.")
            enabled = False
        if enabled and not backoff_factor < 1 < growth_factor:
            raise AssertionError(
                f"backoff_factor is {backoff_factor} and growth_factor {growth_factor}, but they "
                "must be below and above 1"
            )
        self._device, self._enabled, self._init_scale = device, enabled, init_scale
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval, self._steps_since_change_ = growth_interval, 0
        self._scale: Tensor | None = None  # It is made where the first loss is.
        self._per_optimizer_states: dict[int, dict[str, Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        if self._per_optimizer_states:
            raise AssertionError("a GradScaler can be pickled only between `update` and a step")
        return vars(self) | {"_init_scale": self.get_scale(), "_scale": None}

    def _lazy_init_scale_growth_tracker(self, dev: Device) -> None:
        self._scale = full((), self._init_scale, dtype=dtypes.float32, device=dev)

    def _scale_for_(self, action: str) -> Tensor:
        if self._scale is None:
            raise AssertionError(f"{action}: no loss has been through `scale` yet")
        return self._scale

    def _state_of_(self, optimizer: object) -> dict[str, Any]:
        fresh = {"stage": OptState.READY, "found_inf_per_device": {}}
        return self._per_optimizer_states.setdefault(id(optimizer), fresh)

    def scale(self, outputs: Any) -> Any:
        """Return a tensor, or each of several, times the scale.

        >>> rushlight.amp.GradScaler("cpu", init_scale=8).scale([rushlight.ones(1)])
        [tensor([8.])]
        """
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            if self._scale is None:
                self._lazy_init_scale_growth_tracker(outputs.device)
            return outputs * self._scale_for_("scale").to(outputs.device)
        if isinstance(outputs, str) or not isinstance(outputs, Iterable):
            raise ValueError(f"scale: expected tensors, but got {type(outputs).__name__}")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, list | tuple) else scaled

    @no_grad()
    def unscale_(self, optimizer: Any) -> None:
        """Divide an optimiser's gradients by the scale now, for clipping, and not in `step`.

        >>> x, scaler = rushlight.ones(1, requires_grad=True), rushlight.amp.GradScaler("cpu")
        >>> scaler.scale(x * 3).backward()
        >>> scaler.unscale_(rushlight.optim.SGD([x]))
        >>> x.grad
        tensor([3.])
        """
        if not self._enabled:
            return
        scale, state = self._scale_for_("unscale_"), self._state_of_(optimizer)
        if state["stage"] is not OptState.READY:
            earlier = "unscale_" if state["stage"] is OptState.UNSCALED else "step"
            raise RuntimeError(
                f"unscale_: {earlier}() has already been called on this optimizer since the last "
                "update()"
            )
        params = [param for group in optimizer.param_groups for param in group["params"]]
        grads = [param.grad for param in params if param.grad is not None]
        grads = [grad._values() if grad.is_sparse else grad for grad in grads]
        if any(grad.dtype is dtypes.float16 for grad in grads):
            raise ValueError(
                "Attempting to unscale FP16 gradients. They would vanish; keep the parameters in "
                "float32."
            )
        make_ready(*grads)
        devices = {grad.device for grad in grads}
        inverses = {device: scale.double().reciprocal().float().to(device) for device in devices}
        are_finite = {device: full((), True, device=device) for device in devices}
        for grad in grads:
            are_finite[grad.device] = _unscale(grad, inverses[grad.device], are_finite[grad.device])
        found = {device: (~each).float() for device, each in are_finite.items()}
        state.update(stage=OptState.UNSCALED, found_inf_per_device=found)

    def _found_inf_per_device(self, optimizer: object) -> dict[Device, Tensor]:
        return self._state_of_(optimizer)["found_inf_per_device"]  # type: ignore[no-any-return]

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale the gradients, if that is still to do, and step unless any is infinite or NaN.

        >>> x, scaler = rushlight.ones(1, requires_grad=True), rushlight.amp.GradScaler("cpu")
        >>> scaler.scale(x * 1e36).backward()
        >>> scaler.step(rushlight.optim.SGD([x]))
        >>> x
        tensor([1.], requires_grad=True)
        """
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("step: a closure cannot be used while the GradScaler is enabled")
        self._scale_for_("step")
        state = self._state_of_(optimizer)
        if state["stage"] is OptState.STEPPED:
            raise RuntimeError("step() has already been called since the last update()")
        if state["stage"] is OptState.READY:
            self.unscale_(optimizer)
        if not state["found_inf_per_device"]:
            raise AssertionError(
                "No inf checks were recorded for this optimizer: it has no gradients"
            )
        result = self._maybe_opt_step(optimizer, state, *args, **kwargs)
        state["stage"] = OptState.STEPPED
        return result

    def _maybe_opt_step(
        self, optimizer: Any, optimizer_state: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        return None if _has_overflowed(optimizer_state) else optimizer.step(*args, **kwargs)

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Adjust the scale, or set it. Call this once all the optimisers have stepped.

        >>> x, scaler = rushlight.ones(1, requires_grad=True), rushlight.amp.GradScaler("cpu")
        >>> scaler.scale(x * 1e36).backward()
        >>> scaler.step(rushlight.optim.SGD([x]))
        >>> scaler.update()
        >>> scaler.get_scale()
        32768.0
        """
        if not self._enabled:
            return
        scale = self._scale_for_("update")
        if new_scale is None:
            self._scale = self._adjusted_(scale)
        else:
            self._scale = scale.new_full((), float(new_scale))
        self._per_optimizer_states = {}

    def _adjusted_(self, scale: Tensor) -> Tensor:
        states = self._per_optimizer_states.values()
        if not any(state["found_inf_per_device"] for state in states):
            raise AssertionError("update: no optimizer has stepped since the last update()")
        if any(map(_has_overflowed, states)):
            self._steps_since_change_ = 0
            return (scale.double() * self._backoff_factor).float()
        self._steps_since_change_ += 1
        if self._steps_since_change_ != self._growth_interval:
            return scale
        self._steps_since_change_, grown = 0, (scale.double() * self._growth_factor).float()
        return scale.where(grown.isinf(), grown)

    def get_scale(self) -> float:
        """Return the scale, which is 1 if scaling is off.

        >>> rushlight.amp.GradScaler("cpu").get_scale()
        65536.0
        """
        if not self._enabled:
            return 1.0
        return self._init_scale if self._scale is None else float(self._scale)

    def is_enabled(self) -> bool:
        """Say whether it scales at all.

        >>> rushlight.amp.GradScaler(enabled=False).is_enabled()
        False
        """
        return self._enabled

    def get_growth_factor(self) -> float:
        """Return what the scale is multiplied by after enough good steps.

        >>> rushlight.amp.GradScaler("cpu").get_growth_factor()
        2.0
        """
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        """Set what `get_growth_factor` gives.

        >>> rushlight.amp.GradScaler("cpu").set_growth_factor(4.0)
        """
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        """Return what the scale is multiplied by after an overflow.

        >>> rushlight.amp.GradScaler("cpu").get_backoff_factor()
        0.5
        """
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        """Set what `get_backoff_factor` gives.

        >>> rushlight.amp.GradScaler("cpu").set_backoff_factor(0.25)
        """
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        """Return how many good steps in a row make the scale grow.

        >>> rushlight.amp.GradScaler("cpu").get_growth_interval()
        2000
        """
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        """Set what `get_growth_interval` gives.

        >>> rushlight.amp.GradScaler("cpu").set_growth_interval(100)
        """
        self._growth_interval = new_interval

    def _get_growth_tracker(self) -> int:
        return self._steps_since_change_

    def state_dict(self) -> dict[str, Any]:
        """Return the scale, the settings and the count of good steps, or nothing if scaling is off.

        >>> list(rushlight.amp.GradScaler("cpu").state_dict())
        ['scale', 'growth_factor', 'backoff_factor', 'growth_interval', '_growth_tracker']
        """
        if not self._enabled:
            return {}
        return {
            "scale": self.get_scale(),
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": self._steps_since_change_,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take up what `state_dict` gave, unless scaling is off.

        >>> scaler = rushlight.amp.GradScaler("cpu")
        >>> scaler.load_state_dict(rushlight.amp.GradScaler("cpu", 8.0).state_dict())
        >>> scaler.get_scale()
        8.0
        """
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("load_state_dict: the state is empty, as a disabled GradScaler's is")
        self._init_scale, self._growth_factor = state_dict["scale"], state_dict["growth_factor"]
        self._backoff_factor = state_dict["backoff_factor"]
        self._growth_interval = state_dict["growth_interval"]
        self._steps_since_change_ = state_dict["_growth_tracker"]
        if self._scale is not None:
            self._lazy_init_scale_growth_tracker(self._scale.device)


class _OnOneDevice(GradScaler):
    _device_: str

    def __init__(
        self,
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        settings = init_scale, growth_factor, backoff_factor, growth_interval, enabled
        super().__init__(self._device_, *settings)


class CudaGradScaler(_OnOneDevice):
    """The older spelling of `amp.GradScaler("cuda")`.

    >>> rushlight.cuda.amp.GradScaler(enabled=False).get_scale()
    1.0
    """

    _device_ = "cuda"


class CpuGradScaler(_OnOneDevice):
    """The older spelling of `amp.GradScaler("cpu")`.

    >>> rushlight.cpu.amp.GradScaler(init_scale=8.0).get_scale()
    8.0
    """

    _device_ = "cpu"
