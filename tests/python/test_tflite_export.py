"""The plugin SDK's .tflite export: LiteRT runs what it writes, and gives the reference kernels' results."""

import numpy as np
import pytest
import tenon
from against_reference import get_accelerators, run
from ai_edge_litert import schema_py_generated as schema
from layers import ACTIVATION_QUANTIZATION, FLOAT, Layer, Storage, window
from litert_comparison import assert_close, random_array
from litert_export import FLOAT_WEIGHTS, ExportRunner
from models.builder import Blockwise, Model, Quantization


def assert_export_matches(content, runs, tolerance=1e-5, steps=1, **plugin_options):
    """Also checks that the export took every node. Returns the runner."""
    runner = ExportRunner()
    model = tenon.Model.from_bytes(content)
    options = runner.get_compile_options(**plugin_options)
    session = model.compile(**options, on_event=lambda event: None).create_session()
    oracle = model.compile(accelerators=["reference"], threads=1).create_session()
    for arrays in runs:
        actual = run(session, arrays)
        assert not runner.errors, runner.errors[0]
        assert get_accelerators(session) == {"export"}, session.plan()
        for output, expected in zip(actual, run(oracle, arrays), strict=True):
            assert_close(output, expected, tolerance, steps, f"at {[array.shape for array in arrays]}")
    return runner


class RandomNetwork:
    """Random steps on an image of unknown size. Each is a pattern that core rewrites, or that LiteRT lacks."""

    def __init__(self, rng):
        self.rng = rng
        self.model = Model()
        self.graph = self.model.main
        self.channel_count = 4
        value = self.graph.input("float32", [None, None, None, self.channel_count])
        steps = [getattr(self, name) for name in dir(self) if name.startswith("add_")]
        for index in rng.integers(len(steps), size=6):
            value = steps[index](value)
            if rng.random() < 0.2:
                self.graph.output(self.graph.op("NEG", [value]))
        self.graph.output(self.graph.op("ABS", [value]))

    def make_weights(self, *shape):
        values = self.rng.uniform(-0.5, 0.5, shape)
        if self.rng.random() < 0.5:
            return self.graph.constant(values, "float32")
        return self.graph.op("DEQUANTIZE", [self.graph.constant(values, "float16")], self.graph.tensor("float32"))

    def make_shape(self, like, *trailing_dims):
        """The batch size, height and width of `like`, then `trailing_dims`."""
        graph = self.graph
        shape = graph.op("SHAPE", [like], graph.tensor("int32"), out_type="INT32")
        leading_dims = graph.op("SLICE", [shape, graph.constant([0]), graph.constant([3])])
        return graph.op("CONCATENATION", [leading_dims, graph.constant(list(trailing_dims))], axis=0)

    def add_padded_convolution(self, value):
        margins = [[0, 0], *self.rng.integers(1, 3, (2, 2)).tolist(), [0, 0]]
        value = self.graph.op("PAD", [value, self.graph.constant(margins)])
        options = window("VALID", *self.rng.integers(1, 3, 2).tolist(), str(self.rng.choice(["NONE", "RELU6", "TANH"])))
        if self.rng.random() < 0.5:
            weights = self.make_weights(1, 3, 3, self.channel_count)
            return self.graph.op("DEPTHWISE_CONV_2D", [value, weights], depth_multiplier=7, **options)
        input_channel_count, self.channel_count = self.channel_count, 2 * int(self.rng.integers(1, 5))
        return self.graph.op(
            "CONV_2D", [value, self.make_weights(self.channel_count, 3, 3, input_channel_count)], **options
        )

    def add_flattened_dense_layer(self, value):
        graph, count = self.graph, self.channel_count
        rows = graph.op("RESHAPE", [value, graph.constant([-1, count])])
        rows = graph.op("FULLY_CONNECTED", [rows, self.make_weights(count, count), None])
        result = graph.op("RESHAPE", [rows, self.make_shape(value, count)])
        return graph.op("RELU", [graph.op("ADD", [result, self.make_weights(count)])])

    def add_high_rank_arithmetic(self, value):
        graph, half = self.graph, self.channel_count // 2
        wide = graph.op("RESHAPE", [value, self.make_shape(value, 1, 2, half, 1)])
        wide = graph.op(str(self.rng.choice(["MUL", "MAXIMUM", "PRELU"])), [wide, self.make_weights(2, 1, 1)])
        wide = graph.op("TRANSPOSE", [wide, graph.constant([0, 1, 2, 6, 5, 3, 4])])
        return graph.op("RESHAPE", [wide, self.make_shape(value, self.channel_count)])

    def add_reversing_slice(self, value):
        operands = [self.graph.constant(each) for each in ([0, -1], [0, 0], [1, -1])]
        return self.graph.op("STRIDED_SLICE", [value, *operands], ellipsis_mask=1, end_mask=2)

    def add_normalization(self, value):
        graph = self.graph
        mean = graph.op("MEAN", [value, graph.constant([-1, 1, 3])], keep_dims=True)
        return graph.op("SOFTMAX", [graph.op("SUB", [value, mean])], beta=0.5)

    def add_transposed_convolution(self, value):
        graph, count = self.graph, self.channel_count
        output = graph.tensor("float32")
        operands = [value, self.make_weights(count, 3, 2, count), self.make_weights(count)]
        options = np.int32([self.rng.integers(1, 3), 1, 2]).tobytes()
        graph.custom("Convolution2DTransposeBias", operands, [output], options)
        return output


