"""Filters, colour, geometry, augmentation and losses, with gradients."""

import kornia as K
import torch
from reporting import randn, report

images = randn(2, 3, 12, 12).sigmoid().requires_grad_()
square = torch.tensor([[0.0, 0], [11, 0], [11, 11], [0, 11]]).expand(2, 4, 2)
moved = (square + randn(2, 4, 2)).requires_grad_()

homography = K.geometry.get_perspective_transform(square, moved)
warped = K.geometry.warp_perspective(images, homography, (12, 12))
edges = K.filters.sobel(K.filters.gaussian_blur2d(K.color.rgb_to_lab(warped), 3, (1.0, 1.0)))
loss = K.losses.ssim_loss(warped, images, 5) + edges.mean()
report("results", [homography, edges, loss])
report("gradients", torch.autograd.grad(loss, [images, moved]))

with torch.no_grad():
    report("distances", K.contrib.distance_transform((images[:, :1] > 0.8).float()))
    report("mapped", torch.vmap(lambda x: K.enhance.adjust_brightness(x, 0.2))(images))

augment = K.augmentation.AugmentationSequential(
    K.augmentation.RandomHorizontalFlip(p=1),
    K.augmentation.RandomAffine((20, 20), p=1),
    data_keys=["input", "keypoints"],
)
report("augmented", augmented := augment(images, square))
report("restored", augment.inverse(*augmented))
