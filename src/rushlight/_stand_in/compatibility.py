"""Names of PyTorch's that work, but are not worth a place in Rushlight's own API.

They are hints for its compilers and libraries, questions about hardware that is not used,
and private names that libraries call.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import typing
from types import SimpleNamespace
from typing import Any

from .._controls import overrides
from .._tensor import Tensor
from . import compiling, internals, layer_internals, scripting, typed_classes, version
from .hints import answering, block, decorator, no, nothing, unchanged, yes, zero


class Ours(str):
    """The path below `rushlight` of something that is imported when it is first named."""


def each(names: str, thing: object) -> dict[str, object]:
    return dict.fromkeys(names.split(), thing)


def ours(module: str, names: str) -> dict[str, object]:
    return {name: Ours(f"{module}:{name}") for name in names.split()}


def own(module: object, names: str) -> dict[str, object]:
    return {name: getattr(module, name) for name in names.split()}


_UNUSED_DEVICE = {
    **each("is_available is_initialized is_bf16_supported is_current_stream_capturing", no),
    **each("_is_in_bad_fork _is_compiled", no),
    **each("empty_cache manual_seed manual_seed_all seed seed_all set_rng_state_all", nothing),
    "device_count": zero,
    "get_rng_state_all": list,
}
_PLACEMENTS = ours("._stand_in.placements", "Partial Placement Replicate Shard")
_PICKLED = "._files.torch_internals"
_REBUILDERS = "tensor tensor_v2 tensor_v3 qtensor parameter parameter_with_state"
_NATIVE_LAYERS = """
    adaptive_max_pool1d alpha_dropout alpha_dropout_ batch_norm binary_cross_entropy_with_logits
    constant_pad_nd convolution cosine_embedding_loss ctc_loss dropout dropout_ embedding
    embedding_renorm_ feature_alpha_dropout feature_alpha_dropout_ feature_dropout feature_dropout_
    grid_sampler grid_sampler_2d grid_sampler_3d group_norm hinge_embedding_loss instance_norm
    kl_div layer_norm margin_ranking_loss max_pool1d_with_indices native_batch_norm native_dropout
    native_group_norm native_layer_norm poisson_nll_loss triplet_margin_loss
"""
_SAME_LAYERS = """
    adaptive_avg_pool1d avg_pool1d celu celu_ hardshrink max_pool1d max_pool2d max_pool3d rms_norm
    rrelu rrelu_ selu selu_ threshold threshold_
"""
_VIEW_COPIES = """
    alias_copy as_strided_copy detach_copy diagonal_copy expand_copy permute_copy select_copy
    slice_copy split_copy split_with_sizes_copy squeeze_copy t_copy transpose_copy unbind_copy
    unfold_copy unsqueeze_copy view_as_complex_copy view_as_real_copy view_copy
"""
_METHODS = """
    as_strided_ detach_ get_device is_distributed unsafe_chunk unsafe_split unsafe_split_with_sizes
