"""Regression tests for bugs found by fuzzing. Some fail only under the sanitizers."""

import numpy as np
import pytest
import tenon
from flatbuffers import flexbuffers
from models.builder import Model, Quantization
from models.options import set_options


def test_custom_options_with_unterminated_key():
    model = Model()
    graph = model.main
    y = graph.tensor("float32", [1])
    graph.custom("Odd", [graph.input("float32", [1])], [y], bytes([ord("a"), 1, 2, 1, 1, 1, 7, 4, 2, 36, 1]))
    graph.output(y)
    with pytest.raises(tenon.Error, match="nothing can run Odd"):
        tenon.Model.from_bytes(model.build()).compile()


def test_unpacking_where_only_some_outputs_are_quantized():
    model = Model()
    graph = model.main
    x = graph.input("int8", [2, 3], Quantization(0.5), name="x")
    rows = [graph.tensor("int8", [3], Quantization(0.5), name="first"), graph.tensor("int8", [3], name="second")]
    graph.node("UNPACK", [x], rows, num=2)
    graph.output(*rows)
    session = tenon.Model.from_bytes(model.build()).compile().create_session()
    assert session.run({"x": np.int8([[1, 2, 3], [4, 5, 6]])})["second"].tolist() == [4, 5, 6]


@pytest.mark.parametrize("accelerator", ["xnnpack", "onednn"])
@pytest.mark.filterwarnings("ignore:.*VNNI")
def test_a_bias_at_the_end_of_its_range_does_not_wrap_around(accelerator):
    model = Model()
    graph = model.main
    x = graph.input("int8", [1, 4], Quantization(1.0), name="x")
    weights = graph.constant(np.ones((2, 4)), "int8", Quantization(1.0))
    bias = graph.constant([2**31 - 1, 1], "int32", Quantization(1.0))
    graph.output(
        graph.op("FULLY_CONNECTED", [x, weights, bias], graph.tensor("int8", [1, 2], Quantization(1.0), name="y"))
    )
    session = tenon.Model.from_bytes(model.build()).compile(accelerators=[accelerator]).create_session()
    assert session.run({"x": np.int8([[1, 2, 3, 4]])})["y"].tolist() == [[127, 11]]


def test_a_variable_whose_options_name_a_subgraph():
    model = Model()
    inner = model.subgraph("inner")
    inner.output(
        inner.op("READ_VARIABLE", [inner.op("VAR_HANDLE", [], inner.tensor("resource"))], inner.tensor("float32"))
    )
    graph = model.main
    x = graph.input("float32", [1])
    graph.node("CALL_ONCE", [], [], init_subgraph_index=inner.index)
    graph.node("ASSIGN_VARIABLE", [graph.op("VAR_HANDLE", [], graph.tensor("resource")), x], [])
    call, _, assign = graph.table.operators
    assign.builtinOptionsType, assign.builtinOptions = call.builtinOptionsType, call.builtinOptions
    graph.output(x)
    session = tenon.Model.from_bytes(model.build()).compile().create_session()
    with pytest.raises(tenon.Error, match=r"CALL_ONCE .* has not been assigned"):
        session.run({0: np.float32([3])})


def test_softmax_with_a_huge_beta():
    model = Model()
    graph = model.main
    x = graph.input("float32", [1, 2], name="x")
    graph.output(graph.op("SOFTMAX", [x], graph.tensor("float32", [1, 2], name="y"), beta=-3e38))
    session = tenon.Model.from_bytes(model.build()).compile().create_session()
    assert session.run({"x": np.float32([[2, 3]])})["y"].tolist() == [[1, 0]]


def test_hashing_billions_of_empty_rows():
    model = Model()
    graph = model.main
    operands = [graph.constant(np.arange(32000).reshape(-1, 32), "float32"), graph.input("int32", [None, 0], name="x")]
    graph.output(graph.op("LSH_PROJECTION", operands, graph.tensor("int32", [32000], name="y"), type=2))
    session = tenon.Model.from_bytes(model.build()).compile().create_session()
    few, many = (session.run({"x": np.empty((rows, 0), np.int32)})["y"].tolist() for rows in (1, 2**31 - 1))
    assert many == few
    assert set(few) == {0, 1}


@pytest.mark.parametrize("operator", ["CONV_2D", "DEPTHWISE_CONV_2D"])
def test_a_dilated_filter_that_spans_more_than_32_bits(operator):
    model = Model()
    graph = model.main
    x = graph.input("float32", [1, 2, 1, 1], name="x")
    operands = [x, graph.constant(np.arange(5).reshape(1, 5, 1, 1), "float32"), graph.constant([0.0])]
    y = graph.tensor("float32", [1, 1, 1, 1], name="y")
    graph.output(graph.op(operator, operands, y, stride_h=2, stride_w=1, dilation_h_factor=2**30))
    compiled = tenon.Model.from_bytes(model.build()).compile(plugin_options={"xnnpack": {"kernels": "library"}})
    assert compiled.create_session().run({"x": np.float32([[[[3]], [[5]]]])})["y"].item() == 2 * 5  # The middle tap.


RELU = {"fused_activation_function": "RELU"}


@pytest.mark.parametrize(
    "add_options",
    [
        pytest.param(lambda node: set_options(node, "ADD", RELU), id="another operator's"),
        pytest.param(lambda node: setattr(node, "customOptions", list(flexbuffers.Dumps(RELU))), id="custom ones"),
    ],
)
def test_a_builtin_ignores_options_that_are_not_its_own(add_options):
    model = Model()
    graph = model.main
    x = graph.input("int8", [2], Quantization(1.0), name="x")
    graph.output(graph.op("MAXIMUM", [x, graph.constant([-2, -2], "int8", Quantization(1.0))]))
    add_options(graph.table.operators[0])
    session = tenon.Model.from_bytes(model.build()).compile().create_session()
    assert [each.tolist() for each in session.run({"x": np.int8([-5, 5])}).values()] == [[-2, 5]]


def test_a_custom_operator_with_a_builtins_name():
    model = Model()
    graph = model.main
    x, y = graph.input("float32", [2]), graph.tensor("float32", [2])
    graph.custom("MAXIMUM", [x, x], [y], RELU)
    graph.output(y)
    with pytest.raises(tenon.Error, match="custom operator with a builtin's name"):
        tenon.Model.from_bytes(model.build()).compile()
