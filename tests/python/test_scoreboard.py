"""OpInfo against the CPU: a seeded part, or with --whole-scoreboard all of it."""

import random

import pytest

from scoreboard.entries import cells, known_failures
from scoreboard.samples import score

KNOWN = known_failures()
SEEDED_CELLS = 200
MAX_SAMPLES = 24


def pytest_generate_tests(metafunc):
    if "op" not in metafunc.fixturenames:
        return
    chosen = cells()
    if not metafunc.config.getoption("--whole-scoreboard"):
        chosen = random.Random(0).sample(chosen, SEEDED_CELLS)
    ids = [f"{op.full_name}-{column}" for op, column in chosen]
    metafunc.parametrize(("op", "column"), chosen, ids=ids)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.no_fallback
def test_cell(op, column, pytestconfig):
    known = KNOWN.get((op.full_name, column))
    # The sample that fails could be any of them.
    takes_all = known or pytestconfig.getoption("--whole-scoreboard")
    outcome, detail = score(op, column, None if takes_all else MAX_SAMPLES)
    if known is None:
        assert outcome == "pass", f"{outcome}: {detail}"
    else:
        assert outcome != "pass", "this passes now: strike it off known_failures.toml"
        assert outcome == known.outcome, f"{outcome}: {detail}"
        assert known.message in detail
