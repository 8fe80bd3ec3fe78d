"""GGUF files through Transformers and diffusers. tests/quantized has the longer cases."""

import copy
import warnings

import pytest
import torch

gguf = pytest.importorskip("gguf")

from pumice._libraries.gguf import formats  # noqa: E402
from support import gguf_files  # noqa: E402
from support.gguf_files import FILE, dense_matrices, logits_of, write_model  # noqa: E402
from support.graphs import assert_near, kernels_of  # noqa: E402


@pytest.fixture(autouse=True)
def offline_and_on_the_engine(monkeypatch):
    gguf_files.without_hub_kernels(monkeypatch)
    monkeypatch.setattr(formats, "_warned_of", set())
    torch.compiler.reset()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.filterwarnings("error", "part of a compiled graph will run eagerly")
        yield


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("llama"), "llama", ["q4_0"])


@pytest.fixture
def expected(llama):
    return logits_of(llama(device_map="cpu"))


@pytest.mark.parametrize("architecture", ["llama", "qwen3moe", "gemma3", "gpt2", "bloom", "lfm2"])
def test_a_family_stays_packed(architecture, tmp_path):
    gguf_files.check_family(tmp_path, architecture)


def test_a_model_without_a_map_moves_packed(llama, expected):
    model = llama()
    assert torch.equal(logits_of(model), expected)
    before = torch.vulkan.memory_allocated()
    model.to("vulkan").tie_weights()
    assert torch.vulkan.memory_allocated() - before < 4 * 36_864 / 5  # of that many weights
    assert model.lm_head.blocks is model.get_input_embeddings().blocks
    assert model.lm_head.kept_values is None
    assert_near(logits_of(model), expected)
    assert torch.equal(logits_of(model.to("cpu")), expected)


def test_the_library_expands_when_it_is_asked_to(llama):
    from transformers import GgufConfig

    config = GgufConfig(dequantize=True)
    assert len(dense_matrices(llama(device_map="vulkan", quantization_config=config))) == 8


def test_state_dict_and_copies(llama, expected):
    model = llama(device_map="vulkan")
    twin = copy.deepcopy(model)
    twin.lm_head.blocks.zero_()
    assert not logits_of(twin).any()
    twin.load_state_dict(model.state_dict())
    assert_near(logits_of(twin), expected)


def test_a_weight_reads_as_dense_and_refuses_writes(llama):
    weight, dense = (llama(device_map=each).lm_head.weight for each in ("vulkan", "cpu"))
    assert weight.shape == dense.shape and torch.equal(weight.cpu(), dense)
    writes = (lambda: weight.__setitem__(0, 1), lambda: setattr(weight, "requires_grad", True))
    for write in (weight.zero_, weight.data.zero_, weight.requires_grad_, *writes):
        with pytest.raises(RuntimeError, match=r"call the model's dequantize\(\)"):
            write()


def test_loading_without_the_kernels_package(llama, expected, monkeypatch):
    monkeypatch.setattr("transformers.modeling_utils.is_kernels_available", lambda: False)
    assert_near(logits_of(llama(device_map="vulkan")), expected)


def test_layers_offloaded_to_the_host(llama, expected):
    places = dict.fromkeys(["model.embed_tokens", "model.norm", "model.rotary_emb", "lm_head"], 0)
    model = llama(device_map=places | {"model.layers": "cpu"})
    assert not dense_matrices(model)
    assert_near(logits_of(model), expected)


def test_lora_has_the_gradients_of_the_dense_model(llama):
    peft = pytest.importorskip("peft")

    def gradients(device):
        torch.manual_seed(0)
        config = peft.LoraConfig(target_modules="all-linear", init_lora_weights=False)
        model = peft.get_peft_model(llama(device_map=device), config)
        with torch.enable_grad():
            logits_of(model).square().mean().backward()
        return model, [each.grad for each in model.parameters() if each.requires_grad]

    model, found = gradients("vulkan")
    assert len(found) == 14
    assert_near(found, gradients("cpu")[1])
    logits = logits_of(model)
    with pytest.warns(UserWarning, match="Merging an adapter needs dense weights"):
        merged = model.merge_and_unload()
    assert_near(logits_of(merged), logits)
    assert not any(each.requires_grad for each in merged.parameters())


def test_a_format_without_a_decoder_is_named_once(tmp_path):
    def add(writer, name, shape, format, seed):
        if "attn_" not in name:
            return gguf_files.add_seeded_tensor(writer, name, shape, format, seed)
        kind = gguf.GGMLQuantizationType.TQ2_0
        blocks = gguf.quantize(torch.randn(shape).numpy() / 100, kind)
        return writer.add_tensor(name, blocks, raw_dtype=kind)

    load = write_model(tmp_path, "llama", ["q4_0"], add, hidden_size=256, head_dim=64)
    with pytest.warns(UserWarning, match="no decoder for GGUF's TQ2_0") as caught:
        model, _ = load(device_map="vulkan"), load(device_map="vulkan")
    assert sum("TQ2_0" in str(each.message) for each in caught) == 1
    assert len(dense_matrices(model)) == 4
    assert_near(logits_of(model), logits_of(load(device_map="cpu")))


def test_a_file_that_does_not_fit_its_model_is_refused(tmp_path):
    def add(writer, name, shape, format, seed):
        gguf_files.add_seeded_tensor(writer, name, [shape[0], 2 * shape[1]], format, seed)

    with pytest.raises(
        ValueError, match=r"\[96, 128\] for model.embed_tokens, which needs \[96, 64"
    ):
        write_model(tmp_path, "llama", add=add)(device_map="vulkan")
    load = write_model(tmp_path, "lfm2")
    (tmp_path / FILE).write_bytes((tmp_path / FILE).read_bytes()[:-1000])
    with pytest.raises(ValueError, match="ends within its tensor token_embd"):
        load(device_map="vulkan")


def test_compiling(llama, expected):
    compiled = torch.compile(logits_of, fullgraph=True)
    logits, kernels = kernels_of(compiled, llama(device_map="vulkan"))
    assert_near(logits, expected)
    assert not any("dequantize" in name for name in kernels)


def test_diffusers(tmp_path):
    model, inputs, expected = gguf_files.flux(tmp_path)
    model.to("vulkan")
    result = model(*(each.to("vulkan") for each in inputs))
    assert_near(result.sample, expected)
    assert len(kernels_of(model.proj_out, result.sample)[1]) == 1
