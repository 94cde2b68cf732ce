"""Runs a job under PyTorch. PyPI's torchvision is built for CUDA, and needs two ops to import."""

import runpy
import sys

import torch

for op in ("nms", "qnms"):
    torch.library.define(f"torchvision::{op}", "(Tensor dets, Tensor scores, float iou) -> Tensor")

runpy.run_path(sys.argv.pop(), run_name="__main__")
