"""The option `batched`: its interface, its sample loops and its errors."""

import numpy as np
import pytest
import small_models
import tenon
from command import call, call_json, save_model
from models.builder import Model, Quantization
from per_sample import assert_matches_each_sample, flatten_sample, list_looped_operators


def build_graph(add_nodes, *input_shapes):
    """`add_nodes` takes the graph and its float32 inputs, named "x", "y" and "z", and returns its outputs."""
    model = Model()
    inputs = [model.main.input("float32", shape, name=name) for name, shape in zip("xyz", input_shapes, strict=False)]
    model.main.output(*add_nodes(model.main, *inputs))
    return model.build()


def compile_batched(content, **options):
    return tenon.Model.from_bytes(content).compile(batched=True, **options)


def generate_inputs(rng, *sample_shapes):
    return lambda batch_size: [rng.normal(size=(batch_size, *shape)).astype(np.float32) for shape in sample_shapes]


def add_frozen_reshape(graph, x):
    return [graph.op("RESHAPE", [x, graph.constant([1, 2, 3])])]


def add_sum(graph, x, y):
    return [graph.op("ADD", [x, y])]


def add_positive_values(graph, x):
    """A vector whose length depends on the values."""
    is_positive = graph.op("GREATER", [x, graph.constant(0.0)], graph.tensor("bool"))
    return graph.op("GATHER_ND", [x, graph.op("WHERE", [is_positive], graph.tensor("int64"))])


def add_sequence_reversal(graph, x):
    """An operator with no batching rule."""
    return graph.op("REVERSE_SEQUENCE", [x, graph.constant([3])], seq_dim=1, batch_dim=0)


FROZEN = build_graph(add_frozen_reshape, [1, 6])


def test_only_first_axes_of_one_take_the_batch(rng):
    def add_nodes(graph, x, y, z):
        total = graph.op("ADD", [graph.op("ADD", [x, y]), z])
        return [total, graph.op("NEG", [z]), graph.constant([[1.0, 2.0]]), x]

    content = build_graph(add_nodes, [1, 2, 3], [1, 3], [2, 3])
    interface = tenon.Model.from_bytes(content).inspect(batched=True)
    assert [each.shape for each in interface.inputs] == [("batch", 2, 3), ("batch", 3), (2, 3)]
    assert [each.shape for each in interface.outputs] == [("batch", 2, 3), (2, 3), ("batch", 2), ("batch", 2, 3)]
    x, y = generate_inputs(rng, (2, 3), (3,))(4)
    z = np.ones((2, 3), np.float32)
    total, negated, constant, copy = compile_batched(content).create_session().run({"x": x, "y": y, "z": z}).values()
    np.testing.assert_allclose(total, x + y[:, None] + z, atol=1e-6)
    np.testing.assert_array_equal(negated, -z, strict=True)
    assert constant.tolist() == [[1, 2]] * 4
    np.testing.assert_array_equal(copy, x)


@pytest.mark.parametrize(
    ("stored_shapes", "declarations", "expected"),
    [
        ([[1, 3], [1, 3]], {"x": "[n<=8,3]"}, [("n", 3), ("n", 3)]),
        ([[1, 3], [1, 3]], {"x": "[n,3]", "y": "[m,3]"}, [("n", 3), ("n", 3)]),
        ([[1, 3], [1, 3]], {"y": "[4,3]"}, [(4, 3), (4, 3)]),
        ([[1, 3], [1, 3]], {"x": "[1,batch]", "y": "[1,batch]"}, [("batch_", "batch")] * 2),
        ([[None, 3], [None, 3]], {}, [("batch", 3), ("batch", 3)]),
        ([[1, 1, 3], [None, 3]], {}, [("batch", 1, 3), ("y[0]", 3)]),
    ],
)
def test_composes_with_declarations_and_open_axes(stored_shapes, declarations, expected):
    interface = compile_batched(build_graph(add_sum, *stored_shapes), declarations=declarations).interface
    assert [each.shape for each in interface.inputs] == expected


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([[0, 3], [0, 3]], "a batch must hold at least 1 sample"),
        ([[9, 3], [9, 3]], "axis 0 must be at most 8"),
        ([[2, 3], [1, 3]], "'n' is 2 on axis 0 of input 'x', but 1 on axis 0 of input 'y'"),
    ],
)
def test_rejects_invalid_batch_size(shapes, message):
    session = compile_batched(build_graph(add_sum, [1, 3], [1, 3]), declarations={"x": "[n<=8,3]"}).create_session()
    with pytest.raises(tenon.Error, match=message):
        session.resize(shapes)


