"""Convolutional and attending models, their transforms, and training with timm's own parts."""

import timm
import timm.loss
import timm.optim
import timm.scheduler
import timm.utils
import torch
from PIL import Image
from reporting import filled, randint, randn, report
from timm.layers.ml_decoder import MLDecoder

photo = Image.fromarray(randint(256, 40, 50, 3).byte().numpy())
images = torch.stack([timm.data.create_transform(32)(photo), randn(3, 32, 32)])
report("images", images)

features = filled(timm.create_model("test_efficientnet", features_only=True, out_indices=[1, 2]))
with torch.no_grad():
    report("features", features.eval()(images))
report("decoder", sum(each.numel() for each in MLDecoder(3, decoder_embedding=8).parameters()))

model = filled(timm.create_model("test_vit", img_size=32, depth=1, num_classes=3))
optimizer = timm.optim.create_optimizer_v2(model, "lars", 0.1, weight_decay=0.01)
schedule = timm.scheduler.CosineLRScheduler(optimizer, 4)
average = timm.utils.ModelEmaV3(model, 0.5)
for step in range(2):
    optimizer.zero_grad()
    timm.loss.LabelSmoothingCrossEntropy()(model(images), torch.tensor([0, 2])).backward()
    optimizer.step()
    schedule.step(step + 1)
    average.update(model)
timm.utils.CheckpointSaver(model, optimizer, model_ema=average).save_checkpoint(0)
timm.models.load_checkpoint(model, "last.pth.tar", use_ema=True)
report("trained", model(images))
