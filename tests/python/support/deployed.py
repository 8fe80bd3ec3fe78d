"""A detector and a decoder as they are shipped, with PyTorch's results.

As a program it writes them to a folder, for tests that cannot import Pumice.
"""

import contextlib
import io
import json
import runpy
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import transformers

from support.decoders import DECODERS
from support.detector import detector_cases, export_detector
from support.manual import ROOT
from support.pretrained import save_language_model

QUESTION, CACHE = "a rock", 16


def save_detector(folder):
    """detector.pt2, and for each case an image as .ppm, and all of its tensors as .npz."""
    export_detector(folder / "detector.pt2")
    for number, (image, results) in enumerate(detector_cases()):
        header = f"P6\n# case {number}\n{image.shape[1]} {image.shape[0]}\n255\n"
        (folder / f"case{number}.ppm").write_bytes(header.encode() + image.numpy().tobytes())
        np.savez(folder / f"case{number}.npz", image=image, **results)


def save_decoder(folder):
    """What examples/libpumice/decoder.py writes, and expected.json, for a full cache."""

    def script(*arguments):
        words = ["", *map(str, arguments), "--model", str(folder)]
        with mock.patch("sys.argv", words), contextlib.redirect_stdout(io.StringIO()) as printed:
            runpy.run_path(str(ROOT / "examples/libpumice/decoder.py"), run_name="__main__")
        return printed.getvalue()

    save_language_model(folder)  # for its tokenizer
    tokenizer = transformers.GPT2Tokenizer.from_pretrained(folder)
    model = DECODERS["gpt2"](n_layer=1, eos_token_id=None)
    model.save_pretrained(folder)
    script("export", folder, "--cache", CACHE)

    prompt = tokenizer(QUESTION, return_tensors="pt")
    answer = model.generate(**prompt, max_length=CACHE + 1, do_sample=False)[0, len(QUESTION) :]
    assert len(answer.unique()) > 2
    expected = {"prompt": script("encode", QUESTION), "text": tokenizer.decode(answer)}
    expected["answer"] = answer.tolist()
    (folder / "expected.json").write_text(json.dumps(expected))
    return expected


if __name__ == "__main__":
    save_detector(Path(sys.argv[1]))
    save_decoder(Path(sys.argv[1]))
