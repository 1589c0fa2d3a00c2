"""The operators that gather or scatter elements by index."""

import numpy as np
import pytest
from litert_comparison import assert_matches_litert
from models.builder import Blockwise, Model, Quantization
from single_operator import RuntimeInput, assert_operator_matches, random_input

NUMBERS = ["float32", "int8", "uint8", "int32", "int64"]
INDICES = ["int32", "int64"]


@pytest.mark.parametrize("type_name", [*NUMBERS, "float16", "int16", "bool", "qint8", "qint16"])
@pytest.mark.parametrize(
    ("index_type", "index_shape", "axis", "batch_dims"),
    [("int16", (), 0, 0), ("int32", (4, 2), -1, 0), ("int64", (3, 5), 2, 1), ("int32", (3, 4, 2), 2, -1)],
)
def test_gather(rng, type_name, index_type, index_shape, axis, batch_dims):
    table = random_input(rng, type_name, (3, 4, 5, 3))
    indices = RuntimeInput(rng.integers(0, 3, index_shape, index_type))
    assert_operator_matches("GATHER", [table, indices], [table], axis=axis, batch_dims=batch_dims)


@pytest.mark.parametrize("dtype", ["int4", "int8"])
@pytest.mark.parametrize("per_column", [False, True])
def test_gather_from_quantized_weights(rng, dtype, per_column):
    model = Model()
    graph = model.main
    quantization = Quantization(rng.uniform(0.1, 1, 6), axis=1) if per_column else Quantization(0.3)
    table = graph.constant(rng.integers(-8, 8, (9, 6)), dtype, quantization)
    rows = graph.op("GATHER", [table, graph.input("int32", [None])], graph.tensor(dtype, [None, 6], quantization))
    graph.output(graph.op("DEQUANTIZE", [rows], graph.tensor("float32")))
    assert_matches_litert(model.build(), [[np.int32([8, 0, 3])], [np.int32([5])]])


@pytest.mark.parametrize("type_name", [*NUMBERS, "int16", "bool", "qint8"])
@pytest.mark.parametrize(("index_type", "index_shape"), [("int16", (3,)), ("int32", (2, 3, 1)), ("int64", (4, 2))])
def test_gather_nd(rng, type_name, index_type, index_shape):
    table = random_input(rng, type_name, (3, 4, 5))
    assert_operator_matches("GATHER_ND", [table, RuntimeInput(rng.integers(0, 3, index_shape, index_type))], [table])


@pytest.mark.parametrize("type_name", [*NUMBERS, "bool"])
def test_scatter_nd(rng, type_name):
    updates = random_input(rng, type_name, (2, 4, 3))
    indices = RuntimeInput(rng.integers(0, 2, (2, 4, 2), np.int32))
    assert_operator_matches("SCATTER_ND", [indices, updates, [2, 3, 3]], [updates])


@pytest.mark.parametrize("type_name", NUMBERS)
@pytest.mark.parametrize("index_type", INDICES)
@pytest.mark.parametrize(
    ("indices", "shape", "values_shape"), [(2, [4], ()), ([0, 3], [5], (2,)), ([[0, 1, 2], [1, 0, 0]], [2, 2, 3], (2,))]
)
def test_sparse_to_dense(rng, type_name, index_type, indices, shape, values_shape):
    values = random_input(rng, type_name, values_shape)
    operands = [
        RuntimeInput(np.array(indices, index_type)),
        np.array(shape, index_type),
        values,
        random_input(rng, type_name, ()),
    ]
    assert_operator_matches("SPARSE_TO_DENSE", operands, [values])


@pytest.mark.parametrize("type_name", ["float32", "float16", "int8", "int16", "int32", "int64", "bool", "qint8"])
@pytest.mark.parametrize("start", [np.int32([1, 0, 2]), np.int64([-4, 9, 1])])
def test_dynamic_update_slice(rng, type_name, start):
    data = random_input(rng, type_name, (3, 4, 5))
    assert_operator_matches(
        "DYNAMIC_UPDATE_SLICE", [data, random_input(rng, type_name, (2, 3, 2)), RuntimeInput(start)], [data]
    )


