"""torchvision's operators, one number at a time, straight from what they mean."""

import itertools
import math

import numpy as np
from scipy import ndimage, optimize, spatial


def nms(boxes, scores, threshold):
    def iou(a, b):
        shared = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
        return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)

    kept = []
    for each in np.argsort(-scores, kind="stable"):
        if not any(float(iou(boxes[each], boxes[other])) > threshold for other in kept):
            kept.append(each)
    return kept


def rotated_iou(a, b):
    """Each box is four half planes."""
    planes = []
    for x, y, width, height, degrees in a, b:
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        for (u, v), size in ((cos, -sin), width), ((sin, cos), height):
            planes += [[s * u, s * v, -s * (u * x + v * y) - size / 2] for s in (1, -1)]
    planes = np.array(planes)
    sides = np.c_[planes[:, :2], np.ones(8)]
    *centre, radius = optimize.linprog([0, 0, -1], sides, -planes[:, 2], bounds=(None, None)).x
    if radius < 1e-9:
        return 0
    corners = spatial.HalfspaceIntersection(planes, np.array(centre)).intersections
    shared = spatial.ConvexHull(corners).volume
    return shared / (a[2] * a[3] + b[2] * b[3] - shared)


def _by_bin(value, images, rois, bins, is_sensitive):
    channels = images.shape[1] // (math.prod(bins) if is_sensitive else 1)
    result = np.zeros((len(rois), channels, *bins))
    for k, c, i, j in np.ndindex(result.shape):
        channel = (c * bins[0] + i) * bins[1] + j if is_sensitive else c
        corners = rois[k, [2, 1]], rois[k, [4, 3]]
        result[k, c, i, j] = value(images[int(rois[k, 0]), channel], *corners, np.array([i, j]))
    return result


def roi_align(images, rois, scale, bins, ratio, aligned, is_sensitive=False):
    def mean(plane, first, last, place):
        size = (last - first) * scale
        step = (size if aligned else np.maximum(size, 1)) / bins
        counts = np.array([ratio, ratio]) if ratio > 0 else np.ceil(step).astype(int)
        within = (np.indices(counts).reshape(2, -1).T + 0.5) / counts
        points = first * scale - 0.5 * aligned + (place + within) * step
        is_near = ((points >= -1) & (points <= plane.shape)).all(1)
        return (ndimage.map_coordinates(plane, points.T, order=1, mode="nearest") * is_near).mean()

    return _by_bin(mean, images, rois, bins, is_sensitive)


def roi_pool(images, rois, scale, bins, is_sensitive=False):
    """The sensitive kind averages, and leaves out the last row and column of regions and images."""

    def pooled(plane, first, last, place):
        first, last = (np.trunc(x * scale + np.copysign(0.5, x)) for x in (first, last))
        step = np.maximum(last - first + (not is_sensitive), 1) / bins
        edges = first + np.array([np.floor(place * step), np.ceil((place + 1) * step)])
        (top, left), (bottom, right) = edges.clip(0, np.array(plane.shape) - is_sensitive)
        pixels = plane[int(top) : int(bottom), int(left) : int(right)]
        return 0 if not pixels.size else pixels.mean() if is_sensitive else pixels.max()

    return _by_bin(pooled, images, rois, bins, is_sensitive)


def deform_conv2d(images, weight, offset, mask, bias, stride, padding, dilation):
    (batch, channels), (filters, share, *kernel) = images.shape[:2], weight.shape
    out = offset.shape[2:]
    moves = offset.reshape(batch, -1, *kernel, 2, *out)
    scales = mask.reshape(batch, -1, *kernel, *out)
    result = np.zeros((batch, filters, *out)) + bias[:, None, None]
    for n, (f, c, i, j) in itertools.product(range(batch), np.ndindex(weight.shape)):
        channel = f // (filters * share // channels) * share + c
        group = channel * moves.shape[1] // channels
        upright = np.indices(out).T * stride - padding + np.multiply((i, j), dilation)
        points = upright.T + moves[n, group, i, j]
        taps = ndimage.map_coordinates(images[n, channel], points, order=1, mode="grid-constant")
        result[n, f] += weight[f, c, i, j] * scales[n, group, i, j] * taps
    return result