@pytest.mark.parametrize("seed", range(40))
def test_random_network_matches_on_litert(seed):
    rng = np.random.default_rng(seed)
    content = RandomNetwork(rng).model.build()
    runs = [[random_array(rng, "float32", (*rng.integers(1, 7, 3), 4))] for _ in range(2)]
    assert_export_matches(content, runs, tolerance=1e-4, nodes_per_model=[1000, 1, 3][seed % 3])


LAYERS = [
    Layer("CONV_2D", [(2, 5, 6, 4)], (6, 3, 3, 4), window("SAME", 1, 2, "RELU")),
    Layer("CONV_2D", [(1, 5, 6, 4)], (6, 1, 1, 4), window("VALID", 1, 1, "TANH"), has_bias=False),
    Layer("DEPTHWISE_CONV_2D", [(2, 5, 6, 4)], (1, 3, 3, 8), window("SAME", 1, 1), 3, has_bias=False),
    Layer("TRANSPOSE_CONV", [(2, 3, 3, 4)], (5, 3, 3, 4), window("SAME", 2, 2), sizes=[1, 6, 6, 5]),
    Layer("FULLY_CONNECTED", [(2, 3, 32)], (7, 32), {"keep_num_dims": True}),
]
STORAGES = [
    Storage("uint8", "uint8"),
    Storage("int8", "int8", per_channel=True),
    Storage("int8", "int4", per_channel=True),
    Storage("int16", "int8", per_channel=True),
    Storage("float32", "int8"),
    Storage("float32", "int8", per_channel=True),
    Storage("float32", "int4", per_channel=True),
    Storage("float32", "int2"),
]


@pytest.mark.parametrize("storage", STORAGES, ids=str)
@pytest.mark.parametrize("layer", LAYERS, ids=str)
def test_quantized_layer_matches_on_litert(rng, layer, storage):
    layer.fixes_channels = True
    runs = [[random_array(rng, storage.activations, shape)] for shape in layer.shapes]
    assert_export_matches(layer.build(rng, storage), runs, storage.tolerance)


@pytest.mark.parametrize(
    ("storage", "flags", "version"),
    [
        (FLOAT, {}, 1),
        (Storage("int8", "int8"), {}, 3),
        (Storage("int8", "int4"), {}, 7),
        (Storage("float32", "int8", per_channel=True), {}, 5),
        (Storage("float32", "int8", per_channel=True), {"flags": FLOAT_WEIGHTS}, 1),
    ],
    ids=str,
)
def test_operator_version_follows_types(rng, storage, flags, version):
    layer = Layer("CONV_2D", [(1, 4, 4, 4)], (6, 3, 3, 4), window("SAME", 1, 1), fixes_channels=True)
    runs = [[random_array(rng, storage.activations, layer.shapes[0])]]
    runner = assert_export_matches(layer.build(rng, storage), runs, storage.tolerance, **flags)
    assert runner.list_operators() == [("CONV_2D", version, 0)]


