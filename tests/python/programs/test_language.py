"""Language and speech models and their training, with no fallback."""

import pytest
import torch
import transformers
from torch import nn
from torch.nn.utils import rnn

from support.programs import descend, gradients, joined, program

WORDS = 256
SMALL = {
    "vocab_size": WORDS,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.15,  # by default, outputs barely depend on the input
}
TOKEN_IDS = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
SEQUENCE_TO_SEQUENCE = {
    "vocab_size": WORDS,
    "d_model": 64,
    "decoder_start_token_id": 1,
    **TOKEN_IDS,
}

GENERATORS = {
    "llama": lambda: transformers.LlamaForCausalLM(
        transformers.LlamaConfig(num_key_value_heads=2, **SMALL)
    ),
    "gpt2": lambda: transformers.GPT2LMHeadModel(transformers.GPT2Config(**SMALL, **TOKEN_IDS)),
    "mistral": lambda: transformers.MistralForCausalLM(
        transformers.MistralConfig(num_key_value_heads=1, sliding_window=6, **SMALL)
    ),
    "mixtral": lambda: transformers.MixtralForCausalLM(
        transformers.MixtralConfig(num_key_value_heads=2, num_local_experts=4, **SMALL)
    ),
    "t5": lambda: transformers.T5ForConditionalGeneration(
        transformers.T5Config(d_kv=16, d_ff=128, num_layers=2, num_heads=4, **SEQUENCE_TO_SEQUENCE)
    ),
}


@pytest.mark.parametrize(("name", "beams"), [*((name, 1) for name in GENERATORS), ("gpt2", 3)])
@program
def test_generation_from_a_padded_batch(device, name, beams):
    mask = (torch.arange(7) >= torch.tensor([[0], [3]])).long()
    output = (
        GENERATORS[name]()
        .eval()
        .to(device)
        .generate(
            (mask * torch.randint(3, WORDS, mask.shape)).to(device),
            attention_mask=mask.to(device),
            min_new_tokens=8,
            max_new_tokens=8,
            do_sample=False,
            num_beams=beams,
            pad_token_id=0,
            output_logits=True,
            return_dict_in_generate=True,
        )
    )
    return output.sequences, torch.stack(output.logits)


def test_sampling_replays_from_a_seed():
    model, prompt = GENERATORS["gpt2"]().eval().vulkan(), torch.randint(3, WORDS, (2, 4)).vulkan()

    def sample(seed):
        torch.manual_seed(seed)
        options = {"top_k": 50, "top_p": 0.9, "temperature": 2.0, "repetition_penalty": 1.3}
        return model.generate(prompt, do_sample=True, max_new_tokens=6, **options).tolist()

    assert sample(1) == sample(1) != sample(2)


def padded_batch(device):
    mask = (torch.arange(16) < torch.tensor([[16], [12], [9], [5]])).long()
    tokens = mask * torch.randint(1, WORDS, mask.shape)
    return {"input_ids": tokens.to(device), "attention_mask": mask.to(device)}


@program
def test_fine_tuning_bert(device):
    config = transformers.BertConfig(
        num_labels=3, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0, **SMALL
    )
    model = transformers.BertForSequenceClassification(config).train().to(device)
    batch, labels = padded_batch(device), torch.randint(3, (4,)).to(device)
    # The keys' bias has no true gradient, and a smaller eps would magnify its rounding errors.
    adamw = torch.optim.AdamW(model.parameters(), 1e-3, eps=1e-5)
    norms = []
    losses = descend(
        adamw,
        3,
        lambda: model(**batch, labels=labels).loss,
        before_step=lambda: norms.append(nn.utils.clip_grad_norm_(model.parameters(), 1.0)),
    )
    return losses, joined(norms), gradients(model), joined(model.parameters())


@pytest.mark.parametrize("name", ["llama", "mixtral", "t5"])
@program
def test_gradients_of_a_language_model(device, name):
    model, batch = GENERATORS[name]().eval().to(device), padded_batch(device)
    labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
    loss = model(**batch, labels=labels).loss
    loss.backward()
    return loss, gradients(model)


@program
def test_gradients_of_wav2vec2_with_its_ctc_loss(device):
    config = transformers.Wav2Vec2Config(
        conv_dim=(16, 16),
        conv_stride=(5, 2),
        conv_kernel=(10, 3),
        num_conv_pos_embeddings=8,
        **SMALL,
    )
    model = transformers.Wav2Vec2ForCTC(config).eval().to(device)
    output = model(torch.randn(2, 400).to(device), labels=torch.randint(1, 30, (2, 6)).to(device))
    output.loss.backward()
    return output.loss, output.logits, gradients(model)


@pytest.mark.parametrize("kind", [nn.GRU, nn.LSTM])
@program
def test_packed_and_padded_sequences(device, kind):
    embedding = nn.Embedding(50, 16, padding_idx=0)
    layers = kind(16, 24, num_layers=2, bidirectional=True, batch_first=True)
    model = nn.ModuleList([embedding, layers]).to(device)
    words = embedding(torch.randint(50, (4, 9)).to(device))
    packed, state = layers(
        rnn.pack_padded_sequence(words, [5, 9, 2, 7], True, enforce_sorted=False)
    )
    unpacked, padded = rnn.pad_packed_sequence(packed, batch_first=True)[0], layers(words)[0]
    state = torch.stack(state) if kind is nn.LSTM else state
    (unpacked.square().mean() + state.mean() + padded[:, -1].mean()).backward()
    return unpacked, state, padded, gradients(model)
