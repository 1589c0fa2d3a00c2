"""Models of one layer, with its operands stored in any of the ways that converters store them."""

from dataclasses import dataclass, field

import numpy as np
from litert_comparison import assert_matches_litert, random_array
from models.builder import Model, Quantization

ACTIVATION_QUANTIZATION = {
    "uint8": Quantization(1 / 100, 120),
    "int8": Quantization(1 / 100, -8),
    "int16": Quantization(1 / 25600),
}
LARGEST_WEIGHT = {"int2": 1, "int4": 7, "int8": 127, "uint8": 127, "int16": 32767}

# A dynamic-range operator may round its activations to eight bits, or not.
DYNAMIC_RANGE_TOLERANCE = 2e-2


@dataclass(frozen=True)
class Storage:
    activations: str = "float32"
    weights: str = "float32"
    per_channel: bool = False
    output: str | None = None  # If it differs from `activations`.

    def __str__(self):
        return "-".join(filter(None, [self.activations, self.weights, self.per_channel and "channels", self.output]))

    @property
    def tolerance(self):
        return DYNAMIC_RANGE_TOLERANCE if self.activations == "float32" != self.weights else 1e-5

    def weights_tensor(self, graph, values, channel_axis=0):
        """Adds the closest approximation of `values` in this storage format."""
        if self.weights == "float32":
            return graph.constant(values, "float32")
        others = tuple(axis for axis in range(values.ndim) if axis != channel_axis or not self.per_channel)
        scales = np.abs(values).max(others, keepdims=True) / LARGEST_WEIGHT[self.weights]
        # Under float activations, old files mark symmetric int8 weights as uint8.
        zero_point = 128 if self.weights == self.activations == "uint8" else 0
        stored = np.round(values / scales).astype(np.int32) + zero_point
        return graph.constant(stored, self.weights, Quantization(scales.ravel(), zero_point, channel_axis))

    def bias_tensor(self, graph, values, weights):
        if self.activations == "float32":
            return graph.constant(values, "float32")
        scales = ACTIVATION_QUANTIZATION[self.activations].scale * weights.quantization.scale
        dtype = "int64" if self.activations == "int16" else "int32"
        return graph.constant(np.round(values / scales), dtype, Quantization(scales))


FLOAT = Storage()


@dataclass
class Layer:
    """An operator on one input, run at each of `shapes` in order. If `weights` is set, it also has a bias."""

    op: str
    shapes: list
    weights: tuple | None = None
    options: dict = field(default_factory=dict)
    channel_axis: int = 0
    has_bias: bool = True
    sizes: list | None = None  # A resize's size, or a transposed convolution's output shape.
    fixes_channels: bool = False  # Else they are unknown until resize, and a convolution might be grouped.

    def __str__(self):
        return "-".join(str(part).replace(" ", "") for part in [self.op, self.weights, *self.options.values()] if part)

    def build(self, rng, storage=FLOAT, output_quantization=None):
        model = Model()
        graph = model.main
        quantization = ACTIVATION_QUANTIZATION.get(storage.activations)
        shape = [None] * (len(self.shapes[0]) - 1) + [self.shapes[0][-1] if self.fixes_channels else None]
        inputs = [graph.input(storage.activations, shape, quantization)]
        if self.weights:
            channels = self.weights[self.channel_axis]
            values = rng.uniform(-1, 1, self.weights) / np.sqrt(np.prod(self.weights) / channels)
            weights = storage.weights_tensor(graph, values, self.channel_axis)
            inputs.append(weights)
            if self.has_bias:
                inputs.append(storage.bias_tensor(graph, rng.uniform(-0.3, 0.3, channels), weights))
        if self.sizes:
            sizes = graph.constant(self.sizes)
            inputs = [sizes, inputs[1], inputs[0], *inputs[2:]] if self.weights else [*inputs, sizes]
        dtype = storage.output or storage.activations
        output = graph.tensor(dtype, [None], output_quantization or ACTIVATION_QUANTIZATION.get(dtype))
        graph.output(graph.op(self.op, inputs, output, **self.options))
        return model.build()

    def assert_matches_litert(self, rng, storage=FLOAT, output_quantization=None, steps=1):
        runs = [[random_array(rng, storage.activations, shape)] for shape in self.shapes]
        content = self.build(rng, storage, output_quantization)
        assert_matches_litert(content, runs, tolerance=storage.tolerance, steps=steps)


def window(padding, stride_h, stride_w, activation="NONE", **others):
    """The options of a convolution or a pool."""
    strides = {"stride_h": stride_h, "stride_w": stride_w}
    return {"padding": padding, **strides, "fused_activation_function": activation, **others}
