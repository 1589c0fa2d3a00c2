"""The native Python interface: Model, CompiledModel and Session."""

import gc
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
import small_models
import tenon
from models.builder import Model
from numpy.testing import assert_array_equal, assert_equal


def create_session(content, **options):
    return tenon.Model.from_bytes(content).compile(threads=1, **options).create_session()


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_inspect_gives_expressions_then_sizes():
    model = tenon.Model(small_models.DETECTOR)
    interface = model.inspect()
    assert [type(size) for size in interface.outputs[0].shape] == [int, str, str, int]
    assert interface.outputs[0].bytes is None
    assert interface.symbols[interface.inputs[0].shape[1]] == "axis 1 of input 'image'"
    output = model.inspect({"image": (1, 1088, 1920, 3)}).outputs[1]
    assert (output.name, output.dtype, output.shape, output.bytes) == ("stride16", np.float32, (1, 68, 120, 5), 163200)


def test_signatures_and_metadata():
    model = tenon.Model.from_bytes(bytearray(small_models.affine()))
    assert (model.signatures, model.metadata) == (["f"], {"labels": b"cat\ndog"})


GRID = np.arange(12, dtype=np.float32).reshape(3, 4)
ALIGNED = np.zeros(1024, np.float32)
ALIGNED = ALIGNED[-ALIGNED.ctypes.data % 64 // 4 :][:12].reshape(3, 4)
ALIGNED[:] = GRID
FORMS = {
    "array": GRID,
    "aligned": ALIGNED,
    "Fortran order": np.asfortranarray(GRID),
    "strided": np.repeat(GRID, 2, axis=1)[:, ::2],
    "big-endian": GRID.astype(">f4"),
    "unaligned and read-only": np.frombuffer(b"x" + GRID.tobytes(), np.float32, offset=1).reshape(3, 4),
    "list": GRID.astype(int).tolist(),
    "DLPack": OnlyDlpack(GRID),
}


@pytest.mark.parametrize("value", FORMS.values(), ids=FORMS)
def test_takes_any_form_of_array(value):
    assert_array_equal(create_session(small_models.identity()).run({"x": value})["y"], GRID, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "complex64", ml_dtypes.bfloat16])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_types_and_edge_shapes(dtype, shape, rng):
    x = rng.integers(0, 2, shape).astype(dtype)
    session = create_session(small_models.identity(np.dtype(dtype).name, [None] * len(shape)))
    assert_array_equal(session.run({"x": x})["y"], x, strict=True)


def test_packed_types_are_unpacked():
    session = create_session(small_models.identity("int4", [None]))
    assert session.run({"x": np.int8([-8, 7, -1])})["y"].tolist() == [-8, 7, -1]
    with pytest.raises(tenon.Error, match="do not fit in int4"):
        session.run({"x": np.int8([8])})


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": GRID[:, :3]}, "'b' is missing"),
        ({"c": GRID}, "The inputs are: 'a', 'b'"),
        ({"a": np.ones((1, 3)), "b": GRID}, "'a' is float64; expected float32"),
        ({"a": GRID, "b": GRID}, "axis 1 must be 3"),
        ({"a": GRID[:, :3], "b": GRID[:2, :3]}, "ADD"),
    ],
)
def test_invalid_input_is_named_and_session_stays_usable(inputs, message):
    session = create_session(small_models.affine())
    with pytest.raises(tenon.Error, match=message) as raised:
        session.run(inputs)
    assert raised.value.code == "invalid_input"
    assert session.run({"a": [[1, 1, 1]], "b": [[0, 1, 0]]})["y"].tolist() == [[1, 4, 3]]


def test_fractions_are_not_truncated():
    with pytest.raises(tenon.Error, match="expected int32"):
        create_session(small_models.identity("int32", [None])).run({"x": [1.5]})


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"thread": 1}, TypeError, "threads"),
        ({"threads": "two"}, TypeError, "'threads' cannot be"),
        ({"cache_dir": "a\0b"}, ValueError, "null byte"),
        ({"precision": "half"}, ValueError, "reduced"),
        ({"accelerators": "nonesuch"}, tenon.Error, "nonesuch"),
    ],
)
def test_bad_options(options, kind, message):
    with pytest.raises(kind, match=message):
        tenon.Model(small_models.DETECTOR).compile(**options)


