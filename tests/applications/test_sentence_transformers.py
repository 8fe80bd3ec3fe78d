"""sentence-transformers chooses the device by itself."""

import json

from support.launch import launch_on_the_device

PROGRAM = """
from sentence_transformers import SentenceTransformer

texts = ["Pumice floats.", "It is a volcanic rock that is full of holes."]
name = "sentence-transformers/all-MiniLM-L6-v2"
ours = SentenceTransformer(name).encode(texts, convert_to_tensor=True)
theirs = SentenceTransformer(name, device="cpu").encode(texts, convert_to_tensor=True)
print([int(ours.is_vulkan), (ours.cpu() - theirs).abs().max().item()])
"""


def test_embeddings():
    is_on_the_device, error = json.loads(launch_on_the_device("-c", PROGRAM).stdout)
    assert is_on_the_device and error < 1e-5
