import pytest
import torch


@pytest.fixture(autouse=True)
def seeded():
    """So that no test's random weights depend on which tests ran before it."""
    torch.manual_seed(0)
