"""The fused recurrent operators against LiteRT, over several runs so that their state counts."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from layers import FLOAT, Storage
from litert_comparison import assert_matches_litert, random_array
from models.builder import Model, Quantization

BATCH, FEATURES, CELLS, PROJECTED = 2, 5, 8, 6
STEPS = [3, 1, 4]
DYNAMIC = Storage(weights="int8")
DYNAMIC_UINT8 = Storage(weights="uint8")
TANH = {"fused_activation_function": "TANH"}


class Network:
    """A model of one recurrent operator, with random weights."""

    def __init__(self, rng, storage=FLOAT):
        self.rng, self.storage = rng, storage
        self.model = Model()
        self.graph = self.model.main

    def weights(self, *shape, storage=None):
        return (storage or self.storage).weights_tensor(self.graph, self.rng.uniform(-0.5, 0.5, shape))

    def bias(self, size, scale=None):
        values = self.rng.uniform(-0.5, 0.5, size)
        if scale is None:
            return self.graph.constant(values, "float32")
        return self.graph.constant(np.round(values / scale), "int32", Quantization(scale))

    def state(self, size, dtype="float32", quantization=None):
        return self.graph.tensor(dtype, [BATCH, size], quantization, variable=True)

    def input(self, op, time_major, dtype="float32", quantization=None):
        shape = [None, BATCH, FEATURES] if time_major else [BATCH, None, FEATURES]
        return self.graph.input(dtype, shape if "SEQUENCE" in op else [BATCH, FEATURES], quantization)

    def compare(self, op, inputs, options, output=("float32", [None]), **details):
        graph = self.graph
        count = 2 if "BIDIRECTIONAL" in op and not options.get("merge_outputs") else 1
        outputs = [graph.tensor(*output) for _ in range(count)]
        graph.node(op, inputs, outputs, **options, **details)
        graph.output(*outputs)

        def random_input(index, length):
            table = graph.table.tensors[index]
            shape = [length if dim == -1 else dim for dim in table.shapeSignature or table.shape]
            dtype = inputs[0].dtype
            return random_array(self.rng, dtype, shape, *([-1, 1] if dtype == "float32" else []))

        # Allocating for a new length resets the state, so each length runs twice.
        runs = [[random_input(index, length) for index in graph.table.inputs] for length in np.repeat(STEPS, 2)]
        # Dynamic-range cells round as LiteRT's do, but a value halfway between two levels may go either way.
        assert_matches_litert(self.model.build(), runs, tolerance=min(self.storage.tolerance, 2e-3))


@dataclass
class Cell:
    """Which of a full LSTM cell's optional parts it has."""

    parts: set = field(default_factory=set)
    options: dict = field(default_factory=dict)

    def __str__(self):
        return "-".join([*sorted(self.parts), *self.options]) or "default"

    @property
    def units(self):
        return PROJECTED if "projection" in self.parts else CELLS

    def per_gate(self, make, part=None):
        """An operand for each gate that has one."""
        if part and part not in self.parts:
            return [None] * 4
        return [None if "coupled" in self.parts and gate == 0 else make(gate) for gate in range(4)]

    def float_weights(self, net):
        recurrent = (CELLS,) if "diagonal" in self.parts else (CELLS, self.units)
        projects = "projection" in self.parts
        return [
            *self.per_gate(lambda _: net.weights(CELLS, FEATURES)),
            *self.per_gate(lambda _: net.weights(*recurrent, storage=FLOAT if len(recurrent) == 1 else None)),
            *self.per_gate(lambda _: net.weights(CELLS), "peephole")[:3],
            *self.per_gate(lambda _: net.bias(CELLS)),
            *([net.weights(PROJECTED, CELLS), net.bias(PROJECTED)] if projects else [None, None]),
        ]

    def float_states(self, net):
        return [net.state(self.units), net.state(CELLS)]


CELLS_OF_EVERY_KIND = [
    Cell(),
    Cell({"coupled", "peephole"}, {"cell_clip": 0.3}),
    Cell({"peephole", "projection"}, {"proj_clip": 0.4}),
    Cell({"layer_norm"}),
    Cell({"coupled", "projection", "layer_norm"}),
]
ONE_DIRECTION = [
    ("", {}),
    ("UNIDIRECTIONAL_SEQUENCE_", {}),
    ("UNIDIRECTIONAL_SEQUENCE_", {"time_major": True, "asymmetric_quantize_inputs": True}),
]
# Left out, because LiteRT gets them wrong: merged outputs and backward inputs, when batch-major or dynamic-range.
BOTH_DIRECTIONS = [
    (None, {"time_major": True, "merge_outputs": True}, FLOAT),
    (None, {"time_major": False}, DYNAMIC),
    ("weighted", {"time_major": True, "merge_outputs": True}, FLOAT),
    ("weighted", {"time_major": False}, FLOAT),
    ("backward", {"time_major": True}, FLOAT),
]


