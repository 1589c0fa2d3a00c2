"""Rotary embedding, gated activations and table lookups agree with `reference`."""

import numpy as np
import pytest
import tenon
from against_reference import Plugin, get_accelerators, run
from litert_comparison import random_array
from models.builder import Blockwise, Model, Quantization


@pytest.fixture(params=["fastest", "avx2"])
def plugin(request):
    return Plugin("xnnpack", {"kernels": request.param})


def assert_fused_and_matches(plugin, content, composite, runs):
    assert composite in str(plugin.compile(tenon.Model.from_bytes(content)).create_session().plan())
    plugin.assert_matches(content, runs)


@pytest.mark.parametrize("depth", [2, 6, 64, 86])
@pytest.mark.parametrize("has_angle_per_channel", [False, True])
@pytest.mark.parametrize("is_interleaved", [False, True])
def test_rotary_embedding(is_interleaved, has_angle_per_channel, depth, plugin, rng):
    shape, half = (2, 5, 3, depth), depth // 2
    angle_shape = (5, 1, depth if has_angle_per_channel else half)
    model = Model()
    graph = model.main
    x, cos, sin = (graph.input("float32", input_shape) for input_shape in (shape, angle_shape, angle_shape))

    def slice_channels(begin, end, step):
        bounds = [0, 0, 0, begin], [*shape[:3], end], [1, 1, 1, step]
        return graph.op("STRIDED_SLICE", [x, *map(graph.constant, bounds)])

    def join(a, b):
        if not is_interleaved:
            return graph.op("CONCATENATION", [a, b], axis=3)
        return graph.op("RESHAPE", [graph.op("PACK", [a, b], values_count=2, axis=4), graph.constant(shape)])

    def multiply_add(op, a, a_factor, b, b_factor):
        return graph.op(op, [graph.op("MUL", [a, a_factor]), graph.op("MUL", [b, b_factor])])

    a, b = (
        slice_channels(i, depth, 2) if is_interleaved else slice_channels(i * half, (i + 1) * half, 1) for i in (0, 1)
    )
    if has_angle_per_channel:
        graph.output(multiply_add("ADD", x, cos, join(graph.op("NEG", [b]), a), sin))
    else:
        graph.output(join(multiply_add("SUB", a, cos, b, sin), multiply_add("ADD", b, cos, a, sin)))
    arrays = [random_array(rng, "float32", input_shape) for input_shape in (shape, angle_shape, angle_shape)]
    assert_fused_and_matches(plugin, model.build(), "tenon.rotary_embedding", [arrays])


ACTIVATIONS = {
    "SILU": lambda graph, x: graph.op("MUL", [x, graph.op("LOGISTIC", [x])]),
    "GELU": lambda graph, x: graph.op("GELU", [x]),
    "GELU_TANH": lambda graph, x: graph.op("GELU", [x], approximate=True),
    "RELU": lambda graph, x: graph.op("RELU", [x]),
}


@pytest.mark.parametrize(("activation", "is_gated"), [("SILU", False), *((name, True) for name in ACTIVATIONS)])
def test_gated_activation(activation, is_gated, plugin, rng):
    shape = (29, 301)
    model = Model()
    graph = model.main
    gate, up = graph.input("float32", shape), graph.input("float32", shape)
    activated = ACTIVATIONS[activation](graph, gate)
    graph.output(graph.op("MUL", [activated, up]) if is_gated else activated)
    runs = [[random_array(rng, "float32", shape, -bound, bound) for _ in range(2)] for bound in (1e-3, 1, 6, 200, 1)]
    runs[-1][0][0, :5] = np.nan, np.inf, -np.inf, -1e30, -0.0
    assert_fused_and_matches(plugin, model.build(), "tenon.gated_activation", runs)


def add_table(graph, rng, storage):
    """Rows of an odd length start in the middle of a byte of int4."""
    shape = (11, 64 if storage == "int4 blockwise" else 37)
    if storage.startswith("float"):
        values = rng.normal(size=shape)
        values[0, :4] = np.inf, np.nan, -3e-7, -0.0
        return graph.constant(values, storage)
    dtype, granularity = storage.split()
    quantizations = {
        "tensor": lambda: Quantization(0.05, 3),
        "row": lambda: Quantization(rng.uniform(0.01, 0.1, shape[0])),
        "column": lambda: Quantization(rng.uniform(0.01, 0.1, shape[1]), axis=1),
        "blockwise": lambda: Blockwise(graph.constant(rng.uniform(0.01, 0.1, (11, 2)), "float16"), 32),
    }
    bound = 8 if dtype == "int4" else 128
    return graph.constant(rng.integers(-bound, bound, shape), dtype, quantizations[granularity]())


def build_lookup(rng, storage, op, index_type="int32", **options):
    model = Model()
    graph = model.main
    indices, table = graph.input(index_type, [None]), add_table(graph, rng, storage)
    inputs = [table, indices] if op == "GATHER" else [indices, table]
    graph.output(graph.op(op, inputs, graph.tensor("float32"), **options))
    return model.build()


@pytest.mark.parametrize(
    "storage", ["float32", "float16", "int8 tensor", "int8 row", "int8 column", "int4 row", "int4 blockwise"]
)
@pytest.mark.parametrize(
    ("op", "index_type", "options"),
    [("EMBEDDING_LOOKUP", "int32", {}), ("GATHER", "int64", {}), ("GATHER", "int32", {"axis": 1})],
)
def test_lookup(op, index_type, options, storage, rng):
    runs = [[np.arange(11, dtype=index_type)], [rng.integers(0, 11, 3000).astype(index_type)]]
    Plugin("xnnpack").assert_matches(build_lookup(rng, storage, op, index_type, **options), runs, tolerance=0)


@pytest.mark.parametrize("index", [-1, 11, 2**32])
def test_lookup_rejects_an_index_out_of_range(index, rng):
    model = tenon.Model.from_bytes(build_lookup(rng, "int8 row", "GATHER", "int64"))
    session = Plugin("xnnpack").compile(model).create_session()
    expected = run(session, [np.int64([3, 10])])[0].copy()
    with pytest.raises(tenon.Error, match=rf"index {index} is outside the range \[0, 11\), at element 1"):
        run(session, [np.int64([3, index])])
    np.testing.assert_array_equal(run(session, [np.int64([3, 10])])[0], expected)
    assert get_accelerators(session) == {"xnnpack"}
