"""A tiny decoder of each family, with seeded weights, in eval() mode on the CPU."""

import functools

import torch
import transformers

WORDS = 96
WIDTH = 64
WINDOW = 4  # of Gemma 3's first layer; its second sees every key

_TOKENS = {"vocab_size": WORDS, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
_SMALL = {
    "hidden_size": WIDTH,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.15,  # by default, logits barely depend on earlier tokens
    **_TOKENS,
}


def _seeded(class_name, **settings):
    kind = getattr(transformers, class_name)
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(0)
        model = kind(kind.config_class(**settings)).eval()
        # Norms start as ones and biases as zeros, which would hide a kernel that ignored them.
        for weight in model.parameters():
            if weight.dim() == 1:
                weight += 0.1 * torch.randn_like(weight)
    return model


def _builder(class_name, **settings):
    return functools.partial(_seeded, class_name, **settings)


# Each takes changes to its configuration as keywords. Whisper is the whole model, whose decoder
# attends to any `[batch, frames, WIDTH]` tensor in place of the encoder's.
DECODERS = {
    "llama": _builder("LlamaForCausalLM", **_SMALL),
    "gemma3": _builder(
        "Gemma3ForCausalLM",
        head_dim=16,
        query_pre_attn_scalar=16,
        sliding_window=WINDOW,
        layer_types=["sliding_attention", "full_attention"],
        **_SMALL,
    ),
    "phi": _builder("PhiForCausalLM", **_SMALL),
    "gpt2": _builder(
        "GPT2LMHeadModel", n_embd=WIDTH, n_layer=2, n_head=4, initializer_range=0.15, **_TOKENS
    ),
    "qwen3_moe": _builder(
        "Qwen3MoeForCausalLM",
        head_dim=16,
        num_experts=4,
        num_experts_per_tok=2,
        moe_intermediate_size=32,
        norm_topk_prob=True,
        **_SMALL,
    ),
    "whisper": _builder(
        "WhisperForConditionalGeneration",
        d_model=WIDTH,
        num_mel_bins=8,
        max_source_positions=10,
        encoder_layers=2,
        encoder_attention_heads=4,
        encoder_ffn_dim=96,
        decoder_layers=2,
        decoder_attention_heads=4,
        decoder_ffn_dim=96,
        decoder_start_token_id=1,
        begin_suppress_tokens=None,
        init_std=0.15,
        **_TOKENS,
    ),
}
