"""A program that takes a GGUF model for a dense one still works. All of this is on the host."""

import copy
import pickle

import pytest
import torch

pytest.importorskip("gguf")

import transformers

from support.gguf_files import dense_matrices, logits_of, write_model
from support.graphs import assert_near

EXPANDED = "needs dense weights, so the packed GGUF model is expanded"


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("llama"), "llama", ["q4_0"])


@pytest.fixture
def dense(llama):
    return llama(quantization_config=transformers.GgufConfig(dequantize=True))


def test_casts_leave_it_packed(llama):
    model = llama().half()
    assert logits_of(model).dtype == torch.half and not dense_matrices(model)
    assert {each.dtype for each in copy.deepcopy(model).dequantize().parameters()} == {torch.half}
    assert logits_of(model.float()).dtype == torch.float32


def test_saving(llama, dense, tmp_path):
    with pytest.warns(UserWarning, match=EXPANDED):
        llama().save_pretrained(tmp_path)
    assert torch.equal(logits_of(type(dense).from_pretrained(tmp_path)), logits_of(dense))


def test_resizing(llama, dense):
    model = llama()
    assert model.resize_token_embeddings().num_embeddings == 96 and not dense_matrices(model)
    with pytest.warns(UserWarning, match=EXPANDED):
        model.resize_token_embeddings(100, mean_resizing=False)
    assert model.lm_head.weight is model.get_input_embeddings().weight
    assert torch.equal(model.lm_head.weight[:96], dense.lm_head.weight)
    assert logits_of(model).shape[-1] == 100


def test_loading_a_dense_state(llama, dense):
    model = llama()
    dense.lm_head.weight.data *= 2
    with pytest.warns(UserWarning, match=EXPANDED):
        model.load_state_dict(dense.state_dict())
    assert torch.equal(logits_of(model), logits_of(dense))


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model,
        lambda model: model.to("vulkan").cpu(),
        copy.deepcopy,
        lambda model: pickle.loads(pickle.dumps(model)),
    ],
    ids=["loaded", "moved", "copied", "pickled"],
)
def test_training_it_packed_warns_once(llama, dense, change):
    model = change(llama())
    logits = logits_of(model)
    assert torch.equal(logits, logits_of(dense))
    with pytest.warns(UserWarning, match="only its other parameters are trained") as caught:
        logits.sum().backward()
    assert len(caught) == 1


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
@pytest.mark.parametrize("architecture", ["llama", "gpt2", "qwen3moe"])
def test_an_optimizer_of_all_parameters_trains_as_on_a_dense_model(architecture, device, tmp_path):
    def trained(model):
        groups = [[x for x in model.parameters() if (x.ndim > 1) == wide] for wide in (True, False)]
        optimizer = torch.optim.SGD([{"params": iter(each)} for each in groups], 0.1)
        logits_of(model).square().mean().backward()
        optimizer.step()
        return model.state_dict()

    load = write_model(tmp_path, architecture, ["q4_0"])
    with pytest.warns(UserWarning, match=EXPANDED):
        actual = trained(load().to(device))
    assert_near(actual, trained(load(device_map="cpu")))


def test_an_optimizer_of_adapters_leaves_it_packed(llama):
    peft = pytest.importorskip("peft")
    model = peft.get_peft_model(llama(), peft.LoraConfig(target_modules=["q_proj"]))
    torch.optim.AdamW(model.parameters())
    assert all("lora" in name for name in dense_matrices(model))


def test_unfreezing_and_the_trainer_reach_every_weight(llama, dense, tmp_path):
    options = transformers.TrainingArguments(tmp_path, use_cpu=True)
    for prepare in (
        lambda model: model.requires_grad_(),
        lambda m: transformers.Trainer(m, options),
    ):
        model = llama()
        with pytest.warns(UserWarning, match=EXPANDED):
            prepare(model)
        assert model.num_parameters(only_trainable=True) == dense.num_parameters()


def test_an_adapter_that_trains_a_whole_layer(llama):
    peft = pytest.importorskip("peft")
    config = peft.LoraConfig(target_modules=["q_proj"], modules_to_save=["down_proj"])
    with pytest.warns(UserWarning, match=EXPANDED):
        model = peft.get_peft_model(llama(), config)
    logits_of(model).sum().backward()
    assert sum(each.grad is not None for each in model.parameters()) == 3


def test_loading_in_inference_mode(llama, dense):
    with torch.inference_mode():
        assert torch.equal(logits_of(llama()), logits_of(dense))


@pytest.mark.parametrize(("loads", "expands"), [(True, True), (True, False), (False, True)])
def test_expanding_in_or_after_inference_mode(llama, dense, loads, expands):
    with torch.inference_mode(loads):
        model = llama()
    with torch.inference_mode(expands):
        model.dequantize()
    with torch.no_grad():
        assert torch.equal(logits_of(model), logits_of(dense))


@pytest.mark.parametrize(
    "options",
    [
        {"target_modules": ["q_proj"], "init_lora_weights": "pissa"},
        {"target_modules": [], "target_parameters": ["experts.down_proj"]},
    ],
)
def test_an_adapter_that_needs_a_weight_itself(options, tmp_path):
    peft = pytest.importorskip("peft")
    model = write_model(tmp_path, "qwen3moe", ["q4_0"])()
    expected = logits_of(model)
    with pytest.warns(UserWarning, match=EXPANDED):
        model = peft.get_peft_model(model, peft.LoraConfig(**options))
    assert_near(logits_of(model), expected)
