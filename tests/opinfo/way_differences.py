"""The known differences for each way in `ways.py`: a reason, a part of the failure, and ops."""

from opinfo.driver import FAMILIES

_POOLS = " ".join(f"nn.functional.{a}max_pool{n}d" for a in ("", "adaptive_") for n in "123")
_NO_INTEGERS = ("it takes no integers", "is not supported", "nn.functional.local_response_norm")
_CHUNKED = (
    "PyTorch's chunked form keeps its operands' type",
    "AssertionError: ['torch.float32",
    "nn.functional.linear_cross_entropy",
)
_MASKED_PRODUCT = ("PyTorch happens to widen some products", "not ['torch.float32", "masked.prod")

DIFFERENCES = {
    "signs": [
        ("it is what copies such a view", "aliasing", "resolve_conj resolve_neg view_as_real"),
        ("the signs would be lost", "viewed as another type", "view_as_complex"),
        ("less `M`, the random probes decide the result", "not close", "svd_lowrank"),
    ],
    "schema": [
        (
            "it views several arguments, which the entry finds out for itself",
            "gives a view",
            "atleast_1d atleast_2d atleast_3d broadcast_tensors meshgrid",
        ),
    ],
    "subclass": [
        (
            "PyTorch hands over another function",
            "], False)",
            f"{_POOLS} atleast_1d atleast_2d atleast_3d meshgrid histogramdd "
            + FAMILIES["masked"]["NAMES"],
        ),
        (
            "Rushlight hands over the layer's function",
            "], True)",
            "constant_pad_nd grid_sampler_2d grid_sampler_3d",
        ),
        _NO_INTEGERS,
    ],
    "meta": [
        ("the result is data", "NoDataError", "allclose equal item to"),
        (
            "the result's shape depends on data",
            "NoDataError",
            """
            __getitem__ argwhere bincount linalg.lstsq masked_select nn.functional.one_hot nonzero
            repeat_interleave tensor_split unique unique_consecutive
            """,
        ),
        _NO_INTEGERS,
    ],
    "cpu autocast": [
        (
            "PyTorch happens to end it with a product",
            "not ['torch.bfloat16",
            "corrcoef cov linalg.matrix_power linalg.pinv",
        ),
        ("PyTorch happens to end one factor with a product", "bfloat16", "pca_lowrank svd_lowrank"),
        ("PyTorch takes a result of one element by another op", "not ['torch.float32", "tensordot"),
        _MASKED_PRODUCT,
        _CHUNKED,
    ],
    "cuda autocast": [
        ("PyTorch happens to end it with a product", "not ['torch.float16", "linalg.matrix_power"),
        ("there is no complex32", "must be float32 or float64", "complex view_as_complex"),
        ("a GPU's statistics are wider in PyTorch", "'torch.float32']", "native_batch_norm"),
        _MASKED_PRODUCT,
        _CHUNKED,
    ],
}
