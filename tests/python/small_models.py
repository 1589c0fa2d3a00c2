"""Small models for the tests of the Python module and the command."""

from pathlib import Path

import numpy as np
from models.builder import Model, Quantization

DETECTOR = Path(__file__).parents[2] / "docs" / "examples" / "detector.tflite"


def identity(dtype="float32", shape=(None, None), quantization=None, outputs=("y",), name="x"):
    """Each output is a copy of the input."""
    model = Model()
    graph = model.main
    x = graph.input(dtype, shape, quantization, name=name)
    for output in outputs:
        graph.output(
            graph.op(
                "RESHAPE",
                [x, graph.op("SHAPE", [x], graph.tensor("int32"), out_type="INT32")],
                graph.tensor(dtype, shape, quantization, name=output),
            )
        )
    return model.build()


def affine(shape=(None, 3)):
    """y = (a + b) * [1, 2, 3], with the signature "f". The tensors are a, b, sum, weights and y, in that order."""
    model = Model()
    graph = model.main
    a, b = graph.input("float32", shape, name="f_a:0"), graph.input("float32", shape, name="f_b:0")
    total = graph.op("ADD", [a, b], graph.tensor("float32", shape, name="sum"))
    weights = graph.constant([1.0, 2.0, 3.0], name="weights")
    y = graph.op("MUL", [total, weights], graph.tensor("float32", shape, name="call:0"))
    graph.output(y)
    model.signature("f", graph, {"b": b, "a": a}, {"y": y})
    model.metadata("labels", b"cat\ndog")
    return model.build()


def quantized():
    model = Model()
    graph = model.main
    x = graph.input("int8", [None, 2], Quantization(0.5, -3), name="x")
    weights = graph.constant(np.int8([[1, 2], [3, 4]]), quantization=Quantization([0.25, 0.5]))
    graph.output(graph.op("FULLY_CONNECTED", [x, weights, None], graph.tensor("int8", [None, 2], Quantization(1.0, 2))))
    return model.build()


def windowed(shape=(1, None, None, 1)):
    """A 3x3 VALID pool, which is invalid at the stored 1x1."""
    model = Model()
    graph = model.main
    x = graph.input("float32", shape, name="x")
    graph.output(graph.op("MAX_POOL_2D", [x], padding="VALID", stride_h=1, stride_w=1, filter_height=3, filter_width=3))
    return model.build()


def nonzero():
    """The size of its output depends on data."""
    model = Model()
    graph = model.main
    graph.output(graph.op("WHERE", [graph.input("bool", [None], name="x")], graph.tensor("int64", [None, 1], name="y")))
    return model.build()


def counter():
    """The signature "add" adds to a variable, and "read" gives it, times a factor."""
    model = Model()

    def variable(graph):
        return graph.op("VAR_HANDLE", [], graph.tensor("resource"), shared_name="total")

    start = model.subgraph("start")
    start.node("ASSIGN_VARIABLE", [variable(start), start.constant([10.0])], [])
    for key, op, graph in ("add", "ADD", model.main), ("read", "MUL", model.subgraph("read")):
        x = graph.input("float32", [1], name="x")
        graph.node("CALL_ONCE", [], [], init_subgraph_index=start.index)
        handle = variable(graph)
        y = graph.op(op, [graph.op("READ_VARIABLE", [handle], graph.tensor("float32", [1])), x])
        if key == "add":
            graph.node("ASSIGN_VARIABLE", [handle, y], [])
        graph.output(y)
        model.signature(key, graph, {"x": x}, {"y": y})
    return model.build()


def loop():
    """Counts up to its input."""
    model = Model()
    condition, body = model.subgraph("condition"), model.subgraph("body")
    count, limit = condition.input("int32", []), condition.input("int32", [])
    condition.output(condition.op("LESS", [count, limit], condition.tensor("bool")))
    count, limit = body.input("int32", []), body.input("int32", [])
    body.output(body.op("ADD", [count, body.constant(1)]), limit)
    graph = model.main
    results = [graph.tensor("int32", name="count"), graph.tensor("int32")]
    operands = [graph.constant(0), graph.input("int32", [], name="limit")]
    graph.node("WHILE", operands, results, cond_subgraph_index=condition.index, body_subgraph_index=body.index)
    graph.output(results[0])
    return model.build()


def custom():
    """One node of the custom operator "Repeat", whose options are b"\\x02"."""
    model = Model()
    graph = model.main
    y = graph.tensor("float32", [None], name="y")
    graph.custom("Repeat", [graph.input("float32", [None], name="x")], [y], b"\x02")
    graph.output(y)
    return model.build()


def add_lstm(graph, x):
    """A fused LSTM, whose state is the variable tensors "hidden" and "cell"."""
    weights = [graph.constant(np.full((2, 2), 0.1 * (gate + 1), np.float32)) for gate in range(8)]
    biases = [graph.constant(np.zeros(2, np.float32)) for _ in range(4)]
    states = [graph.tensor("float32", [1, 2], variable=True, name=name) for name in ("hidden", "cell")]
    operands = [x, *weights, None, None, None, *biases, None, None, *states, None, None, None, None]
    y = graph.tensor("float32", [1, 1, 2], name="y")
    return graph.op("UNIDIRECTIONAL_SEQUENCE_LSTM", operands, y, fused_activation_function="TANH")


def make_lstm_with_counter():
    """A fused LSTM beside a resource variable that counts the runs.

    The tensors are named "x", "hidden", "cell", "y" and "count".
    """
    model = Model()
    graph, initializer = model.main, model.subgraph("initializer")
    x = graph.input("float32", [1, 1, 2], name="x")
    y = add_lstm(graph, x)

    handle = initializer.op("VAR_HANDLE", [], initializer.tensor("resource"), shared_name="count")
    initializer.node("ASSIGN_VARIABLE", [handle, initializer.constant(np.float32(0))], [])
    graph.node("CALL_ONCE", [], [], init_subgraph_index=initializer.index)
    handle = graph.op("VAR_HANDLE", [], graph.tensor("resource"), shared_name="count")
    previous = graph.op("READ_VARIABLE", [handle], graph.tensor("float32"))
    count = graph.op("ADD", [previous, graph.constant(np.float32(1))], graph.tensor("float32", name="count"))
    graph.node("ASSIGN_VARIABLE", [handle, count], [])
    graph.output(y, count)
    return model


def build_lstm_with_counter():
    return make_lstm_with_counter().build()


def build_lstm_with_state_inputs(is_output=False):
    """Like build_lstm_with_counter, but the variable tensors are also inputs and, with `is_output`, outputs."""
    model = make_lstm_with_counter()
    subgraph = model.main.table
    states = [index for index, tensor in enumerate(subgraph.tensors) if tensor.isVariable]
    subgraph.inputs += states
    if is_output:
        subgraph.outputs += states
    return model.build()
