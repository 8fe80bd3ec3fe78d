"""Transcribes up to 30 seconds of English speech with Whisper on "vulkan"."""

from __future__ import annotations

import argparse
import sys
import wave
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from _comparison import announce_device, compare, load
from transformers import AutoModelForSpeechSeq2Seq, AutoProcessor

import pumice  # noqa: F401

RATE = 16_000
LONGEST_SECONDS = 30
LARGEST_DIFFERENCE = 5e-3


def read_speech(path: Path) -> torch.Tensor:
    """One channel at Whisper's rate, from -1 to 1."""
    try:
        with wave.open(str(path)) as file:
            form, data = file.getparams(), file.readframes(file.getnframes())
    except (OSError, EOFError, wave.Error) as error:
        sys.exit(f"cannot read {path} as a WAV file: {error or 'it ends early'}")
    frames = len(data) // (form.sampwidth * form.nchannels)
    length = frames * RATE // form.framerate
    if form.sampwidth != 2 or not 0 < length <= LONGEST_SECONDS * RATE:
        sys.exit(f"{path} must hold 16-bit samples, and up to {LONGEST_SECONDS} seconds of them")
    samples = torch.frombuffer(bytearray(data), dtype=torch.int16, count=frames * form.nchannels)
    mono = (samples.view(frames, -1) / 2**15).mean(1).view(1, 1, 1, frames)
    return F.interpolate(mono, (1, length), mode="bicubic", antialias=True).flatten()


def transcribe(model: Any, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The tokens, and the logits of each step."""
    output = model.generate(
        features.to(model.device), language="en", output_logits=True, return_dict_in_generate=True
    )
    return output.sequences[0], torch.cat(output.logits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a 16-bit WAV file")
    parser.add_argument("--model", default="openai/whisper-tiny", help="a hub name or a folder")
    options = parser.parse_args()
    speech = read_speech(options.speech)

    announce_device()
    processor = load(AutoProcessor, options.model)
    model = load(AutoModelForSpeechSeq2Seq, options.model, use_kernels=False)
    features = processor(speech.numpy(), sampling_rate=RATE, return_tensors="pt").input_features
    _, expected = transcribe(model, features)
    tokens, logits = transcribe(model.to("vulkan"), features)
    print(processor.decode(tokens, skip_special_tokens=True).strip())
    compare("logits", logits, expected, LARGEST_DIFFERENCE)


if __name__ == "__main__":
    main()
