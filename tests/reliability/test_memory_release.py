"""A session returns the memory of earlier shapes, and its views and results stay valid."""

import ctypes
import os
import resource
from pathlib import Path

import numpy as np
import pytest
import tenon
from accelerators import PLUGINS
from models.builder import Model
from numpy.testing import assert_array_equal

LARGE_COUNT = 4 << 20  # 16 MiB of float32.
RELEASE_RUN_COUNT = 130

measures_rss = pytest.mark.skipif(hasattr(ctypes.CDLL(None), "__asan_init"), reason="ASan retains freed memory")


def read_rss_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 20


def create_session(add_nodes, accelerator="reference", **options):
    """The model's output is add_nodes(model, x)."""
    model = Model()
    model.main.output(add_nodes(model, model.main.input("float32", [None], name="x")))
    compiled = tenon.Model.from_bytes(model.build()).compile(accelerators=[accelerator], threads=1, **options)
    return compiled.create_session()


def run_session(session, array):
    (result,) = session.run({"x": array}).values()
    return result


def add_arithmetic(model, x):
    return model.main.op("ADD", [model.main.op("MUL", [x, x]), model.main.op("ADD", [x, x])])


def add_variable(model, x):
    graph = model.main
    handle = graph.op("VAR_HANDLE", [], graph.tensor("resource"), shared_name="last")
    graph.node("ASSIGN_VARIABLE", [handle, add_arithmetic(model, x)], [])
    return graph.op("READ_VARIABLE", [handle], graph.tensor("float32", [None]))


def add_loop(model, x):
    graph, condition, body = model.main, model.subgraph("condition"), model.subgraph("body")
    index, _ = condition.input("int32", []), condition.input("float32", [None])
    condition.output(condition.op("LESS", [index, condition.constant(2)], condition.tensor("bool")))
    index, value = body.input("int32", []), body.input("float32", [None])
    body.output(body.op("ADD", [index, body.constant(1)]), body.op("ADD", [value, body.constant(1.0)]))
    results = [graph.tensor("int32"), graph.tensor("float32", [None])]
    graph.node("WHILE", [graph.constant(0), x], results, cond_subgraph_index=1, body_subgraph_index=2)
    return results[1]


def add_folded_tensor(model, x):
    graph = model.main
    shape = graph.op("SHAPE", [x], graph.tensor("int32"), out_type="INT32")
    twos = graph.op("FILL", [shape, graph.constant(2)], graph.tensor("int32"))
    return graph.op("ADD", [x, graph.op("CAST", [twos], graph.tensor("float32"))])


# Each maps 1 to 3.
RELEASE_CASES = [
    *((add_nodes, "reference") for add_nodes in (add_arithmetic, add_variable, add_loop, add_folded_tensor)),
    *((add_arithmetic, plugin) for plugin in PLUGINS),
]


@measures_rss
@pytest.mark.parametrize(("add_nodes", "accelerator"), RELEASE_CASES)
def test_memory_is_released_at_a_constant_small_shape(add_nodes, accelerator):
    session = create_session(add_nodes, accelerator)
    run_session(session, np.ones(8, np.float32))
    initial_rss_mib = read_rss_mib()
    for _ in range(2):
        run_session(session, np.ones(LARGE_COUNT, np.float32))
    assert_array_equal(run_session(session, np.ones(8, np.float32)), 3)
    input_view, output_view = session.input("x"), session.output(0)
    for _ in range(RELEASE_RUN_COUNT):
        session.invoke()
    assert read_rss_mib() - initial_rss_mib < 12
    assert_array_equal(output_view, 3)
    input_view.fill(2)
    session.invoke()
    assert_array_equal(output_view, run_session(create_session(add_nodes), np.full(8, 2, np.float32)))


@measures_rss
def test_alternating_shapes_reuse_their_pages():
    session = create_session(add_arithmetic)
    arrays = [np.ones(count, np.float32) for count in (1 << 20, 8, 8, 8, 100_000)]
    for array in arrays * 3:
        result = run_session(session, array)
    initial_fault_count = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    for array in arrays * 30:
        result = run_session(session, array)
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - initial_fault_count < 200
    assert_array_equal(result, 3)


@measures_rss
@pytest.mark.parametrize("small_count", [8, 100_000])
def test_small_results_do_not_pin_large_buffers(small_count):
    session = create_session(add_arithmetic)
    large = np.ones(LARGE_COUNT, np.float32)
    run_session(session, large)
    initial_rss_mib, results = read_rss_mib(), []
    for _ in range(4):
        run_session(session, large)
        results.append(run_session(session, large[:small_count]))
        run_session(session, large)
        session.output(0, copy=True)
        run_session(session, large[:small_count])
        results.append(session.output(0, copy=True))
    assert read_rss_mib() - initial_rss_mib < 36
    assert_array_equal(results, 3)


@pytest.mark.parametrize("accelerator", ["reference", "xnnpack"])
def test_old_buffers_do_not_count_against_a_shape_that_fits(accelerator):
    model = Model()
    graph = model.main
    a, b = graph.input("float32", [None], name="a"), graph.input("float32", [None], name="b")
    doubled = graph.op("ADD", [b, b])
    graph.output(graph.op("NEG", [a]), graph.op("SUM", [graph.op("MUL", [doubled, doubled]), graph.constant([0])]))
    options = {"accelerators": [accelerator], "max_memory_bytes": 1_000_000}
    session = tenon.Model.from_bytes(model.build()).compile(**options).create_session()
    for a_count, b_count in [(110_000, 1), (1, 75_000)] * 2:
        session.resize({"a": [a_count], "b": [b_count]})
        session.input("a").fill(1)
        session.input("b").fill(0.5)
        session.invoke()
        assert (session.output(0).sum(), session.output(1)) == (-a_count, b_count)
    with pytest.raises(tenon.Error, match="memory_bytes"):
        session.run({"a": np.ones(110_000, np.float32), "b": np.ones(75_000, np.float32)})


def test_input_may_be_a_slice_of_a_buffer_that_shrinks():
    session = create_session(add_arithmetic, max_memory_bytes=1_000_000)
    session.resize({"x": [50_000]})
    old_view = session.input("x")
    old_view.fill(1)
    with pytest.raises(tenon.Error, match="memory_bytes"):
        session.resize({"x": [200_000]})
    assert_array_equal(run_session(session, old_view[20_000:30_000]), 3)


def test_release_keeps_variables_and_random_state():
    def add_random_sum(model, x):
        graph, initializer = model.main, model.subgraph("initializer")
        handle = initializer.op("VAR_HANDLE", [], initializer.tensor("resource"), shared_name="sum")
        initializer.node("ASSIGN_VARIABLE", [handle, initializer.constant([0.0])], [])
        graph.node("CALL_ONCE", [], [], init_subgraph_index=initializer.index)
        handle = graph.op("VAR_HANDLE", [], graph.tensor("resource"), shared_name="sum")
        sample = graph.op("RANDOM_UNIFORM", [graph.constant([1])], graph.tensor("float32", [1]), seed=1, seed2=2)
        total = graph.op("ADD", [graph.op("READ_VARIABLE", [handle], graph.tensor("float32", [1])), sample])
        graph.node("ASSIGN_VARIABLE", [handle, total], [])
        return graph.op("ADD", [x, total])

    def run_from(first_count):
        session = create_session(add_random_sum)
        counts = [first_count] + [1] * RELEASE_RUN_COUNT
        return [run_session(session, np.zeros(count, np.float32))[0] for count in counts]

    assert run_from(LARGE_COUNT) == run_from(1)
