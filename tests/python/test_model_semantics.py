"""What a file's names, ranks, stored data and constant shapes mean."""

import numpy as np
import pytest
import tenon
from every_accelerator import ACCELERATORS, assert_output_everywhere, create_session, run_session
from flatbuffers import flexbuffers
from litert_comparison import assert_matches_litert, random_array
from models.builder import Model, Quantization


@pytest.mark.parametrize(
    "name", ["tenon.rms_norm", "tenon.layer_norm", "tenon.attention", "TANH", "TANH\0.x", "ADD", "odml.rms_norm"]
)
def test_composite_runs_as_its_decomposition_whatever_its_name(name):
    model = Model()
    graph, body, shape = model.main, model.subgraph("body"), [1, 2, 8, 8]
    body.output(body.op("ADD", [body.input("float32", shape), body.constant(np.ones(8, np.float32))]))
    attributes = bytes(flexbuffers.Dumps({"epsilon": 1e-6}))
    options = {"name": name, "decomposition_subgraph_index": body.index, "composite_attributes": attributes}
    graph.output(graph.op("STABLEHLO_COMPOSITE", [graph.input("float32", shape)], **options))
    assert_output_everywhere(model.build(), [np.full(shape, 3, np.float32)], np.full(shape, 4))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tenon.rms_norm", "reserved"),
        ("tenon.set_item", "reserved"),
        ("TANH", "builtin's name"),
        ("TANH\0x", "builtin"),
    ],
)
def test_custom_operator_cannot_take_the_name_of_a_provided_one(name, message):
    model = Model()
    y = model.main.tensor("float32", [1, 8])
    model.main.custom(name, [model.main.input("float32", [1, 8])], [y])
    model.main.output(y)
    for accelerator in ACCELERATORS:
        with pytest.raises(tenon.Error, match=message):
            create_session(model.build(), accelerator)


def build_transposed_convolution(padding, filter_size):
    model = Model()
    graph = model.main
    weights = graph.constant(np.ones((1, filter_size, filter_size, 1), np.float32))
    operands = [graph.constant([1, 8, 8, 1]), weights, graph.input("float32", [None, None, None, 1])]
    graph.output(graph.op("TRANSPOSE_CONV", operands, graph.tensor("float32"), padding=padding, stride_h=2, stride_w=2))
    return model.build()


@pytest.mark.parametrize("accelerator", ACCELERATORS)
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_constant_transposed_convolution_size_follows_only_the_batch(rng, accelerator, padding):
    session = create_session(build_transposed_convolution(padding, 2), accelerator)
    for batch in 1, 3, 2:
        images = random_array(rng, "float32", (batch, 4, 4, 1))
        np.testing.assert_allclose(run_session(session, images), images.repeat(2, 1).repeat(2, 2), atol=1e-5)
    for shape in (1, 16, 4, 1), (1, 4, 3, 1):
        with pytest.raises(tenon.Error, match=r"TRANSPOSE_CONV.*does not fit.*expected 4"):
            run_session(session, np.ones(shape, np.float32))


def test_circle_gru_applies_operand_1_to_the_input(rng):
    x, state, input_weights, state_weights = (
        random_array(rng, "float32", shape, -1, 1) for shape in ((1, 1, 4), (1, 3), (9, 4), (9, 3))
    )
    from_input, from_state = (input_weights @ x[0, 0]).reshape(3, 3), (state_weights @ state[0]).reshape(3, 3)
    update, reset = 1 / (1 + np.exp(-(from_input + from_state)[:2]))
    expected = update * state + (1 - update) * np.tanh(from_input[2] + reset * from_state[2])

    model = Model()
    graph = model.main
    constants = [graph.constant(input_weights), None, graph.constant(state_weights), None, graph.constant(state)]
    graph.output(graph.op("NEG", [graph.input("float32", x.shape), *constants]))
    model.table.operatorCodes[0].deprecatedBuiltinCode = -5
    assert_output_everywhere(model.build(b"CIR0"), [x], expected[None])


def make_unranked_model():
    """y = x * factor, where only `factor` has a rank."""
    model = Model()
    graph = model.main
    x, factor = graph.input("float32", [], name="x"), graph.input("float32", [], name="factor")
    graph.table.tensors[factor.index].hasRank = True
    graph.output(graph.op("MUL", [x, factor]))
    return model


def test_input_of_unknown_rank_takes_any_shape():
    content = make_unranked_model().build()
    interface = tenon.Model.from_bytes(content).inspect()
    assert [tensor.shape for tensor in (*interface.inputs, *interface.outputs)] == [None, (), None]
    session = create_session(content, "auto")
    with pytest.raises(tenon.Error, match="'x' has an unknown rank"):
        session.invoke()
    for shape in (2, 3), (), (4,):
        actual = run_session(session, np.ones(shape, np.float32), np.float32(2))
        np.testing.assert_array_equal(actual, np.full(shape, 2, np.float32), strict=True)
    assert tenon.Model.from_bytes(content).inspect(declarations={"x": "[5]"}).outputs[0].shape == (5,)
    assert_matches_litert(content, [[np.ones(shape, np.float32), np.array(2, np.float32)] for shape in [(), (2, 3)]])