def compare_lstm(net, op, cell, options):
    layer_norm = cell.per_gate(lambda _: net.bias(CELLS), "layer_norm")
    inputs = [net.input(op, options.get("time_major")), *cell.float_weights(net), *cell.float_states(net), *layer_norm]
    net.compare(op, inputs, TANH | cell.options | options)


@pytest.mark.parametrize("storage", [FLOAT, DYNAMIC, DYNAMIC_UINT8], ids=str)
@pytest.mark.parametrize("cell", CELLS_OF_EVERY_KIND, ids=str)
@pytest.mark.parametrize(("prefix", "options"), ONE_DIRECTION, ids=str)
def test_lstm(prefix, options, cell, storage, rng):
    compare_lstm(Network(rng, storage), prefix + "LSTM", cell, options)


@pytest.mark.parametrize(
    "cell",
    [Cell({"diagonal"}, {"diagonal_recurrent_tensors": True}), Cell(set(), {"fused_activation_function": "RELU"})],
)
def test_unusual_lstm(cell, rng):
    compare_lstm(Network(rng), "UNIDIRECTIONAL_SEQUENCE_LSTM", cell, {})


@pytest.mark.parametrize("cell", CELLS_OF_EVERY_KIND[:3], ids=str)
@pytest.mark.parametrize(("auxiliary", "options", "storage"), BOTH_DIRECTIONS, ids=str)
def test_bidirectional_lstm(auxiliary, options, storage, cell, rng):
    net, op = Network(rng, storage), "BIDIRECTIONAL_SEQUENCE_LSTM"
    inputs = [net.input(op, options["time_major"]), *cell.float_weights(net), *cell.float_weights(net)]
    inputs += [*cell.float_states(net), *cell.float_states(net), auxiliary and net.input(op, options["time_major"])]
    for _ in range(2):
        inputs += cell.per_gate(lambda _: net.weights(CELLS, FEATURES) if auxiliary == "weighted" else None)
    net.compare(op, inputs, TANH | cell.options | options)


INPUT = Quantization(1 / 64, 3)
OUTPUT = Quantization(1 / 128, -2)
WIDE = Storage(weights="int16")


def integer_lstm_inputs(net, op, cell, time_major, hidden_scale, cell_scale):
    input_weights = cell.per_gate(lambda _: net.weights(CELLS, FEATURES))
    layer_norm = cell.per_gate(lambda _: net.weights(CELLS, storage=WIDE), "layer_norm")

    def gate_bias(gate):
        if layer_norm[gate]:
            return net.bias(CELLS, layer_norm[gate].quantization.scale / 1024)
        return net.bias(CELLS, input_weights[gate].quantization.scale * INPUT.scale)

    projection = [None, None]
    if "projection" in cell.parts:
        weights = net.weights(PROJECTED, CELLS)
        projection = [weights, net.bias(PROJECTED, weights.quantization.scale * hidden_scale)]
    return [
        net.input(op, time_major, "int8", INPUT),
        *input_weights,
        *cell.per_gate(lambda _: net.weights(CELLS, cell.units)),
        *cell.per_gate(lambda _: net.weights(CELLS, storage=WIDE), "peephole")[:3],
        *cell.per_gate(gate_bias),
        *projection,
        net.state(cell.units, "int8", OUTPUT),
        net.state(CELLS, "int16", Quantization(cell_scale)),
        *layer_norm,
    ]


# With both a peephole and a projection, LiteRT's integer kernel reads the wrong number of peephole weights.
INTEGER_CELLS = [*CELLS_OF_EVERY_KIND[:2], Cell({"projection"}, {"proj_clip": 0.4}), *CELLS_OF_EVERY_KIND[3:]]


@pytest.mark.parametrize("cell", INTEGER_CELLS, ids=str)
@pytest.mark.parametrize(("prefix", "options"), ONE_DIRECTION, ids=str)
def test_integer_lstm(prefix, options, cell, rng):
    net, op = Network(rng, Storage("int8", "int8")), prefix + "LSTM"
    inputs = integer_lstm_inputs(net, op, cell, options.get("time_major"), OUTPUT.scale, 2**-12)
    intermediates = [net.graph.tensor("int16", [0], Quantization(2**-11)) for _ in range(4)]
    intermediates.append(net.graph.tensor("int8", [0], OUTPUT))
    net.compare(op, inputs, TANH | cell.options | options, ("int8", [None], OUTPUT), intermediates=intermediates)


