"""openai-whisper's own model, whose alignment heads are a sparse buffer, with its STFT."""

import json

import pytest

from support.launch import launch_on_the_device

PROGRAM = """
import json

import torch
from whisper.model import ModelDimensions, Whisper

torch.manual_seed(0)
encoder = dict(n_mels=80, n_audio_ctx=1500, n_audio_state=32, n_audio_head=2, n_audio_layer=1)
decoder = dict(n_vocab=51865, n_text_ctx=448, n_text_state=32, n_text_head=2, n_text_layer=2)
model = Whisper(ModelDimensions(**encoder, **decoder)).eval()
with torch.no_grad():
    model.decoder.positional_embedding.normal_()
    model.decoder.token_embedding.weight.normal_(std=0.3)
    for block in model.decoder.blocks:  # so that the text depends on the sound
        block.cross_attn.out.weight.mul_(8)
time = torch.arange(4 * 16_000) / 16_000
sound = torch.sin(2000 * time**2) + 0.1 * torch.randn_like(time)


def transcribe(device, **options):
    result = model.to(device).transcribe(
        sound.to(device), temperature=0, sample_len=12, without_timestamps=True, **options
    )
    segment = result["segments"][0]
    words = [[word["word"], word["start"], word["end"]] for word in segment.get("words", [])]
    return dict(
        exact=[result["language"], segment["tokens"], words], logprob=segment["avg_logprob"]
    )


runs = [transcribe(device, fp16=False, word_timestamps=True) for device in ("cpu", "cuda")]
print(json.dumps([*runs, transcribe("cuda"), model.alignment_heads.is_vulkan]))
"""


def test_transcription():
    printed = launch_on_the_device("-c", PROGRAM).stdout
    cpu, ours, in_float16, is_on_the_device = json.loads(printed)
    _, tokens, words = cpu["exact"]
    assert is_on_the_device and len(set(tokens)) > 3 and words
    assert ours["exact"] == cpu["exact"]
    assert ours["logprob"] == pytest.approx(cpu["logprob"], abs=1e-4)
    assert in_float16["logprob"] == pytest.approx(cpu["logprob"], abs=0.1)
