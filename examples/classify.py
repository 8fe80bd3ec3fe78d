"""Classifies a photograph with ResNet-18 on "vulkan", and draws where the network looked."""

from __future__ import annotations

import argparse
import copy
import logging
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
import timm
import torch
import torch.nn.functional as F
from _comparison import announce_device, compare, read_photograph, write_picture
from PIL import Image

import pumice  # noqa: F401

MODEL = "resnet18.a1_in1k"
SHORT_SIDE = 224
LONGEST_SIDE = 4 * SHORT_SIDE
LABELS_SHOWN = 5
# Logits reach about 10, and float32 sums in another order differ by a few millionths of that.
LARGEST_DIFFERENCE = 1e-3


def load_model() -> tuple[Any, bool]:
    """The network, and whether its weights are the trained ones."""
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        return timm.create_model(MODEL, pretrained=True).eval(), True
    except Exception as error:  # the hub's client has many kinds of error for "unreachable"
        print(f"Could not download timm/{MODEL} ({type(error).__name__}); is there a network?")
        print("Using seeded random weights instead, so there are no labels.")
        torch.manual_seed(0)
        return timm.create_model(MODEL, zero_init_last=False).eval(), False


def classify(model: Any, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The logits, and the top class's activation map at the photograph's size, from 0 to 1."""
    height, width = pixels.shape[:2]
    scale = SHORT_SIDE / min(height, width)
    size = [min(round(side * scale), LONGEST_SIDE) for side in (height, width)]
    # Averaging, unlike bilinear sampling, uses every pixel of a large photograph.
    images = F.interpolate(pixels.permute(2, 0, 1)[None] / 255, size, mode="area")
    mean, std = (images.new_tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    features = model.forward_features((images - mean[:, None, None]) / std[:, None, None])
    logits = model.forward_head(features)[0]

    class_weights = model.get_classifier().weight[int(logits.argmax())]
    evidence = F.conv2d(features, class_weights[None, :, None, None])
    heat = F.interpolate(evidence, (height, width), mode="bicubic")[0, 0]
    return logits, (heat - heat.min()) / (heat.max() - heat.min()).clamp(min=1e-12)


def overlay(pixels: torch.Tensor, heat: torch.Tensor) -> Image.Image:
    """Blue where the evidence is weakest, through green, to red where it is strongest."""
    colour = (1.5 - (4 * heat[..., None] - heat.new_tensor([3, 2, 1])).abs()).clamp(0, 1)
    return Image.fromarray((0.55 * pixels + 0.45 * 255 * colour).to(torch.uint8).cpu().numpy())


def print_labels(logits: torch.Tensor) -> None:
    names = timm.data.ImageNetInfo()
    chances, classes = logits.softmax(0).topk(LABELS_SHOWN)
    for chance, index in zip(chances.tolist(), classes.tolist(), strict=True):
        print(f"  {chance:6.1%}  {names.index_to_description(index)}")


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="by default, scikit-image's cat")
    parser.add_argument(
        "--output", type=Path, default=Path("activation.png"), help="a PNG to write"
    )
    options = parser.parse_args()
    if options.image:
        photograph = read_photograph(options.image, options.output)
    else:
        photograph = Image.fromarray(skimage.data.chelsea())
    pixels = torch.from_numpy(np.array(photograph))

    announce_device()
    model, is_trained = load_model()
    pixels_on_device = pixels.to("vulkan")
    logits, heat = classify(copy.deepcopy(model).to("vulkan"), pixels_on_device)
    if is_trained:
        print_labels(logits)
    write_picture(overlay(pixels_on_device, heat), options.output, "the class-activation map")
    compare("logits", logits, classify(model, pixels)[0], LARGEST_DIFFERENCE)


if __name__ == "__main__":
    main()
