"""Finds the objects in a photograph with DETR on "vulkan", and draws their boxes."""

from __future__ import annotations

import argparse
from pathlib import Path

import skimage.data
import torch
from _comparison import announce_device, compare, load, read_photograph, write_picture
from PIL import Image, ImageDraw
from transformers import AutoImageProcessor, AutoModelForObjectDetection

import pumice  # noqa: F401

SIZE = {"shortest_edge": 480, "longest_edge": 800}
LEAST_SCORE = 0.8
LARGEST_DIFFERENCE = 5e-3


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", type=Path, help="by default, scikit-image's coffee")
    parser.add_argument("--output", type=Path, default=Path("objects.png"), help="a PNG to write")
    parser.add_argument("--model", default="facebook/detr-resnet-50", help="a hub name or a folder")
    options = parser.parse_args()
    if options.image:
        picture = read_photograph(options.image, options.output)
    else:
        picture = Image.fromarray(skimage.data.coffee())

    announce_device()
    processor = load(AutoImageProcessor, options.model)
    model = load(AutoModelForObjectDetection, options.model, use_kernels=False)
    inputs = processor(picture, size=SIZE, return_tensors="pt")
    expected = model(**inputs)
    output = model.to("vulkan")(**inputs.to("vulkan"))
    (found,) = processor.post_process_object_detection(output, LEAST_SCORE, [picture.size[::-1]])

    pen = ImageDraw.Draw(picture)
    for score, label, box in zip(found["scores"], found["labels"], found["boxes"], strict=True):
        caption = f"{model.config.id2label[label.item()]} {score.item():.0%}"
        left, top, right, bottom = box.tolist()
        print(f"  {caption} from ({left:.0f}, {top:.0f}) to ({right:.0f}, {bottom:.0f})")
        pen.rectangle((left, top, right, bottom), outline="cyan", width=2)
        pen.text((max(left, 0) + 4, max(top, 0) + 2), caption, fill="cyan", font_size=16)
    write_picture(picture, options.output, "the boxes")
    compare(
        "logits and boxes",
        torch.cat([output.logits, output.pred_boxes], -1),
        torch.cat([expected.logits, expected.pred_boxes], -1),
        LARGEST_DIFFERENCE,
    )


if __name__ == "__main__":
    main()
