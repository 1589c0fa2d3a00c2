"""A model's signatures share one packed copy of their weights, in memory and in the compile cache."""

import ctypes
import gc
import os
from pathlib import Path

import numpy as np
import pytest
import tenon
from models.builder import Blockwise, Model, Quantization
from numpy.testing import assert_allclose, assert_array_equal

ROW_COUNTS = {"prefill": 48, "decode": 1}
STORAGES = ["float32", "float16", "int8", "int4"]


def add_weights(graph, storage, seed, size):
    """Returns the tensor and its real values."""
    rng = np.random.default_rng(seed)
    values = rng.integers(-7, 8, (size, size), dtype=np.int8)
    scale = 1 / 256
    if storage == "float32":
        tensor = graph.constant(np.float32(values * scale))
    elif storage == "float16":
        tensor = graph.op("DEQUANTIZE", [graph.constant(np.float16(values * scale))], graph.tensor("float32"))
    elif storage == "int8":
        tensor = graph.constant(values, "int8", Quantization([scale] * size))
    else:
        scales = graph.constant(np.full((size, size // 32), scale, np.float16))
        tensor = graph.constant(values, "int4", Blockwise(scales, 32))
    return tensor, values * scale


def merge_equal_buffers(model):
    """As converters do."""
    indices = {}
    for tensor in (tensor for graph in model.table.subgraphs for tensor in graph.tensors if tensor.buffer):
        tensor.buffer = indices.setdefault(model.table.buffers[tensor.buffer].data.tobytes(), tensor.buffer)


def build_model(storage, size, seeds=(0, 1)):
    """Returns the file, and the matrix that each signature multiplies by. Only decode has the last layer."""
    model, matrices = Model(), {}
    for key, row_count in ROW_COUNTS.items():
        graph = model.main if key == "prefill" else model.subgraph(key)
        x = y = graph.input("float32", [row_count, size])
        matrices[key] = []
        for seed in seeds if key == "decode" else seeds[:-1]:
            weights, values = add_weights(graph, storage, seed, size)
            y = graph.op("FULLY_CONNECTED", [y, weights, None])
            matrices[key].append(values)
        graph.output(y)
        model.signature(key, graph, {"x": x}, {"y": y})
    merge_equal_buffers(model)
    return model.build(), matrices


def create_session(model, key, kernels="fastest", **options):
    options |= {"accelerators": ["xnnpack"], "plugin_options": {"xnnpack": {"kernels": kernels}}}
    return model.compile(signature=key, threads=1, **options).create_session()


def run_and_check(session, matrices):
    x = expected = np.random.default_rng(5).uniform(-1, 1, session.input("x").shape).astype(np.float32)
    for matrix in matrices:
        expected = expected @ matrix.T
    actual = session.run({"x": x})["y"]
    assert_allclose(actual, expected, atol=0.03 * np.abs(expected).max())
    return actual


def read_rss_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def count_cache_bytes(directory):
    return sum(path.stat().st_size for path in directory.iterdir())


@pytest.mark.skipif(hasattr(ctypes.CDLL(None), "__asan_init"), reason="ASan retains freed memory")
@pytest.mark.parametrize("kernels", ["fastest", "library"])
@pytest.mark.parametrize("storage", STORAGES)
def test_second_signature_packs_nothing(storage, kernels):
    size = 3072 if storage == "int4" else 2048
    content, matrices = build_model(storage, size)
    model = tenon.Model.from_bytes(content)
    decode = create_session(model, "decode", kernels)
    initial_bytes = read_rss_bytes()
    prefill = create_session(model, "prefill", kernels)
    assert read_rss_bytes() - initial_bytes < 3 << 20  # A layer has at least 4 MiB.
    run_and_check(decode, matrices["decode"])
    run_and_check(prefill, matrices["prefill"])


@pytest.mark.parametrize("storage", STORAGES)
def test_weights_outlive_the_signature_that_packed_them(storage):
    content, matrices = build_model(storage, 256)
    model = tenon.Model.from_bytes(content)
    sessions = {key: create_session(model, key) for key in ROW_COUNTS}
    del sessions["prefill"], model
    gc.collect()
    other_content, other_matrices = build_model(storage, 256, seeds=(2, 3))
    run_and_check(create_session(tenon.Model.from_bytes(other_content), "decode"), other_matrices["decode"])
    run_and_check(sessions["decode"], matrices["decode"])


@pytest.mark.parametrize("order", [["prefill", "decode"], ["decode", "prefill"]], ids="-".join)
@pytest.mark.parametrize("is_one_model", [True, False])
@pytest.mark.parametrize("kernels", ["fastest", "library"])
@pytest.mark.parametrize("storage", STORAGES)
def test_cache_holds_one_copy(storage, kernels, is_one_model, order, tmp_path):
    content, matrices = build_model(storage, 256, seeds=(0, 1, 2))
    create_session(tenon.Model.from_bytes(content), "decode", kernels, cache_dir=tmp_path / "decode")

    def run_signatures():
        model = tenon.Model.from_bytes(content)
        sessions = [
            create_session(
                model if is_one_model else tenon.Model.from_bytes(content), key, kernels, cache_dir=tmp_path / "both"
            )
            for key in order
        ]
        return [run_and_check(session, matrices[key]) for key, session in zip(order, sessions, strict=True)]

    cold_results = run_signatures()
    assert count_cache_bytes(tmp_path / "both") < 1.01 * count_cache_bytes(tmp_path / "decode")
    inodes = {path: path.stat().st_ino for path in (tmp_path / "both").iterdir()}
    for cold, warm in zip(cold_results, run_signatures(), strict=True):
        assert_array_equal(warm, cold)
    assert {path: path.stat().st_ino for path in (tmp_path / "both").iterdir()} == inodes


def test_cache_separates_models_that_begin_alike(tmp_path):
    for seeds in [(0, 1), (0, 2), (0, 1), (3, 1)]:
        content, matrices = build_model("int8", 256, seeds)
        run_and_check(create_session(tenon.Model.from_bytes(content), "decode", cache_dir=tmp_path), matrices["decode"])


@pytest.mark.parametrize("kernels", ["fastest", "library"])
def test_layers_that_read_one_constant_differently_do_not_share(kernels):
    rng = np.random.default_rng(0)
    matrix, x = (rng.uniform(-1, 1, (32, 32)).astype(np.float32) for _ in range(2))
    model = Model()
    graph = model.main
    operands = [graph.input("float32", [32, 32], name="x"), graph.constant(matrix)]
    graph.output(*(graph.op("BATCH_MATMUL", operands, adj_y=adj_y) for adj_y in (False, True)))
    session = create_session(tenon.Model.from_bytes(model.build()), "", kernels)
    assert_allclose(list(session.run({"x": x}).values()), [x @ matrix, x @ matrix.T], atol=1e-5)
