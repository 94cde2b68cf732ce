"""A dataset, both kinds of transforms, a classifier, and what needs the compiled extensions."""

from pathlib import Path

import torch
from reporting import IS_RUSHLIGHT, filled, randint, randn, report
from torchvision import datasets, io, models, ops, transforms, tv_tensors, utils
from torchvision.models.detection import FasterRCNN, anchor_utils
from torchvision.transforms import v2

for name in "cat", "dog":
    Path("photos", name).mkdir(parents=True)
    utils.save_image(randn(3, 20, 24).sigmoid(), f"photos/{name}/0.png")
steps = [transforms.CenterCrop(16), transforms.ToTensor(), transforms.Normalize(0.5, 0.25)]
photos = datasets.ImageFolder("photos", transforms.Compose(steps))
images, labels = next(iter(torch.utils.data.DataLoader(photos, 2)))
report("batch", [images, labels])

model = filled(models.VisionTransformer(16, 8, 1, 2, 16, 32, num_classes=2))
torch.nn.functional.cross_entropy(model(images), labels).backward()
report("gradient", model.conv_proj.weight.grad)

picture, corners = randint(256, 3, 20, 24).byte(), torch.tensor([[2.0, 3, 12, 15], [3, 3, 12, 16]])
sample = {
    "image": tv_tensors.Image(picture),
    "boxes": tv_tensors.BoundingBoxes(corners, format="XYXY", canvas_size=(20, 24)),
    "mask": tv_tensors.Mask(picture[0] > 99),
}
steps = [v2.RandomHorizontalFlip(1), v2.Resize(12), v2.ToDtype(torch.float32, scale=True)]
changed = v2.Compose([*steps, v2.RandomRotation((30, 30), v2.InterpolationMode.BILINEAR)])(sample)
report("sample", changed)
report("classes", [type(each).__name__ for each in changed.values()])
with tv_tensors.set_return_type("TVTensor"):
    report("largest", type(sample["image"].max(0).values).__name__)
report("drawn", utils.draw_bounding_boxes(picture, corners, colors="red"))

if IS_RUSHLIGHT:  # PyPI's extensions do not load beside a PyTorch that is built for the CPU.
    io.write_png(picture, "picture.png")
    assert io.decode_image("picture.png").equal(picture)
    assert ops.nms(corners, torch.tensor([0.1, 0.9]), 0.5).tolist() == [1]

    # On the grid of pixels, each op is a plainer one.
    maps, whole = randn(1, 4, 4, 4).requires_grad_(), torch.tensor([[0.0, 0, 0, 4, 4]])
    weight, functional = randn(2, 4, 3, 3), torch.nn.functional
    for found, expected in [
        (ops.roi_align(maps, whole, 2, aligned=True), functional.avg_pool2d(maps, 2)),
        (ops.roi_pool(maps, whole.clamp(max=3), 2), functional.max_pool2d(maps, 2)),
        (ops.ps_roi_align(maps, whole, 1), functional.avg_pool2d(maps, 4)),
        (ops.ps_roi_pool(maps, whole, 1), functional.avg_pool2d(maps, 3)),
        (ops.deform_conv2d(maps, torch.zeros(1, 18, 2, 2), weight), torch.conv2d(maps, weight)),
    ]:
        grads = [torch.autograd.grad(each, maps, each) for each in (found, expected)]
        torch.testing.assert_close([found, grads[0]], [expected, grads[1]])
    with torch.autocast("cpu"):
        assert ops.roi_align(maps.bfloat16(), whole, 2).dtype is torch.bfloat16
    codes = [torch.quantize_per_tensor(x, 0.125, 64, torch.quint8) for x in (maps.detach(), whole)]
    error = ops.roi_align(*codes, 2).dequantize() - ops.roi_align(codes[0].dequantize(), whole, 2)
    assert error.abs().max() <= 0.0626

    backbone = torch.nn.Conv2d(3, 4, 4, 4)
    backbone.out_channels, anchors = 4, anchor_utils.AnchorGenerator(((8,),), ((1.0,),))
    detector = FasterRCNN(backbone, 2, 32, 32, rpn_anchor_generator=anchors)
    with torch.no_grad():
        (found,) = filled(detector).eval()([picture / 255])
    assert 0 < ops.box_iou(found["boxes"], found["boxes"]).triu(1).max() <= 0.501
