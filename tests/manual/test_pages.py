"""Runs the manual's snippets in order, as its reader would: `./dev test tests/manual`."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# What each page takes as given.
PAGES = {
    "README.md": "import torch; model, x = torch.nn.Linear(4, 2), torch.ones(3, 4)",
    "docs/usage.md": "",
    "docs/training.md": "",
    "docs/compile.md": "",
    "docs/export.md": "",
    "docs/matrices.md": "import torch, pumice",
}
# Other commands build, install or measure, and have sweeps of their own.
COMMANDS = ("pumice-run ", "torchrun ")


def run(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr


def snippets(page, language):
    text = (ROOT / page).read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("page", PAGES)
def test_page(page, tmp_path):
    program = []
    for snippet in snippets(page, "python"):
        if named := re.match(r"# (\S+\.py)\n", snippet):
            (tmp_path / named[1]).write_text(snippet)
        elif "executorch" not in snippet:  # `./dev executorch` runs that one
            program.append(snippet)
    assert program
    run([sys.executable, "-c", "\n".join([PAGES[page], *program])], tmp_path)
    for snippet in snippets(page, "sh"):
        if snippet.startswith(COMMANDS):
            run(["sh", "-ec", snippet], tmp_path)
