"""Published models in float32, through unmodified transformers and timm.

Each gives a module and the inputs of its calls. ONNX Runtime runs those that PyTorch can export.
"""

import io
import os
import re
import sys

import numpy as np
from harness import OURS, Suite
from statements import integers, noise


def sentence_encoder_at_8_lengths(torch, T):
    model = T.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    lengths = 9, 14, 23, 31, 40, 57, 86, 120
    return model, [integers(torch, 30_000, 4, length) for length in lengths]


def gpt2_prompt_of_128(torch, T):
    model = T.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", use_cache=False)
    return model, [integers(torch, 50_000, 1, 128)]


def gpt2_decoding_32_tokens(torch, T):
    model = T.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    return _generating(model, 32), [integers(torch, 50_000, 1, 8)]


def llama_decoding_16_tokens(torch, T):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = T.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    return _generating(model, 16), [integers(torch, 49_000, 1, 8)]


def resnet18_on_8_images(torch, T):
    import timm

    return timm.create_model("resnet18.a1_in1k", pretrained=True), [noise(torch, 8, 3, 224, 224)]


def resnet50_on_1_image(torch, T):
    import timm

    return timm.create_model("resnet50.a1_in1k", pretrained=True), [noise(torch, 1, 3, 224, 224)]


def vision_transformer_on_2_images(torch, T):
    return T.AutoModel.from_pretrained("facebook/dinov2-small"), [noise(torch, 2, 3, 224, 224)]


def whisper_decoding_16_tokens(torch, T):
    model = T.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")
    return _generating(model, 16, language="en"), [noise(torch, 1, 80, 3000) / 2]


def _generating(model, count, **options):
    options |= {"min_new_tokens": count, "max_new_tokens": count, "do_sample": False}
    return lambda prompt: model.generate(prompt, **options)


MODELS = [
    sentence_encoder_at_8_lengths,
    gpt2_prompt_of_128,
    gpt2_decoding_32_tokens,
    llama_decoding_16_tokens,
    resnet18_on_8_images,
    resnet50_on_1_image,
    vision_transformer_on_2_images,
    whisper_decoding_16_tokens,
]


def eager(torch, model, inputs):
    @torch.no_grad()
    def call():
        results = [model(each) for each in inputs]
        return [(each if torch.is_tensor(each) else each[0]).numpy() for each in results]

    return call


def exported(torch, model, inputs):
    import onnxruntime

    class First(torch.nn.Module):
        def forward(self, x):
            return result if torch.is_tensor(result := self.model(x)) else result[0]

    (first := First()).model = model
    varying = {"x": {1: "length"}} if inputs[1:] else None
    options = {"input_names": ["x"], "dynamic_axes": varying, "dynamo": False}
    torch.onnx.export(first.eval(), (inputs[0],), file := io.BytesIO(), **options)
    session = onnxruntime.InferenceSession(file.getvalue())
    return lambda: [session.run(None, {"x": np.asarray(each)})[0] for each in inputs]


def calls(library, pattern):
    sys.path.append(os.environ.get("LIBRARIES", os.path.join(sys.prefix, "libraries")))
    if library == OURS:
        __import__("rushlight").install_as_torch()
    import torch
    import transformers

    for op in ("nms", "qnms") * (library != OURS):  # PyPI's torchvision needs these to import.
        torch.library.define(f"torchvision::{op}", "(Tensor a, Tensor b, float c) -> Tensor")
    for build in MODELS:
        name = build.__name__.replace("_", " ")
        is_exportable = not re.search("decoding|gpt2", name)
        if not re.search(pattern, name) or (library == "ONNX Runtime" and not is_exportable):
            continue
        model, inputs = build(torch, transformers)
        if isinstance(model, torch.nn.Module):
            model.eval()
        yield name, (exported if library == "ONNX Runtime" else eager)(torch, model, inputs)


SUITE = Suite((OURS, "PyTorch", "ONNX Runtime"), calls, rtol=2e-3, warm_calls=10)