def test_integer_lstm_with_narrow_gates(rng):
    net, cell = Network(rng, Storage("int8", "int8")), Cell({"coupled", "projection", "layer_norm"})
    inputs = integer_lstm_inputs(net, "LSTM", cell, False, 2**-15, 2**-15)
    formats = [("int16", Quantization(2**-12)), ("int8", Quantization(1 / 50, 1)), ("int8", Quantization(1 / 90, -4))]
    intermediates = [net.graph.tensor(dtype, [0], quantization) for dtype, quantization in formats * 4]
    net.compare("LSTM", inputs, TANH, ("int8", [None], OUTPUT), intermediates=intermediates)


@pytest.mark.parametrize("quantized", [False, True])
def test_basic_lstm(quantized, rng):
    net = Network(rng, Storage("uint8", "uint8") if quantized else FLOAT)
    graph = net.graph

    def tensor(size, dtype, quantization, make=graph.tensor):
        return make(dtype, [BATCH, size], quantization) if quantized else make("float32", [BATCH, size])

    narrow, cell = ("uint8", Quantization(1 / 128, 128)), ("int16", Quantization(2**-11))
    weights = net.weights(4 * CELLS, FEATURES + CELLS)
    bias = net.bias(4 * CELLS, weights.quantization.scale / 128 if quantized else None)
    states = [net.state(CELLS, *(stored if quantized else ())) for stored in [narrow, cell]]
    outputs = [tensor(CELLS, *narrow), tensor(CELLS, *cell)]
    workspace = [tensor(FEATURES + CELLS, *narrow), tensor(4 * CELLS, "int16", Quantization(2**-12))]
    inputs = [tensor(FEATURES, *narrow, graph.input), states[0], weights, bias, states[1]]
    graph.node("LSTM", inputs, outputs + workspace, kernel_type="BASIC", **TANH)
    graph.output(outputs[0])
    runs = [[random_array(rng, inputs[0].dtype, (BATCH, FEATURES))] for _ in range(4)]
    assert_matches_litert(net.model.build(), runs)


def rnn_operands(net):
    return [net.weights(CELLS, FEATURES), net.weights(CELLS, CELLS), net.bias(CELLS), net.state(CELLS)]


@pytest.mark.parametrize("storage", [FLOAT, DYNAMIC, DYNAMIC_UINT8], ids=str)
@pytest.mark.parametrize(("prefix", "options"), ONE_DIRECTION, ids=str)
def test_rnn(prefix, options, storage, rng):
    net, op = Network(rng, storage), prefix + "RNN"
    net.compare(op, [net.input(op, options.get("time_major")), *rnn_operands(net)], TANH | options)


@pytest.mark.parametrize(("auxiliary", "options", "storage"), BOTH_DIRECTIONS, ids=str)
def test_bidirectional_rnn(auxiliary, options, storage, rng):
    net, op = Network(rng, storage), "BIDIRECTIONAL_SEQUENCE_RNN"
    inputs = [net.input(op, options["time_major"]), *rnn_operands(net), *rnn_operands(net)]
    inputs.append(auxiliary and net.input(op, options["time_major"]))
    inputs += [net.weights(CELLS, FEATURES) if auxiliary == "weighted" else None for _ in range(2)]
    net.compare(op, inputs, {"fused_activation_function": "RELU"} | options)


@pytest.mark.parametrize("storage", [FLOAT, DYNAMIC, DYNAMIC_UINT8, Storage("int8", "int8")], ids=str)
@pytest.mark.parametrize("rank", [1, 2])
def test_svdf(rank, storage, rng):
    net, memory = Network(rng, storage), 3
    options = {"rank": rank, "fused_activation_function": "RELU"}
    feature_weights = net.weights(CELLS, FEATURES)
    if storage.activations == "float32":
        rest = [net.weights(CELLS, memory), net.bias(CELLS // rank), net.state(CELLS * memory)]
        net.compare("SVDF", [net.input("SVDF", False), feature_weights, *rest], options)
        return
    state = Quantization(2**-10)
    time_weights = net.weights(CELLS, memory, storage=WIDE)
    bias = net.bias(CELLS // rank, time_weights.quantization.scale * state.scale)
    inputs = [net.input("SVDF", False, "int8", INPUT), feature_weights, time_weights, bias]
    net.compare("SVDF", [*inputs, net.state(CELLS * memory, "int16", state)], options, ("int8", [None], OUTPUT))