def test_rejects_samples_that_fit_only_together():
    session = compile_batched(build_graph(add_frozen_reshape, [1, None])).create_session()
    with pytest.raises(tenon.Error, match=r"RESHAPE \(node 0\)"):
        session.resize([[2, 3]])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (small_models.build_lstm_with_counter(), {}, "it is stateful"),
        (build_graph(add_sum, [2, 3], [3]), {}, "no input has a first axis of 1"),
        (build_graph(add_sum, [1, 3], [2, 3]), {}, r"depends on the sample, but has shape \[2,3\]"),
        (build_graph(add_sum, [1, 3], [1, 3]), {"declarations": {"x": "[2,3]", "y": "[3,3]"}}, "the same batch size"),
    ],
    ids=["stateful", "no batched input", "output without batch axis", "conflicting declarations"],
)
def test_refuses_model_with_reason(content, options, message):
    for prepare in tenon.Model.inspect, tenon.Model.compile:
        with pytest.raises(tenon.Error, match=message):
            prepare(tenon.Model.from_bytes(content), batched=True, **options)


@pytest.mark.parametrize("extent", [4, None])
def test_adjacent_nodes_share_a_loop_and_others_stay_batched(rng, extent):
    def add_nodes(graph, x):
        x = add_sequence_reversal(graph, add_sequence_reversal(graph, graph.op("EXP", [x])))
        return [add_sequence_reversal(graph, graph.op("TANH", [x]))]

    session = assert_matches_each_sample(build_graph(add_nodes, [1, extent]), generate_inputs(rng, (4,)))
    assert list_looped_operators(session) == [["REVERSE_SEQUENCE"] * 2, ["REVERSE_SEQUENCE"]]
    session.resize([[5, 4]])
    assert session.describe().outputs[0].shape == (5, 4)


def test_loop_spans_tensors_whose_size_differs_between_samples(rng):
    def add_nodes(graph, x):
        values = add_positive_values(graph, x)
        scale = graph.op("TANH", [graph.op("SUM", [values, graph.constant([0])])])
        total = graph.op("SUM", [graph.op("MUL", [values, scale]), graph.constant([0])], keep_dims=True)
        return [graph.op("EXP", [total])]

    session = assert_matches_each_sample(build_graph(add_nodes, [1, 9]), generate_inputs(rng, (9,)), batch_sizes=[8])
    assert list_looped_operators(session) == [["WHERE", "GATHER_ND", "SUM", "TANH", "MUL", "SUM"]]


def test_data_dependent_output_requires_equal_sizes():
    content = build_graph(lambda graph, x: [flatten_sample(graph, add_positive_values(graph, x))], [1, 3])
    session = compile_batched(content).create_session()
    with pytest.raises(tenon.Error, match=r"shape \[1,2\] for sample 0, but \[1,1\] for sample 1"):
        session.run({"x": [[1, 2, -1], [-1, 3, -1]]})
    (output,) = session.run({"x": [[1, 2, -1], [-1, 3, 4]]}).values()
    assert output.tolist() == [[1, 2], [3, 4]]


