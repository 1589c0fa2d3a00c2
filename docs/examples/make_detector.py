"""Writes detector.tflite, a tiny detector with seeded weights that takes images of any size.

tools/dev python docs/examples/make_detector.py
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[2] / "tools"))

from models.builder import Graph, Model, Tensor

RANDOM = np.random.default_rng(0)


def add_convolution(
    graph: Graph, x: Tensor, channels: tuple[int, int], size: int, stride: int, activation: str
) -> Tensor:
    inputs, outputs = channels
    weights = RANDOM.normal(0, (2 / (size * size * inputs)) ** 0.5, (outputs, size, size, inputs))
    bias = RANDOM.normal(0, 0.1, outputs)
    operands = [x, graph.constant(weights, "float32"), graph.constant(bias, "float32")]
    options = {"padding": "SAME", "stride_h": stride, "stride_w": stride, "fused_activation_function": activation}
    return graph.op("CONV_2D", operands, **options)


def add_max_pool(graph: Graph, x: Tensor) -> Tensor:
    return graph.op("MAX_POOL_2D", [x], padding="SAME", stride_h=2, stride_w=2, filter_height=2, filter_width=2)


def add_head(graph: Graph, x: Tensor, name: str) -> Tensor:
    """A box and a score for each cell."""
    logits = add_convolution(graph, x, (8, 5), 1, 1, "NONE")
    return graph.op("LOGISTIC", [logits], graph.tensor("float32", [1, None, None, 5], name=name))


def build() -> bytes:
    model = Model()
    graph = model.main
    image = graph.input("float32", [1, None, None, 3], name="image")
    x = add_convolution(graph, image, (3, 8), 3, 2, "RELU")
    x = add_convolution(graph, x, (8, 8), 3, 2, "RELU")
    # No plugin takes this one, so a plan has something to explain.
    x = graph.op("LOCAL_RESPONSE_NORMALIZATION", [x], radius=2, bias=1.0, alpha=0.1, beta=0.75)
    fine = add_max_pool(graph, x)
    graph.output(add_head(graph, fine, "stride8"), add_head(graph, add_max_pool(graph, fine), "stride16"))
    return model.build()


if __name__ == "__main__":
    Path(__file__).with_name("detector.tflite").write_bytes(build())
