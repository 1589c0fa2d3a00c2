"""Compares a model compiled with `batched` against runs of each sample alone."""

import numpy as np
import tenon


def list_looped_operators(session):
    """The operators of each sample loop, in execution order."""
    loops = {}
    for partition in session.plan()["partitions"]:
        scope = partition.get("scope", "")
        if scope.startswith("tenon.for_each_sample") and ";" not in scope:
            loops.setdefault(scope, []).extend(node["op"] for node in partition["nodes"])
    return list(loops.values())


def run_each_sample(session, inputs, shared=()):
    """`inputs` holds a batch for each input, by position, except for the positions in `shared`."""
    batch_size = len(next(array for i, array in enumerate(inputs) if i not in shared))
    runs = [
        session.run({i: array if i in shared else array[sample : sample + 1] for i, array in enumerate(inputs)})
        for sample in range(batch_size)
    ]
    return {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}


def assert_matches_each_sample(content, make_inputs, shared=(), batch_sizes=(3, 1), **options):
    """`make_inputs` takes a batch size. Returns the batched session."""
    model = tenon.Model.from_bytes(content)
    single = model.compile(threads=1, **options).create_session()
    batched = model.compile(batched=True, threads=1, **options).create_session()
    for batch_size in batch_sizes:
        inputs = make_inputs(batch_size)
        actual = batched.run(dict(enumerate(inputs)))
        for name, expected in run_each_sample(single, inputs, shared).items():
            np.testing.assert_allclose(actual[name], expected, rtol=1e-5, atol=1e-5, strict=True)
    return batched


def flatten_sample(graph, tensor):
    """Reshapes to [1,-1], which any tensor needs to be the output of a batched model."""
    return graph.op("RESHAPE", [tensor, graph.constant([1, -1])])
