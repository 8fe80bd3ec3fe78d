import os
from pathlib import Path
from unittest import mock

import hypothesis
import pytest
import torch

import pumice  # noqa: F401

pytest.register_assert_rewrite("support")

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=20,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

NEEDS_FLOAT64 = ("needs", "float64")

# Test processes run side by side, and a software device wants the cores too.
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--all-dtypes", action="store_true", help="run OpInfo tests in every dtype")
    parser.addoption("--whole-scoreboard", action="store_true", help="score all of OpInfo")


def pytest_configure(config):
    config.addinivalue_line("markers", "no_fallback: skipped where the device lacks its float64")
    if config.getoption("--all-dtypes"):
        os.environ["PUMICE_TEST_ALL_DTYPES"] = "1"


@pytest.fixture(autouse=True)
def seeded_and_synchronized():
    """Faults surface at a synchronisation, which must be within the test that caused them."""
    torch.manual_seed(0)
    yield
    torch.vulkan.synchronize()


def is_for_want_of_float64(error):
    return error is not None and (
        "cannot compute in float64" in str(error) or is_for_want_of_float64(error.__cause__)
    )


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """On a device without float64, a test that needs it runs again, with the fallback allowed."""
    try:
        return (yield)
    except Exception as error:
        if not is_for_want_of_float64(error) or os.getenv("PUMICE_FALLBACK") != "error":
            raise
    pyfuncitem.user_properties.append(NEEDS_FLOAT64)
    if pyfuncitem.get_closest_marker("no_fallback"):
        pytest.skip("the device has no float64")
    torch.manual_seed(0)
    with mock.patch.dict(os.environ, PUMICE_FALLBACK="quiet"):
        pyfuncitem.runtest()
    return True


def pytest_terminal_summary(terminalreporter):
    """Tells `./dev test --as` which tests to run again without the profile."""
    if path := os.getenv("PUMICE_TEST_FLOAT64_LIST"):
        reports = terminalreporter.getreports("passed") + terminalreporter.getreports("skipped")
        names = [each.nodeid for each in reports if NEEDS_FLOAT64 in each.user_properties]
        Path(path).write_text("\n".join(names))
