"""Runs new processes: programs, and Python for what is settled when Pumice starts."""

import os
import subprocess
import sys
import textwrap


def run(*command, cwd=None, check=True, timeout=600, **variables):
    done = subprocess.run(
        [*map(str, command)],
        cwd=cwd,
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def run_python(code, *, imports="import torch, pumice", **options):
    return run(sys.executable, "-c", f"{imports}\n{textwrap.dedent(code)}", **options)


def run_limited(limits, code, **options):
    """On a device that is held to `limits` too, and with the tests' modules importable."""
    limits = f"{os.environ.get('PUMICE_LIMITS', '')},{limits}"
    return run_python(code, PUMICE_LIMITS=limits, PYTHONPATH=os.pathsep.join(sys.path), **options)


def output_of(*command, **options):
    return run(*command, **options).stdout
