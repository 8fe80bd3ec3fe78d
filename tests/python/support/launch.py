"""Runs `pumice launch`."""

from support.process import run

UNUSED = "pumice: the program never used the GPU"


def launch(*words, **options):
    return run("pumice", "launch", *words, **options)


def lines_of_pumice(done):
    """But for the one that any first run may print."""
    lines = done.stderr.splitlines()
    return [line for line in lines if line.startswith("pumice: ") and "compiling" not in line]


def launch_on_the_device(*words, fallbacks=(), **options):
    """The program must use the device, and for all but these operators."""
    done = launch(*words, **options)
    expected = f"pumice: these operators ran on the CPU: {', '.join(fallbacks)}"
    assert lines_of_pumice(done)[1:] == [expected] * bool(fallbacks), done.stderr
    return done
