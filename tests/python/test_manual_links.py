"""The manual's links lead somewhere, and its excerpts are still what the source says."""

import re

import pytest

from support.manual import PAGES, ROOT, snippets


def prose_of(path):
    return re.sub(r"```.*?```", "", path.read_text(), flags=re.DOTALL)


def anchors_of(path):
    """As GitHub makes them."""
    titles = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def links_of(page):
    text = re.sub(r"`[^`]*`", "", prose_of(ROOT / page))
    return [link for link in re.findall(r"\]\(([^)]+)\)", text) if "://" not in link]


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = (ROOT / page).parent / name if name else ROOT / page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    assert [link for link in links_of(page) if not resolves(page, link)] == []


def test_the_readme_links_to_every_page():
    assert set(PAGES) - set(links_of("README.md")) == {"README.md"}


@pytest.mark.parametrize(
    "start, source",
    [
        ('{"addcdiv"', "src/ops/elementwise/table.cpp"),
        ("add_structured", "src/aten/kernels/elementwise/ternary.cpp"),
        ("void add_operators", "src/graph/operators/flip.cpp"),
    ],
)
def test_excerpts_match_the_source(start, source):
    found = snippets("docs/adding-an-operator.md", "cpp")
    (excerpt,) = [each for each in found if each.startswith(start)]
    assert excerpt in (ROOT / source).read_text()