def test_arrays_outlive_runs_resizes_and_the_session():
    session = create_session(small_models.identity())
    results = [session.run({"x": np.full((rows, 4), i, np.float32)})["y"] for i, rows in enumerate([2, 2, 2, 5000])]
    view = session.input("x")
    session.resize({"x": (50000, 4)})
    del session
    gc.collect()
    view.fill(-1)
    assert [np.unique(np.from_dlpack(result)).tolist() for result in results] == [[0], [1], [2], [3]]


def test_own_buffers_are_used_in_place():
    session = create_session(small_models.identity())
    with pytest.raises(tenon.Error, match="axis 0 of input 'x' is not set"):
        session.invoke()
    session.resize({"x": GRID.shape})
    session.input("x")[:] = GRID
    session.invoke()
    assert_array_equal(session.output("y"), GRID)
    assert np.shares_memory(session.output("y"), session.output(0))


def reversed_difference():
    model = Model()
    graph = model.main
    a, b = graph.input("float32", [None], name="a"), graph.input("float32", [None], name="b")
    reversed_a = graph.op("REVERSE_V2", [a, graph.constant(np.int32([0]))], graph.tensor("float32", [None], name="r"))
    graph.output(reversed_a, graph.op("SUB", [a, b], graph.tensor("float32", [None], name="d")))
    return model.build()


@pytest.mark.parametrize(
    "views",
    [
        pytest.param(lambda session: (session.output("r"), session.output("d")), id="outputs"),
        pytest.param(lambda session: (session.input("b"), session.input("a")), id="swapped inputs"),
        pytest.param(lambda session: (session.input("b")[:-1], session.input("a")[1:]), id="one used, one copied"),
        pytest.param(lambda session: (session.input("b")[1:], session.input("a")[1:]), id="both copied"),
    ],
)
def test_own_buffers_are_accepted_as_inputs(views, rng):
    session = create_session(reversed_difference())
    session.resize({"a": [40], "b": [40]})
    session.input("a")[:], session.input("b")[:] = rng.random((2, 40))
    session.invoke()
    a, b = views(session)
    expected = {"r": a[::-1].copy(), "d": a - b}
    assert_equal(session.run({"a": a, "b": b}), expected)


@pytest.mark.parametrize("rows", [0, 1, 2])
def test_any_number_of_rows_may_replace_one(rows):
    model = Model()
    graph = model.main
    x, new = graph.input("float32", [3, 2], name="x"), graph.input("float32", [None, 2], name="new")
    index = graph.input("int32", [], name="index")

    def pair(first, second):
        return graph.op("PACK", [first, graph.constant(second)], graph.tensor("int32", [2]), values_count=2)

    after = pair(graph.op("ADD", [index, graph.constant(1)]), 0)
    head = graph.op("SLICE", [x, graph.constant(np.int32([0, 0])), pair(index, -1)])
    tail = graph.op("SLICE", [x, after, graph.constant(np.int32([-1, -1]))])
    graph.output(graph.op("CONCATENATION", [head, new, tail], graph.tensor("float32", [None, 2], name="y")))
    inputs = {"x": [[1, 1], [2, 2], [3, 3]], "new": np.zeros((rows, 2), np.float32), "index": 1}
    assert create_session(model.build()).run(inputs)["y"][:, 0].tolist() == [1, *[0] * rows, 3]


def test_concurrent_calls_on_one_session_are_serialized(rng):
    session = tenon.Model(small_models.DETECTOR).compile(threads=1).create_session()
    feeds = [{"image": rng.random((1, 16 + i, 48 - i, 3), np.float32)} for i in range(16)]
    expected = list(map(session.run, feeds))
    with ThreadPoolExecutor(4) as pool:
        assert_equal(list(pool.map(session.run, feeds * 8)), expected * 8)


def test_another_thread_can_cancel():
    session = create_session(small_models.loop(), max_loop_turns=2**40)
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(session.run, {"limit": 2**31 - 1})
        while not run.done():
            session.cancel()
            time.sleep(0.01)
    assert run.exception().code == "cancelled"
    assert session.run({"limit": 3})["count"] == 3


def repeat(run=lambda inputs, options: [np.repeat(inputs[0].value, options[0])]):
    return [tenon.CustomOperator("Repeat", lambda inputs, options: [[inputs[0].shape[0] * options[0]]], run)]


