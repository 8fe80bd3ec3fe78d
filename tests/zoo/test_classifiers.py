"""One classifier of each family, at its smallest, exports and agrees with the CPU."""

import pytest
import torch

import pumice
from support.graphs import assert_near, run_exported
from support.programs import with_statistics_of

TORCHVISION = """
    alexnet convnext_tiny densenet121 efficientnet_b0 efficientnet_v2_s googlenet inception_v3
    maxvit_t mnasnet0_5 mobilenet_v2 mobilenet_v3_small regnet_x_400mf regnet_y_400mf resnet18
    resnext50_32x4d shufflenet_v2_x0_5 squeezenet1_1 swin_t swin_v2_t vgg11 vit_b_32 wide_resnet50_2
"""
TIMM = """
    beit_base_patch16_224 cait_xxs24_224 coat_lite_tiny convnextv2_atto crossvit_tiny_240 davit_tiny
    deit_tiny_distilled_patch16_224 dla34 edgenext_xx_small efficientformerv2_s0 efficientvit_b0
    eva02_tiny_patch14_224 fastvit_t8 focalnet_tiny_srf ghostnetv2_100 halonet26t hiera_tiny_224
    levit_128s mixer_s32_224 mobilenetv4_conv_small mobilevit_xxs nf_regnet_b0 poolformer_s12
    pvt_v2_b0 repvgg_a0 resnest14d tf_efficientnet_lite0 tiny_vit_5m_224 xcit_nano_12_p16_224
"""


@torch.no_grad()
def check(model, side, path):
    # A branch or a head that starts at zero would hide all that comes before it.
    for weight in model.parameters():
        if weight.abs().max() < 1e-3:
            weight.normal_(0, 0.1)
    model = with_statistics_of(torch.randn(4, 3, side, side), model)
    x = torch.randn(1, 3, side, side)
    pumice.export(model, (x,), path)
    expected = model(x)
    assert_near(run_exported(path, [x]), expected, relative_error=1e-3)
    assert (model(-x) - expected).abs().max() > 2e-3 * expected.abs().max(), "any input would pass"
    path.unlink()


@pytest.mark.parametrize("name", TORCHVISION.split())
@pytest.mark.filterwarnings("ignore:The default weight initialization")
def test_torchvision(name, tmp_path):
    import torchvision

    torch.manual_seed(0)
    check(
        torchvision.models.get_model(name),
        299 if name == "inception_v3" else 224,
        tmp_path / "m.pt2",
    )


@pytest.mark.parametrize("name", TIMM.split())
def test_timm(name, tmp_path):
    import timm

    torch.manual_seed(0)
    model = timm.create_model(name)
    check(model, model.pretrained_cfg["input_size"][-1], tmp_path / "m.pt2")
