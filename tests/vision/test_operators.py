"""The operators that stand in for torchvision's, against their definitions."""

import numpy as np
import pytest

import rushlight
from rushlight._vision import bins, deforming, operators
from support import allocating
from vision import definitions

SCALE, BINS = 0.5, (3, 2)
# For each: the operator, its last arguments, and its definition.
REGION_OPS = {
    "align": ("roi_align", (2, False), lambda *x: definitions.roi_align(*x, 2, False)),
    "adaptive": ("roi_align", (-1, True), lambda *x: definitions.roi_align(*x, -1, True)),
    "ps_align": ("ps_roi_align", (2,), lambda *x: definitions.roi_align(*x, 2, True, True)),
    "pool": ("roi_pool", (), definitions.roi_pool),
    "ps_pool": ("ps_roi_pool", (), lambda *x: definitions.roi_pool(*x, True)),
}


def random_boxes(random, count, side):
    corners = random.uniform(-side / 4, side, (count, 2))
    return np.c_[corners, corners + random.uniform(0.1, 1, (count, 2)) ** 2 * side]


def run(kind, images, rois):
    name, numbers, _ = REGION_OPS[kind]
    results = getattr(operators, name)(images, rois, SCALE, *BINS, *numbers)
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.parametrize("kind", REGION_OPS)
def test_region_ops_and_their_gradients_follow_their_definitions(kind, monkeypatch):
    monkeypatch.setattr(bins, "_MOST_TAPS", 100)
    name, numbers, definition = REGION_OPS[kind]
    for seed in range(2):
        random = np.random.default_rng(seed)
        pixels = random.normal(size=(2, 12, 7, 9))
        regions = np.c_[random.integers(0, 2, 6), random_boxes(random, 6, 18)]
        images, rois = rushlight.tensor(pixels, requires_grad=True), rushlight.tensor(regions)
        result, *places = run(kind, images, rois)
        assert result.is_contiguous()
        expected = definition(pixels, regions, SCALE, BINS)
        np.testing.assert_allclose(result.detach().cpu(), expected, atol=1e-12)

        grad, nudge = random.normal(size=result.shape), random.normal(size=pixels.shape)
        result.backward(rushlight.tensor(grad))
        slope = (definition(pixels + 1e-7 * nudge, regions, SCALE, BINS) - expected) / 1e-7
        assert (images.grad.cpu().numpy() * nudge).sum() == pytest.approx(
            (slope * grad).sum(), 1e-5
        )

        rest = (*images.shape, *numbers) if name == "roi_align" else (*numbers, *images.shape)
        backward = getattr(operators, f"{name}_backward")
        found = backward(rushlight.tensor(grad), rois, *places, SCALE, *BINS, *rest)
        assert found.equal(images.grad)


@pytest.mark.parametrize("kind", REGION_OPS)
def test_no_regions_give_an_empty_result_and_a_zero_gradient(kind):
    images = rushlight.ones(1, 6, 4, 4, requires_grad=True)
    result = run(kind, images, rushlight.empty(0, 5))[0]
    assert result.shape == (0, 1 if kind.startswith("ps") else 6, *BINS)
    result.sum().backward()
    assert not images.grad.any()


def test_pooling_takes_the_first_maximum_and_passes_over_nan():
    image = rushlight.tensor([[[[np.nan, 3.0], [3.0, 1.0]]]])
    rois = rushlight.tensor([[0.0, 0, 0, 1, 1], [0, 5, 5, 6, 6]])
    largest, places = operators.roi_pool(image, rois, 1.0, 1, 1)
    assert (largest.flatten().tolist(), places.flatten().tolist()) == ([3, 0], [1, -1])


@pytest.mark.parametrize(
    ("kind", "roi", "error", "message"),
    [
        ("align", [2.0, 0, 0, 1, 1], IndexError, "index 2 is out of bounds"),
        ("pool", [-1.0, 0, 0, 1, 1], IndexError, "index -1 is out of bounds"),
        ("adaptive", [0.0, 0, 0, np.inf, 1], RuntimeError, "must be finite"),
        ("align", [0.0, 0, 1, 1], RuntimeError, r"Tensor\[K, 5\]"),
        ("pool", [0, 0, 0, 1, 1], RuntimeError, "same dtype"),
        ("ps_pool", [0.0, 0, 0, 1, 1], RuntimeError, "must be a multiple"),
    ],
)
def test_bad_regions_are_refused(kind, roi, error, message):
    with pytest.raises(error, match=message):
        run(kind, rushlight.ones(2, 5, 4, 4), rushlight.tensor([roi]))


