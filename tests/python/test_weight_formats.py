"""Blockwise weights, quant_spec, Circle's types, and weights in external files."""

import numpy as np
import pytest
import tenon
from ai_edge_litert import schema_py_generated as schema
from every_accelerator import assert_output_everywhere, create_session, run_session
from flatbuffers import flexbuffers
from litert_comparison import assert_matches_litert, create_litert_interpreter, run_all
from models.builder import Blockwise, Model, Quantization

DYNAMIC_RANGE_TOLERANCE = 0.02  # A plugin may quantize the activations.


def add_blockwise_weights(graph, rng, dtype, shape, block_shape, zero_point=None, grid=None):
    """Returns the tensor and its real values."""
    block_counts = [-(-size // block) for size, block in zip(shape, block_shape, strict=True)]
    scales = rng.uniform(0.1, 0.5, grid or block_counts).astype(np.float16)
    stored = rng.integers(*{"int2": (-2, 2), "int4": (-8, 8), "uint8": (0, 256)}[dtype], shape)
    zero_points = None if zero_point is None else graph.constant(np.full(block_counts, zero_point, np.float32))
    tensor = graph.constant(stored, dtype, Blockwise(graph.constant(scales), 0, zero_points, block_shape))
    blocks = np.ix_(*(np.arange(size) // block for size, block in zip(shape, block_shape, strict=True)))
    return tensor, np.broadcast_to(scales, block_counts)[blocks].astype(np.float32) * (stored - (zero_point or 0))


@pytest.mark.parametrize(
    ("dtype", "block_shape", "zero_point", "grid"),
    [
        ("int4", [1, 32], None, None),
        ("int4", [2, 32], None, None),
        ("int2", [3, 24], None, None),  # Partial blocks on both axes.
        ("int4", [1, 100], 1, None),
        ("int4", [1, 16], None, [1, 4]),  # Broadcast scales.
        ("int2", [1, 32], -0.5, None),
        ("uint8", [1, 32], None, None),
    ],
)
def test_fully_connected_with_block_shape(rng, dtype, block_shape, zero_point, grid):
    model = Model()
    graph = model.main
    weights, values = add_blockwise_weights(graph, rng, dtype, (4, 64), block_shape, zero_point, grid)
    graph.output(graph.op("FULLY_CONNECTED", [graph.input("float32", [3, 64]), weights, None]))
    x = rng.uniform(0, 1, (3, 64)).astype(np.float32)
    assert_output_everywhere(model.build(), [x], x @ values.T, DYNAMIC_RANGE_TOLERANCE)


@pytest.mark.parametrize("zero_point", [None, -0.5])
@pytest.mark.parametrize("op", ["DEQUANTIZE", "EMBEDDING_LOOKUP"])
def test_blockwise_table_matches_litert(rng, op, zero_point):
    model = Model()
    graph = model.main
    table, _ = add_blockwise_weights(graph, rng, "uint8", (5, 12), [2, 8], zero_point)
    ids = graph.input("int32", [2])
    graph.output(graph.op(op, [table] if op == "DEQUANTIZE" else [ids, table], graph.tensor("float32")))
    assert_matches_litert(model.build(), [[np.int32([4, 1])]])


@pytest.mark.parametrize("zero_point", [None, -0.5])
def test_integer_bias_of_blockwise_layer_has_its_own_scale(rng, zero_point):
    model = Model()
    graph = model.main
    weights, _ = add_blockwise_weights(graph, rng, "int4", (4, 64), [1, 32], zero_point)
    x = graph.input("int8", [2, 64], Quantization(0.01, 3))
    bias = graph.constant(np.int32([100, 200, -300, 0]), None, Quantization(0.03))
    graph.output(graph.op("FULLY_CONNECTED", [x, weights, bias], graph.tensor("int8", [2, 4], Quantization(0.25))))
    arrays = [rng.integers(-100, 100, (2, 64)).astype(np.int8)]
    ((expected,),) = run_all(create_litert_interpreter(model.build()), [arrays])
    assert_output_everywhere(model.build(), arrays, expected.astype(np.int32), 1 / np.abs(expected.astype(int)).max())


def test_scales_that_do_not_fit_the_blocks_are_rejected(rng):
    model = Model()
    graph = model.main
    scales = graph.constant(np.ones((2, 4), np.float16))
    graph.constant(np.ones((4, 64)), "int4", Blockwise(scales, 0, block_shape=[1, 32]))
    with pytest.raises(tenon.Error, match=r"scales have shape \[2,4\]; expected \[4,2\]"):
        tenon.Model.from_bytes(model.build())


def build_quant_spec_model(rng, spec):
    model = Model()
    graph = model.main
    weights = graph.constant(rng.integers(-2, 2, (4, 64)), "int2", Quantization([0.1, 0.2, 0.3, 0.4]))
    operands = [graph.input("float32", [3, 64]), weights, graph.constant([1.0, 2.0, 3.0, 4.0])]
    options = {"quant_spec": bytes(flexbuffers.Dumps(spec)), "fused_activation_function": "RELU"}
    graph.output(graph.op("FULLY_CONNECTED", operands, **options))
    return model.build()


@pytest.mark.parametrize("name", ["int2_fp32_int4_e8m0_drq", "cint2_fp32_int4_e8m0_drq"])
def test_quant_spec_matches_litert(rng, name):
    content = build_quant_spec_model(rng, {"spec": name, "act_dilation": 1.5})
    assert_matches_litert(content, [[rng.normal(size=(3, 64)).astype(np.float32)]])


@pytest.mark.parametrize(
    ("spec", "message"),
    [({"spec": "int3_drq"}, "quant_spec 'int3_drq' is unknown"), ({"spec": "int2_fp32_int4_e8m0_drq"}, "act_dilation")],
)
def test_invalid_quant_spec_is_rejected(rng, spec, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.Model.from_bytes(build_quant_spec_model(rng, spec))


def test_circle_numbers_its_quantization_details_differently():
    model = Model()
    graph = model.main
    weights = graph.constant(np.ones((2, 32)), "int4", Blockwise(graph.constant(np.float16([[1], [2]])), 32))
    graph.output(graph.op("FULLY_CONNECTED", [graph.input("float32", [1, 32]), weights, None]))
    with pytest.raises(tenon.Error, match="MXQuantization"):
        tenon.Model.from_bytes(model.build(b"CIR0"))
    graph.table.tensors[weights.index].quantization.detailsType = 3
    assert run_session(create_session(model.build(b"CIR0")), np.ones((1, 32), np.float32)).tolist() == [[32, 64]]


def test_circle_has_bfloat16_and_composites():
    model = Model()
    graph, body = model.main, model.subgraph("body")
    offset = body.op("CAST", [body.constant([1.5], "bfloat16")], body.tensor("float32"))
    body.output(body.op("ADD", [body.input("float32", [1]), offset]))
    x = graph.input("float32", [1])
    graph.output(graph.op("STABLEHLO_COMPOSITE", [x], name="acme.add", decomposition_subgraph_index=body.index))
    assert run_session(create_session(model.build(b"CIR0")), np.float32([1])).tolist() == [2.5]


@pytest.mark.parametrize(("code", "name"), [(-8, "RUN_MODEL"), (-9, "ATTENTION")])
@pytest.mark.parametrize("field", ["builtinCode", "deprecatedBuiltinCode"])
def test_circle_operator_without_a_kernel_is_rejected_by_name(code, name, field):
    model = Model()
    model.main.output(model.main.op("ADD", [model.main.input("float32", [])]))
    setattr(model.table.operatorCodes[0], field, code)
    with pytest.raises(tenon.Error, match=name):
        create_session(model.build(b"CIR0"))


def add_ggml_weights(graph, rng, type_code):
    """Returns a [3, 64] tensor and its real values."""
    scales, offsets = rng.uniform(-1, 1, (2, 6, 1)).astype(np.float16)
    nibbles = rng.integers(0, 16, (6, 32))
    packed = (nibbles[:, :16] | nibbles[:, 16:] << 4).astype(np.uint8)
    integers = rng.integers(-127, 128, (6, 32)).astype(np.int8)
    fields, values = {
        -2: ([scales, packed], scales * (nibbles - 8.0)),  # Q4_0
        -3: ([scales, offsets, packed], scales * (nibbles + 0.0) + offsets),  # Q4_1
        -4: ([scales, integers], scales * integers.astype(float)),  # Q8_0
        -5: ([scales, offsets, integers], scales * integers.astype(float)),  # Q8_1
    }[type_code]
    tensor = graph.constant(np.hstack([field.view(np.uint8) for field in fields]))
    graph.table.tensors[tensor.index].type, graph.table.tensors[tensor.index].shape = type_code, [3, 64]
    return tensor, values.reshape(3, 64)


@pytest.mark.parametrize("type_code", [-2, -3, -4, -5])
@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "GATHER"])
def test_ggml_weights(rng, op, type_code):
    model = Model()
    graph = model.main
    weights, values = add_ggml_weights(graph, rng, type_code)
    if op == "GATHER":
        graph.output(graph.op(op, [weights, graph.input("int32", [2])], graph.tensor("float32")))
        assert_output_everywhere(model.build(b"CIR0"), [np.int32([2, 0])], values[[2, 0]])
    else:
        graph.output(graph.op(op, [graph.input("float32", [2, 64]), weights, None]))
        x = rng.uniform(-1, 1, (2, 64)).astype(np.float32)
        assert_output_everywhere(model.build(b"CIR0"), [x], x @ values.T, DYNAMIC_RANGE_TOLERANCE)


def test_truncated_ggml_weights_are_rejected(rng):
    model = Model()
    weights, _ = add_ggml_weights(model.main, rng, -4)
    model.main.table.tensors[weights.index].shape = [4, 64]
    with pytest.raises(tenon.Error, match=r"GGML_Q8_0 \[4,64\] has 204 bytes"):
        tenon.Model.from_bytes(model.build(b"CIR0"))


def save_external_model(directory, file_name="weights.bin", **buffer_fields):
    """y = x times a [2, 2] matrix, which is at offset 6 of `file_name`."""
    model = Model()
    graph = model.main
    weights = graph.tensor("float32", [2, 2])
    graph.table.tensors[weights.index].externalBuffer = 0x80000000
    graph.output(graph.op("FULLY_CONNECTED", [graph.input("float32", [1, 2]), weights, None]))
    fields = {"id": 0x80000000, "group": 0, "offset": 6, "length": 16, "packing": "unpacked"} | buffer_fields
    model.table.externalBuffers = [schema.ExternalBufferT(**fields)]
    model.table.externalBufferGroups = [schema.ExternalBufferGroupT(file_name)]
    directory.mkdir(exist_ok=True)
    (directory / "model.tflite").write_bytes(model.build())
    return directory / "model.tflite"


def save_weights(path, first_value=1):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(bytes(6) + np.float32([first_value, 2, 3, 4]).tobytes())


def run_external_model(path, **options):
    return run_session(tenon.Model(path).compile(**options).create_session(), np.float32([[1, 10]])).tolist()


def test_external_weights_are_found_beside_the_model(tmp_path, monkeypatch):
    path = save_external_model(tmp_path, "shards/weights.bin")
    save_weights(tmp_path / "shards" / "weights.bin")
    assert run_external_model(path) == [[21, 43]]
    monkeypatch.chdir(tmp_path)
    assert run_external_model("model.tflite") == [[21, 43]]
    with pytest.raises(tenon.Error, match=r"'shards/weights\.bin'.*Open the model by its path"):
        tenon.Model.from_bytes(path.read_bytes())


def test_compile_cache_misses_when_external_weights_change(tmp_path):
    path = save_external_model(tmp_path)
    for first_value in 1, 5:
        save_weights(tmp_path / "weights.bin", first_value)
        outputs = run_external_model(path, accelerators=["example_npu"], cache_dir=tmp_path / "cache")
        assert outputs == [[20 + first_value, 43]]
    assert len(list((tmp_path / "cache").iterdir())) >= 2


@pytest.mark.parametrize("file_name", ["../outside.bin", "{root}/outside.bin", "link", "missing/../link", "../absent"])
def test_external_path_cannot_escape_the_model_directory(tmp_path, file_name):
    save_weights(tmp_path / "outside.bin")
    path = save_external_model(tmp_path / "model", file_name.format(root=tmp_path))
    (tmp_path / "model" / "link").symlink_to(tmp_path / "outside.bin")
    with pytest.raises(tenon.Error, match="outside the model's directory"):
        tenon.Model(path)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"file_name": "absent.bin"}, "'absent.bin': cannot open"),
        ({"offset": 2**64 - 1}, "exceed the file's 22 bytes"),
        ({"length": 12}, "12 bytes of data"),
        ({"group": 1}, "group 1"),
        ({"id": 7}, "no external buffer"),
        ({"packing": "zstd"}, "packing 'zstd' is unknown"),
    ],
)
def test_invalid_external_buffer_is_rejected(tmp_path, fields, message):
    save_weights(tmp_path / "weights.bin")
    with pytest.raises(tenon.Error, match=message):
        tenon.Model(save_external_model(tmp_path, **fields))
