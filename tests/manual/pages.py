"""Reads the manual's snippets, and runs commands."""

import re
import subprocess
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]


def snippets(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [textwrap.dedent(snippet) for snippet in found]


def run(command, folder):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=3600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_shell(script, folder):
    return run(["sh", "-ec", script], folder)
