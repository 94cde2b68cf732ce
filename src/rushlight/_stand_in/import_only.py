"""The names that libraries import but that Rushlight does not have. Using one raises.

Each is a class, so it can be subclassed, put in an annotation and given to `isinstance`.
"""

from __future__ import annotations

from abc import ABCMeta
from functools import cache
from typing import Any, NoReturn

ALL = "*"  # Any name and any submodule.

# For each reason, the modules under `torch` and their names.
IMPORT_ONLY = {
    "Rushlight compiles as a program runs, and never captures it as a graph": {
        "": "DeviceObjType Graph Node PyTorchFileReader PyTorchFileWriter SymBool SymFloat SymInt "
        "TensorType Value",
        "_C._functorch": ALL,
        "_ops": "HigherOrderOperator OperatorBase",
        "_C": "Graph Node Value ScriptModule ScriptFunction ScriptObject",
        "_decomp": ALL,
        "_dynamo": ALL,
        "_export": ALL,
        "_functorch": ALL,
        "_guards": ALL,
        "_higher_order_ops": ALL,
        "_inductor": ALL,
        "_jit_internal": ALL,
        "_library": ALL,
        "_prims": ALL,
        "_prims_common": ALL,
        "_refs": ALL,
        "_subclasses": ALL,
        "compiler": "config load_compiled_function load_cache_artifacts save_cache_artifacts",
        "cuda": "CUDAGraph graph graph_pool_handle make_graphed_callables",
        "export": ALL,
        "fx": ALL,
        "jit": "CompilationUnit ScriptFunction _get_trace_graph load save",
        "jit._recursive": ALL,
        "jit._script": ALL,
        "jit._trace": ALL,
        "onnx": ALL,
        "package": ALL,
        "utils._sympy": ALL,
    },
    "Rushlight cannot load code that was built against PyTorch's C++": {
        "classes": ALL,
        "library": "triton_op wrap_triton",
        "utils.cpp_extension": ALL,
    },
    "Rushlight has `__torch_function__`, but no `__torch_dispatch__`": {
        "library": "opcheck register_torch_dispatch",
        "utils._python_dispatch": "TorchDispatchMode return_and_correct_aliasing",
    },
    "Rushlight quantizes with `rushlight.quantize_weights` and `Tensor.quantize`": {
        "": "uint1 uint2 uint3 uint4 uint5 uint6 uint7 int1 int2 int3 int4 int5 int6 int7 "
        "bits16 bits1x8 bits2x4 bits4x2 bits8 float4_e2m1fn_x2 qint32 quint2x4 quint4x2",
        "ao": ALL,
        "nn.intrinsic": ALL,
        "nn.qat": ALL,
        "nn.quantized": ALL,
        "quantization": ALL,
    },
    "Rushlight's ranks each hold a whole model, as with `DistributedDataParallel`": {
        "distributed": "DeviceMesh init_device_mesh",
        "distributed._composable": ALL,
        "distributed._functional_collectives": ALL,
        "distributed._shard": ALL,
        "distributed._tensor": ALL,
        "distributed.checkpoint": ALL,
        "distributed.device_mesh": ALL,
        "distributed.fsdp": ALL,
        "distributed.optim": ALL,
        "distributed.pipelining": ALL,
        "distributed.tensor": ALL,
    },
    "Rushlight's ranks meet and talk through MPI alone": {
        "_C._distributed_c10d": ALL,
        "distributed": "ProcessGroupGloo ProcessGroupNCCL TCPStore",
        "distributed.autograd": ALL,
        "distributed.elastic": ALL,
        "distributed.launcher": ALL,
        # Not all of it, since libraries take its having `api` to mean that it works.
        "distributed.rpc": "RRef TensorPipeAgent TensorPipeRpcBackendOptions WorkerInfo "
        "get_worker_info init_rpc remote rpc_async rpc_sync shutdown",
    },
    "Rushlight's sparse layouts are COO, CSR and CSC": {
        "": "sparse_bsc_tensor sparse_bsr_tensor",
        "sparse": "SparseSemiStructuredTensor to_sparse_semi_structured",
        "sparse.semi_structured": ALL,
    },
    "Rushlight does not have it": {
        "": "jagged",
        "_C": "_TensorMeta",
        "_C._profiler": ALL,
        "_utils": "ExceptionWrapper _get_device_index _take_tensors",
        "backends.cuda": "SDPAParams",
        "cuda": "cudart nccl",
        "cuda.profiler": ALL,
        "cuda.sparse": ALL,
        "distributed.algorithms._checkpoint": ALL,
        "distributed.algorithms.ddp_comm_hooks.post_localSGD_hook": ALL,
        "distributed.algorithms.ddp_comm_hooks.powerSGD_hook": ALL,
        "distributed.algorithms.model_averaging": ALL,
        "masked": "MaskedTensor as_masked_tensor masked_tensor",
        "nested": ALL,
        "nn.attention.bias": ALL,
        "nn.attention.flex_attention": ALL,
        "nn.parallel": "gather parallel_apply replicate scatter",
        "nn.parallel.scatter_gather": ALL,
        "nn.utils._named_member_accessor": ALL,
        "serialization": "normalize_storage_type",
        "utils._device": ALL,
        "utils.benchmark": ALL,
        "utils.data._utils.worker": "_generate_state",
        "utils.data": "DFIterDataPipe DataChunk",
        "utils.data.graph_settings": ALL,
    },
}

MODULES = {module for modules in IMPORT_ONLY.values() for module in modules}


class _Absent(ABCMeta):
    """The class of a name that exists only to be imported. So do its attributes."""

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(cls._absence)

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__") or "_absence" not in vars(cls):
            raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")
        return _placeholder(f"{cls.__module__}.{cls.__name__}", name, cls._reason)

    def __getitem__(cls, parameters: object) -> type:
        return cls


@cache
def _placeholder(holder: str, name: str, reason: str) -> type:
    absence = f"{holder}.{name} can be imported but not used: {reason}"
    return _Absent(name, (), {"__module__": holder, "_absence": absence, "_reason": reason})


def reason_for(module: str, name: str = ALL) -> str | None:
    """Say why a name of a module under `torch`, or by default all of them, is only imported."""
    for reason, modules in IMPORT_ONLY.items():
        for listed, names in modules.items():
            is_within = names == ALL and f"{module}.".startswith(f"{listed}.")
            if is_within or (listed == module and name in names.split()):
                return reason
    return None


def placeholder(module: str, name: str) -> type | None:
    reason = reason_for(module, name)
    return None if reason is None else _placeholder(f"torch.{module}".rstrip("."), name, reason)
