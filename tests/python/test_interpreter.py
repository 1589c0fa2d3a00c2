"""tenon.Interpreter, compared with the LiteRT class that it replaces."""

import inspect

import numpy as np
import pytest
import small_models
import tenon
from ai_edge_litert import interpreter as litert
from models.builder import Model
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

ROW = np.float32([[1, 2, 3]])


def create_allocated_interpreter(content, kind=tenon.Interpreter, **options):
    interpreter = kind(model_content=content, **options)
    interpreter.allocate_tensors()
    return interpreter


def get_output_shapes(interpreter):
    return [detail["shape"].tolist() for detail in interpreter.get_output_details()]


@pytest.mark.parametrize("kind", ["Interpreter", "InterpreterWithCustomOps", "SignatureRunner", "Delegate"])
def test_has_every_method_and_parameter(kind):
    for name, litert_method in inspect.getmembers(getattr(litert, kind), inspect.isfunction):
        if not name.startswith("_") or name == "__init__":
            expected = list(inspect.signature(litert_method).parameters)
            actual = list(inspect.signature(getattr(getattr(tenon, kind), name)).parameters)
            assert actual[: len(expected)] == expected, name


@pytest.mark.parametrize("make", [small_models.affine, small_models.quantized])
@pytest.mark.parametrize(
    "method",
    ["get_input_details", "get_output_details", "get_tensor_details", "get_signature_list", "_get_ops_details"],
)
def test_details_match(make, method):
    actual, expected = (getattr(module.Interpreter(model_content=make()), method)() for module in (tenon, litert))
    assert repr(actual) == repr(expected)  # repr compares order and types too.


def test_signature_runner_matches(rng):
    actual, expected = (
        m.Interpreter(model_content=small_models.affine()).get_signature_runner() for m in (tenon, litert)
    )
    for rows in 2, 5, 1:
        a, b = rng.random((2, rows, 3), np.float32)
        assert_equal(actual(a=a, b=b), expected(a=a, b=b))
        assert repr(actual.get_input_details()) == repr(expected.get_input_details())
        assert repr(actual.get_output_details()) == repr(expected.get_output_details())


def hold_view_and_invoke(interpreter):
    view = interpreter.tensor(0)()[0]
    interpreter.invoke()
    return view


def resize_and_invoke(interpreter):
    interpreter.resize_tensor_input(0, [2, 3])
    interpreter.invoke()


def allocate_mismatched(interpreter):
    interpreter.resize_tensor_input(0, [2, 4])
    interpreter.allocate_tensors()


MISUSES = {
    "wrong type": lambda it: it.set_tensor(0, ROW.astype(np.float64)),
    "wrong rank": lambda it: it.set_tensor(0, ROW[0]),
    "wrong size": lambda it: it.set_tensor(0, ROW[:, :2]),
    "no such tensor to set": lambda it: it.set_tensor(99, ROW),
    "no such tensor to get": lambda it: it.get_tensor(99),
    "no such subgraph": lambda it: it.get_tensor_details(3),
    "no such signature": lambda it: it.get_signature_runner("g"),
    "missing input": lambda it: it.get_signature_runner()(a=ROW),
    "unknown input": lambda it: it.get_signature_runner()(a=ROW, c=ROW),
    "strict resize": lambda it: it.resize_tensor_input(0, [1, 4], strict=True),
    "nested shape": lambda it: it.resize_tensor_input(0, [[1, 3]]),
    "resize of a constant": lambda it: it.resize_tensor_input(3, [4]),
    "resize of no such tensor": lambda it: it.resize_tensor_input(99, [4]),
    "strict resize of an output": lambda it: it.resize_tensor_input(4, [1, 4], strict=True),
    "no such tensor to describe": lambda it: it._get_tensor_details(99, 0),
    "no such node": lambda it: it._get_op_details(99),
    "live view": hold_view_and_invoke,
    "not allocated": resize_and_invoke,
    "impossible shape": allocate_mismatched,
    "no model": lambda it: type(it)(),
    "two models": lambda it: type(it)("a.tflite", b"a"),
    "missing file": lambda it: type(it)("missing.tflite"),
    "not a model": lambda it: type(it)(model_content=b"not a model at all"),
    "no threads": lambda it: type(it)(model_content=small_models.affine(), num_threads=0),
    "unknown keyword": lambda it: type(it)(model_content=small_models.affine(), acelerators=[]),
}