def test_each_sample_takes_its_own_branch(rng):
    model = Model()
    branches = [model.subgraph("then"), model.subgraph("else")]
    for branch, op in zip(branches, ["EXP", "NEG"], strict=True):
        branch.output(branch.op(op, [branch.input("float32", [1, 3])]))
    graph = model.main
    x = graph.input("float32", [1, 3])
    total = graph.op("SUM", [x, graph.constant([0, 1])])
    condition = graph.op("GREATER", [total, graph.constant(0.0)], graph.tensor("bool"))
    graph.output(graph.op("IF", [condition, x], graph.tensor("float32"), then_subgraph_index=1, else_subgraph_index=2))
    session = assert_matches_each_sample(model.build(), generate_inputs(rng, (3,)), batch_sizes=[8])
    assert list_looped_operators(session) == [["IF"]]


def test_custom_operator_receives_one_sample(rng):
    def add_nodes(graph, x):
        output = graph.tensor("float32", [1, 3])
        graph.custom("Center", [x], [output])
        return [output]

    center = tenon.CustomOperator(
        "Center", lambda inputs, _: [inputs[0].shape], lambda inputs, _: [inputs[0].value - inputs[0].value.mean()]
    )
    assert_matches_each_sample(build_graph(add_nodes, [1, 3]), generate_inputs(rng, (3,)), custom_operators=[center])


def test_each_sample_draws_its_own_random_numbers(rng):
    def add_nodes(graph, x):
        noise = graph.op("RANDOM_UNIFORM", [graph.constant([1, 3])], graph.tensor("float32"), seed=1, seed2=2)
        return add_sum(graph, x, noise)

    assert_matches_each_sample(build_graph(add_nodes, [1, 3]), generate_inputs(rng, (3,)))


def test_input_with_per_channel_scales(rng):
    model = Model()
    graph = model.main
    x = graph.input("int8", [1, 3], Quantization([0.5, 1, 2], axis=1))
    graph.output(graph.op("DEQUANTIZE", [x], graph.tensor("float32")))
    assert_matches_each_sample(model.build(), lambda size: [rng.integers(-99, 99, (size, 3), np.int8)])


def test_interpreter_resizes_to_any_batch():
    interpreter = tenon.Interpreter(model_content=FROZEN, batched=True)
    for batch_size in 1, 4, 2:
        x = np.arange(6 * batch_size, dtype=np.float32).reshape(batch_size, 6)
        interpreter.resize_tensor_input(0, x.shape)
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, x)
        interpreter.invoke()
        output = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        np.testing.assert_array_equal(output, x.reshape(batch_size, 2, 3), strict=True)


def test_command_shows_batch_and_loops(tmp_path):
    path = save_model(tmp_path, build_graph(lambda graph, x: [add_sequence_reversal(graph, x)], [1, 4]))
    assert call_json("inspect", path, "--batched", "--shape", "7x4")["outputs"][0]["shape"] == [7, 4]
    assert "Run once for each sample\n  REVERSE_SEQUENCE  node 0\n" in call("plan", path, "--batched")


def test_compile_cache_serves_both_values_of_the_option(rng, tmp_path):
    def add_nodes(graph, x):
        return [graph.op("FULLY_CONNECTED", [x, graph.constant(rng.normal(size=(5, 4)), "float32"), None])]

    content = build_graph(add_nodes, [1, 4])
    for _ in range(2):
        assert_matches_each_sample(content, generate_inputs(rng, (4,)), accelerators="xnnpack", cache_dir=tmp_path)


@pytest.mark.parametrize("tuned_batched", [False, True])
def test_profile_applies_only_with_the_same_option(tmp_path, tuned_batched):
    model = tenon.Model.from_bytes(FROZEN)
    path = tmp_path / "profile"
    model.tune(path, [{"x": (1, 6)}], seconds_per_candidate=0, accelerators="xnnpack", batched=tuned_batched)
    for batched in False, True:
        events = []
        model.compile(profile=path, batched=batched, on_event=events.append)
        assert ["option `batched`" in event.message for event in events] == [True] * (batched != tuned_batched)
