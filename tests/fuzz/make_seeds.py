"""Writes the model fuzzer's seeds: the small models of the Python tests, and the graphs in seed_graphs.py.

Each input's stored shape and buffer hold a sample, which model_fuzz uses as its value.
"""

import argparse
import hashlib
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tools"), str(ROOT / "tests" / "python")]

import flatbuffers  # noqa: E402
import litert_comparison  # noqa: E402
import numpy as np  # noqa: E402
import pytest  # noqa: E402
import seed_graphs  # noqa: E402
from ai_edge_litert import schema_py_generated as schema  # noqa: E402

MAX_FILE_BYTES = 12_000
MAX_SAMPLE_BYTES = 256  # The fuzzer repeats it.


def embed_sample(content, arrays):
    model = schema.ModelT.InitFromPackedBuf(bytearray(content))
    graph = model.subgraphs[0]
    for index, array in zip(graph.inputs, arrays, strict=True):
        graph.tensors[index].shape, graph.tensors[index].buffer = list(array.shape), len(model.buffers)
        model.buffers.append(schema.BufferT(np.frombuffer(array.tobytes()[:MAX_SAMPLE_BYTES], np.uint8)))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=content[4:8])
    return bytes(builder.Output())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    output_directory = parser.parse_args().output_directory
    output_directory.mkdir(parents=True, exist_ok=True)

    def save(content):
        if len(content) <= MAX_FILE_BYTES:
            (output_directory / hashlib.sha1(content).hexdigest()).write_bytes(content)

    def save_instead_of_comparing(content, runs, **_):
        if len(content) <= MAX_FILE_BYTES:
            save(embed_sample(content, runs[0]))

    for content in seed_graphs.generate_models():
        save(content)
    litert_comparison.assert_matches_litert = save_instead_of_comparing
    tests = sorted((ROOT / "tests" / "python").glob("test_*_against_litert.py"))
    return pytest.main(["-q", "-W", "ignore::pytest.PytestAssertRewriteWarning", *map(str, tests)])


if __name__ == "__main__":
    sys.exit(main())
