"""A real language model, which is downloaded."""

import torch

from support.graphs import assert_near

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(tokens, use_cache=False).logits.float()


def load(name=NAME, **options):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(name, **options)


def chat(question, answer=None):
    """Its tokens, and the tokenizer. The system prompt is short, for a software device's sake."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(NAME)
    turns = {"system": "Be brief.", "user": question} | ({"assistant": answer} if answer else {})
    messages = [{"role": role, "content": text} for role, text in turns.items()]
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=not answer, tokenize=False)
    return torch.tensor(tokenizer(text).input_ids), tokenizer


def assert_generates_as(model, on_cpu, relative_error):
    prompt, tokenizer = chat("What is the capital of France?")
    options = {"max_new_tokens": 8, "return_dict_in_generate": True, "output_logits": True}
    ours, theirs = (
        each.generate(prompt[None].to(each.device), do_sample=False, **options)
        for each in (model, on_cpu)
    )
    assert "Paris" in tokenizer.decode(ours.sequences[0])
    assert ours.sequences.tolist() == theirs.sequences.tolist()
    assert_near(ours.logits, theirs.logits, relative_error)
