"""Runs a model on `reference` and on each installed plugin."""

import numpy as np
import tenon

ACCELERATORS = [plugin["devices"][0]["accelerator"] for plugin in tenon.plugins() if plugin["devices"]]


def create_session(content, accelerator="reference", **options):
    return tenon.Model.from_bytes(content).compile(accelerators=[accelerator], threads=1, **options).create_session()


def run_session(session, *arrays):
    """The first output."""
    return next(iter(session.run(dict(enumerate(arrays))).values()))


def assert_output_everywhere(content, arrays, expected, tolerance=1e-5):
    """The first output is within `tolerance` times the largest expected magnitude, on every accelerator."""
    for accelerator in ACCELERATORS:
        actual = run_session(create_session(content, accelerator), *arrays)
        assert actual.shape == expected.shape, accelerator
        np.testing.assert_allclose(
            actual, expected, rtol=0, atol=tolerance * np.abs(expected).max(), err_msg=accelerator
        )