def test_aligning_stores_no_tap_of_any_channel():
    images = rushlight.rand(1, 64, 20, 20, requires_grad=True)
    rois = rushlight.tensor([[0.0, 1, 2, 30, 35]]).repeat(200, 1)
    with allocating() as sizes:
        result = operators.roi_align(images, rois, SCALE, 7, 7, 2, False)
        result.backward(result.detach())
        rushlight.evaluate(images.grad)
    assert max(sizes) < 2 * result.nbytes


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("threshold", [0, 0.3, 1])
def test_nms_follows_its_definition(dtype, threshold):
    random = np.random.default_rng(0)
    boxes = random_boxes(random, 90, 20).astype(dtype)
    scores = random.random(90).round(1).astype(dtype)  # With ties.
    kept = operators.nms(rushlight.tensor(boxes), rushlight.tensor(scores), threshold)
    assert kept.tolist() == definitions.nms(boxes, scores, threshold)


def test_nms_of_no_boxes_and_of_boxes_with_no_area():
    assert operators.nms(rushlight.empty(0, 4), rushlight.empty(0), 0.5).dtype is rushlight.int64
    assert operators.nms(rushlight.ones(3, 4), rushlight.arange(3.0), 0.5).tolist() == [2, 1, 0]
    with pytest.raises(RuntimeError, match="3 boxes, but 2 scores"):
        operators.nms(rushlight.ones(3, 4), rushlight.ones(2), 0.5)


def test_rotated_overlap_follows_its_definition():
    random = np.random.default_rng(0)
    boxes = random.uniform([0, 0, 1, 1, -400], [9, 9, 9, 9, 400], (5, 5))
    boxes = np.r_[boxes, [[2, 2, 4, 2, 0], [2, 2, 2, 4, 90], [6, 2, 4, 2, 180], [3, 2, 4, 2, 0]]]
    found = operators.box_iou_rotated(rushlight.tensor(boxes), rushlight.tensor(boxes[1:]))
    expected = [[definitions.rotated_iou(a, b) for b in boxes[1:]] for a in boxes]
    np.testing.assert_allclose(found.cpu(), expected, rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(("use_mask", "most_windows"), [(True, 1 << 20), (False, 100)])
def test_deformable_convolution_follows_its_definition(use_mask, most_windows, monkeypatch):
    monkeypatch.setattr(deforming, "_MOST_WINDOWS", most_windows)
    random = np.random.default_rng(0)
    shapes = (2, 6, 6, 4), (4, 3, 3, 2), (2, 36, 2, 3), (2, 18, 2, 3), (4,)
    arrays, nudges = ([random.normal(size=shape) for shape in shapes] for _ in range(2))
    numbers = 2, 1, 1, 0, 2, 1, 2, 3, use_mask

    def definition(step):
        moved = [array + step * nudge for array, nudge in zip(arrays, nudges, strict=True)]
        moved[3] = moved[3] if use_mask else np.ones(shapes[3])
        return definitions.deform_conv2d(*moved, (2, 1), (1, 0), (2, 1))

    tensors = [rushlight.tensor(each) for each in arrays]
    result = operators.deform_conv2d(*tensors, *numbers)
    np.testing.assert_allclose(result.cpu(), definition(0), atol=1e-12)
    grads = operators.deform_conv2d_backward(result, *tensors, *numbers)
    found = sum((x.cpu().numpy() * nudge).sum() for x, nudge in zip(grads, nudges, strict=True))
    slope = (definition(1e-7) - definition(-1e-7)) / 2e-7
    assert found == pytest.approx((slope * result.cpu().numpy()).sum(), 1e-6)
    with pytest.raises(RuntimeError, match=r"offset.shape is not valid: \[1, 36, 2, 3\]"):
        operators.deform_conv2d(*tensors[:2], tensors[2][:1], *tensors[3:], *numbers)


def test_a_gpu_gives_what_the_host_does(gpu):
    random = np.random.default_rng(0)
    images = rushlight.tensor(random.normal(size=(1, 6, 7, 9)))
    rois = rushlight.tensor(np.c_[np.zeros(3), random_boxes(random, 3, 6)])

    def results(images, rois):
        kept = operators.nms(rois[:, 1:], rois[:, 1], 0.1)
        return [kept, *run("adaptive", images, rois), *run("ps_pool", images, rois)]

    there = results(images.cuda(), rois.cuda())
    assert all(each.is_cuda for each in there)
    rushlight.testing.assert_close(there, results(images, rois), check_device=False)
