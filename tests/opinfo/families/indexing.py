from opinfo.accuracy import is_only_half_rounding

NAMES = """
__getitem__ argwhere bucketize gather index_add index_copy index_fill index_put index_reduce
index_select isin masked_fill masked_scatter masked_select nonzero nonzero_static put
repeat_interleave scatter scatter_add scatter_reduce searchsorted take take_along_dim unravel_index
"""

EXCEPTIONS = [
    (
        "masked_scatter",
        "a uint8 mask is accepted wherever a bool one is",
        lambda case, text: "mask with dtype Byte" in text,
    ),
    (
        "gather",
        "`out` may have any type that the result can be cast to",
        lambda case, text: "Expected out tensor to have dtype" in text,
    ),
    (
        "index_reduce",
        "half types accumulate in float32, where PyTorch rounds after every slice",
        is_only_half_rounding,
    ),
    *[
        (
            name,
            "`out` may overlap an input, which is read first",
            lambda case, text: "a single memory location" in text,
        )
        for name in ("gather", "masked_select", "take")
    ],
]

UNCOMPARED = [
    (
        "nonzero",
        "`as_tuple` takes no `out`",
        lambda case, text: "out" in case.form and case.sample.kwargs.get("as_tuple"),
    ),
]

GRADIENT_UNCOMPARED = [
    (
        "take_along_dim",
        "PyTorch cannot flatten a tensor with these strides",
        lambda case, text: "view size is not compatible" in text,
    ),
]
