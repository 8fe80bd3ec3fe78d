"""Runs the code of docs/libraries.md."""

import os
from unittest import mock

import pytest
import torch

from support.manual import sections, snippets

PAGE = "docs/libraries.md"


def save_language_model(folder):
    import transformers

    letters = [*map(chr, range(33, 127)), "Ġ", *"¡¢£¤¥"]
    vocabulary = {letter: number for number, letter in enumerate([*letters, "<|endoftext|>"])}
    transformers.GPT2Tokenizer(vocabulary, []).save_pretrained(folder)
    ends = {"bos_token_id": len(letters), "eos_token_id": len(letters)}
    config = transformers.GPT2Config(vocab_size=101, n_embd=32, n_layer=1, n_head=2, **ends)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)


def save_diffusion_model(folder):
    diffusers = pytest.importorskip("diffusers")
    network = diffusers.UNet2DModel(
        sample_size=8,
        block_out_channels=(32, 32),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    )
    diffusers.DDPMPipeline(network, diffusers.DDPMScheduler()).save_pretrained(folder)


@pytest.mark.parametrize("title", sections(PAGE))
def test_section(title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # As with CUDA_VISIBLE_DEVICES="", which it is too late to set.
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    (save_diffusion_model if title == "diffusers" else save_language_model)("model")
    found = snippets(PAGE, "python", title)
    assert found
    for snippet in found:
        assert "assert " in snippet
        with mock.patch.dict(os.environ):
            exec(snippet, {"MODEL": "model", "__name__": __name__})
