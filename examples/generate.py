"""Continues a text with GPT-2 on "vulkan"."""

from __future__ import annotations

import argparse
from typing import Any

import torch
from _comparison import announce_device, compare, load
from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer

import pumice  # noqa: F401

# GPT-2's logits reach about 300, and float32 sums in another order differ by a few millionths.
LARGEST_DIFFERENCE = 5e-3


def generate(model: Any, prompt: Any, tokens: int, **options: Any) -> torch.Tensor:
    """The logits of each greedy step."""
    output = model.generate(
        **prompt.to(model.device),
        max_new_tokens=tokens,
        do_sample=False,
        repetition_penalty=1.2,
        pad_token_id=model.config.eos_token_id,
        output_logits=True,
        return_dict_in_generate=True,
        **options,
    )
    return torch.cat(output.logits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="Pumice is a volcanic rock that")
    parser.add_argument("--tokens", type=int, default=24, help="how many to add")
    parser.add_argument("--model", default="openai-community/gpt2", help="a hub name or a folder")
    options = parser.parse_args()
    if not options.prompt or options.tokens < 1:
        parser.error("the prompt must not be empty, and --tokens must be at least 1")

    announce_device()
    tokenizer = load(AutoTokenizer, options.model)
    model = load(AutoModelForCausalLM, options.model, use_kernels=False)
    prompt = tokenizer(options.prompt, return_tensors="pt")
    expected = generate(model, prompt, options.tokens)
    logits = generate(model.to("vulkan"), prompt, options.tokens, streamer=TextStreamer(tokenizer))
    compare("logits", logits, expected, LARGEST_DIFFERENCE)


if __name__ == "__main__":
    main()
