"""Prepares a language model, and questions, for generate.cpp.

python decoder.py export FOLDER
python decoder.py encode "What is pumice?" | generate FOLDER
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode
from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

import pumice


class NextToken(torch.nn.Module):
    """Chooses greedily on the device, so that a step reads back one number."""

    def __init__(self, model: Any, cache_length: int) -> None:
        super().__init__()
        model.generation_config.update(use_cache=True, cache_implementation="static")
        self.decoder = TorchExportableModuleForDecoderOnlyLM(model, 1, cache_length).model

    def forward(self, tokens: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.decoder(input_ids=tokens, cache_position=positions)
        return logits[:, -1:].argmax(-1)


def vocabulary(tokenizer: Any, size: int) -> bytes:
    """Each token's bytes, as std::quoted reads them. A special token has none."""
    if type(tokenizer.backend_tokenizer.decoder).__name__ != "ByteLevel":
        sys.exit("this example needs a model with a byte-level tokenizer, as SmolLM2 has")
    byte_of = {letter: byte for byte, letter in bytes_to_unicode().items()}
    pieces = [b""] * size
    for token, number in tokenizer.get_vocab().items():
        if number < size and number not in tokenizer.added_tokens_decoder:
            pieces[number] = bytes(byte_of[letter] for letter in token)
    escaped = (piece.replace(b"\\", b"\\\\").replace(b'"', b'\\"') for piece in pieces)
    return b"".join(b'"%s"\n' % piece for piece in escaped)


@torch.no_grad()
def export(options: argparse.Namespace) -> None:
    if options.cache < 2:
        sys.exit("--cache must be at least 2")
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=options.dtype)
    words = vocabulary(AutoTokenizer.from_pretrained(options.model), model.config.vocab_size)
    options.folder.mkdir(parents=True, exist_ok=True)
    # PyTorch would fix a length whose example is 1.
    examples = torch.zeros(1, 2, dtype=torch.int64), torch.arange(2)
    length = torch.export.Dim("length", min=1, max=options.cache)
    pumice.export(
        NextToken(model, options.cache).eval(),
        examples,
        options.folder / "model.pt2",
        dynamic_shapes=({1: length}, {0: length}),
    )
    (options.folder / "vocabulary.txt").write_bytes(words)


def encode(options: argparse.Namespace) -> None:
    tokenizer, text = AutoTokenizer.from_pretrained(options.model), options.question
    if tokenizer.chat_template:
        chat = [{"role": "user", "content": text}]
        text = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
    print(*tokenizer.encode(text, add_special_tokens=not tokenizer.chat_template))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    exporting = commands.add_parser("export", help="write the model and its vocabulary")
    exporting.add_argument("folder", type=Path)
    exporting.add_argument("--cache", type=int, default=1024, help="the most tokens in all")
    exporting.add_argument("--dtype", default="auto", choices=("auto", "float32", "float16"))
    encoding = commands.add_parser("encode", help="print the token ids of a question")
    encoding.add_argument("question")
    for command, action in ((exporting, export), (encoding, encode)):
        command.set_defaults(action=action)
        command.add_argument(
            "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub name or a folder"
        )
    options = parser.parse_args()
    try:
        options.action(options)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
