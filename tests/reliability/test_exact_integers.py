"""Integer results are exact above 2^24, and quantized sums do not wrap around, on every accelerator."""

import numpy as np
import pytest
from accelerators import PLUGINS, run
from models.builder import Model, Quantization

pytestmark = pytest.mark.parametrize("accelerator", ["reference", *PLUGINS])

LARGE = np.int32([2**24 + 1, -(2**24) - 3, 2**29 + 5, 123_456_789])


def run_operator(
    accelerator, op, x, constants, output_type, input_quantization=None, output_quantization=None, **options
):
    """Each of `constants` is None, or the arguments of Graph.constant."""
    model = Model()
    graph = model.main
    inputs = [
        graph.input(x.dtype.name, x.shape, input_quantization),
        *(each and graph.constant(*each) for each in constants),
    ]
    graph.output(graph.op(op, inputs, graph.tensor(output_type, (), output_quantization), **options))
    return run(model.build(), accelerator, [x])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(
    ("op", "operand", "function"),
    [
        ("ADD", 3, np.add),
        ("SUB", 3, np.subtract),
        ("MUL", 3, np.multiply),
        ("DIV", 1, np.floor_divide),
        ("FLOOR_DIV", 3, np.floor_divide),
        ("FLOOR_MOD", 7, np.mod),
        ("POW", 1, np.power),
        ("MAXIMUM", 2**24, np.maximum),
        ("SUM", 0, np.sum),
        ("CUMSUM", 0, np.cumsum),
        ("REDUCE_MAX", 0, np.max),
        ("MEAN", 0, lambda x, axis: x.sum(axis) // len(x)),
    ],
)
def test_arithmetic_is_exact(op, operand, function, dtype, accelerator):
    x = LARGE.astype(dtype)
    np.testing.assert_array_equal(run_operator(accelerator, op, x, [(operand, dtype)], dtype), function(x, operand))


def test_cast_is_exact(accelerator):
    np.testing.assert_array_equal(run_operator(accelerator, "CAST", LARGE, [], "int64"), LARGE)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_bucketize_compares_exactly(dtype, accelerator):
    x = np.array([2**30 - 1, 2**30], dtype)
    assert run_operator(accelerator, "BUCKETIZE", x, [], "int32", boundaries=[2.0**30]).tolist() == [0, 1]


@pytest.mark.parametrize(("x", "multiplier"), [(LARGE, 3), (np.int16([32767, -32767, 12345]), 50_001)])
def test_requantization_to_int32_is_exact(x, multiplier, accelerator):
    actual = run_operator(accelerator, "QUANTIZE", x, [], "int32", Quantization(multiplier), Quantization(1, 7))
    np.testing.assert_array_equal(actual, x.astype(np.int64) * multiplier + 7)


def test_int8_product_to_int32_is_exact(accelerator, rng):
    left, right = rng.integers(100, 128, (7, 50_001), np.int8), rng.integers(100, 128, (50_001, 3), np.int8)
    unit = Quantization(1)
    actual = run_operator(accelerator, "BATCH_MATMUL", left, [(right, "int8", unit)], "int32", unit, unit)
    np.testing.assert_array_equal(actual, left.astype(np.int64) @ right)


@pytest.mark.parametrize("depth", [32_768, 300_000])
@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_deep_quantized_product_does_not_wrap(dtype, depth, accelerator):
    largest = np.iinfo(dtype).max
    weights = (np.full((2, depth), 127), "int8", Quantization(1 / 127))
    x = np.full((1, depth), largest, dtype)
    scales = Quantization(1 / largest), Quantization(depth / (largest - 10))
    actual = run_operator(accelerator, "FULLY_CONNECTED", x, [weights, None], dtype, *scales)
    assert actual.tolist() == [[largest - 10] * 2]


def test_deep_dynamic_range_product_does_not_wrap(accelerator):
    depth = 200_000
    weights = (np.full((2, depth), 127), "int8", Quantization(1 / 127))
    x = np.ones((1, depth), np.float32)
    actual = run_operator(
        accelerator, "FULLY_CONNECTED", x, [weights, None], "float32", asymmetric_quantize_inputs=True
    )
    np.testing.assert_allclose(actual, depth, rtol=1e-5)
