"""Each test reproduces a bug in the pinned XNNPACK version, which the plugin must work around."""

from dataclasses import replace

import numpy as np
import pytest
import tenon
from against_reference import Plugin, get_accelerators, run
from layers import ACTIVATION_QUANTIZATION, DYNAMIC_RANGE_TOLERANCE, FLOAT, Layer, Storage, window
from litert_comparison import assert_close, random_array
from models.builder import Blockwise, Model

FASTEST, LIBRARY = Plugin("xnnpack"), Plugin("xnnpack", {"kernels": "library"})
DYNAMIC_RANGE, INT8 = Storage(weights="int8", per_channel=True), Storage("int8", "int8", per_channel=True)
POOL = window("SAME", 2, 2, filter_height=3, filter_width=3)


@pytest.fixture(params=[FASTEST, LIBRARY], ids=str)
def plugin(request):
    return request.param


def build_model(ranks, build_output):
    """`build_output(graph, *inputs)` returns the output."""
    model = Model()
    model.main.output(build_output(model.main, *(model.main.input("float32", [None] * rank) for rank in ranks)))
    return model.build()


def make_random_runs(rng, *runs):
    return [[random_array(rng, "float32", shape) for shape in shapes] for shapes in runs]


def test_intermediate_operand_resized_to_broadcast(plugin, rng):
    def build_output(graph, a, b):
        return graph.op("NEG", [graph.op("ADD", [graph.op("ABS", [a]), b], fused_activation_function="RELU6")])

    runs = make_random_runs(rng, [(6, 64), (6, 64)], [(1, 64), (6, 64)], [(6, 64), (1, 64)], [(1, 1), (6, 64)])
    plugin.assert_matches(build_model([2, 2], build_output), runs)


def test_quantized_operand_resized_to_broadcast(plugin, rng):
    model = Model()
    inputs = [model.main.input("int8", [None, None], ACTIVATION_QUANTIZATION["int8"]) for _ in range(2)]
    model.main.output(model.main.op("SQUARED_DIFFERENCE", inputs))
    shapes = [[(6, 64), (6, 64)], [(1, 64), (6, 64)], [(6, 64), (1, 64)]]
    plugin.assert_matches(model.build(), [[random_array(rng, "int8", shape) for shape in pair] for pair in shapes])


def test_blockwise_int4_with_every_row_remainder(plugin, rng):
    """Only a CPU with AVX512-GFNI has the affected kernel."""

    def build_output(graph, x):
        scales = graph.constant(rng.uniform(0.01, 0.1, (40, 4)), "float16")
        weights = graph.constant(rng.integers(-8, 8, (40, 128)), "int4", Blockwise(scales, 32))
        return graph.op("FULLY_CONNECTED", [x, weights, None])

    runs = make_random_runs(rng, *([(rows, 128)] for rows in range(1, 33)))
    plugin.assert_matches(build_model([2], build_output), runs, DYNAMIC_RANGE_TOLERANCE)


RESIZES = {
    "a dynamic-range convolution's batch changes": (
        Layer("CONV_2D", [(n, 6, 6, 8) for n in (1, 5, 2, 9)], (8, 3, 3, 8), window("SAME", 1, 1)),
        DYNAMIC_RANGE,
    ),
    **{
        f"only the channels of {op} change, in {storage.activations}": (
            Layer(op, [(1, 6, 7, channels) for channels in (8, 3, 20)], **keywords),
            storage,
        )
        for op, keywords in {"MAX_POOL_2D": {"options": POOL}, "RESIZE_BILINEAR": {"sizes": [9, 11]}}.items()
        for storage in (FLOAT, INT8)
    },
    "the input is smaller than the filter": (
        Layer("CONV_2D", [(1, 9, 9, 4), (1, 2, 1, 4), (1, 1, 1, 4)], (4, 5, 5, 4), window("SAME", 1, 1)),
        FLOAT,
    ),
    "the filter leaves no output": (
        Layer("CONV_2D", [(1, 9, 9, 4), (1, 4, 9, 4), (1, 6, 6, 4)], (4, 5, 5, 4), window("VALID", 1, 1)),
        FLOAT,
    ),
    "a convolution's batch or height is empty": (
        Layer("CONV_2D", [(1, 5, 5, 4), (0, 5, 5, 4), (1, 0, 5, 4), (2, 5, 5, 4)], (4, 3, 3, 4), window("SAME", 1, 1)),
        FLOAT,
    ),
    "a softmax is empty": (Layer("SOFTMAX", [(2, 5), (0, 5), (2, 0), (3, 4)], options={"beta": 1.0}), FLOAT),
}


