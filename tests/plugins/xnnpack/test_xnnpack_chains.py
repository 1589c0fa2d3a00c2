"""Layers that the plugin fuses, compared with the same layers run one by one."""

import numpy as np
import pytest
import tenon
from against_reference import Plugin, get_accelerators, run
from layers import ACTIVATION_QUANTIZATION, FLOAT, Storage, window
from litert_comparison import assert_close, random_array
from models.builder import Model, Quantization

INT8 = Storage("int8", "int8", per_channel=True)


class Network:
    def __init__(self, rng, storage, channels):
        self.rng, self.storage, self.channels = rng, storage, channels
        self.model = Model()
        self.graph = self.model.main
        self.quantization = ACTIVATION_QUANTIZATION.get(storage.activations)
        self.last = self.graph.input(storage.activations, [None, None, None, channels], self.quantization)

    def op(self, op, inputs, quantization=None, **options):
        output = self.graph.tensor(self.storage.activations, [None], quantization or self.quantization)
        self.last = self.graph.op(op, inputs, output, **options)
        return self

    def layer(self, op, shape, channel_axis, options):
        self.channels = shape[channel_axis]
        values = self.rng.uniform(-1.5, 1.5, shape) / np.sqrt(np.prod(shape) / self.channels)
        weights = self.storage.weights_tensor(self.graph, values, channel_axis)
        bias = self.storage.bias_tensor(self.graph, self.rng.uniform(-0.3, 0.3, self.channels), weights)
        return self.op(op, [self.last, weights, bias], **options)

    def convolve(self, channels, side=1, stride=1, padding="SAME", **options):
        return self.layer(
            "CONV_2D", (channels, side, side, self.channels), 0, window(padding, stride, stride, **options)
        )

    def filter(self, side=3, stride=1, padding="SAME"):
        return self.layer(
            "DEPTHWISE_CONV_2D", (1, side, side, self.channels), 3, window(padding, stride, stride, "RELU6")
        )

    def pad(self, top, bottom):
        return self.op("PAD", [self.last, self.graph.constant([[0, 0], [top, bottom], [1, 1], [0, 0]])])

    def add(self, earlier):
        return self.op(
            "ADD", [earlier, self.last], self.quantization and Quantization(1 / 70, 5), fused_activation_function="RELU"
        )

    def build(self):
        self.graph.output(self.last)
        return self.model.build()


def build_inverted_residual(net):
    start = net.convolve(16).last
    return net.convolve(64, activation="RELU6").filter().convolve(16).add(start)


NETWORKS = {
    "stem": lambda net: net.convolve(32, 3, 2).filter().convolve(64).filter(stride=2).convolve(40),
    "inverted residual": build_inverted_residual,
    "valid": lambda net: net.convolve(32).filter(5, padding="VALID").convolve(32).convolve(7, 2, padding="VALID"),
    "dilated": lambda net: net.convolve(24).convolve(6, 3, dilation_h_factor=2),
    "skipping rows": lambda net: net.convolve(32).convolve(32).convolve(8, 2, 3),
    "uneven padding": lambda net: net.convolve(32).pad(2, 0).convolve(4, 3, padding="VALID"),
    "more than one tiler": lambda net: [net.filter().convolve(16) for _ in range(11)][-1],
}
# Only the larger sizes are tiled, so one session alternates between tiled and untiled execution.
SIZES = [(1, 7, 9), (1, 613, 121), (3, 201, 95), (2, 6, 6), (1, 9, 4001)]


@pytest.mark.parametrize(("kernels", "threads"), [("fastest", 3), ("avx2", 1)])
@pytest.mark.parametrize("storage", [FLOAT, INT8], ids=str)
@pytest.mark.parametrize("name", NETWORKS)
def test_fused_tiles_match_unfused_layers(name, storage, kernels, threads, rng):
    net = NETWORKS[name](Network(rng, storage, channels=3))
    model = tenon.Model.from_bytes(net.build())
    fused = Plugin("xnnpack", {"kernels": kernels}, {"threads": threads}).compile(model).create_session()
    # A tensor that is also an output must be materialized.
    node_outputs = [
        tensor
        for op in tenon.Interpreter(model_content=net.model.build())._get_ops_details()
        for tensor in op["outputs"]
    ]
    unfused = (
        Plugin("xnnpack", {"kernels": kernels}, {"extra_outputs": node_outputs[:-1]}).compile(model).create_session()
    )
    for size in SIZES:
        arrays = [random_array(rng, storage.activations, (*size, 3))]
        steps = 1 if name == "inverted residual" else 0  # The fused ADD rounds differently.
        assert_close(run(fused, arrays)[0], run(unfused, arrays)[0], 2e-6, steps, str(size))
        assert get_accelerators(fused) == {"xnnpack"}


def test_large_intermediate_tensor_is_not_materialized(rng):
    model = tenon.Model.from_bytes(NETWORKS["stem"](Network(rng, FLOAT, channels=3)).build())
    session = Plugin("xnnpack").compile(model).create_session()
    session.resize([(1, 2000, 200, 3)])
    (partition,) = session.plan()["partitions"]
    min_intermediate_bytes = 1000 * 100 * 32 * 4
    assert 0 < partition["scratch_bytes"] < min_intermediate_bytes / 4


@pytest.mark.parametrize("op", ["PRELU", "MAXIMUM", "SQUARED_DIFFERENCE"])
@pytest.mark.parametrize("storage", [FLOAT, INT8], ids=str)
@pytest.mark.parametrize("channels", [3, 10, 31])
@pytest.mark.parametrize("order", [1, -1])
def test_per_channel_operand_with_few_channels(op, storage, channels, order, rng):
    net = Network(rng, storage, channels)
    values = net.graph.constant(
        random_array(rng, storage.activations, (channels,)), storage.activations, net.quantization
    )
    runs = [[random_array(rng, storage.activations, (1, 1, rows, channels))] for rows in (1, 32, 53)]
    Plugin("xnnpack").assert_matches(net.op(op, [net.last, values][::order]).build(), runs)
