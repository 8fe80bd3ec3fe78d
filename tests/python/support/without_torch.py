"""A program for any Python 3 with pumice_runtime. It checks the models of deployed.py, in the
folder that it is given, against PyTorch's results."""

import json
import re
import sys
from pathlib import Path

import numpy as np

import pumice_runtime


def detect(folder):
    detector, counts = pumice_runtime.Model(folder / "detector.pt2"), []
    for case in map(np.load, sorted(folder.glob("case*.npz"))):
        for place, found in enumerate(detector(image=case["image"])):
            wanted = case[("boxes", "scores", "labels")[place]]
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
            np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-3)
        counts.append(len(found))
    assert max(counts) > 0 == min(counts)


def generate(folder):
    expected = json.loads((folder / "expected.json").read_text())
    quoted = re.findall(rb'"((?:\\.|[^"\\])*)"', (folder / "vocabulary.txt").read_bytes())
    pieces = [re.sub(rb"\\(.)", rb"\1", piece) for piece in quoted]
    decoder = pumice_runtime.Model(folder / "model.pt2")
    length = next(info.shape[2] for info in decoder.state if len(info.shape) == 4)
    for _ in range(2):
        tokens, end, text = [int(word) for word in expected["prompt"].split()], 0, b""
        while end < length:
            end += len(tokens)
            tokens = decoder([tokens], range(end - len(tokens), end))[0]
            text += pieces[tokens[0]]
        assert text.decode(errors="replace") == expected["text"], text
        decoder.reset()


if __name__ == "__main__":
    detect(Path(sys.argv[1]))
    generate(Path(sys.argv[1]))
    assert not {"torch", "pumice"} & set(sys.modules)
    print("as PyTorch")