@pytest.mark.parametrize("case", RESIZES)
def test_resize(case, plugin):
    plugin.assert_layer_matches(*RESIZES[case])


@pytest.mark.parametrize(
    ("padding", "side", "output_side"),
    [("SAME", 1, 1), ("SAME", 1, 2), ("SAME", 1, 3), ("SAME", 2, 4), ("VALID", 2, 6)],
)
def test_transposed_convolution_of_a_few_pixels(padding, side, output_side, plugin):
    sizes = [1, output_side, output_side, 4]
    layer = Layer("TRANSPOSE_CONV", [(1, side, side, 4)], (4, 3, 3, 4), window(padding, 3, 3), sizes=sizes)
    plugin.assert_layer_matches(layer, FLOAT)


EMPTY_CASES = {
    "an empty slice, from an offset": lambda g, x: g.op("SLICE", [x, g.constant([0, 2]), g.constant([-1, 0])]),
    "a sum": lambda g, x: g.op("SUM", [x, g.constant([0])]),
    "a mean": lambda g, x: g.op("MEAN", [x, g.constant([0])]),
    "a padding": lambda g, x: g.op("PAD", [x, g.constant([[1, 2], [0, 3]])]),
    "a batched matmul": lambda g, x: g.op("BATCH_MATMUL", [x, x], adj_x=True),
}


@pytest.mark.parametrize("case", EMPTY_CASES)
def test_empty_tensors(case, plugin, rng):
    plugin.assert_matches(build_model([2], EMPTY_CASES[case]), make_random_runs(rng, [(3, 5)], [(0, 5)], [(2, 5)]))


def make_ones(graph, *shape):
    return graph.constant(np.ones(shape, np.float32))


MISMATCHES = {
    "a convolution's channels": (
        lambda g, x: g.op("CONV_2D", [x, make_ones(g, 2, 1, 1, 4), make_ones(g, 2)], **window("SAME", 1, 1)),
        (1, 3, 3, 5),
    ),
    "a fully connected layer's depth": (
        lambda g, x: g.op("FULLY_CONNECTED", [x, make_ones(g, 2, 4), None]),
        (1, 1, 1, 5),
    ),
    "a concatenation's other axes": (
        lambda g, x: g.op("CONCATENATION", [x, make_ones(g, 1, 3, 3, 4)], axis=3),
        (1, 2, 3, 4),
    ),
    "a transposition's rank": (lambda g, x: g.op("TRANSPOSE", [x, g.constant([3, 2, 1, 0])]), (3, 3, 4)),
}


@pytest.mark.parametrize("case", MISMATCHES)
def test_mismatched_shape_is_rejected(case, plugin, rng):
    build_output, invalid_shape = MISMATCHES[case]
    session = plugin.compile(tenon.Model.from_bytes(build_model([4], build_output))).create_session()
    (valid_input,), (invalid_input,) = make_random_runs(rng, [(1, 3, 3, 4)], [invalid_shape])
    (before,) = run(session, [valid_input])
    with pytest.raises(tenon.Error) as error:
        run(session, [invalid_input])
    assert error.value.code == "invalid_input"
    np.testing.assert_array_equal(run(session, [valid_input])[0], before)
    assert get_accelerators(session) == {"xnnpack"}


def test_packs_new_weights_after_other_sessions_ran(plugin, rng):
    """XNNPACK's built-in weights cache accepts no new entries after its first use."""
    layer = Layer("FULLY_CONNECTED", [(3, 32)], (24, 32))
    (arrays,) = make_random_runs(rng, layer.shapes)
    alive = []
    for _ in range(3):
        model = tenon.Model.from_bytes(layer.build(rng))
        alive.append((plugin.compile(model), run(model.compile(accelerators=["reference"]).create_session(), arrays)))
        for compiled, (expected,) in alive:
            assert_close(run(compiled.create_session(), arrays)[0], expected, 1e-5, 0, "")


