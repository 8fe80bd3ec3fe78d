import os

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

# Test processes run side by side, and a software device wants the cores too.
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--all-dtypes", action="store_true", help="run OpInfo tests in every dtype")
    parser.addoption("--whole-scoreboard", action="store_true", help="score all of OpInfo")


def pytest_configure(config):
    if config.getoption("--all-dtypes"):
        os.environ["PUMICE_TEST_ALL_DTYPES"] = "1"


@pytest.fixture(autouse=True)
def seeded_and_synchronized():
    """Faults surface at a synchronisation, which must be within the test that caused them."""
    torch.manual_seed(0)
    yield
    torch.vulkan.synchronize()
