"""Whole models, through torch.compile and through an exported file."""

import copy
import re

import pytest
import torch
import torch.nn.functional as F
import torchvision
from torch import nn
from torch.utils._pytree import tree_leaves

import pumice
from support.compare import to_device
from support.graphs import assert_near, kernels_of, pumice_run, run_exported
from support.programs import gradients, with_statistics_of


def convolutional(name, **options):
    model = torchvision.models.get_model(name, **options)
    return with_statistics_of(torch.randn(4, 3, 64, 64), model), (torch.randn(2, 3, 64, 64),)


def vit():
    model = torchvision.models.VisionTransformer(32, 8, 2, 2, 64, 128, num_classes=10)
    nn.init.normal_(model.heads.head.weight)
    return model.eval(), (torch.randn(2, 3, 32, 32),)


def convnext():
    config = torchvision.models.convnext.CNBlockConfig
    model = torchvision.models.ConvNeXt([config(32, 64, 1), config(64, None, 1)], layer_scale=0.5)
    return model.eval(), (torch.randn(2, 3, 32, 32),)


def efficientnet():
    config = torchvision.models.efficientnet.MBConvConfig
    blocks = [config(1, 3, 1, 32, 16, 1), config(6, 5, 2, 16, 24, 2)]
    model = torchvision.models.EfficientNet(blocks, dropout=0.2)
    return with_statistics_of(torch.randn(4, 3, 32, 32), model), (torch.randn(2, 3, 32, 32),)


def bert_config(**options):
    from transformers import BertConfig

    sizes = {"hidden_size": 64, "num_attention_heads": 2, "intermediate_size": 128}
    return BertConfig(vocab_size=100, num_hidden_layers=2, **sizes, **options)


def bert():
    from transformers import BertModel

    mask = torch.arange(12) < torch.tensor([[12], [7]])
    return BertModel(bert_config()).eval(), (torch.randint(100, (2, 12)), mask.long())


class Tagger(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.embedding = nn.Embedding(50, 8)
        self.recurrent = kind(8, 16, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Linear(32, 5)

    def forward(self, tokens):
        return self.head(self.recurrent(self.embedding(tokens))[0]).log_softmax(-1)


class Warp(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv3d(2, 8, 3, stride=2, padding=1)
        self.flow = nn.Conv3d(8, 3, 3, padding=1)
        self.theta = nn.Parameter(torch.eye(3, 4)[None] + 0.05 * torch.randn(1, 3, 4))

    def forward(self, moving, fixed):
        features = F.leaky_relu(F.instance_norm(self.down(torch.cat([moving, fixed], 1))))
        flow = F.interpolate(self.flow(features), scale_factor=2, mode="trilinear")
        grid = F.affine_grid(self.theta, moving.shape, align_corners=False)
        warped = F.grid_sample(moving, grid + 0.1 * flow.movedim(1, -1), align_corners=False)
        return F.max_pool3d(warped, 2, return_indices=True)


MODELS = {
    "resnet50": lambda: convolutional("resnet50"),
    "mobilenet": lambda: convolutional("mobilenet_v3_large"),
    "efficientnet": efficientnet,
    "convnext": convnext,
    "vit": vit,
    "segmentation": lambda: convolutional("lraspp_mobilenet_v3_large", weights_backbone=None),
    "bert": bert,
    "lstm": lambda: (Tagger(nn.LSTM).eval(), (torch.randint(50, (3, 6)),)),
    "gru": lambda: (Tagger(nn.GRU).eval(), (torch.randint(50, (3, 6)),)),
    "warp": lambda: (Warp().eval(), tuple(torch.randn(2, 1, 1, 8, 10, 12))),
}


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_compiled(name):
    model, inputs = MODELS[name]()
    expected = model(*inputs)
    assert_near(torch.compile(model.vulkan())(*to_device(inputs)), expected)


@pytest.mark.parametrize("name", MODELS)
@torch.no_grad()
def test_exported(name, tmp_path):
    model, inputs = MODELS[name]()
    expected = tree_leaves(model(*inputs))
    pumice.export(model, inputs, tmp_path / "model.pt2")
    assert_near(run_exported(tmp_path / "model.pt2", inputs, len(expected)), expected)


@pytest.mark.parametrize("name", ["vit", "lstm"])
@torch.no_grad()
def test_exported_with_a_dynamic_batch(name, tmp_path):
    model, (x,) = MODELS[name]()
    path, shapes = tmp_path / "model.pt2", ({0: torch.export.Dim("batch", max=64)},)
    pumice.export(model, (x,), path, dynamic_shapes=shapes)
    for batch in (x[:1], torch.cat([x, x.flip(1), x[:1]])):
        assert_near(run_exported(path, [batch]), model(batch))


@torch.no_grad()
def test_compiled_with_a_dynamic_batch():
    model, (x,) = vit()
    compiled = torch.compile(copy.deepcopy(model).vulkan(), dynamic=True)
    assert_near(compiled(x.vulkan()), model(x))
    with torch.compiler.set_stance("fail_on_recompile"):
        x = torch.randn(5, 3, 32, 32)
        assert_near(compiled(x.vulkan()), model(x))


@torch.no_grad()
def test_resnet_is_little_but_its_convolutions_and_its_arena_is_tight(tmp_path):
    model, inputs = MODELS["resnet50"]()
    pumice.export(model, inputs, tmp_path / "model.pt2")
    run_exported(tmp_path / "model.pt2", inputs)
    *kernels, summary = pumice_run(
        tmp_path / "model.pt2", "--input", tmp_path / "in0.npy", "--plan"
    ).stdout.splitlines()
    assert sum("+relu" in kernel for kernel in kernels) == 49
    assert sum(not re.search("convolution|matmul|sum_splits", kernel) for kernel in kernels) <= 3
    arena, live = map(int, re.search(r"arena of (\d+) bytes for at most (\d+)", summary).groups())
    assert arena <= 1.2 * live


def small_resnet():
    model = torchvision.models.resnet18(num_classes=10)
    model.layer3 = model.layer4 = nn.Identity()
    model.fc = nn.Linear(128, 10)
    return model, torch.randn(4, 3, 32, 32)


def bert_classifier(**options):
    from transformers import BertForSequenceClassification

    return BertForSequenceClassification(bert_config(**options)), torch.randint(100, (4, 12))


@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        (small_resnet, None),
        (small_resnet, torch.float16),
        (bert_classifier, None),
        (lambda: bert_classifier(attention_probs_dropout_prob=0.0), torch.float16),
    ],
    ids=["cnn", "cnn-autocast", "bert", "bert-autocast"],
)
def test_training_steps_give_eagers_gradients(make, dtype):
    eager, x = make()
    eager, x, labels = eager.vulkan().train(), x.vulkan(), torch.tensor([0, 1, 1, 0]).vulkan()
    twin = copy.deepcopy(eager)

    def step(model):
        torch.manual_seed(1)
        model.zero_grad()
        with torch.autocast("vulkan", dtype, enabled=dtype is not None):
            output = model(x)
            loss = F.cross_entropy(getattr(output, "logits", output), labels)
        (loss * 64).backward()
        return loss.detach(), gradients(model), list(model.buffers())

    expected, eager_kernels = kernels_of(step, eager)
    actual, kernels = kernels_of(step, torch.compile(twin))
    assert_near(actual, expected, 2e-4 if dtype is None else 5e-2)
    assert any("+" in kernel for kernel in kernels)
    assert not any("+" in kernel for kernel in eager_kernels)