@pytest.mark.parametrize("misuse", MISUSES.values(), ids=MISUSES)
def test_misuse_raises_the_same_type(misuse):
    with pytest.raises((RuntimeError, TypeError, ValueError)) as litert_error:
        misuse(create_allocated_interpreter(small_models.affine(), litert.Interpreter))
    with pytest.raises(litert_error.type):
        misuse(create_allocated_interpreter(small_models.affine()))


def test_shapes_are_right_after_allocation(rng):
    actual, expected = tenon.Interpreter(small_models.DETECTOR), litert.Interpreter(small_models.DETECTOR)
    assert [detail["shape_signature"].tolist() for detail in actual.get_output_details()] == [[1, -1, -1, 5]] * 2
    image = rng.random((1, 50, 90, 3), np.float32)
    for interpreter in actual, expected:
        interpreter.resize_tensor_input(0, image.shape)
        assert interpreter.get_input_details()[0]["shape"].tolist() == [1, 50, 90, 3]
        interpreter.allocate_tensors()
    assert get_output_shapes(actual) == [[1, 7, 12, 5], [1, 4, 6, 5]]
    for interpreter in actual, expected:
        interpreter.set_tensor(0, image)
        interpreter.invoke()
    for detail in actual.get_output_details():
        assert_allclose(actual.get_tensor(detail["index"]), expected.get_tensor(detail["index"]), atol=1e-5)


@pytest.mark.parametrize("shape", [(4, 3), (2, 2, 3), (3,)])
def test_undeclared_dimensions_may_change(shape):
    runner = tenon.Interpreter(model_content=small_models.affine((1, 3))).get_signature_runner()
    for ones in np.ones(shape, np.float32), np.ones((1, 3), np.float32):
        assert_array_equal(runner(a=ones, b=ones)["y"], 2 * ones * ROW[0], strict=True)


@pytest.mark.parametrize("stored", [(1, None, None, 1), (1, 1, 1, 1)])
def test_model_invalid_at_its_stored_shape_fails_only_at_allocation(stored):
    interpreter = tenon.Interpreter(model_content=small_models.windowed(stored))
    assert len(interpreter.get_output_details()) == 1
    with pytest.raises(RuntimeError, match="MAX_POOL_2D"):
        interpreter.allocate_tensors()
    interpreter.resize_tensor_input(0, [1, 5, 4, 1])
    interpreter.allocate_tensors()
    assert get_output_shapes(interpreter) == [[1, 3, 2, 1]]


def test_inputs_with_same_name_resize_independently():
    model = Model()
    model.main.output(model.main.op("SUB", [model.main.input("float32", [1], name="x") for _ in range(2)]))
    interpreter = tenon.Interpreter(model_content=model.build())
    interpreter.resize_tensor_input(0, [2])
    interpreter.resize_tensor_input(1, [3, 1])
    interpreter.allocate_tensors()
    assert get_output_shapes(interpreter) == [[3, 2]]


def test_refused_shape_declares_nothing():
    interpreter = create_allocated_interpreter(small_models.affine())
    with pytest.raises(RuntimeError):
        allocate_mismatched(interpreter)
    interpreter.resize_tensor_input(0, [1, 3])
    interpreter.allocate_tensors()
    assert interpreter.get_output_details()[0]["shape_signature"].tolist() == [-1, 3]


