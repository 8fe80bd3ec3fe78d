"""Transformers' `generate` compiles by itself, as it does on CUDA."""

import inspect

import pytest
import torch
from torch._dynamo.utils import counters
from transformers import GenerationConfig, StaticCache
from transformers.generation import utils

import pumice
from support.decoders import DECODERS

PROMPT = torch.tensor([[5, 9, 40]])
DEFERS_ON_CUDA = "is_compiled" in inspect.signature(utils.DeferredStopCheck.is_supported).parameters


def generate(model, **options):
    return model.generate(PROMPT.to(model.device), max_new_tokens=8, **options).cpu()


def test_a_static_cache_is_compiled_once_and_stops_a_step_late(monkeypatch):
    torch.compiler.reset()
    model = DECODERS["llama"](num_hidden_layers=1)
    ends = {"eos_token_id": generate(model)[0, -3].item()}
    expected = generate(model, **ends)
    graphs = counters["stats"]["unique_graphs"]
    checks, finish = [], utils.DeferredStopCheck.finish
    monkeypatch.setattr(utils.DeferredStopCheck, "finish", lambda x: checks.append(x) or finish(x))

    assert torch.equal(generate(model.vulkan(), cache_implementation="static", **ends), expected)
    with pumice.profile() as log:
        assert torch.equal(generate(model, cache_implementation="static", **ends), expected)
    assert counters["stats"]["unique_graphs"] == graphs + 1
    assert any("+" in run.name for run in log.runs)  # only the engine fuses
    if DEFERS_ON_CUDA:
        assert checks[0].stop_reported and all(slot[0].is_pinned() for slot in checks[0].slots)


@pytest.mark.parametrize(
    ("device", "options"),
    [
        ("cpu", {"cache_implementation": "static"}),
        ("vulkan", {"cache_implementation": "static", "disable_compile": True}),
        ("vulkan", {}),
    ],
)
def test_nothing_else_is_compiled(device, options, monkeypatch):
    warnings = []
    monkeypatch.setattr(utils.logger, "warning_once", warnings.append)
    model = DECODERS["llama"](num_hidden_layers=1).to(device)
    monkeypatch.setattr(model, "get_compiled_call", pytest.fail)
    assert generate(model, **options).shape == (1, 11)
    assert not any("compile_config" in warning for warning in warnings)


def test_transformers_keeps_its_other_reasons_not_to_compile():
    model = DECODERS["llama"](num_hidden_layers=1).vulkan()
    cache = StaticCache(config=model.config, max_cache_len=4)
    arguments = dict.fromkeys(["cache", "past_key_values"], cache), GenerationConfig()
    assert model._valid_auto_compile_criteria(*arguments)
    model.hf_device_map = {"model": 0, "lm_head": "disk"}
    assert not model._valid_auto_compile_criteria(*arguments)
