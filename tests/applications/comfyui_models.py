"""Writes a checkpoint and a LoRA of seeded weights, in Stable Diffusion 1.5's format.

    python comfyui_models.py CHECKOUT MODELS_FOLDER small|full

ComfyUI's own modules give the names and shapes. The small one has a U-Net of two short levels.
"""

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file

UNETS = {
    "small": ([1, 2], [1, 1], [1, 0], [1, 1, 0, 0]),
    "full": ([1, 2, 4, 4], [2] * 4, [1] * 6 + [0] * 2, [1] * 9 + [0] * 3),
}
LORA_RANK = 4


def build_modules(size):
    from comfy.cli_args import args

    args.cpu = True
    import comfy.sd
    from comfy.ldm.models.autoencoder import AutoencoderKL
    from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel

    widths, blocks, depths_down, depths_up = UNETS[size]
    unet = UNetModel(
        image_size=32,
        in_channels=4,
        model_channels=320,
        out_channels=4,
        num_res_blocks=blocks,
        channel_mult=widths,
        transformer_depth=depths_down,
        transformer_depth_output=depths_up,
        transformer_depth_middle=1,
        num_heads=8,
        context_dim=768,
        use_spatial_transformer=True,
        legacy=False,
    )
    images = {"resolution": 256, "in_channels": 3, "out_ch": 3, "z_channels": 4, "double_z": True}
    layers = {"ch": 128, "ch_mult": [1, 2, 4, 4], "num_res_blocks": 2, "attn_resolutions": []}
    return {
        "model.diffusion_model.": unet,
        "first_stage_model.": AutoencoderKL(ddconfig=images | layers, embed_dim=4),
        "cond_stage_model.transformer.": comfy.sd1_clip.SDClipModel().transformer,
    }


def seeded(name, shape):
    """Each layer keeps its input's scale."""
    noise = torch.randn(shape)
    if len(shape) > 1:
        return (noise / noise[0].numel() ** 0.5).half()
    return (noise * 0.05 + name.endswith("weight")).half()


def lora_of(weights):
    lora = {}
    for prefix, lora_prefix, ending in (
        ("model.diffusion_model.", "lora_unet_", "to_v.weight"),
        ("cond_stage_model.transformer.", "lora_te_", "v_proj.weight"),
    ):
        for name, weight in weights.items():
            if name.startswith(prefix) and name.endswith(ending):
                key = lora_prefix + name[len(prefix) : -len(".weight")].replace(".", "_")
                lora[f"{key}.lora_up.weight"] = seeded(name, (weight.shape[0], LORA_RANK))
                lora[f"{key}.lora_down.weight"] = seeded(name, (LORA_RANK, weight.shape[1]))
    return lora


def main(checkout, folder, size):
    sys.path.insert(0, checkout)
    modules = build_modules(size)
    torch.manual_seed(0)
    weights = {
        prefix + name: seeded(name, tensor.shape)
        for prefix, module in modules.items()
        for name, tensor in module.state_dict().items()
    }
    for kind, tensors in (("checkpoints", weights), ("loras", lora_of(weights))):
        Path(folder, kind).mkdir(parents=True)
        save_file(tensors, Path(folder, kind, "seeded.safetensors"))


if __name__ == "__main__":
    main(*sys.argv[1:])