def test_size_that_depends_on_data_is_unknown_until_a_run():
    interpreter = tenon.Interpreter(model_content=small_models.nonzero())
    interpreter.resize_tensor_input(0, [3])
    interpreter.allocate_tensors()
    assert get_output_shapes(interpreter) == [[-1, 1]]
    interpreter.set_tensor(0, [True, False, True])
    interpreter.invoke()
    assert get_output_shapes(interpreter) == [[2, 1]]


def test_views_share_memory_and_copies_do_not():
    interpreter = create_allocated_interpreter(small_models.affine())
    interpreter.tensor(0)()[:] = ROW
    interpreter.invoke()
    interpreter.get_tensor(4).fill(0)
    assert interpreter.tensor(4)().tolist() == [[1, 4, 9]]


def test_constants_can_be_read_and_intermediates_on_request():
    default_interpreter = create_allocated_interpreter(small_models.affine())
    assert default_interpreter.get_tensor(3).tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="experimental_preserve_all_tensors"):
        default_interpreter.get_tensor(2)
    preserving = tenon.Interpreter(model_content=small_models.affine(), experimental_preserve_all_tensors=True)
    preserving.get_signature_runner()(a=ROW, b=np.vstack([ROW, -ROW]))
    assert preserving.get_tensor(2).tolist() == [[2, 4, 6], [0, 0, 0]]
    assert preserving.get_tensor_details()[2]["shape"].tolist() == [2, 3]
    assert len(preserving.get_output_details()) == 1


def test_signatures_share_resource_variables_that_survive_a_reset():
    interpreter = tenon.Interpreter(model_content=small_models.counter())
    add, read = interpreter.get_signature_runner("add"), interpreter.get_signature_runner("read")
    one = np.float32([1])
    assert [add(x=one)["y"], read(x=one)["y"], add(x=one)["y"]] == [11, 11, 12]
    assert read(x=np.float32([1, 2]))["y"].tolist() == [12, 24]  # Compiled again, for an undeclared size.
    interpreter.reset_all_variables()
    assert read(x=one)["y"] == 12


def test_unknown_operator_fails_at_allocation():
    interpreter = tenon.Interpreter(model_content=small_models.custom())
    assert interpreter.get_output_details()[0]["name"] == "y"
    with pytest.raises(RuntimeError, match="Repeat"):
        interpreter.allocate_tensors()


def test_vendor_operator_may_read_scratch_that_nothing_writes():
    model = Model()
    y = model.main.tensor("int8", [2])
    model.main.custom("npu", [model.main.tensor("uint8", [64]), model.main.input("int8", [2])], [y], b"\x01")
    model.main.output(y)
    with pytest.raises(RuntimeError, match="nothing can run npu"):
        create_allocated_interpreter(model.build())


@pytest.mark.parametrize("exception", [ValueError, OSError])
def test_delegates_are_refused_with_the_remedy(exception):
    with pytest.raises(exception, match="accelerators="):
        tenon.load_delegate("libedgetpu.so.1")


def test_large_copies_are_unchanged_by_later_runs():
    model = Model()
    model.main.output(model.main.op("NEG", [model.main.input("float32", [100_000])]))
    interpreter = tenon.Interpreter(model_content=model.build())
    interpreter.allocate_tensors()
    held = {}
    for iteration in range(8):
        interpreter.set_tensor(0, np.full(100_000, iteration, np.float32))
        interpreter.invoke()
        interpreter.get_tensor(1)[:] = 99
        held[iteration] = interpreter.get_tensor(1)[::2]
    for iteration, view in held.items():
        np.testing.assert_array_equal(view, -iteration)


