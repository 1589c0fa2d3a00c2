"""RFFT2D against NumPy, at counts on either side of the batch size and lengths on either side of the batched range."""

import numpy as np
import pytest
import tenon
from models.builder import Model


def compute_rfft2d(x, lengths):
    model = Model()
    graph = model.main
    operands = [graph.input("float32", x.shape, name="x"), graph.constant(lengths)]
    graph.output(graph.op("RFFT2D", operands, graph.tensor("complex64")))
    (spectrum,) = tenon.Model.from_bytes(model.build()).compile().create_session().run({"x": x}).values()
    return spectrum


@pytest.mark.parametrize(
    ("shape", "lengths"),
    [
        *(((count, 1, 400), [1, 512]) for count in (1, 4, 7, 301)),
        *(((5, 1, length), [1, length]) for length in (1, 2, 4, 8, 8192, 16384)),
        ((5, 3, 40), [1, 32]),
        ((2, 5, 9), [8, 16]),
        ((2, 70, 33), [64, 32]),
        ((1, 2, 4), [2, 4]),
        ((1, 9000, 2), [16384, 2]),
    ],
    ids=str,
)
def test_spectrum_matches_numpy(shape, lengths, rng):
    x = rng.uniform(-1, 1, shape).astype(np.float32)
    expected = np.fft.rfft2(x.astype(np.float64), lengths)
    np.testing.assert_allclose(compute_rfft2d(x, lengths), expected, rtol=0, atol=2e-6 * np.abs(expected).max())


def test_nan_affects_only_its_frame(rng):
    x = rng.uniform(-1, 1, (6, 1, 64)).astype(np.float32)
    expected = compute_rfft2d(x, [1, 64])
    x[1, 0, 7] = np.nan
    actual = compute_rfft2d(x, [1, 64])
    assert np.isnan(actual[1]).all()
    np.testing.assert_array_equal(np.delete(actual, 1, 0), np.delete(expected, 1, 0))