@pytest.mark.parametrize(("block_size", "stored_type"), [(32, "INT4"), (16, "FLOAT32")])
def test_blockwise_weights_are_decoded_only_if_litert_lacks_them(rng, block_size, stored_type):
    model = Model()
    graph = model.main
    scales = graph.constant(rng.uniform(0.01, 0.1, (8, 64 // block_size)), "float16")
    weights = graph.constant(rng.integers(-8, 8, (8, 64)), "int4", Blockwise(scales, block_size))
    graph.output(graph.op("FULLY_CONNECTED", [graph.input("float32", [None, 64]), weights, None]))
    runner = assert_export_matches(model.build(), [[random_array(rng, "float32", (3, 64))]], tolerance=2e-2)
    subgraph = schema.ModelT.InitFromPackedBuf(runner.models[-1][0]).subgraphs[0]
    assert subgraph.tensors[subgraph.operators[0].inputs[1]].type == getattr(schema.TensorType, stored_type)


def test_operators_map_to_their_nodes(rng):
    model = Model()
    graph = model.main
    image = graph.input("int8", [1, None, None, 2], ACTIVATION_QUANTIZATION["int8"])
    padded = graph.op("PAD", [image, graph.constant([[0, 0], [2, 0], [0, 1], [0, 0]])])
    weights = graph.constant(rng.integers(-9, 9, (2, 3, 3, 2)), "int8", Quantization(0.01))
    features = graph.op("CONV_2D", [padded, weights], **window("VALID", 1, 1))
    rescaled = graph.tensor("int8", (), Quantization(0.02, 5))
    graph.output(graph.op("TRANSPOSE", [features, graph.constant([0, 3, 1, 2])], rescaled))
    runner = assert_export_matches(model.build(), [[random_array(rng, "int8", (1, 4, 5, 2))]])
    assert [(name, node) for name, _, node in runner.list_operators()] == [
        ("PAD", 0),
        ("CONV_2D", 0),
        ("DEQUANTIZE", 1),
        ("TRANSPOSE", 1),
        ("QUANTIZE", 1),
    ]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_rounding_of_unscaled_integers_is_exact(rng, dtype):
    model = Model()
    graph = model.main
    options = window("SAME", 1, 1, filter_height=2, filter_width=2)
    graph.output(graph.op("AVERAGE_POOL_2D", [graph.input(dtype, [1, None, None, 3])], **options))
    assert_export_matches(model.build(), [[random_array(rng, dtype, (1, 6, 6, 3))]], steps=0)


@pytest.mark.parametrize("shape", [(2, 3, 4, 5), (2, 5, 6)])
def test_circle_instance_norm_is_decomposed(rng, shape):
    model = Model()
    graph = model.main
    parameters = [graph.constant(rng.uniform(0.5, 2, 5), "float32") for _ in range(2)]
    graph.output(graph.op("ADD", [graph.input("float32", shape), *parameters]))
    instance_norm_code = -2
    model.table.operatorCodes[0].builtinCode = model.table.operatorCodes[0].deprecatedBuiltinCode = instance_norm_code
    assert_export_matches(model.build(b"CIR0"), [[random_array(rng, "float32", shape)]])


def test_custom_operator_keeps_its_options(rng):
    model = Model()
    graph = model.main
    output = graph.tensor("float32", [None] * 3)
    options = {"window_size": 16, "stride": 8, "magnitude_squared": True}
    graph.custom("AudioSpectrogram", [graph.input("float32", [None, 2])], [output], options)
    graph.output(output)
    assert_export_matches(model.build(), [[random_array(rng, "float32", (48, 2))]])


@pytest.mark.parametrize(
    ("dtype", "op", "options", "reason"),
    [
        ("float32", "MUL", {"fused_activation_function": "SIGN_BIT"}, "fused activation is SIGN_BIT"),
        ("uint64", "MUL", {}, "LiteRT has no MUL kernel for data of type uint64"),
        ("float32", "POW", {}, "the rank is 5, but LiteRT's POW kernel takes at most 4"),
    ],
)
def test_unwritable_node_is_declined_before_sizing(dtype, op, options, reason):
    model = Model()
    graph = model.main
    graph.output(graph.op(op, [graph.input(dtype, [None] * 5) for _ in range(2)], **options))
    runner = ExportRunner()
    compiled = tenon.Model.from_bytes(model.build()).compile(**runner.get_compile_options())
    assert reason in str(compiled.create_session().plan())
    assert not runner.models
