"""The methods of the shaping ops."""

from .._dispatch import in_place
from .._lazy.base import Methods
from .._ops.shaping import (
    copies,
    embedding,
    expanding,
    matrices,
    reordering,
    reshaping,
    splitting,
    windows,
)
from .._ops.shaping.common import view_in_place


class ShapingMethods(Methods):
    __slots__ = ()

    view = reshaping.view
    view_as = reshaping.view_as
    reshape = reshaping.reshape
    reshape_as = reshaping.reshape_as
    flatten = reshaping.flatten
    unflatten = reshaping.unflatten
    ravel = reshaping.ravel
    flat_1d = reshaping.flat_1d
    flat_2d = reshaping.flat_2d
    squeeze = reshaping.squeeze
    squeeze_ = view_in_place(squeeze)
    unsqueeze = reshaping.unsqueeze
    unsqueeze_ = view_in_place(unsqueeze)

    permute = reordering.permute
    transpose = reordering.transpose
    transpose_ = view_in_place(transpose)
    swapdims = reordering.swapdims
    swapdims_ = view_in_place(swapdims)
    swapaxes = reordering.swapaxes
    swapaxes_ = view_in_place(swapaxes)
    t = reordering.t
    t_ = view_in_place(t)
    movedim = reordering.movedim
    moveaxis = reordering.moveaxis
    adjoint = reordering.adjoint
    T = property(reordering.T)
    mT = property(reordering.mT)
    H = property(reordering.H)
    mH = property(reordering.adjoint)

    expand = expanding.expand
    expand_as = expanding.expand_as
    broadcast_to = expanding.broadcast_to

    narrow = windows.narrow
    narrow_copy = windows.narrow_copy
    select = windows.select
    diagonal = windows.diagonal
    unfold = windows.unfold
    as_strided = windows.as_strided
    as_strided_ = view_in_place(as_strided)

    split_with_sizes = splitting.split_with_sizes
    chunk = splitting.chunk
    tensor_split = splitting.tensor_split
    hsplit = splitting.hsplit
    vsplit = splitting.vsplit
    dsplit = splitting.dsplit
    unbind = splitting.unbind
    split = splitting.split_method
    unsafe_chunk, unsafe_split, unsafe_split_with_sizes = chunk, split, split_with_sizes
    __iter__ = splitting.iterate

    flip = copies.flip
    fliplr = copies.fliplr
    flipud = copies.flipud
    rot90 = copies.rot90
    roll = copies.roll
    repeat = copies.repeat
    tile = copies.tile
    __reversed__ = copies.reverse

    diag = matrices.diag
    diag_embed = matrices.diag_embed
    diagflat = matrices.diagflat
    tril = matrices.tril
    tril_ = in_place(tril)
    triu = matrices.triu
    triu_ = in_place(triu)

    as_strided_scatter = embedding.as_strided_scatter
    select_scatter = embedding.select_scatter
    fill_diagonal_ = embedding.fill_diagonal_
    diagonal_scatter = embedding.diagonal_scatter
    slice_scatter = embedding.slice_scatter
