from unittest import mock

import torch

from opinfo.accuracy import RESIZED_OUT, agrees_now, is_only_half_rounding, is_only_strides_of_out
from opinfo.families.nn import by_channels, layer_norm_formula

NAMES = """
signal.windows.bartlett signal.windows.blackman signal.windows.hann signal.windows.hamming
signal.windows.general_hamming signal.windows.kaiser signal.windows.general_cosine
signal.windows.nuttall signal.windows.cosine signal.windows.gaussian signal.windows.exponential
unsafe_chunk expand_copy diagonal_copy alias_copy lu lu_solve as_strided_copy as_strided_scatter
native_group_norm native_layer_norm native_batch_norm constant_pad_nd narrow_copy view_copy
permute_copy unsafe_split split_with_sizes_copy svd_lowrank pca_lowrank empty_permuted histogramdd
unbind_copy unfold_copy squeeze_copy unsqueeze_copy transpose_copy t_copy nn.functional.dropout2d
nn.functional.dropout3d grid_sampler_2d grid_sampler_3d hash_tensor linalg.ldl_factor
linalg.ldl_factor_ex linalg.ldl_solve linalg.vector_norm linalg.tensorinv linalg.tensorsolve
"""
IN_SUITE = "linalg.tensorsolve"


def rebuilt(left, values, right):
    """The samples' rank is at most the one asked for, so this does not depend on the probes."""
    return values, left * values.unsqueeze(-2) @ right.mH


def check_low_rank(sample, ours, theirs):
    scale = theirs[1].max().item() if theirs[1].numel() else 0
    allowed = 50 * torch.finfo(theirs[1].dtype).eps * scale
    torch.testing.assert_close(rebuilt(*ours), rebuilt(*theirs), rtol=0, atol=allowed)


def check_channels(count):
    def check(sample, ours, theirs):
        """The streams differ, so check that each channel is either dropped or rightly scaled."""
        p = sample.kwargs.get("p", 0.5)
        if not sample.kwargs.get("training", True) or p in (0, 1):
            return torch.testing.assert_close(ours, theirs)
        leading = 1 if count == 3 and ours.ndim != 5 else 2
        kept = (ours != 0).any(tuple(range(leading, ours.ndim)), keepdim=True)
        return torch.testing.assert_close(ours, sample.input / (1 - p) * kept)

    return check


def is_random(case, text):
    given = case.sample.kwargs
    is_unlike = "close" in text or "only rounded" in text
    return is_unlike and given.get("training", True) and 0 < given.get("p", 0.5) < 1


def depends_on_the_probes(case, text):
    return case.sample.kwargs.get("M") is not None and ("close" in text or "only rounded" in text)


def agrees_with_the_formula(case, text):
    """The statistics have no derivative, so only the first result needs another way."""
    formula = layer_norm_formula if case.info.name == "native_layer_norm" else by_channels([0])
    function = case.function

    def written_out(*args):
        return formula(*args, False), *case.info.op(*args)[1:]

    def chosen(case, library, form=None):
        return written_out if library is torch else function(library, form)

    with mock.patch.object(type(case), "function", chosen):
        return case.form == "third" and "not close" in text and agrees_now(case)


def has_equal_rows(case, text):
    """Expanding repeats the first slice, which for a single matrix is a row."""
    is_single = case.sample.input.ndim == 2 or case.info.name == "linalg.tensorsolve"
    return case.form == "expanded" and is_single and "None" not in text


def with_a_constant_input(sample):
    """PyTorch gives the input the gradient of just the part that is overwritten, which is wrong."""
    sample.input = sample.input.detach()


ADAPTED = {"as_strided_scatter": with_a_constant_input}
CHECKS = {
    "empty_permuted": lambda sample, ours, theirs: None,  # The driver compares the strides.
    "nn.functional.dropout2d": check_channels(2),
    "nn.functional.dropout3d": check_channels(3),
    "pca_lowrank": check_low_rank,
    "svd_lowrank": check_low_rank,
}
OBSERVED = {"pca_lowrank": rebuilt, "svd_lowrank": rebuilt}

_PROBES = "less `M`, the rank is above the one asked for, so the random probes decide the result"
_ROUNDED_EARLY = "grid_sampler_2d grid_sampler_3d native_batch_norm native_layer_norm"

EXCEPTIONS = [
    *[(name, RESIZED_OUT, is_only_strides_of_out) for name in ("lu", "linalg.tensorinv")],
    *[
        (name, "PyTorch rounds steps on the way to half types", is_only_half_rounding)
        for name in _ROUNDED_EARLY.split()
    ],
]
EXCEPTIONS += [("svd_lowrank", _PROBES, depends_on_the_probes)]
EXCEPTIONS += [
    (
        name,
        "a sparse layout is refused with NotImplementedError, not ValueError",
        lambda case, text: case.form == "error" and "no form for torch.sparse_coo" in text,
    )
    for name in NAMES.split()
    if name.startswith("signal.")
]
UNCOMPARED = [
    (
        "native_group_norm",
        "PyTorch needs a contiguous input",
        lambda case, text: "is_contiguous(memory_format)" in text,
    ),
]

GRADIENT_EXCEPTIONS = [
    *[(f"nn.functional.dropout{n}d", "the random streams differ", is_random) for n in "23"],
    ("svd_lowrank", _PROBES, depends_on_the_probes),
    *[
        (
            name,
            "PyTorch's third derivative changes with its random probes, and Rushlight's does not",
            lambda case, text: case.form == "third" and "not close" in text,
        )
        for name in OBSERVED
    ],
    (
        "as_strided_scatter",
        "PyTorch reads the source's gradient from one that lacks the input's gaps",
        lambda case, text: case.form == "strided" and "not close" in text,
    ),
    (
        "native_batch_norm",
        "PyTorch updates running statistics whose elements share memory",
        lambda case, text: case.form == "expanded" and "share one memory location" in text,
    ),
    *[
        (
            name,
            "PyTorch's third derivative differs from that of its own formula, which ours equals",
            agrees_with_the_formula,
        )
        for name in ("native_batch_norm", "native_layer_norm")
    ],
    *[
        (
            name,
            "the matrix has equal rows, so there is no derivative, and rounding decides the result",
            has_equal_rows,
        )
        for name in ("lu", "linalg.tensorsolve", *OBSERVED)
    ],
]
GRADIENT_UNCOMPARED = [
    *UNCOMPARED,
    *[
        (
            name,
            "the expanded tensor is singular",
            lambda case, text: case.form == "expanded" and "is singular" in text,
        )
        for name in ("linalg.tensorinv", "linalg.tensorsolve")
    ],
    (
        "native_layer_norm",
        "PyTorch's higher derivatives fail if there is a bias but no weight",
        lambda case, text: "Expected a proper Tensor but got None" in text,
    ),
]
TRANSFORM_EXCEPTIONS = [
    *GRADIENT_EXCEPTIONS,
    (
        "as_strided_scatter",
        "PyTorch scatters into a tangent that lacks the input's gaps",
        lambda case, text: case.form == "forward strided" and "not close" in text,
    ),
]
