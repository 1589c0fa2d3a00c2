"""Products of float rows and constant int8 or int4 matrices, against float64 products of the real weights."""

import platform
from dataclasses import dataclass

import numpy as np
import pytest
import tenon
from against_reference import Plugin, get_accelerators, run
from models.builder import Blockwise, Model, Quantization

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="other CPUs use XNNPACK's kernels")


@dataclass(frozen=True)
class WeightFormat:
    dtype: str
    granularity: str | int  # "tensor", "channel", or a block size.

    def __str__(self):
        return f"{self.dtype}-{self.granularity}"

    @property
    def limit(self):
        return 8 if self.dtype == "int4" else 128

    def add_constant(self, graph, rng, stored, is_transposed=False):
        """Returns the tensor for `stored`, which has a row for each channel, and its real values in that layout."""
        channels, depth = stored.shape
        if isinstance(self.granularity, int):
            scales = rng.uniform(0.001, 0.1, (channels, depth // self.granularity)).astype(np.float16)
            tensor = graph.constant(stored, self.dtype, Blockwise(graph.constant(scales), self.granularity))
            return tensor, stored * scales.astype(np.float64).repeat(self.granularity, axis=1)
        scales = rng.uniform(0.001, 0.1, channels if self.granularity == "channel" else 1).astype(np.float32)
        quantization = Quantization(scales, 0, int(is_transposed))
        tensor = graph.constant(stored.T.copy() if is_transposed else stored, self.dtype, quantization)
        return tensor, stored * scales.astype(np.float64)[:, None]


UNBLOCKED_FORMATS = [WeightFormat(dtype, each) for dtype in ("int8", "int4") for each in ("tensor", "channel")]
MAIN_FORMATS = [WeightFormat("int8", "channel"), WeightFormat("int4", "channel"), WeightFormat("int4", 32)]


@pytest.fixture(params=["fastest", "avx2"])
def plugin(request):
    return Plugin("xnnpack", {"kernels": request.param})


def create_session(plugin, model):
    return plugin.compile(tenon.Model.from_bytes(model.build())).create_session()


def create_product(plugin, rng, weight_format, shape, fill_value=None, is_transposed=False):
    """Returns a session that multiplies its input by weights of `shape`, and their real values."""
    model = Model()
    graph, limit = model.main, weight_format.limit
    x = graph.input("float32", [None, shape[1]])
    stored = rng.integers(-limit, limit, shape) if fill_value is None else np.full(shape, fill_value)
    weights, values = weight_format.add_constant(graph, rng, stored, is_transposed)
    graph.output(graph.op("BATCH_MATMUL", [x, weights]) if is_transposed else graph.op("FULLY_CONNECTED", [x, weights]))
    return create_session(plugin, model), values


def make_rows(rng, row_count, depth):
    return (rng.normal(size=(row_count, depth)) * 10 ** rng.uniform(-3, 3, (row_count, 1))).astype(np.float32)


def assert_product_is_close(session, x, values, addend=0):
    """Allows 6 standard deviations of the error of rounding each row to 8 bits."""
    (actual,) = run(session, [x])
    assert get_accelerators(session) == {"xnnpack"}
    deviation = np.abs(x).max(axis=1, keepdims=True) / 127 / np.sqrt(12) * np.linalg.norm(values, axis=1)
    expected = x @ values.T + addend
    np.testing.assert_array_less(np.abs(actual - expected), 6 * deviation + 1e-6 * np.abs(expected) + 1e-37)


@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (17, 33), (32, 256), (45, 290), (70, 1031)], ids=str)
@pytest.mark.parametrize("weight_format", UNBLOCKED_FORMATS, ids=str)
def test_matrix_shapes(weight_format, shape, is_transposed, plugin, rng):
    session, values = create_product(plugin, rng, weight_format, shape, is_transposed=is_transposed)
    for row_count in 1, 9:
        assert_product_is_close(session, make_rows(rng, row_count, shape[1]), values)


@pytest.mark.parametrize(("block_size", "depth"), [(32, 32), (32, 608), (64, 320), (96, 576), (128, 384), (512, 1024)])
def test_block_sizes(block_size, depth, plugin, rng):
    session, values = create_product(plugin, rng, WeightFormat("int4", block_size), (37, depth))
    for row_count in 1, 9:
        assert_product_is_close(session, make_rows(rng, row_count, depth), values)