def test_unknown_rank_of_a_custom_output_is_not_a_scalar():
    model = make_unranked_model()
    y = model.main.tensor("float32")
    model.main.custom("Vendor", [model.main.input("float32", [2])], [y])
    model.main.output(y)
    assert tenon.Model.from_bytes(model.build()).inspect().outputs[1].shape is None


def test_input_starts_with_its_stored_data():
    model = Model()
    graph = model.main
    x, offset = graph.input("float32", [2]), graph.constant([5.0, 6.0])
    graph.table.inputs.append(offset.index)
    graph.output(graph.op("ADD", [x, offset]))
    session = create_session(model.build())
    session.set_input(0, np.float32([1, 2]))
    session.invoke()
    assert session.output(0).tolist() == [6, 8]
    assert run_session(session, np.float32([1, 2]), np.float32([1, 1])).tolist() == [2, 3]


def test_string_input_is_rejected_at_compile():
    model = Model()
    model.main.output(model.main.input("string", [2], name="words"))
    loaded = tenon.Model.from_bytes(model.build())
    assert loaded.inspect().inputs[0].name == "words"
    with pytest.raises(tenon.Error, match="input 'words' has the type string"):
        loaded.compile()


@pytest.mark.parametrize("op", ["RANGE", "WHERE"])
def test_data_dependent_dimension_names_its_input(op):
    model = Model()
    graph = model.main
    graph.input("int32", [], name="unrelated")
    limit = graph.input("int32", [1] if op == "WHERE" else [], name="step_limit")
    doubled = graph.op("ADD", [limit, limit])
    operands = [doubled] if op == "WHERE" else [graph.constant(0), doubled, graph.constant(1)]
    graph.output(graph.op(op, operands, graph.tensor("int64" if op == "WHERE" else "int32")))
    (origin,) = tenon.Model.from_bytes(model.build()).inspect().symbols.values()
    assert origin.endswith(f"{op} (node 1), which depends on the values of input 'step_limit'")


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("op", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_pooling_of_integers_without_a_scale(rng, op, dtype):
    model = Model()
    x = model.main.input(dtype, [1, 6, 6, 3])
    model.main.output(model.main.op(op, [x], padding="VALID", stride_h=2, stride_w=2, filter_height=2, filter_width=2))
    assert_matches_litert(model.build(), [[random_array(rng, dtype, (1, 6, 6, 3))]])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
def test_bilinear_resize_of_integers_without_a_scale(rng, dtype):
    model = Model()
    model.main.output(
        model.main.op("RESIZE_BILINEAR", [model.main.input(dtype, [1, 3, 3, 2]), model.main.constant([6, 6])])
    )
    assert_matches_litert(model.build(), [[random_array(rng, dtype, (1, 3, 3, 2))]])


@pytest.mark.parametrize(
    ("op", "sizes", "options"),
    [
        ("MAXIMUM", None, {}),
        ("RESIZE_BILINEAR", [4, 4], {}),
        ("MAX_POOL_2D", None, {"padding": "SAME", "stride_h": 1, "stride_w": 1, "filter_height": 2, "filter_width": 2}),
    ],
)
@pytest.mark.parametrize("quantizations", [(Quantization(0.25, 3), None), (None, Quantization(0.25, 3))])
def test_operator_on_stored_values_accepts_one_missing_scale(rng, op, sizes, options, quantizations):
    model = Model()
    graph = model.main
    operands = [graph.input("int8", [1, 2, 2, 3], quantizations[0])]
    if op != "MAX_POOL_2D":
        operands.append(graph.constant(sizes or np.int8([7])))
    graph.output(graph.op(op, operands, graph.tensor("int8", (), quantizations[1]), **options))
    assert_matches_litert(model.build(), [[random_array(rng, "int8", (1, 2, 2, 3))]], steps=0)


def test_int4_table_is_gathered_into_int8_by_indices_that_have_a_scale():
    model = Model()
    graph = model.main
    table = graph.constant(np.arange(-4, 4).reshape(2, 4), "int4", Quantization(0.1))
    indices = graph.input("int16", [1], Quantization(0.5))
    graph.output(graph.op("GATHER", [table, indices], graph.tensor("int8", [1, 4], Quantization(0.1))))
    assert_output_everywhere(model.build(), [np.int16([0])], np.int8([[-4, -3, -2, -1]]), 0)


@pytest.mark.parametrize("op", ["SELECT", "SELECT_V2"])
@pytest.mark.parametrize("output_shape", [[], [1, 1]])
def test_select_of_single_values_has_its_stored_shape(op, output_shape):
    model = Model()
    graph = model.main
    operands = [graph.input("bool", [1]), graph.input("float32", []), graph.input("float32", [])]
    graph.output(graph.op(op, operands, graph.tensor("float32", output_shape)))
    runs = [[np.array([condition]), np.array(3, np.float32), np.array(4, np.float32)] for condition in (True, False)]
    assert_matches_litert(model.build(), runs)
