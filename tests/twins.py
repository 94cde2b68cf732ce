"""Running one program in both libraries."""

import io
import warnings

import torch

import rushlight
from support import convert, same

LIBRARIES = rushlight, torch


def given(library, thing):
    """Return a library's own copy of PyTorch's tensors, in containers too."""
    return (
        convert(thing, {})
        if library is rushlight
        else torch.utils._pytree.tree_map_only(
            torch.Tensor, lambda each: each.detach().clone(), thing
        )
    )


def alike(ours, theirs, **closeness):
    """Assert that two states have the same keys, types and values."""
    if isinstance(theirs, torch.Tensor):
        same(ours, theirs.detach(), **closeness)
        return
    assert type(ours).__name__ == type(theirs).__name__, f"{ours!r} is not like {theirs!r}"
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            alike(ours[key], theirs[key], **closeness)
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            alike(*pair, **closeness)
    elif isinstance(theirs, float):
        assert ours == theirs or abs(ours - theirs) <= 1e-15 + closeness.get("rtol", 1e-12) * abs(
            theirs
        )
    else:
        assert ours == theirs


def agree(program, **closeness):
    """Assert that `program(library)` gives alike results, and as many warnings, in both."""
    results, counts = [], []
    for library in LIBRARIES:
        with warnings.catch_warnings(record=True, action="always") as caught:
            results.append(program(library))
        counts.append([each.category for each in caught])
    alike(*results, **closeness)
    assert counts[0] == counts[1]


def through_a_file(state, writer, reader):
    writer.save(state, file := io.BytesIO())
    return reader.load(io.BytesIO(file.getvalue()))