@pytest.mark.parametrize("weight_format", MAIN_FORMATS, ids=str)
def test_result_of_row_does_not_depend_on_other_rows(weight_format, plugin, rng):
    session, values = create_product(plugin, rng, weight_format, (150, 352))
    x = make_rows(rng, 601, 352)
    assert_product_is_close(session, x, values)
    expected = run(session, [x])[0].copy()
    for row_count in *range(1, 14), 33, 50, 193:
        np.testing.assert_array_equal(run(session, [x[-row_count:]])[0], expected[-row_count:])


@pytest.mark.parametrize("weight_format", MAIN_FORMATS, ids=str)
def test_extreme_operands_do_not_overflow_integer_sums(weight_format, plugin, rng):
    signs = np.float32([[1], [-1]]).repeat(1024, axis=1)
    for fill_value in -weight_format.limit, weight_format.limit - 1:
        session, values = create_product(plugin, rng, weight_format, (16, 1024), fill_value)
        for x in signs, np.tile(signs, (7, 1)):
            np.testing.assert_allclose(run(session, [x])[0], x @ values.T, rtol=5e-4)


@pytest.mark.parametrize("weight_format", MAIN_FORMATS, ids=str)
def test_outlier_does_not_coarsen_other_blocks(weight_format, plugin, rng):
    model = Model()
    stored = rng.integers(-weight_format.limit, weight_format.limit, (40, 1024))
    stored[:, :512] = 0
    weights, values = weight_format.add_constant(model.main, rng, stored)
    model.main.output(model.main.op("FULLY_CONNECTED", [model.main.input("float32", [8, 1024]), weights]))
    x = rng.normal(size=(8, 1024)).astype(np.float32)
    x[:, 5] = 1e4
    error = run(create_session(plugin, model), [x])[0] - x @ values.T
    assert np.linalg.norm(error) < 0.01 * np.linalg.norm(x @ values.T)


@pytest.mark.parametrize("magnitude", [0, 1e-30, 1e34])
@pytest.mark.parametrize("weight_format", MAIN_FORMATS, ids=str)
def test_row_magnitudes(weight_format, magnitude, plugin, rng):
    session, values = create_product(plugin, rng, weight_format, (20, 96))
    assert_product_is_close(session, (rng.uniform(-1, 1, (7, 96)) * magnitude).astype(np.float32), values)


def test_block_scales_may_be_negative_zero_or_beyond_float16(plugin, rng):
    model = Model()
    scales = np.float32([[-0.3, 0, 0.02], [0, 0, 0], [3e9, -1e8, 2e9], [1e-12, 3e-12, -2e-13]])
    stored = rng.integers(-8, 8, (4, 96))
    weights = model.main.constant(stored, "int4", Blockwise(model.main.constant(scales), 32))
    model.main.output(model.main.op("FULLY_CONNECTED", [model.main.input("float32", [7, 96]), weights]))
    values = stored * scales.astype(np.float64).repeat(32, axis=1)
    assert_product_is_close(create_session(plugin, model), make_rows(rng, 7, 96), values)


@pytest.mark.parametrize("adds_input", [False, True])
@pytest.mark.parametrize("weight_format", MAIN_FORMATS, ids=str)
def test_bias_and_residual_add(weight_format, adds_input, plugin, rng):
    model = Model()
    graph, limit = model.main, weight_format.limit
    x = graph.input("float32", [None, 224])
    weights, values = weight_format.add_constant(graph, rng, rng.integers(-limit, limit, (224, 224)))
    bias, negated = rng.normal(size=224).astype(np.float32), graph.op("NEG", [x])
    product = graph.op("FULLY_CONNECTED", [negated, weights, graph.constant(bias)], keep_num_dims=True)
    total = graph.op("ADD", [product, negated if adds_input else graph.op("ABS", [x])])
    graph.output(graph.op("NEG", [total]))
    session = create_session(plugin, model)
    for row_count in 1, 20, 100:
        rows = rng.normal(size=(row_count, 224)).astype(np.float32)
        assert_product_is_close(session, rows, values, (rows if adds_input else -np.abs(rows)) - bias)


def test_matrix_that_is_packed_in_several_groups(plugin, rng):
    session, values = create_product(plugin, rng, WeightFormat("int8", "channel"), (1100, 2048))
    assert_product_is_close(session, make_rows(rng, 2, 2048), values)
