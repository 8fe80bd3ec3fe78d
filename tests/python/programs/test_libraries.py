"""Runs the code of docs/libraries.md."""

import os
from unittest import mock

import pytest
import torch

from support.manual import sections, snippets
from support.pretrained import save_diffusion_model, save_language_model

PAGE = "docs/libraries.md"


@pytest.mark.parametrize("title", sections(PAGE))
def test_section(title, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # As with CUDA_VISIBLE_DEVICES="", which it is too late to set.
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    if title == "Accelerate":
        pytest.importorskip("accelerate", "1.16").state.AcceleratorState._reset_state(True)
    (save_diffusion_model if title == "diffusers" else save_language_model)("model")
    found = snippets(PAGE, "python", title)
    assert found
    for snippet in found:
        assert "assert " in snippet
        with mock.patch.dict(os.environ):
            exec(snippet, {"MODEL": "model", "__name__": __name__})
