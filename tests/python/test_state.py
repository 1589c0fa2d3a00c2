"""State that is updated in place: bound buffers, variables and loop-carried values, and outputs that are fed back."""

import numpy as np
import pytest
import tenon
from models.builder import Model
from numpy.testing import assert_array_equal

ROW_COUNT, WIDTH = 4096, 16
CACHE_BYTES = ROW_COUNT * WIDTH * 4
on_each_accelerator = pytest.mark.parametrize("accelerator", ["reference", "xnnpack"])


class Probe:
    """A custom operator that returns its input's sum. It calls `on_run` in mid-run."""

    def __init__(self):
        self.on_run = lambda: None
        self.call_count = 0
        self.operator = tenon.CustomOperator("Probe", infer=lambda inputs, options: [[1]], run=self._run)

    def _run(self, inputs, options):
        self.call_count += 1
        self.on_run()
        return [inputs[0].value.sum(dtype=np.float32).reshape(1)]

    def fail(self):
        raise ValueError("the probe failed")

    @staticmethod
    def add_node(graph, tensor):
        result = graph.tensor("float32", [1])
        graph.custom("Probe", [tensor], [result])
        return result


def create_session(model, accelerator, probe=None, **options):
    operators = [probe.operator] if probe else []
    compiled = tenon.Model.from_bytes(model.build()).compile(
        accelerators=[accelerator], threads=1, custom_operators=operators, **options
    )
    return compiled.create_session()


def bind_state(session, shape, input_index=0, output_index=0):
    state = tenon.allocate_array(shape, np.float32)
    session.bind_input(input_index, state)
    session.bind_output(output_index, state)
    return state


def add_row_update(graph, cache, row, index):
    start = graph.op("PACK", [index, graph.constant(0)], values_count=2)
    return graph.op("DYNAMIC_UPDATE_SLICE", [cache, row, start])


def make_cache_model(with_probe=False):
    """Inputs: a cache, a row and its index. The first output is the cache with that row overwritten."""
    model = Model()
    graph = model.main
    cache = graph.input("float32", [1, ROW_COUNT, WIDTH], name="cache")
    row, index = graph.input("float32", [1, WIDTH], name="row"), graph.input("int32", [], name="index")
    updated = add_row_update(graph, graph.op("RESHAPE", [cache, graph.constant([-1, WIDTH])]), row, index)
    result = graph.op("RESHAPE", [updated, graph.constant([1, -1, WIDTH])], graph.tensor("float32", name="new_cache"))
    graph.output(result)
    if with_probe:
        graph.output(graph.op("NEG", [Probe.add_node(graph, updated)]))
    model.signature("step", graph, {"cache": cache, "row": row, "index": index}, {"new_cache": result})
    return model


def write_row(session, index, value):
    session.input("row")[:] = value
    session.set_input("index", np.int32(index))
    session.invoke()


@on_each_accelerator
def test_bound_caches_need_no_second_copy(accelerator):
    model = Model()
    graph = model.main
    inputs = [graph.input("float32", [ROW_COUNT, WIDTH]) for _ in range(3)]
    row, index = graph.input("float32", [1, WIDTH], name="row"), graph.input("int32", [], name="index")
    graph.output(*(add_row_update(graph, cache, row, index) for cache in inputs))
    session = create_session(model, accelerator, max_memory_bytes=2 * CACHE_BYTES)
    assert session.plan()["partitions"][-1]["accelerator"] == accelerator
    with pytest.raises(tenon.Error, match="limit"):
        session.invoke()
    session = create_session(model, accelerator, max_memory_bytes=2 * CACHE_BYTES)
    caches = [bind_state(session, (ROW_COUNT, WIDTH), position, position) for position in range(3)]
    expected = np.zeros_like(caches)
    for index, clamped_index in (3, 3), (-7, 0), (ROW_COUNT + 5, ROW_COUNT - 1):
        write_row(session, index, index)
        expected[:, clamped_index] = index
    assert_array_equal(caches, expected)


