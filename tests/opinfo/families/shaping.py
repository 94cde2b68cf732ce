NAMES = """
view view_as reshape reshape_as flatten unflatten ravel squeeze unsqueeze permute transpose t
movedim T mT H mH expand expand_as broadcast_to broadcast_tensors broadcast_shapes narrow select
diagonal unfold as_strided split split_with_sizes chunk tensor_split hsplit vsplit dsplit unbind
atleast_1d atleast_2d atleast_3d cat stack hstack vstack dstack column_stack flip fliplr flipud
rot90 roll repeat tile diag diagflat diag_embed tril triu tril_indices triu_indices block_diag
meshgrid cartesian_prod combinations select_scatter slice_scatter diagonal_scatter
"""


def conjugate_view(case, text):
    return ("aliasing" in text or "strides" in text) and case.dtype.is_complex


def out_overlaps_input(case, text):
    out = case.sample.kwargs.get("out")
    return case.form == "error" and any(
        out is not None and each.untyped_storage().data_ptr() == out.untyped_storage().data_ptr()
        for each in case.sample.input
    )


EXCEPTIONS = [
    ("H", "a conjugate is a deferred copy, since views have no conjugate bit", conjugate_view),
    ("mH", "a conjugate is a deferred copy, since views have no conjugate bit", conjugate_view),
    ("cat", "an output may overlap an input, which is read first", out_overlaps_input),
]