SHAPES = [(1, 9, 9, 16), (2, 12, 7, 16), (1, 6, 30, 16), (3, 10, 10, 16), (1, 7, 8, 16), (1, 9, 9, 16)]
WEIGHTED = [
    Layer("CONV_2D", SHAPES, (16, 3, 3, 16), window("SAME", 1, 1)),
    Layer("CONV_2D", SHAPES, (16, 2, 2, 16), window("SAME", 3, 3)),
    Layer("DEPTHWISE_CONV_2D", SHAPES, (1, 3, 3, 16), window("SAME", 2, 2, depth_multiplier=1), channel_axis=3),
    Layer("FULLY_CONNECTED", SHAPES, (24, 16)),
]


@pytest.mark.parametrize("storage", [FLOAT, INT8, DYNAMIC_RANGE], ids=str)
@pytest.mark.parametrize("layer", WEIGHTED, ids=str)
def test_resize_does_not_repack_weights(layer, storage, plugin, tmp_path):
    # XNNPACK's depthwise convolution bypasses the weights cache.
    per_session = plugin is LIBRARY and layer.op == "DEPTHWISE_CONV_2D"
    plugin.assert_resizes_never_read_weights(replace(layer, fixes_channels=True), storage, tmp_path, per_session)


EXTREME_VALUE_CASES = {
    "fully connected": lambda g, x: g.op("FULLY_CONNECTED", [x, make_ones(g, 20, 16), None]),
    "convolution": lambda g, x: g.op(
        "CONV_2D", [x, make_ones(g, 8, 3, 3, 16), make_ones(g, 8)], **window("SAME", 1, 1)
    ),
    "average pool": lambda g, x: g.op("AVERAGE_POOL_2D", [x], **POOL),
    "max pool": lambda g, x: g.op("MAX_POOL_2D", [x], **POOL),
    "maximum's first operand": lambda g, x: g.op("MAXIMUM", [x, make_ones(g, 16)]),
    "minimum's first operand": lambda g, x: g.op("MINIMUM", [x, make_ones(g, 16)]),
    "maximum's second operand": lambda g, x: g.op("MAXIMUM", [make_ones(g, 16), x]),
    "square root": lambda g, x: g.op("SQRT", [x]),
    "reciprocal root": lambda g, x: g.op("RSQRT", [x]),
    "exponential": lambda g, x: g.op("EXP", [x]),
    "logistic": lambda g, x: g.op("LOGISTIC", [x]),
    "sine": lambda g, x: g.op("SIN", [x]),
}


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 0, 3e38])
@pytest.mark.parametrize("case", EXTREME_VALUE_CASES)
def test_extreme_values_propagate(case, value, plugin, rng):
    x = random_array(rng, "float32", (1, 12, 12, 16), 0.5, 2)
    x[0, 5, 6, 3] = value
    plugin.assert_matches(build_model([4], EXTREME_VALUE_CASES[case]), [[x]])


def test_dynamic_range_layer_confines_nan_to_one_row(rng):
    x = random_array(rng, "float32", (5, 64))
    x[2, 7] = np.nan
    content = Layer("FULLY_CONNECTED", [x.shape], (24, 64)).build(rng, DYNAMIC_RANGE)
    (actual,) = run(Plugin("xnnpack").compile(tenon.Model.from_bytes(content)).create_session(), [x])
    np.testing.assert_array_equal(np.isnan(actual), np.broadcast_to(np.arange(5)[:, None] == 2, actual.shape))


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("axes", [[0], [2], [0, 2], [1, 2], [0, 1, 2]], ids=str)
@pytest.mark.parametrize("op", ["MEAN", "SUM"])
def test_8_bit_reductions_follow_resizes(op, axes, dtype):
    shapes = [(2, 3, 5), (40, 300, 70), (1, 1, 1), (700, 2, 9), (3, 2, 900)]
    FASTEST.assert_layer_matches(Layer(op, shapes, sizes=axes), Storage(dtype, dtype))