@on_each_accelerator
@pytest.mark.parametrize("interruption", ["fail", "cancel"])
def test_bound_cache_is_written_in_place_and_restored(accelerator, interruption):
    probe = Probe()
    session = create_session(make_cache_model(with_probe=True), accelerator, probe)
    cache = bind_state(session, (ROW_COUNT, WIDTH))
    write_row(session, 5, 1)
    rows_in_mid_run = []

    def interrupt():
        rows_in_mid_run.append(cache[5].copy())
        session.cancel() if interruption == "cancel" else probe.fail()

    probe.on_run = interrupt
    with pytest.raises((tenon.Error, ValueError)):
        write_row(session, 5, 2)
    assert_array_equal(rows_in_mid_run, np.full((1, WIDTH), 2))
    assert_array_equal(cache[5], 1)
    assert cache.sum() == WIDTH


@on_each_accelerator
def test_retry_after_memory_limit_advances_state_once(accelerator):
    model, probe = Model(), Probe()
    graph = model.main
    cache = graph.input("float32", [64, 2])
    first_row = graph.op("SLICE", [cache, graph.constant([0, 0]), graph.constant([1, 2])])
    updated = add_row_update(graph, cache, graph.op("ADD", [first_row, graph.constant([1.0])]), graph.constant(0))
    graph.output(updated, Probe.add_node(graph, updated))
    # Their sizes come from data, so their memory is allocated after the update.
    for name in "a", "b":
        graph.output(
            graph.op("FILL", [graph.input("int32", [1], name=name), graph.constant(1.0)], graph.tensor("float32"))
        )
    session = create_session(model, accelerator, probe, max_memory_bytes=CACHE_BYTES * 5 // 4)
    state = bind_state(session, (64, 2))
    for sizes in (CACHE_BYTES // 4, 1), (1, CACHE_BYTES // 4):
        for name, size in zip("ab", sizes, strict=True):
            session.set_input(name, np.int32([size]))
        session.invoke()
    assert (probe.call_count, state[0, 0]) == (3, 2)


@on_each_accelerator
def test_external_cache_operator_is_restored(accelerator):
    model = Model()
    graph = model.main
    caches = [graph.input("float32", [1, 64, 1, 2]) for _ in range(2)]
    entries = [graph.constant(np.full((1, 2, 1, 2), value, np.float32)) for value in (1, 2)]
    updated = [graph.tensor("float32") for _ in caches]
    graph.custom("odml.update_external_kv_cache", [*caches, graph.input("int32", [2]), *entries], updated)
    graph.output(*updated)
    session = create_session(model, accelerator)
    states = [bind_state(session, (64, 2), position, position) for position in range(2)]
    session.set_input(2, np.int32([3, 5]))
    session.invoke()
    session.set_input(2, np.int32([6, 64]))
    with pytest.raises(tenon.Error, match="position 64 is outside"):
        session.invoke()
    expected = np.zeros_like(states)
    expected[:, [3, 5]] = [[[1]], [[2]]]
    assert_array_equal(states, expected)


def test_isolated_plugin_gets_copies():
    session = create_session(make_cache_model(), "xnnpack", isolate=True)
    cache = bind_state(session, (ROW_COUNT, WIDTH))
    for index in 1, 2:
        write_row(session, index, index)
    assert_array_equal(cache[:4, 0], [0, 1, 2, 0])


@on_each_accelerator
def test_readers_of_old_value_run_before_update(accelerator):
    model, probe = Model(), Probe()
    graph = model.main
    cache = graph.input("float32", [8, 2])
    updated = add_row_update(graph, cache, graph.constant(np.float32([[1, 2]])), graph.constant(3))
    graph.output(updated, Probe.add_node(graph, updated), graph.op("SUM", [cache, graph.constant([0, 1])]))
    session = create_session(model, accelerator, probe)
    state = bind_state(session, (8, 2))
    state[:] = 10
    sums_in_mid_run = []
    probe.on_run = lambda: sums_in_mid_run.append(state.sum())
    session.invoke()
    assert (sums_in_mid_run, session.output(2)) == ([143], 160)


@on_each_accelerator
@pytest.mark.parametrize("head_count", [1, 3])
def test_bound_cache_grows_into_spare_capacity(accelerator, head_count):
    model, probe = Model(), Probe()
    graph = model.main
    past, row = graph.input("float32", [None, None, 2]), graph.input("float32", [None, 1, 2])
    grown = graph.op("CONCATENATION", [past, row], axis=1)
    graph.output(grown, Probe.add_node(graph, grown))
    session = create_session(model, accelerator, probe)
    state = bind_state(session, head_count * 6 * 2)
    expected = np.zeros((head_count, 0, 2), np.float32)
    sums_in_mid_run = []
    probe.on_run = lambda: sums_in_mid_run.append(state.sum())
    for step in range(6):
        new_row = np.arange(head_count * 2, dtype=np.float32).reshape(head_count, 1, 2) + step + 1
        session.resize([expected.shape, new_row.shape])
        session.set_input(1, new_row)
        session.invoke()
        expected = np.concatenate([expected, new_row], axis=1)
        assert_array_equal(state[: expected.size], expected.ravel())
        assert (sums_in_mid_run[-1] == expected.sum()) == (head_count == 1)
    session.resize([expected.shape, (head_count, 1, 2)])
    with pytest.raises(tenon.Error, match="the current shape requires"):
        session.invoke()
    assert_array_equal(state, expected.ravel())


def add_variable_handle(graph):
    return graph.op("VAR_HANDLE", [], graph.tensor("resource"), shared_name="cache")


def add_variable(model, initial_value):
    """Returns a handle in the main graph."""
    initializer = model.subgraph("initializer")
    initializer.node("ASSIGN_VARIABLE", [add_variable_handle(initializer), initializer.constant(initial_value)], [])
    model.main.node("CALL_ONCE", [], [], init_subgraph_index=initializer.index)
    return add_variable_handle(model.main)


def add_loop(model, count, values, add_body):
    """Adds a WHILE of `count` iterations. `add_body(graph, index, *values)` returns the next values."""
    condition, body = model.subgraph("condition"), model.subgraph("body")
    parameters = [
        [graph.input("int32", []), graph.input("int32", []), *(graph.input("float32", [None, None]) for _ in values)]
        for graph in (condition, body)
    ]
    condition.output(condition.op("LESS", parameters[0][:2], condition.tensor("bool")))
    index, limit, *carried = parameters[1]
    next_values = add_body(body, index, *carried)
    body.output(body.op("ADD", [index, body.constant(1)]), limit, *next_values)
    graph = model.main
    results = [graph.tensor(dtype) for dtype in ("int32", "int32", *["float32"] * len(values))]
    options = {"cond_subgraph_index": condition.index, "body_subgraph_index": body.index}
    graph.node("WHILE", [graph.constant(0), count, *values], results, **options)
    return results[2:]


@on_each_accelerator
@pytest.mark.parametrize("appends", [False, True])
def test_variable_is_restored_after_failure(accelerator, appends):
    model, probe = Model(), Probe()
    graph = model.main
    row, index = graph.input("float32", [1, 2], name="row"), graph.input("int32", [], name="index")
    handle = add_variable(model, np.zeros((1 if appends else 64, 2), np.float32))
    shape = [None if appends else 64, 2]
    old = graph.op("READ_VARIABLE", [handle], graph.tensor("float32", shape))
    new = graph.op("CONCATENATION", [old, row], axis=0) if appends else add_row_update(graph, old, row, index)
    graph.node("ASSIGN_VARIABLE", [handle, new], [])
    graph.output(Probe.add_node(graph, graph.op("READ_VARIABLE", [handle], graph.tensor("float32", shape))))
    session = create_session(model, accelerator, probe)
    for step in range(64):
        probe.on_run = probe.fail
        with pytest.raises((tenon.Error, ValueError)):
            write_row(session, 63 - step, 100)
        probe.on_run = lambda: None
        write_row(session, step, 1)
        assert session.output(0) == 2 * (step + 1)


@on_each_accelerator
def test_loop_updates_bound_cache_in_place(accelerator):
    model, probe = Model(), Probe()
    graph = model.main
    cache, count = graph.input("float32", [8, 2]), graph.input("int32", [], name="count")

    def add_body(body, index, carried):
        total = Probe.add_node(body, carried)
        row = body.op("ADD", [total, body.constant(np.float32([[1, 0]]))])
        return [add_row_update(body, carried, row, index)]

    graph.output(*add_loop(model, count, [cache], add_body))
    session = create_session(model, accelerator, probe)
    state = bind_state(session, (8, 2))
    session.set_input("count", np.int32(3))
    sums_in_mid_run = []
    probe.on_run = lambda: sums_in_mid_run.append(state.sum())
    session.invoke()
    assert sums_in_mid_run == [0, 1, 4]
    expected = state.copy()

    # More iterations than rows, so that the undo log ends with the whole cache.
    session.set_input("count", np.int32(30))
    probe.on_run = lambda: probe.fail() if probe.call_count > 25 else None
    with pytest.raises((tenon.Error, ValueError)):
        session.invoke()
    assert_array_equal(state, expected)


def add_random_nodes(graph, rng, sources, row, index):
    """Adds updates, views and other readers of `sources`. Returns two results, and a function that computes them."""
    tensors, steps = list(sources), []
    for _ in range(rng.integers(1, 7)):
        kind = rng.choice(["update", "update", "append", "view", "negate", "mix"])
        first = max(len(tensors) - int(rng.geometric(0.6)), 0)
        second = int(rng.integers(len(tensors)))
        steps.append((kind, first, second))
        a, b = tensors[first], tensors[second]
        if kind == "update":
            tensors.append(add_row_update(graph, a, row, index))
        elif kind == "append":
            tensors.append(graph.op("CONCATENATION", [a, row], axis=0))
        elif kind == "view":
            flat = graph.op("RESHAPE", [a, graph.constant([-1])])
            tensors.append(graph.op("RESHAPE", [flat, graph.constant([-1, 2])]))
        elif kind == "negate":
            tensors.append(graph.op("NEG", [a]))
        else:
            largest = graph.op("REDUCE_MAX", [b, graph.constant([0])], keep_dims=True)
            tensors.append(add_row_update(graph, a, graph.op("SUB", [largest, row]), graph.constant(1)))
    chosen = [max(len(tensors) - int(rng.geometric(0.7)), 0), int(rng.integers(len(tensors)))]

    def evaluate(values, row_value, index_value):
        values = list(values)
        for kind, first, second in steps:
            value = values[first].copy()
            if kind == "update":
                value[min(index_value, len(value) - 1)] = row_value
            elif kind == "mix":
                value[1] = values[second].max(axis=0) - row_value
            values.append({"append": np.concatenate([value, row_value]), "negate": -value}.get(kind, value))
        return [values[position] for position in chosen]

    return [tensors[position] for position in chosen], evaluate


def create_randomly_partitioned_session(model, rng, probe):
    node_count = len(model.main.table.operators)
    excluded_nodes = [node for node in range(node_count) if rng.random() < 0.3]
    return create_session(model, rng.choice(["reference", "xnnpack", "xnnpack"]), probe, excluded_nodes=excluded_nodes)


@pytest.mark.parametrize("storage", ["bound", "variable", "loop"])
@pytest.mark.parametrize("seed", range(60))
def test_random_graph_advances_state_once_or_not_at_all(storage, seed):
    rng = np.random.default_rng(seed)
    model, probe = Model(), Probe()
    graph = model.main
    expected = rng.integers(-9, 9, (5, 2)).astype(np.float32)
    state = graph.input("float32", [None, 2], name="state")
    row, index = graph.input("float32", [1, 2], name="row"), graph.input("int32", [], name="index")
    if storage == "loop":
        functions = []

        def add_body(body, iteration, first, second, carried_row):
            next_values, function = add_random_nodes(body, rng, [second, first], carried_row, iteration)
            functions.append(function)
            return [*next_values, carried_row]

        results = add_loop(
            model, index, [state, graph.op("NEG", [graph.op("CONCATENATION", [row, row], axis=0)]), row], add_body
        )[:2]

        def evaluate(values, row_value, count):
            first, second = values[0], -np.tile(row_value, (2, 1))
            for iteration in range(count):
                first, second = functions[0]([second, first], row_value, iteration)
            return first, second
    else:
        if storage == "variable":
            handle = add_variable(model, expected)
            state = graph.op("READ_VARIABLE", [handle], graph.tensor("float32", [None, 2]))
        results, evaluate = add_random_nodes(graph, rng, [state], row, index)
    if storage == "variable":
        graph.node("ASSIGN_VARIABLE", [handle, results[0]], [])
        results[0] = graph.op("READ_VARIABLE", [handle], graph.tensor("float32", [None, 2]))
    total = graph.op("ADD", [Probe.add_node(graph, result) for result in results])
    graph.output(graph.op("ABS", [results[0]]) if storage == "variable" else results[0], total)

    session = create_randomly_partitioned_session(model, rng, probe)
    buffer = tenon.allocate_array((512, 2), np.float32)
    if storage != "variable":
        buffer[:5] = expected
        session.bind_input(0, buffer)
        session.bind_output(0, buffer)
    for should_fail in False, True, False, True, False:
        row_value, index_value = rng.integers(-9, 9, (1, 2)).astype(np.float32), int(rng.integers(4))
        session.resize({"state": expected.shape})
        probe.on_run = probe.fail if should_fail else lambda: None
        if should_fail:
            with pytest.raises((tenon.Error, ValueError)):
                write_row(session, index_value, row_value)
        else:
            write_row(session, index_value, row_value)
            expected, other = evaluate([expected], row_value, index_value)
            assert session.output(1) == expected.sum() + other.sum()
            assert_array_equal(session.output(0), np.abs(expected) if storage == "variable" else expected)
        if storage != "variable":
            assert_array_equal(buffer[: len(expected)], expected)


@on_each_accelerator
def test_swapped_and_partly_overlapping_buffers_get_copies(accelerator):
    model = Model()
    graph = model.main
    inputs = [graph.input("float32", [16, 2]) for _ in range(2)]
    graph.output(*(add_row_update(graph, x, graph.constant(np.float32([[-1, -1]])), graph.constant(1)) for x in inputs))
    memory = tenon.allocate_array((64, 2), np.float32)
    for input_rows, output_rows in ((0, 16), (16, 0)), ((0, 0), (0, 32)), ((0, 8), (0, 16)), ((0, 32), (8, 32)):
        session = create_session(model, accelerator)
        memory[:] = np.arange(128).reshape(64, 2)
        expected = memory.copy()
        for position, (source, target) in enumerate(zip(input_rows, output_rows, strict=True)):
            session.bind_input(position, memory[source : source + 16])
            session.bind_output(position, memory[target : target + 16])
            expected[target : target + 16] = memory[source : source + 16]
            expected[target + 1] = -1
        session.invoke()
        assert_array_equal(memory, expected)


@on_each_accelerator
def test_fed_back_output_is_shared_and_never_changes(accelerator):
    session = create_session(make_cache_model(), accelerator)
    caches = [np.zeros((1, ROW_COUNT, WIDTH), np.float32)]
    for step in range(4):
        caches.append(session.run([caches[-1], np.ones((1, WIDTH), np.float32), np.int32(step)])["new_cache"])
    assert [cache.sum() for cache in caches] == [WIDTH * step for step in range(5)]
    caches[-2][0, 9] = 1
    session.invoke()
    assert session.output(0).sum() == WIDTH * 5
    view = session.input("cache")
    assert_array_equal(view, caches[-2])
    view[:] = 7
    assert caches[-2].sum() == WIDTH * 4
    session.run([caches[1], np.ones((1, WIDTH), np.float32), np.int32(0)])
    assert_array_equal(view, caches[1])


def test_signature_runner_recycles_fed_back_arrays():
    runner = tenon.Interpreter(model_content=make_cache_model().build()).get_signature_runner()
    cache = np.zeros((1, ROW_COUNT, WIDTH), np.float32)
    addresses = set()
    for step in range(12):
        cache = runner(cache=cache, row=np.ones((1, WIDTH), np.float32), index=np.int32(step))["new_cache"]
        addresses.add(cache.ctypes.data)
    assert cache.sum() == 12 * WIDTH
    assert len(addresses) == 2


def test_signatures_keep_their_tensors_when_a_cache_passes_between_them():
    model = make_cache_model()
    graph = model.subgraph("double")
    cache = graph.input("float32", [1, ROW_COUNT, WIDTH])
    doubled = graph.op("ADD", [cache, cache])
    graph.output(doubled)
    model.signature("double", graph, {"cache": cache}, {"cache": doubled})
    interpreter = tenon.Interpreter(model_content=model.build())
    step, double = interpreter.get_signature_runner("step"), interpreter.get_signature_runner("double")
    values = np.ones((1, ROW_COUNT, WIDTH), np.float32)
    for _ in range(2):
        values = double(cache=double(cache=values)["cache"])["cache"]
        expected = values.copy()
        values = step(cache=values, row=np.zeros((1, WIDTH), np.float32), index=np.int32(0))["new_cache"]
        assert_array_equal(interpreter.get_tensor(doubled.index, graph.index), expected)
        assert_array_equal(interpreter.get_tensor(cache.index, graph.index), expected / 2)
    assert_array_equal(values[0, :2, 0], [0, 16])


def test_large_caches_are_copied_whole_when_not_bound(rng):
    model = Model()
    graph = model.main
    cache = graph.input("float32", [None, 3])
    graph.output(add_row_update(graph, cache, graph.constant(np.float32([[1, 2, 3]])), graph.constant(7)))
    values = rng.random(((1 << 21) + 4099, 3), np.float32)  # Over 24 MiB, and not whole vectors.
    (result,) = create_session(model, "xnnpack").run(values).values()
    values[7] = 1, 2, 3
    assert np.array_equal(result, values)


def test_run_takes_a_sequence_or_a_lone_array():
    model = Model()
    model.main.output(
        model.main.op("NEG", [model.main.input("float32", [None])], model.main.tensor("float32", name="y"))
    )
    session = create_session(model, "reference")
    x = np.float32([1, 2])
    for inputs in x, [x], (x,), [[1, 2]]:
        assert_array_equal(session.run(inputs)["y"], -x)
    with pytest.raises(tenon.Error, match="has 2 arrays, but the model has 1 inputs"):
        session.run([x, x])
    with pytest.raises(TypeError, match="a list or tuple"):
        session.run(3)


def test_update_follows_a_reader_whose_size_depends_on_data():
    model = Model()
    graph = model.main
    cache, row, index = graph.input("float32", [8, 2]), graph.input("float32", [1, 2]), graph.input("int32", [])
    start, size = (graph.op("PACK", [index, graph.constant(n)], values_count=2) for n in (0, 2))
    graph.output(graph.op("DYNAMIC_UPDATE_SLICE", [cache, row, start]))
    graph.output(graph.op("SLICE", [cache, graph.constant([1, 0]), size]))
    session, state = create_session(model, "xnnpack"), tenon.allocate_array((8, 2), np.float32)
    session.bind_input(0, state)
    session.bind_output(0, state)
    session.set_input(1, [[1, 2]])
    session.set_input(2, 2)
    session.invoke()
    assert_array_equal(session.output(1), np.zeros((2, 2)))
    assert_array_equal(state[2], [1, 2])
    operators = [node["op"] for partition in session.plan()["partitions"] for node in partition["nodes"]]
    assert operators[-2:] == ["SLICE", "DYNAMIC_UPDATE_SLICE"]


def test_float_indices_do_not_split_a_partition():
    model = Model()
    graph = model.main
    cache, row, positions = graph.input("float32", [8, 2]), graph.input("float32", [1, 2]), graph.input("int32", [3])
    floats = graph.op("CAST", [positions], graph.tensor("float32"))
    first = graph.op("SLICE", [floats, graph.constant([0]), graph.constant([1])])
    start = graph.op("CAST", [graph.op("CONCATENATION", [first, graph.constant([0.0])])], graph.tensor("int32"))
    graph.output(graph.op("DYNAMIC_UPDATE_SLICE", [cache, graph.op("NEG", [row]), start]))
    session = create_session(model, "xnnpack")
    (result,) = session.run([np.zeros((8, 2), np.float32), [[1, 2]], [5, 6, 7]]).values()
    assert_array_equal(result[5], [-1, -2])
    assert [partition["accelerator"] for partition in session.plan()["partitions"]] == ["reference", "xnnpack"]
