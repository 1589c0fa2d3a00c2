"""Fixtures shared by all Python tests."""

import numpy as np
import pytest

pytest.register_assert_rewrite("against_reference", "every_accelerator", "litert_comparison")


@pytest.fixture
def rng():
    """A generator with a fixed seed, so that results do not depend on test selection."""
    return np.random.default_rng(0)
