"""Overlapping boxes: non-maximum suppression, and the overlap of rotated ones."""

from __future__ import annotations

from .._core.dtypes import float32, float64, int64
from .._dispatch import op
from .._ops.checks import check_floating, check_rank
from .._ops.layouts import finish
from .._ops.precision import widen
from .._prims import Tensor, cast
from .._prims.boxes import unsuppressed

_CORNERS = (-1, -1), (1, -1), (1, 1), (-1, 1)
Point = tuple[Tensor, Tensor]


def _check_boxes(name: str, boxes: Tensor, numbers: int) -> None:
    check_floating(boxes.dtype)
    if boxes.ndim != 2 or boxes.shape[1] != numbers:
        raise RuntimeError(f"{name} should have shape (N, {numbers}), got {list(boxes.shape)}")


@op
def nms(dets: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """Return the boxes, best first, that no better kept box overlaps by more than the threshold."""
    check_rank("scores", scores, 1)
    _check_boxes("boxes", dets, 4)
    if len(dets) != len(scores):
        raise RuntimeError(f"there are {len(dets)} boxes, but {len(scores)} scores")
    if not len(dets):
        return dets.new_empty(0, dtype=int64)
    if dets.dtype is not scores.dtype:
        raise RuntimeError(
            f"dets should have the same type as scores, but they are {dets.dtype} and "
            f"{scores.dtype}"
        )
    order = scores.detach().argsort(stable=True, descending=True)
    ranked = widen(dets.detach())[order].contiguous()
    return order[unsuppressed(ranked, dets.new_full((), iou_threshold, dtype=float64))]


def _mean_clamped(a: Tensor, b: Tensor, reach: Tensor) -> Tensor:
    """Return the mean of a line from `a` to `b`, once it is clamped to `reach` either way."""
    low, high = a.minimum(b), a.maximum(b)
    above = (high - low.maximum(reach)).clamp(min=0)
    below = (high.minimum(-reach) - low).clamp(min=0)
    low, high = low.clamp(-reach, reach), high.clamp(-reach, reach)
    length = above + below + (high - low)
    mean = (reach * (above - below) + (high - low) * (high + low) / 2) / length
    return mean.where(length > 0, low)


def _swept(start: Point, end: Point, reach: Point) -> Tensor:
    """Integrate y dx along an edge, with both clamped to an upright box around the origin."""
    run, rise = end[0] - start[0], end[1] - start[1]
    first, last = (x.clamp(-reach[0], reach[0]) for x in (start[0], end[0]))
    heights = [start[1] + (x - start[0]) / run * rise for x in (first, last)]
    return (_mean_clamped(*heights, reach[1]) * (last - first)).where(first != last, 0)  # type: ignore[call-arg]


def _turned(x: Tensor, y: Tensor, angle: Point) -> Point:
    """Turn a point anticlockwise, as seen in an image, by the angle with this cosine and sine."""
    cos, sin = angle
    return x * cos + y * sin, y * cos - x * sin


@op
def box_iou_rotated(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """Return the intersection over the union of each pair of (cx, cy, w, h, degrees) boxes.

    Clamping one box's outline to the other gives the outline of what they share. That needs no list
    of crossing points, so edges that touch or coincide are no special case.
    """
    _check_boxes("boxes1", boxes1, 5)
    _check_boxes("boxes2", boxes2, 5)
    x, y, width, height, degrees = cast(boxes1.detach(), float64)[:, None].unbind(-1)
    x2, y2, width2, height2, degrees2 = cast(boxes2.detach(), float64).unbind(-1)
    # From here on, the second box is upright and around the origin.
    back = degrees2.deg2rad().cos(), -degrees2.deg2rad().sin()
    cos, sin = _turned(degrees.deg2rad().cos(), -degrees.deg2rad().sin(), back)
    angle, centre = (cos, -sin), _turned(x - x2, y - y2, back)
    own, reach = (width.abs() / 2, height.abs() / 2), (width2.abs() / 2, height2.abs() / 2)
    arms = [_turned(own[0] * across, own[1] * down, angle) for across, down in _CORNERS]
    corners = [(centre[0] + arm[0], centre[1] + arm[1]) for arm in arms]
    edges = [_swept(corners[i], corners[i - 1], reach) for i in range(4)]
    shared = sum(edges[1:], edges[0]).clamp(min=0)
    # Rounding must not leave an overlap between boxes that a line separates.
    is_apart = _is_beyond(centre, own, reach, angle)
    is_apart |= _is_beyond(_turned(*centre, (cos, sin)), reach, own, angle)
    area, area2 = width * height, width2 * height2
    is_apart |= (area < 1e-14) | (area2 < 1e-14)
    return finish((shared / (area + area2 - shared)).masked_fill(is_apart, 0), float32)


def _is_beyond(centre: Point, own: Point, reach: Point, angle: Point) -> Tensor:
    """Say whether a turned box lies wholly past one side of an upright one around the origin."""
    cos, sin = angle[0].abs(), angle[1].abs()
    is_beside = centre[0].abs() >= reach[0] + own[0] * cos + own[1] * sin
    return is_beside | (centre[1].abs() >= reach[1] + own[0] * sin + own[1] * cos)
