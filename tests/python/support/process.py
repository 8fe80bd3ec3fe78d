"""Runs new processes: programs, and Python for what is settled when Pumice starts."""

import os
import subprocess
import sys
import textwrap


def run_python(code, *, check=True, imports="import torch, pumice", **variables):
    done = subprocess.run(
        [sys.executable, "-c", f"{imports}\n{textwrap.dedent(code)}"],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def output_of(*command, cwd=None, timeout=600):
    done = subprocess.run(
        [*map(str, command)], cwd=cwd, capture_output=True, text=True, timeout=timeout
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
