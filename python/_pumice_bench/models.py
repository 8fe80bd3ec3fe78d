"""The groups whose cases are whole models, with seeded random weights."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

from _pumice_bench.case import Case
from _pumice_bench.training import Recipe, Training

CONVOLUTIONAL_MODELS = ("resnet50", "mobilenet_v3_large")
CLASSIFIERS = (*CONVOLUTIONAL_MODELS, "vit_b_16")
PROMPT_TOKENS = 16
NEW_TOKENS = 32

whole_model = partial(Case, dtype=torch.float16, has_ceiling=False, shows_memory=True)


def calibrated_model(name: str) -> nn.Module:
    """Random weights, with batch norm fitted to random images so that values stay in range."""
    import torchvision

    model: nn.Module = torchvision.models.get_model(name)
    for path, module in model.named_modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            # As in a trained network, a residual branch starts smaller than its trunk.
            nn.init.constant_(module.weight, 0.25 if path.endswith("bn3") else 1)
        elif hasattr(module, "layer_scale"):  # ConvNeXt's starts so small that it hides any error
            nn.init.constant_(module.layer_scale, 0.25)
    with torch.no_grad():
        model.train()(torch.randn(4, 3, 96, 96))
    return model.eval()


def classifier_and_images(name: str, batch: int, side: int) -> tuple[nn.Module, torch.Tensor]:
    import torchvision

    if name != "vit_b_16":
        model = calibrated_model(name)
    else:
        transformer = torchvision.models.get_model(name, image_size=side)
        nn.init.normal_(transformer.heads.head.weight, std=0.02)  # torchvision starts it at zero
        model = transformer.eval()
    return model, torch.randn(batch, 3, side, side)


def _gpt2_and_tokens(small: bool) -> tuple[nn.Module, torch.Tensor]:
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(n_layer=1, n_embd=192) if small else GPT2Config()
    tokens = torch.randint(config.vocab_size, (1, PROMPT_TOKENS + NEW_TOKENS))
    return GPT2LMHeadModel(config).eval(), tokens


def decode(model: Any, tokens: torch.Tensor, given: int = PROMPT_TOKENS, **options: Any) -> Any:
    """Generates as many tokens as follow the first `given`."""
    prompt, count = tokens[:, :given], tokens.shape[1] - given
    return model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        do_sample=False,
        min_new_tokens=count,
        max_new_tokens=count,
        pad_token_id=0,
        **options,
    )


def logits_of_each_step(
    model: Any, tokens: torch.Tensor, given: int = PROMPT_TOKENS, **options: Any
) -> torch.Tensor:
    """Decodes given tokens, because rounding may change a greedy choice and all that follows."""
    forced = tokens[0].tolist()
    output = decode(
        model,
        tokens,
        given,
        prefix_allowed_tokens_fn=lambda _, so_far: [forced[len(so_far)]],
        output_logits=True,
        return_dict_in_generate=True,
        **options,
    )
    return torch.cat(output.logits)


def models(small: bool) -> Iterator[Case]:
    for batch in (1, 2 if small else 64):
        for name in CLASSIFIERS:
            yield whole_model(
                f"{name}, batch {batch}, eager",
                make_inputs=partial(classifier_and_images, name, batch, 64 if small else 224),
                run=lambda model, images: model(images),
                subgroup=f"batch {batch}",
            )


def decoding(small: bool) -> Iterator[Case]:
    for dtype in (torch.float16, torch.float32):
        yield whole_model(
            f"GPT-2, {NEW_TOKENS} tokens, eager",
            dtype=dtype,
            make_inputs=partial(_gpt2_and_tokens, small),
            run=decode,
            checked=logits_of_each_step,
        )


def classification_loss(model: Any, batch: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    output = model(batch)
    return F.cross_entropy(getattr(output, "logits", output), labels)


def _resnet_and_batch(small: bool) -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    model, images = classifier_and_images("resnet50", *((2, 64) if small else (64, 224)))
    return model, images, torch.randint(1000, (len(images),))


def _bert_and_batch(small: bool) -> tuple[nn.Module, torch.Tensor, torch.Tensor]:
    from transformers import BertConfig, BertForSequenceClassification

    config = BertConfig(num_hidden_layers=1, vocab_size=1000) if small else BertConfig()
    tokens = torch.randint(config.vocab_size, (2, 16) if small else (32, 128))
    return BertForSequenceClassification(config), tokens, torch.randint(2, (len(tokens),))


CLASSIFIER_TRAINING = (
    ("ResNet-50, SGD", _resnet_and_batch, partial(torch.optim.SGD, lr=1e-3, momentum=0.9)),
    ("BERT-base, AdamW", _bert_and_batch, partial(torch.optim.AdamW, lr=1e-5)),
)


def training(small: bool) -> Iterator[Case]:
    for name, make_inputs, make_optimizer in CLASSIFIER_TRAINING:
        recipe = Recipe(classification_loss, make_optimizer, autocasts=True)
        yield whole_model(
            name,
            make_inputs=partial(make_inputs, small),
            casts_inputs=False,
            start=lambda *inputs, recipe=recipe: (Training(recipe, *inputs),),
            run=Training.step,
            checked=Training.loss_and_gradient,
            reference=partial(Training.loss_and_gradient, may_autocast=False),
        )