"""
_RECURRENT = ours(
    "._modules.recurrent_functions",
    "gru gru_cell lstm lstm_cell rnn_relu rnn_relu_cell rnn_tanh rnn_tanh_cell",
)

# For each module under `torch`, its names.
COMPATIBLE: dict[str, dict[str, Any]] = {
    "": {
        **each("autocast_decrement_nesting autocast_increment_nesting", zero),
        **each("clear_autocast_cache set_autocast_cache_enabled set_warn_always", nothing),
        **each("init_num_threads set_num_interop_threads", nothing),
        **each("is_autocast_cache_enabled is_warn_always_enabled set_flush_denormal", no),
        **each("has_lapack has_spectral", True),
        **each("has_mkl has_openmp", False),
        **own(internals, "_assert _assert_async _check _check_index _check_type _check_value"),
        **own(internals, "_check_with _check_tensor_all _check_tensor_all_with _shape_as_tensor"),
        **own(internals, "_softmax_backward_data get_autocast_cpu_dtype is_autocast_cpu_enabled"),
        **own(scripting, "ScriptModule cond sym_ite while_loop"),
        **own(overrides, "DisableTorchFunction DisableTorchFunctionSubclass"),
        **ours(".cuda", "Event Stream"),
        **ours("", "_dirichlet_grad _sample_dirichlet _standard_gamma _standard_gamma_grad"),
        **ours("", "_convert_indices_from_coo_to_csr _convert_indices_from_csr_to_coo"),
        "_segment_reduce": Ours(":segment_reduce"),
        **ours("._ops.nn.native", _NATIVE_LAYERS),
        **ours(".nn.functional", _SAME_LAYERS),
        **ours("._ops.shaping.view_copies", _VIEW_COPIES),
        **ours("._stand_in.undocumented", "_weight_norm empty_permuted frobenius_norm from_file"),
        **ours("._stand_in.undocumented", "norm_except_dim nuclear_norm"),
        **ours("._stand_in.undocumented", "_make_per_tensor_quantized_tensor"),
        **_RECURRENT,
        **{name: getattr(Tensor, name) for name in _METHODS.split()},
        **typed_classes.STORAGES,
        "affine_grid_generator": Ours(".nn.functional:affine_grid"),
        "Storage": Ours(":TypedStorage"),
        "typename": internals.typename,
        "Future": Ours(".futures:Future"),
        "GradScaler": Ours(".amp:GradScaler"),
        "_check_is_size": nothing,
        "get_num_interop_threads": answering(1),
        "legacy_contiguous_format": Ours(":contiguous_format"),
        "sym_float": float,
        "sym_int": int,
        "sym_max": max,
        "sym_min": min,
        "sym_not": lambda a: not a,
        "sym_sum": sum,
    },
    "_C": {
        **each("_cuda_clearCublasWorkspaces _set_math_sdp_allow_fp16_bf16_reduction", nothing),
        **each("_jit_override_can_fuse_on_cpu _jit_override_can_fuse_on_gpu", nothing),
        **each("_jit_set_nvfuser_enabled _jit_set_texpr_fuser_enabled", nothing),
        "_jit_set_nvfuser_guard_mode": nothing,
        **each("_jit_set_profiling_executor _jit_set_profiling_mode", no),
        **each("_cuda_isInBadFork _jit_can_fuse_on_cpu _jit_can_fuse_on_gpu", no),
        **ours("._operators.keys", "DispatchKey DispatchKeySet _ExcludeDispatchKeyGuard"),
        **ours("", "Generator Size device dtype"),
        **own(internals, "_are_functorch_transforms_active _get_accelerator _get_default_device"),
        "_AutoDispatchBelowAutograd": Ours(":no_grad"),
        "_get_privateuse1_backend_name": answering("privateuseone"),
        "_is_torch_function_mode_enabled": Ours("._dispatch.overrides:has_mode"),
        "_len_torch_dispatch_stack": zero,
    },
    "_C._distributed_c10d": {
        **ours(".distributed", "ProcessGroup ReduceOp Store Work"),
        "Reducer": Ours("._replicas.reducer:Reducer"),
    },
    "_C._functorch": {
        **each("is_gradtrackingtensor is_legacy_batchedtensor", no),
        **ours("._stand_in.mapping", "TransformType get_interpreter_stack get_unwrapped"),
        **each("is_batchedtensor is_functorch_wrapped_tensor", Ours("._prims:is_batched")),
    },
    "_C._nn": own(internals, "_parse_to"),
    "_VF": {**_RECURRENT, **ours("._ops.nn.native", _NATIVE_LAYERS)},
    "__config__": each("parallel_info show", answering("Rushlight, standing in for PyTorch")),
    "__future__": {
        **each(
            "get_overwrite_module_params_on_conversion get_swap_module_params_on_conversion", no
        ),
        **each(
            "set_overwrite_module_params_on_conversion set_swap_module_params_on_conversion",
            internals.keep_parameters,
        ),
    },
    "_custom_ops": ours(".library", "get_ctx"),
    "_dynamo": {
        **each("allow_in_graph assume_constant_result disable disallow_in_graph", decorator),
        **each("graph_break mark_dynamic mark_static mark_static_address", nothing),
        **each("maybe_mark_dynamic reset", nothing),
        "OptimizedModule": compiling._CompiledModule,
        "is_compiling": no,
        "is_dynamo_supported": yes,
        "list_backends": answering([]),
        "optimize": answering(compiling.compile),
    },
    "_dynamo.config": {"patch": block, **each("cache_size_limit recompile_limit", 8)},
    "_dynamo.eval_frame": {
        "OptimizedModule": compiling._CompiledModule,
        "is_dynamo_supported": yes,
    },
    "_dynamo.external_utils": {"is_compiling": no},
    "_dynamo.utils": {"is_compile_supported": no},
    "_functorch.deprecated": ours(
        ".func", "functionalize grad grad_and_value hessian jacfwd jacrev jvp vjp vmap"
    ),
    "_inductor": {"cudagraph_mark_step_begin": nothing},
    "_inductor.config": {"patch": block},
    "_jit_internal": {
        **each("_copy_to_script_wrapper _overload _overload_method export unused", unchanged),
        "is_scripting": no,
    },
    "_ops": ours("._operators.operators", "OpOverload OpOverloadPacket"),
    "_subclasses.fake_tensor": {"is_fake": no},
    "_tensor": ours(_PICKLED, "Tensor _rebuild_from_type_v2"),
    "_tensor_str": {
        "PRINT_OPTS": Ours("._ops.printing.options:options"),
        "_tensor_str": Ours("._ops.printing.text:elements"),
    },
    "_utils": {
        **ours(_PICKLED, " ".join(f"_rebuild_{name}" for name in _REBUILDERS.split())),
        **own(internals, "_element_size _flatten_dense_tensors _unflatten_dense_tensors"),
        "_get_available_device_type": internals._get_available_device_type,
        "_get_device_module": Ours(":get_device_module"),
        "is_compiling": no,
    },
    "amp.autocast_mode": ours(".amp", "autocast custom_bwd custom_fwd is_autocast_available"),
    "autograd": {
        "_disable_profiler": Ours("._profiler.sessions:stop_recording"),
        "_profiler_enabled": Ours("._profiler.sessions:is_recording"),
    },
    "autograd.profiler": each("emit_itt emit_nvtx", block),
    "backends": {"fp32_precision": "none"},
    "backends.cpu": own(internals, "get_cpu_capability"),
    "backends.cuda": {
        **each("allow_fp16_bf16_reduction_math_sdp enable_cudnn_sdp enable_flash_sdp", nothing),
        **each("enable_math_sdp enable_mem_efficient_sdp preferred_linalg_library", nothing),
        **each("cudnn_sdp_enabled flash_sdp_enabled mem_efficient_sdp_enabled", no),
        **each("can_use_efficient_attention can_use_flash_attention", no),
        "is_flash_attention_available": no,
        "math_sdp_enabled": yes,
        "sdp_kernel": block,
    },
    "backends.cudnn": {
        **each("conv rnn", SimpleNamespace(fp32_precision="none")),
        "flags": block,
        "fp32_precision": "none",
        "version": nothing,
    },
    "backends.mha": {"get_fastpath_enabled": yes, "set_fastpath_enabled": nothing},
    "backends.mkl": {"is_available": no},
    "backends.mkldnn": {"flags": block},
    "backends.mps": each("is_macos13_or_newer is_macos_or_newer", no),
    "backends.openmp": {"is_available": no},
    "backends.opt_einsum": {"enabled": False, "is_available": no, "strategy": None},
    "backends.quantized": {"engine": "none", "supported_engines": ["none"]},
    "compiler": {
        **each("allow_in_graph assume_constant_result nested_compile_region", decorator),
        **each("cudagraph_mark_step_begin reset", nothing),
        "compile": compiling.compile,
        "list_backends": answering([]),
        "set_stance": block,
    },
    "cpu": {
        **each("is_available is_initialized", yes),
        **each("current_stream set_device synchronize", nothing),
        **each("Stream StreamContext stream", block),
        "current_device": answering("cpu"),
        "device_count": answering(1),
    },
    "cuda": {
        **each("_is_in_bad_fork is_current_stream_capturing is_tf32_supported", no),
        **each("ipc_collect reset_accumulated_memory_stats set_sync_debug_mode", nothing),
        **typed_classes.GPU_TENSORS,
        "StreamContext": contextlib._GeneratorContextManager,
        "reset_max_memory_allocated": Ours(".cuda:reset_peak_memory_stats"),
    },
    "cuda.amp.autocast_mode": ours(".cuda.amp", "autocast custom_bwd custom_fwd"),
    "cuda.amp.grad_scaler": ours(".cuda.amp", "GradScaler"),
    "cuda.memory": ours(".cuda", "empty_cache max_memory_allocated memory_allocated memory_stats"),
    "cuda.streams": ours(".cuda", "Event Stream"),
    "cuda.nvtx": {**each("mark range_pop range_push", nothing), "range": block},
    "cuda.random": ours(".cuda", "get_rng_state get_rng_state_all set_rng_state set_rng_state_all"),
    "distributed": {
        "_all_gather_base": Ours(".distributed:all_gather_into_tensor"),
        "_reduce_scatter_base": Ours(".distributed:reduce_scatter_tensor"),
    },
    "distributed._tensor": _PLACEMENTS,
    "distributed.constants": ours(".distributed", "default_pg_timeout"),
    "distributed.distributed_c10d": {"_get_default_group": Ours("._distributed.groups:resolved")},
    "distributed.elastic.multiprocessing.api": ours("._distributed.launching", "SignalException"),
    "distributed.elastic.multiprocessing.errors": {
        **ours("._distributed.launching", "ChildFailedError"),
        "record": unchanged,
    },
    "distributed.rpc": {"is_available": no},
    "distributed.tensor": _PLACEMENTS,
    "distributed.tensor.placement_types": _PLACEMENTS,
    "distributed.utils": {"_sync_module_states": Ours("._replicas.copying:sync_module_states")},
    "fx": {"has_side_effect": unchanged},
    "fx._symbolic_trace": {**each("is_fx_symbolic_tracing is_fx_tracing", no), "wrap": unchanged},
    "fx.experimental.symbolic_shapes": each(
        "guard_or_false guard_or_true guard_size_oblivious statically_known_true", bool
    ),
    "jit": {
        **each("_overload _overload_method freeze interface script_method", unchanged),
        **each("optimize_for_inference trace_module", unchanged),
        **each("enable_onednn_fusion set_fusion_strategy", nothing),
        **each("fuser optimized_execution strict_fusion", block),
        **own(scripting, "ScriptModule TracerWarning"),
        "Attribute": collections.namedtuple("Attribute", "value type"),
        "Error": RuntimeError,
        "RecursiveScriptModule": scripting.ScriptModule,
    },
    "jit.annotations": {
        **own(typing, "Any Dict List Optional Tuple Union"),
        **each("BroadcastingList1 BroadcastingList2 BroadcastingList3", list),
    },
    "masked": {"is_masked_tensor": no},
    "mps": _UNUSED_DEVICE,
    "mtia": _UNUSED_DEVICE,
    "nn.functional": own(layer_internals, "_canonical_mask _in_projection_packed _none_or_dtype"),
    "nn.init": {
        f"_no_grad_{name}": Ours(f".nn.init:{name}")
        for name in ("normal_", "trunc_normal_", "uniform_")
    },
    "nn.modules.linear": {"NonDynamicallyQuantizableLinear": Ours(".nn:Linear")},
    "nn.modules.module": own(layer_internals, "_addindent _global_parameter_registration_hooks"),
    "nn.modules.transformer": own(layer_internals, "_get_activation_fn _get_clones"),
    "nn.modules.utils": own(layer_internals, "_reverse_repeat_tuple"),
    "onnx": {"register_custom_op_symbolic": nothing},
    "onnx.symbolic_helper": {"parse_args": answering(unchanged)},
    "optim.optimizer": {"_get_capturable_supported_devices": answering(["cuda"])},
    "profiler": {"itt": SimpleNamespace(is_available=no), "kineto_available": yes},
    "profiler.profiler": ours("._profiler.sessions", "_default_schedule_fn profile"),
    "serialization": {**each("FILE_LIKE MAP_LOCATION", Any), "DEFAULT_PROTOCOL": 2},
    "storage": ours(_PICKLED, "TypedStorage UntypedStorage _load_from_bytes"),
    "torch_version": {"TorchVersion": version.Version, "__version__": version.FOLLOWED_RELEASE},
    "types": {
        "Storage": Ours(":TypedStorage"),
        **each("FileLike _TensorOrTensors", Any),
        "_bool": bool,
        "_float": float,
        "_int": int,
    },
    "utils._contextlib": {"_DecoratorContextManager": contextlib.ContextDecorator},
    "utils._python_dispatch": {
        **each("is_in_torch_dispatch_mode is_traceable_wrapper_subclass", no),
        "_disable_current_modes": block,
        "_get_current_dispatch_mode": nothing,
    },
    "utils.checkpoint": {
        "CheckpointPolicy": enum.Enum(
            "CheckpointPolicy", "MUST_SAVE PREFER_SAVE MUST_RECOMPUTE PREFER_RECOMPUTE", start=0
        ),
        "create_selective_checkpoint_contexts": answering((block(), block())),
    },
    "utils.data.dataloader": each("_collate_fn_t _worker_init_fn_t", Any),
    "utils.deterministic": {"fill_uninitialized_memory": False},
    "utils.hooks": {"unserializable_hook": unchanged},
    "utils.tensorboard": ours("._tensorboard.writers", "SummaryWriter"),
    "utils.tensorboard.summary": ours("._tensorboard.summaries", "hparams"),
    "utils.tensorboard.writer": ours("._tensorboard.writers", "SummaryWriter"),
    "utils.weak": each(
        "WeakIdKeyDictionary WeakTensorKeyDictionary", Ours("._stand_in.weak:WeakIdKeyDictionary")
    ),
    "xpu": _UNUSED_DEVICE,
}