def test_custom_operator():
    session = create_session(small_models.custom(), custom_operators=repeat())
    assert session.run({"x": [1, 2]})["y"].tolist() == [1, 1, 2, 2]
    session.resize({"x": [7]})
    assert session.describe().outputs[0].shape == (14,)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda *_: 1 / 0, "ZeroDivisionError"),
        (lambda *_: [], "returned 0 arrays"),
        (lambda *_: [np.float32([1])], r"has shape \(1,\); expected \(2,\)"),
    ],
)
def test_invalid_custom_operator_is_an_error(run, message):
    with pytest.raises(tenon.Error, match=message):
        create_session(small_models.custom(), custom_operators=repeat(run)).run({"x": [1]})


def test_callback_cannot_use_its_own_session():
    session = create_session(small_models.custom(), custom_operators=repeat(lambda *_: session.invoke()))
    with pytest.raises(tenon.Error, match="cannot use the session that called it"):
        session.run({"x": [1]})


def test_events_go_to_the_handler_or_are_warnings(tmp_path):
    events = []
    create_session(small_models.affine(), profile=tmp_path / "missing", on_event=events.append)
    assert [event.kind for event in events] == ["note"]
    with pytest.warns(RuntimeWarning, match="is ignored"):
        create_session(small_models.affine(), profile=tmp_path / "missing")


def test_excluding_an_unknown_operator_reports_an_event():
    events = []
    create_session(small_models.affine(), excluded_operators=["MUL", "add"], on_event=events.append)
    assert [event.message.split(":")[0] for event in events] == ["excluding 'add' does nothing"]


@pytest.mark.parametrize("accelerator", ["auto", "xnnpack", "reference"])
@pytest.mark.parametrize(
    ("plugin_options", "message"),
    [
        ({"xnnpack": {"kernel": "library"}}, "unknown option 'kernel'; expected kernels"),
        ({"xnnpack": {"kernels": "libary"}}, "option kernels is 'libary'; expected fastest, avx2 or library"),
        ({"example_npu": {"kernels": "library"}}, "unknown option kernels=library"),
        ({"xnpack": {"kernels": "library"}}, "names 'xnpack', but no plugin"),
        ({"xnnpack:0": {"kernels": "library"}}, "names 'xnnpack:0', but no plugin"),
        ({"reference": {"kernels": "library"}}, "names 'reference', but no plugin"),
    ],
)
def test_misspelt_plugin_option_is_an_error(accelerator, plugin_options, message):
    with pytest.raises(tenon.Error, match=message):
        create_session(small_models.affine(), accelerators=[accelerator], plugin_options=plugin_options)


@pytest.mark.parametrize("node", [-1, 2])
def test_excluding_a_node_that_the_model_lacks_is_an_error(node):
    with pytest.raises(tenon.Error, match=f"node {node} cannot be excluded: .* below 2"):
        create_session(small_models.affine(), excluded_nodes=[1, node])


def test_limit_error_names_the_option_of_each_interface():
    with pytest.raises(tenon.Error, match=r"limit memory_bytes \(--max-memory-bytes; max_memory_bytes in Python\)"):
        create_session(small_models.affine(), max_memory_bytes=1).resize([(100, 3), (100, 3)])


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("uint8", [1, 256]),
        ("uint8", [-1]),
        ("int8", [np.int64(128)]),
        ("int16", [np.int32([1 << 15])]),
        ("int64", [1 << 63]),
        ("float16", [70000]),
        ("float32", [1e39]),
    ],
)
def test_numbers_out_of_range_are_an_error(dtype, values):
    with pytest.raises(tenon.Error, match=f"do not fit in {dtype}"):
        create_session(small_models.identity(dtype, [None] * np.ndim(values))).run({"x": values})


