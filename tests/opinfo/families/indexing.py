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
]