class LstmClient:
    """Addresses the tensors of build_lstm_with_counter by name."""

    def __init__(self, module, content=None):
        content = content or small_models.build_lstm_with_counter()
        self.interpreter = create_allocated_interpreter(content, module.Interpreter)
        self.indices = {detail["name"]: detail["index"] for detail in self.interpreter.get_tensor_details()}

    def get_shape(self, name):
        return self.interpreter._get_tensor_details(self.indices[name], 0)["shape"]

    def get_tensors(self, *names):
        return [self.interpreter.get_tensor(self.indices[name]) for name in names]

    def resize_tensors(self, **shapes):
        for name, shape in shapes.items():
            self.interpreter.resize_tensor_input(self.indices[name], shape)
        self.interpreter.allocate_tensors()

    def run_step(self):
        self.interpreter.set_tensor(self.indices["x"], np.ones(self.get_shape("x"), np.float32))
        self.interpreter.invoke()
        return self.get_tensors("y", "count", "hidden", "cell")


def write_state_view(client):
    client.interpreter.tensor(client.indices["cell"])()[:] = 0.5


def resize_batch_repeatedly(client):
    for batch in 3, 1, 2:
        client.resize_tensors(x=[batch, 1, 2], hidden=[batch, 2], cell=[batch, 2])
        client.run_step()


STATE_CHANGES = {
    "reset": lambda client: client.interpreter.reset_all_variables(),
    "allocation without a resize": lambda client: client.resize_tensors(),
    "resize to the same shapes": lambda client: client.resize_tensors(x=[1, 1, 2], y=[1, 1, 2], cell=[1, 2]),
    "resize of an undeclared dimension": lambda client: client.resize_tensors(x=[1, 3, 2]),
    "resize of the output only": lambda client: client.resize_tensors(y=[7]),
    "resize of the state": resize_batch_repeatedly,
    "set_tensor": lambda client: client.interpreter.set_tensor(client.indices["hidden"], np.float32([[3, -1]])),
    "write to a view": write_state_view,
}


@pytest.mark.parametrize("change_state", STATE_CHANGES.values(), ids=STATE_CHANGES)
def test_state_matches_litert(change_state):
    def record_values(module):
        client = LstmClient(module)
        values = client.get_tensors("hidden") + client.run_step() + client.run_step()
        change_state(client)
        return [*values, client.get_shape("cell"), *client.get_tensors("hidden", "cell"), *client.run_step()]

    for actual, expected in zip(record_values(tenon), record_values(litert), strict=True):
        assert type(actual) is type(expected)
        assert_allclose(actual, expected, atol=1e-5, strict=True)


@pytest.mark.parametrize("is_output", [False, True])
@pytest.mark.parametrize("change_state", STATE_CHANGES.values(), ids=STATE_CHANGES)
def test_state_that_is_an_input_matches_litert(change_state, is_output):
    content = small_models.build_lstm_with_state_inputs(is_output)

    def record_values(module):
        client = LstmClient(module, content)
        values = client.run_step() + client.run_step()
        change_state(client)
        return [*values, *client.get_tensors("hidden", "cell"), *client.run_step()]

    for actual, expected in zip(record_values(tenon), record_values(litert), strict=True):
        assert_allclose(actual, expected, atol=1e-5, strict=True)


def test_session_updates_and_resets_state_that_is_an_input():
    session = tenon.Model.from_bytes(small_models.build_lstm_with_state_inputs()).compile().create_session()
    session.input("x")[:] = 1
    hidden = session.input("hidden")
    for _ in range(2):
        session.invoke()
        assert hidden.all()
        assert_array_equal(hidden, session.output("y")[0])
    session.reset_variables()
    assert not hidden.any()


@pytest.mark.parametrize("module", [tenon, litert])
def test_state_of_the_wrong_shape_is_an_error(module):
    client = LstmClient(module)
    with pytest.raises(ValueError, match="Dimension mismatch"):
        client.interpreter.set_tensor(client.indices["cell"], np.zeros((2, 2), np.float32))
    with pytest.raises(RuntimeError):
        client.resize_tensors(x=[2, 1, 2])


