"""Gradients."""

from .._autograd.anomalies import detect_anomaly, set_detect_anomaly
from .._autograd.backward import backward, grad
from .._autograd.function import Function
from .._autograd.modes import (
    enable_grad,
    inference_mode,
    is_multithreading_enabled,
    no_grad,
    set_grad_enabled,
    set_multithreading_enabled,
)
from .._autograd.variable import Variable
from .._stand_in.on_demand import offer_modules as _offer_modules
from . import anomaly_mode, forward_ad, function, functional, grad_mode, graph, variable
from .gradcheck import gradcheck, gradgradcheck

__all__ = [
    "Function",
    "Variable",
    "anomaly_mode",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "forward_ad",
    "function",
    "functional",
    "grad",
    "grad_mode",
    "gradcheck",
    "gradgradcheck",
    "graph",
    "inference_mode",
    "is_multithreading_enabled",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
    "set_multithreading_enabled",
    "variable",
]

_offer_modules(__name__, "profiler")
