"""Tiny models of seeded weights, saved as the hub has them; and the libraries' runs of them."""

import pytest
import torch


def save_language_model(folder):
    import transformers

    letters = [*map(chr, range(33, 127)), "Ġ", *"¡¢£¤¥"]
    vocabulary = {letter: number for number, letter in enumerate([*letters, "<|endoftext|>"])}
    transformers.GPT2Tokenizer(vocabulary, []).save_pretrained(folder)
    ends = {"bos_token_id": len(letters), "eos_token_id": len(letters)}
    config = transformers.GPT2Config(vocab_size=101, n_embd=32, n_layer=2, n_head=2, **ends)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)


def save_diffusion_model(folder):
    diffusers = pytest.importorskip("diffusers")
    network = diffusers.UNet2DModel(
        sample_size=8,
        block_out_channels=(32, 32),
        layers_per_block=1,
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    )
    diffusers.DDPMPipeline(network, diffusers.DDPMScheduler()).save_pretrained(folder)


def save_text_to_image_model(folder):
    """Without a text encoder, so it takes `prompt_embeds`."""
    diffusers = pytest.importorskip("diffusers")
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(32,),
        layers_per_block=1,
        cross_attention_dim=16,
        down_block_types=("CrossAttnDownBlock2D",),
        up_block_types=("CrossAttnUpBlock2D",),
    )
    vae, scheduler = diffusers.AutoencoderKL(block_out_channels=(32,)), diffusers.DDIMScheduler()
    parts = dict.fromkeys(["text_encoder", "tokenizer", "safety_checker", "feature_extractor"])
    diffusers.StableDiffusionPipeline(
        vae=vae, unet=unet, scheduler=scheduler, requires_safety_checker=False, **parts
    ).save_pretrained(folder)


def load_text_to_image_model(folder, **options):
    from diffusers import DiffusionPipeline

    return DiffusionPipeline.from_pretrained(folder, text_encoder=None, tokenizer=None, **options)


def draw(pipeline):
    generator = torch.Generator().manual_seed(0)
    text, other = torch.randn(2, 1, 4, 16, generator=generator)
    prompts = {"prompt_embeds": text, "negative_prompt_embeds": other}
    return pipeline(**prompts, num_inference_steps=2, generator=generator, output_type="np").images


def load_language_model(folder, dropout=0.0, **options):
    from transformers import AutoModelForCausalLM

    rates = dict.fromkeys(["attn_pdrop", "embd_pdrop", "resid_pdrop"], dropout)
    return AutoModelForCausalLM.from_pretrained(folder, **rates, **options)


def generate(model, **options):
    """The logits of each new token."""
    prompt = torch.arange(5)[None].to(model.device)
    options |= {"max_new_tokens": 4, "return_dict_in_generate": True, "output_logits": True}
    return torch.stack(model.generate(prompt, **options).logits).cpu()


def lora_trainer(model, folder, **options):
    import peft
    from transformers import Trainer, TrainingArguments

    torch.manual_seed(0)
    lora = peft.LoraConfig(target_modules=["c_attn"], fan_in_fan_out=True, task_type="CAUSAL_LM")
    data = [{"input_ids": row, "labels": row} for row in torch.randint(100, (8, 12))]
    options = {"max_steps": 4, "learning_rate": 0.01, "logging_steps": 1} | options
    arguments = TrainingArguments(folder, disable_tqdm=True, **options)
    return Trainer(peft.get_peft_model(model, lora), arguments, train_dataset=data)


def losses_of(trainer, **options):
    trainer.train(**options)
    return torch.tensor([line["loss"] for line in trainer.state.log_history if "loss" in line])


def fit_with_lightning(folder, package="lightning.pytorch", **options):
    """Returns the trained weights, and the device and dtype of each step's result."""
    lightning = pytest.importorskip(package)
    seen = set()

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch):
            y = self.layer(batch)
            seen.add((y.device.type, y.dtype))
            return y.float().square().mean() / 64

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 4.0)

    torch.manual_seed(0)
    model, batches = Model(), torch.utils.data.DataLoader(torch.randn(8, 4), 2)
    lightning.Trainer(default_root_dir=folder, max_epochs=1, **options).fit(model, batches)
    return model.layer.weight.detach().cpu(), seen