@pytest.mark.parametrize("offset", [0, 4])
def test_invoke_after_run_reads_the_same_inputs_at_any_address(offset):
    storage = np.full(4096, 2, np.float32)
    array = storage[-storage.ctypes.data % 4096 // 4 + offset :][:256].reshape(16, 16)
    session = create_session(small_models.identity())
    session.run({"x": array})
    array.fill(3)
    session.invoke()
    assert_array_equal(session.output("y"), 2)


@pytest.mark.parametrize("is_view_first", [True, False])
def test_views_update_on_each_run_and_results_do_not(is_view_first):
    session = create_session(small_models.identity())
    results = [] if is_view_first else [(session.run({"x": GRID})["y"], GRID)]
    session.resize({"x": GRID.shape})
    if is_view_first:
        session.invoke()
    input_view, output_view = session.input("x"), session.output("y")
    for step in range(1, 4):
        results.append((session.run({"x": GRID + step})["y"], GRID + step))
        assert_equal([input_view, output_view], [GRID + step] * 2)
        session.resize({"x": GRID.shape})
        input_view.fill(-step)
        session.invoke()
        assert_array_equal(output_view, -step)
    for actual, expected in results:
        assert_array_equal(actual, expected)


def test_unpacked_input_view_is_read_only():
    with pytest.raises(ValueError, match="read-only"):
        create_session(small_models.identity("int4", [2])).input("x")[:] = 1


@pytest.mark.parametrize("node_count", [1, 3])
def test_cancel_stops_one_partition_at_the_next_node(node_count):
    model = Model()
    tensor = model.main.input("float32", [1], name="x")
    for _ in range(node_count):
        previous, tensor = tensor, model.main.tensor("float32", [1])
        model.main.custom("Repeat", [previous], [tensor], b"\x01")
    model.main.output(tensor)
    calls = []

    def cancel_run(inputs, options):
        calls.append(session.cancel())
        return [inputs[0].value]

    session = create_session(model.build(), custom_operators=repeat(cancel_run))
    with pytest.raises(tenon.Error) as raised:
        session.run({"x": [1]})
    assert (raised.value.code, len(calls), len(session.plan()["partitions"])) == ("cancelled", 1, 1)


def test_cancel_during_the_resize_of_a_run_is_not_lost():
    def infer(inputs, options):
        session.cancel()
        return [inputs[0].shape]

    operator = tenon.CustomOperator("Repeat", infer, lambda inputs, _: [inputs[0].value])
    session = create_session(small_models.custom(), custom_operators=[operator])
    with pytest.raises(tenon.Error, match="cancelled"):
        session.run({"x": [1]})
    assert session.run({"x": [2]})["y"] == 2


def test_reset_variables_resets_both_kinds():
    session = create_session(small_models.build_lstm_with_counter())
    inputs = {"x": [[[1, 1]]]}
    expected = session.run(inputs)
    session.reset_variable_tensors()
    assert_equal(session.run(inputs), expected | {"count": 2})
    session.reset_variables()
    assert_equal(session.run(inputs), expected)


def test_variable_shapes_are_validated():
    model = tenon.Model.from_bytes(small_models.build_lstm_with_counter())
    with pytest.raises(tenon.Error, match="tensor 0, which is not a variable tensor"):
        model.compile(variable_shapes={0: [2, 2]})
    with pytest.raises(tenon.Error, match=r"'hidden' cannot have shape \[-2,2\]"):
        model.compile(variable_shapes={13: [-2, 2]})


def create_allocated_interpreter(content, **options):
    interpreter = tenon.Interpreter(model_content=content, **options)
    interpreter.allocate_tensors()
    return interpreter


class CallbackOwner:
    def __init__(self, create):
        self.operators = [tenon.CustomOperator("Repeat", self.infer_shapes, self.copy_input)]
        self.target = create(small_models.custom(), custom_operators=self.operators, on_event=self.ignore_event)

    def infer_shapes(self, inputs, options):
        return [inputs[0].shape]

    def copy_input(self, inputs, options):
        return [inputs[0].value]

    def ignore_event(self, event):
        pass


@pytest.mark.parametrize(
    "create",
    [
        pytest.param(create_session, id="session"),
        pytest.param(
            lambda content, **options: tenon.Model.from_bytes(content).compile(**options), id="compiled model"
        ),
        pytest.param(create_allocated_interpreter, id="interpreter"),
    ],
)
def test_callback_cycle_is_collected(create):
    owner = CallbackOwner(create)
    references = weakref.ref(owner), weakref.ref(owner.target)
    del owner
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_session_keeps_its_callbacks_alive():
    owner = CallbackOwner(create_session)
    session = owner.target
    owner.operators.clear()
    del owner
    gc.collect()
    assert session.run({"x": [1, 2]})["y"].tolist() == [1, 2]


def test_list_of_64_bit_integers_is_converted_exactly():
    model = Model()
    graph = model.main
    operands = [graph.input("uint64", [None], name="x"), graph.constant([0])]
    graph.output(graph.op("REVERSE_V2", operands, graph.tensor("uint64", name="y")))
    session = create_session(model.build())
    assert session.run({"x": [2**63 + 1, 1]})["y"].tolist() == [1, 2**63 + 1]
    for values in [2**63, -1], [2**64]:
        with pytest.raises(tenon.Error, match="do not fit in uint64"):
            session.run({"x": values})