@pytest.mark.parametrize("type_name", ["float32", "int32", "qint8", "quint8"])
def test_embedding_lookup(rng, type_name):
    table = random_input(rng, type_name, (5, 2, 3))
    assert_operator_matches("EMBEDDING_LOOKUP", [RuntimeInput(np.int32([4, 0, 4])), table], [table])


@pytest.mark.parametrize("output_type", ["float32", "float16"])
@pytest.mark.parametrize(
    ("dtype", "scales"),
    [(dtype, scales) for dtype in ["int8", "uint8", "int4", "int2"] for scales in ["tensor", "row"]]
    + [("int4", "block"), ("int2", "block")],
)
def test_embedding_lookup_expands_rows(rng, output_type, dtype, scales):
    model = Model()
    graph = model.main
    if scales == "block":
        quantization = Blockwise(graph.constant(rng.uniform(0.1, 1, (5, 2)), "float16"), 32)
    else:
        quantization = Quantization(rng.uniform(0.1, 1, 5 if scales == "row" else 1))
    table = graph.constant(rng.integers(-128, 128, (5, 64)), dtype, quantization)
    graph.output(graph.op("EMBEDDING_LOOKUP", [graph.input("int32", [None]), table], graph.tensor(output_type)))
    assert_matches_litert(model.build(), [[np.int32([4, 0, 3])]])


@pytest.mark.parametrize("combiner", ["SUM", "MEAN", "SQRTN"])
def test_embedding_lookup_sparse(rng, combiner):
    ids = RuntimeInput(np.int32([1, 3, 0, 3]))
    coordinates = RuntimeInput(np.int32([[0, 1, 0], [0, 1, 1], [2, 0, 0], [2, 1, 3]]))
    operands = [
        ids,
        coordinates,
        [3, 2, 4],
        RuntimeInput(np.float32([1, 2, 4, 0.5])),
        random_input(rng, "float32", (4, 3, 2)),
    ]
    assert_operator_matches("EMBEDDING_LOOKUP_SPARSE", operands, ["float32"], combiner=combiner)


@pytest.mark.parametrize("type_name", NUMBERS)
def test_hashtable_lookup(rng, type_name):
    values = random_input(rng, type_name, (3, 2))
    operands = [RuntimeInput(np.int32([70, -5, 8, 0])), [-5, 0, 70], values]
    assert_operator_matches("HASHTABLE_LOOKUP", operands, [values, "uint8"])


@pytest.mark.parametrize("kind", ["SPARSE", "DENSE"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("type_name", "shape"), [("int32", (5,)), ("float32", (5, 40))])
def test_lsh_projection(rng, kind, weighted, type_name, shape):
    operands = [random_input(rng, "float32", (4, 7)), random_input(rng, type_name, shape)]
    weights = [random_input(rng, "float32", (5,))] if weighted else []
    assert_operator_matches("LSH_PROJECTION", operands + weights, ["int32"], type=kind)


@pytest.mark.parametrize("dtype", [*NUMBERS, "uint32", "bool"])
@pytest.mark.parametrize("shape", [(9,), (3, 2, 1, 5)])
def test_where(rng, dtype, shape):
    assert_operator_matches("WHERE", [RuntimeInput(rng.integers(0, 2, shape).astype(dtype))], ["int64"])


@pytest.mark.parametrize("dtype", [*NUMBERS, "int16"])
@pytest.mark.parametrize("index_type", INDICES)
def test_unique(rng, dtype, index_type):
    data = RuntimeInput(rng.integers(-60, 60, 200).astype(dtype))
    assert_operator_matches("UNIQUE", [data], [data, index_type], idx_out_type=index_type.upper())


@pytest.mark.parametrize("type_name", [*NUMBERS, "int16", "qint8", "quint8"])
@pytest.mark.parametrize(
    ("k", "index_type"),
    [(np.int32(1), "int32"), (np.int16(7), "int16"), (np.int32(20), "int32"), (np.int32(300), "int32")],
)
def test_top_k(rng, type_name, k, index_type):
    data = random_input(rng, type_name, (2, 3, 300))
    assert_operator_matches("TOPK_V2", [data, k], [data, index_type])
