"""Scores the entries whose names match, to see why they fail: python -m scoreboard 'index_*'."""

import argparse
import fnmatch
import warnings

import pumice  # noqa: F401
from scoreboard.entries import COLUMNS, cells
from scoreboard.samples import score

parser = argparse.ArgumentParser(prog="python -m scoreboard", description=__doc__)
parser.add_argument("patterns", nargs="+")
parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=COLUMNS)
parser.add_argument("--most-samples", type=int)
options = parser.parse_args()
warnings.simplefilter("ignore")
for op, column in cells():
    name = op.full_name.removeprefix("nn.functional.")
    if column in options.columns and any(fnmatch.fnmatch(name, each) for each in options.patterns):
        outcome, detail = score(op, column, options.most_samples)
        print(op.full_name, column, outcome, " ".join(detail.split())[:400], flush=True)
