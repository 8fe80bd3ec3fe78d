"""Chats with SmolLM2 on "vulkan". Each line of standard input is a turn."""

from __future__ import annotations

import argparse
import sys
import time
from typing import Any

import torch
from _comparison import announce_device, load
from transformers import AutoModelForCausalLM, AutoTokenizer, TextStreamer

import pumice


class TimedStreamer(TextStreamer):  # type: ignore[misc]
    """Prints an answer as it comes, and notes when each token does."""

    def __init__(self, tokenizer: Any) -> None:
        super().__init__(tokenizer, skip_prompt=True, skip_special_tokens=True)
        self.times: list[float] = []

    def put(self, value: torch.Tensor) -> None:
        self.times.append(time.perf_counter())
        super().put(value)

    def summary(self) -> str:
        asked, first, *later = self.times  # the prompt comes before the answer
        rate = f", then {len(later) / (later[-1] - first):.1f} tokens a second" if later else ""
        return f"[{len(later) + 1} tokens: the first in {first - asked:.2f} s{rate}]"


class Chat:
    def __init__(self, name: str, context: int, answer_tokens: int) -> None:
        self.tokenizer = load(AutoTokenizer, name)
        if not self.tokenizer.chat_template:
            sys.exit(f"{name} has no chat template; choose an instruction-tuned model")
        self.model = load(AutoModelForCausalLM, name, use_kernels=False).to("vulkan")
        self.context, self.answer_tokens = context, answer_tokens
        self.turns: list[dict[str, str]] = []

    def _generate(self, prompt: Any, **options: Any) -> Any:
        # A static cache makes `generate` compile. Its length is fixed, so that is done only once.
        return self.model.generate(
            **prompt.to(self.model.device),
            cache_implementation="static",
            max_cache_len=self.context,
            **options,
        )

    def compile(self) -> None:
        prompt = self.tokenizer("Hello there", return_tensors="pt")
        self._generate(prompt, min_new_tokens=2, max_new_tokens=2)

    def answer(self, question: str) -> None:
        """Forgets the earliest turns once the conversation outgrows the cache."""
        for start in range(0, len(self.turns) + 1, 2):
            turns = [*self.turns[start:], {"role": "user", "content": question}]
            prompt = self.tokenizer.apply_chat_template(
                turns, add_generation_prompt=True, return_tensors="pt", return_dict=True
            )
            length = prompt.input_ids.shape[1]
            if length + self.answer_tokens <= self.context:
                break
        else:
            print(f"That takes {length} tokens, too many for --context.", file=sys.stderr)
            return
        streamer = TimedStreamer(self.tokenizer)
        tokens = self._generate(prompt, max_new_tokens=self.answer_tokens, streamer=streamer)
        print(streamer.summary())
        answer = self.tokenizer.decode(tokens[0, length:], skip_special_tokens=True)
        self.turns = [*turns, {"role": "assistant", "content": answer}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=256, help="the most in an answer")
    parser.add_argument("--context", type=int, default=2048, help="the cache's length in tokens")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub name or a folder"
    )
    options = parser.parse_args()
    if not 0 < options.tokens < options.context:
        parser.error("--tokens must be at least 1, and less than --context")

    announce_device()
    chat = Chat(options.model, options.context, options.tokens)
    print("Compiling the model. End the chat with Ctrl-D.", flush=True)
    chat.compile()
    try:
        while True:
            if question := input("> ").strip():
                chat.answer(question)
    except (EOFError, KeyboardInterrupt):
        print(f"\nOperators that fell back to the CPU: {sum(pumice.fallbacks().values())}")


if __name__ == "__main__":
    main()
