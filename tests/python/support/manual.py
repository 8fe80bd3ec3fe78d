"""Reads the manual, whose snippets are run as tests."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[3]
PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


def sections(page):
    parts = (ROOT / page).read_text().split("\n## ")[1:]
    return dict(part.split("\n", 1) for part in parts)


def snippets(page, language, section=None):
    text = sections(page)[section] if section else (ROOT / page).read_text()
    return [*map(textwrap.dedent, re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL))]
