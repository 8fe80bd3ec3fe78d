"""Runs the manual's Python in order, as its reader would."""

import re
import sys

import pytest

from support.manual import snippets
from support.process import output_of

# What each page takes as given.
PAGES = {
    "README.md": "import torch; model, x = torch.nn.Linear(4, 2), torch.ones(3, 4)",
    "docs/launch.md": "",
    "docs/usage.md": "",
    "docs/training.md": "",
    "docs/compile.md": "",
    "docs/export.md": "",
    "docs/shaders.md": "",
    "docs/numerics.md": "",
    "docs/flex-attention.md": "",
    "docs/quantization.md": "",
    "docs/matrices.md": "import torch, pumice",
}
# Other commands build, install or measure, and have sweeps of their own.
COMMANDS = ("pumice-run ", "torchrun ")


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path):
    program = []
    for snippet in snippets(page, "python"):
        if named := re.match(r"# (\S+\.py)\n", snippet):
            (tmp_path / named[1]).write_text(snippet)
        elif not re.search("executorch|from_pretrained", snippet):  # other sweeps run those
            program.append(snippet)
    assert program
    output_of(sys.executable, "-c", "\n".join([PAGES[page], *program]), cwd=tmp_path)
    for snippet in snippets(page, "sh"):
        if snippet.startswith(COMMANDS):
            output_of("sh", "-ec", snippet, cwd=tmp_path)