@pytest.mark.parametrize("module", [tenon, litert])
def test_output_may_be_resized_with_the_inputs(module):
    interpreter = module.Interpreter(model_content=small_models.affine((1, 3)))
    for index in 0, 1, 4:
        interpreter.resize_tensor_input(index, [5, 3])
    assert get_output_shapes(interpreter) == [[5, 3]]
    interpreter.allocate_tensors()
    interpreter.invoke()
    assert interpreter.get_tensor(4).shape == (5, 3)


@pytest.mark.parametrize("stored_shape", [(None, 3), (1, 3)])
def test_input_keeps_its_contents_when_another_is_resized(stored_shape):
    interpreter = create_allocated_interpreter(small_models.affine(stored_shape))
    interpreter.resize_tensor_input(1, [2, 3])
    interpreter.set_tensor(0, ROW)
    with pytest.raises(ValueError, match="unallocated"):
        interpreter.set_tensor(1, np.zeros((2, 3), np.float32))
    interpreter.allocate_tensors()
    interpreter.set_tensor(1, np.zeros((2, 3), np.float32))
    interpreter.invoke()
    assert interpreter.get_tensor(4).tolist() == [[1, 4, 9]] * 2


def test_private_helpers_match_litert():
    def describe(module):
        interpreter = module.InterpreterWithCustomOps(model_content=small_models.affine())
        is_safe = interpreter._safe_to_run()
        runner = interpreter.get_signature_runner()
        details = interpreter._get_tensor_details(np.int32(3), 0), interpreter._get_op_details(1)
        return repr((details, is_safe, runner._subgraph_index, runner._inputs, runner._outputs))

    assert describe(tenon) == describe(litert)


def test_custom_op_registerers_must_be_custom_operators():
    operator = tenon.CustomOperator("Repeat", lambda x, _: [x[0].shape], lambda x, _: [x[0].value + 1])
    interpreter = tenon.InterpreterWithCustomOps([operator], model_content=small_models.custom())
    interpreter.allocate_tensors()
    interpreter.invoke()
    assert interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist() == [1]
    with pytest.raises(ValueError, match=r"expected a tenon\.CustomOperator"):
        tenon.InterpreterWithCustomOps(["TF_TestRegisterer"], model_content=small_models.custom())


@pytest.mark.parametrize("module", [tenon, litert])
def test_reset_reaches_the_state_of_every_signature(module):
    model = Model()
    for key, graph in ("first", model.main), ("second", model.subgraph("second")):
        x = graph.input("float32", [1, 1, 2], name="x")
        y = small_models.add_lstm(graph, x)
        graph.output(y)
        model.signature(key, graph, {"x": x}, {"y": y})
    interpreter = create_allocated_interpreter(model.build(), module.Interpreter)
    runner, ones = interpreter.get_signature_runner("second"), np.ones((1, 1, 2), np.float32)
    initial = runner(x=ones)["y"]
    assert (runner(x=ones)["y"] > initial).all()
    interpreter.reset_all_variables()
    assert_array_equal(runner(x=ones)["y"], initial)


def test_reset_reaches_the_state_in_a_branch():
    model = Model()
    graph, branch = model.main, model.subgraph("branch")
    branch.output(small_models.add_lstm(branch, branch.input("float32", [1, 1, 2])))
    operands, y = [graph.input("bool", []), graph.input("float32", [1, 1, 2])], graph.tensor("float32", [1, 1, 2])
    graph.output(graph.op("IF", operands, y, then_subgraph_index=branch.index, else_subgraph_index=branch.index))
    interpreter = create_allocated_interpreter(model.build())
    interpreter.set_tensor(operands[1].index, np.ones((1, 1, 2), np.float32))
    results = []
    for should_reset in False, True, False:
        interpreter.invoke()
        results.append(interpreter.get_tensor(y.index).sum())
        if should_reset:
            interpreter.reset_all_variables()
    assert results[0] == results[2] < results[1]
