"""Runs all of OpInfo and writes docs/operators.md, or shows how some entries fare."""

import argparse
import fnmatch
import subprocess
import sys
import warnings

import pumice  # noqa: F401
from scoreboard.entries import COLUMNS, cells
from scoreboard.report import PAGE, write_page
from scoreboard.samples import score


def show(patterns, columns, max_samples):
    warnings.simplefilter("ignore")
    chosen = [
        (op, column)
        for op, column in cells()
        if column in columns
        for names in [(op.full_name, op.full_name.removeprefix("nn.functional."))]
        if any(fnmatch.filter(names, pattern) for pattern in patterns)
    ]
    if not chosen:
        sys.exit(f"no entry of OpInfo matches {' or '.join(patterns)}")
    for op, column in chosen:
        outcome, detail = score(op, column, max_samples)
        print(op.full_name, column, outcome, " ".join(detail.split())[:400], flush=True)


def run_all():
    pytest = [sys.executable, "-m", "pytest", "-q", "-n", "auto", "--tb=line", "--whole-scoreboard"]
    if subprocess.run([*pytest, "tests/python/test_scoreboard.py"]).returncode != 0:
        sys.exit(f"{PAGE} is unchanged, because the results differ from known_failures.toml")
    write_page()
    print(f"Wrote {PAGE}")


parser = argparse.ArgumentParser(prog="./dev scoreboard", description=__doc__)
parser.add_argument("patterns", nargs="*", metavar="NAME", help="such as gather or 'index_*'")
parser.add_argument("--columns", nargs="+", choices=COLUMNS, default=COLUMNS, help="with names")
parser.add_argument("--most-samples", type=int, metavar="COUNT", help="with names")
options = parser.parse_args()
if options.patterns:
    show(options.patterns, options.columns, options.most_samples)
else:
    run_all()
