import warnings

import pytest
import torch


@pytest.fixture(autouse=True)
def fresh_and_on_the_engine():
    torch.compiler.reset()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "part of a compiled graph will run eagerly")
        yield
