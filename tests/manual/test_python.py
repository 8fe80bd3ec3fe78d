"""Runs the manual's Python in order, and then its commands, as its reader would."""

import re
import sys

import pytest
import transformers

from support import gguf_files, smollm
from support.manual import PAGES, ROOT, snippets
from support.process import output_of

TESTED_ELSEWHERE = {"docs/libraries.md", "docs/adding-an-operator.md", "docs/runtime.md"}
# What a page takes as given.
GIVEN = {
    "docs/matrices.md": """
import numpy, pathlib, torch, pumice
pathlib.Path("train.py").write_text("import torch, pumice; (x := torch.eye(32).to('vulkan')) @ x")
pumice.export(torch.nn.Linear(32, 32), (torch.eye(32),), "model.pt2")
numpy.save("x.npy", torch.eye(32).numpy())
"""
}
# Other commands build, install, launch or measure, and have tests of their own.
COMMANDS = ("pumice-run ", "pumice tune ", "torchrun ")
RUNNABLE = [page for page in PAGES if snippets(page, "python") and page not in TESTED_ELSEWHERE]


def run_snippets(program, folder):
    output_of(sys.executable, "-c", "\n".join(program), cwd=folder)


@pytest.mark.parametrize("page", RUNNABLE)
def test_page(page, tmp_path):
    program = []
    for snippet in snippets(page, "python"):
        if named := re.match(r"# (\S+\.py)\n", snippet):
            (tmp_path / named[1]).write_text(snippet)
        elif not re.search("executorch|from_pretrained", snippet):  # see tests/executorch, below
            program.append(snippet)
    assert program
    run_snippets([GIVEN.get(page, ""), *program], tmp_path)
    for snippet in snippets(page, "sh"):
        if snippet.startswith(COMMANDS):
            output_of("sh", "-ec", snippet, cwd=tmp_path)


def test_pretrained_models(tmp_path):
    """Tiny ones stand in, since a folder hides the hub's model of the same name."""
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=32, num_hidden_layers=1, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path / smollm.NAME)
    (folder := tmp_path / "folder").mkdir()
    gguf_files.write_model(folder, "llama")
    (folder / gguf_files.FILE).rename(folder / "model.Q4_K_M.gguf")

    found = [each for page in RUNNABLE for each in snippets(page, "python")]
    program = [each for each in found if "from_pretrained" in each]
    assert program
    run_snippets(["import torch, pumice", *program], tmp_path)


def test_the_tests_of_a_new_operator(tmp_path):
    imports = """
import torch
from hypothesis import given
from support.compare import check
from support.opinfo import check_opinfo, opinfo_cases
from support.strategies import shapes, tensors
"""
    (snippet,) = snippets("docs/adding-an-operator.md", "python")
    (test := tmp_path / "test_snippet.py").write_text(imports + snippet)
    output_of("pytest", "-c", "pyproject.toml", "-p", "conftest", test, cwd=ROOT)
