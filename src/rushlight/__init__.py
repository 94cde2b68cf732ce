"""PyTorch's tensor API, compiled into fused, vectorised, threaded kernels."""

import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from ._core import form as _form  # noqa: F401

# isort: split
from . import _C as _C
from . import accelerator as accelerator
from . import amp as amp
from . import autograd as autograd
from . import backends as backends
from . import compiler as compiler
from . import cpu as cpu
from . import cuda as cuda
from . import fft as fft
from . import func as func
from . import fx as fx
from . import interop as interop
from . import jit as jit
from . import linalg as linalg
from . import nn as nn
from . import onnx as onnx
from . import overrides as overrides
from . import random as random
from . import return_types as return_types
from . import serialization as serialization
from . import testing as testing
from . import types as types
from . import utils as utils
from ._array_api.einops_backend import watch_for_einops as _watch_for_einops
from ._autograd.anomalies import *
from ._autograd.modes import *
from ._autograd.tensors import is_inference as is_inference
from ._backends.cuda.memory import OutOfMemoryError as OutOfMemoryError
from ._controls.accelerator import get_device_module as get_device_module
from ._controls.autocast import *
from ._controls.controls import *
from ._controls.profiling import *
from ._core.layout import Size as Size
from ._dtype_names import *
from ._files import *
from ._files.named_tensors import _rebuild_named_tensors as _rebuild_named_tensors
from ._func.mapping import vmap as vmap
from ._modules.utilities.quantizing import quantize_weights as quantize_weights
from ._ops.conversion import *
from ._ops.creation import *
from ._ops.elementwise import *
from ._ops.exchange import *
from ._ops.indexing import *
from ._ops.linalg import *
from ._ops.linalg.float8_products import _scaled_mm as _scaled_mm
from ._ops.linalg.products import _int_mm as _int_mm
from ._ops.naming import adopt_exports as _adopt_exports
from ._ops.nn import *
from ._ops.printing import *
from ._ops.quantized import *
from ._ops.random import *
from ._ops.random.shaped import _dirichlet_grad as _dirichlet_grad
from ._ops.random.shaped import _sample_dirichlet as _sample_dirichlet
from ._ops.random.shaped import _standard_gamma as _standard_gamma
from ._ops.random.shaped import _standard_gamma_grad as _standard_gamma_grad
from ._ops.reductions import *
from ._ops.shaping import *
from ._ops.signal import *
from ._ops.sparse import *
from ._ops.sparse.factories import (
    _convert_indices_from_coo_to_csr as _convert_indices_from_coo_to_csr,
)
from ._ops.sparse.factories import (
    _convert_indices_from_csr_to_coo as _convert_indices_from_csr_to_coo,
)
from ._ops.sparse.pickling import _rebuild_sparse as _rebuild_sparse
from ._ops.storage import *
from ._ops.storage.pickling import _rebuild_tensor as _rebuild_tensor
from ._ops.storage.storages import _rebuild_storage as _rebuild_storage
from ._ops.traits import *
from ._processes.registration import watch_for_multiprocessing as _watch_for_multiprocessing
from ._stand_in.compiling import *
from ._stand_in.importer import install_as_torch as install_as_torch
from ._stand_in.missing import explain_missing_names_everywhere as _explain_missing_names
from ._stand_in.on_demand import offer_modules as _offer_modules
from ._stand_in.switches import *
from ._tensor import Tensor as Tensor
from ._training.foreach import FOREACH as _FOREACH

if _typing.TYPE_CHECKING:
    from . import array_api as array_api
    from . import distributed as distributed
    from . import distributions as distributions
    from . import futures as futures
    from . import hub as hub
    from . import library as library
    from . import masked as masked
    from . import multiprocessing as multiprocessing
    from . import ops as ops
    from . import optim as optim
    from . import profiler as profiler
    from . import quasirandom as quasirandom
    from . import signal as signal
    from . import sparse as sparse
    from . import special as special

__version__ = "0.1.0"

newaxis = None
globals().update(_FOREACH)

_adopt_exports()
_explain_missing_names()
_offer_modules(
    __name__,
    "array_api",
    "distributed",
    "distributions",
    "futures",
    "hub",
    "library",
    "masked",
    "multiprocessing",
    "ops",
    "optim",
    "profiler",
    "sparse",
    "quasirandom",
    "signal",
    "special",
)
_watch_for_einops()
_watch_for_multiprocessing()
