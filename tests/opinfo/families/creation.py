"""Factories, conversions and storage."""

NAMES = """
arange bfloat16 bool byte cdouble cfloat char clone contiguous double empty empty_like empty_strided
eye fill float full full_like half int item linspace logspace long new_empty new_empty_strided
new_full new_ones new_zeros ones ones_like resize_ resize_as_ scalar_tensor short to zero_ zeros
zeros_like
"""


def uninitialised(sample, ours, theirs):
    """Accept any values. The driver compares the type, the shape and the strides."""


def same_where_kept(sample, ours, theirs):
    """Compare the elements that were there before the resize. The rest are uninitialised."""
    kept = min(sample.input.numel(), theirs.numel()) if sample.input.is_contiguous() else 0
    assert ours.flatten()[:kept].tolist() == theirs.flatten()[:kept].tolist()


EMPTY = ("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided")
CHECKS = dict.fromkeys(EMPTY, uninitialised)
CHECKS |= dict.fromkeys(("resize_", "resize_as_"), same_where_kept)
