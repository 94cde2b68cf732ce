"""A ResNet from the hub names what is in a photograph, and takes a step of fine-tuning."""

import timm
import torch
from PIL import Image
from reporting import report
from skimage import data

model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
images = transform(Image.fromarray(data.chelsea()))[None]
report("logits", logits := model(images))
assert "cat" in timm.data.ImageNetInfo().index_to_description(int(logits.argmax()))

torch.nn.functional.cross_entropy(logits, torch.tensor([0])).backward()
torch.optim.SGD(model.parameters(), 1e-4).step()
report("tuned", model(images))
