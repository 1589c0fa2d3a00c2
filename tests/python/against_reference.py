"""Runs a model on a plugin and on the reference kernels, and compares the outputs."""

import ctypes
import functools
import mmap
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tenon
from litert_comparison import assert_close, random_array


def zero_mapped_bytes(path, content, offset, length):
    """Zeroes a range in each read-only mapping of the model file at `path`, which no write to the file would reach."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        addresses, permissions, _, _, _, *name = line.split(maxsplit=5)
        start, end = (int(address, 16) for address in addresses.split("-"))
        if permissions != "r--p" or name not in ([], [str(path)]):
            continue
        for page in range(start, end - len(content) + 1, mmap.PAGESIZE):
            if ctypes.string_at(page, 64) == content[:64] and ctypes.string_at(page, len(content)) == content:
                protect = functools.partial(ctypes.CDLL(None).mprotect, ctypes.c_void_p(page), len(content))
                assert protect(mmap.PROT_READ | mmap.PROT_WRITE) == 0
                ctypes.memset(page + offset, 0, length)
                assert protect(mmap.PROT_READ) == 0


def run(session, arrays):
    names = [tensor.name for tensor in session.describe().inputs]
    return list(session.run(dict(zip(names, arrays, strict=True))).values())


def get_accelerators(session):
    """Returns the accelerators that executed the last run."""
    return {partition["accelerator"] for partition in session.plan()["partitions"]}


@dataclass
class Plugin:
    name: str
    options: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)  # For Model.compile.

    def __str__(self):
        return "-".join(map(str, [self.name, *self.options.values(), *self.settings.values()]))

    def compile(self, model):
        settings = {"threads": 3, "on_event": lambda event: None} | self.settings
        return model.compile(accelerators=[self.name], plugin_options={self.name: self.options}, **settings)

    def assert_matches(self, content, runs, tolerance=1e-5, may_decline=False):
        """Uses one session for all runs, so that each resize starts from the previous one's state."""
        model = tenon.Model.from_bytes(content)
        session = self.compile(model).create_session()
        oracle = model.compile(accelerators=["reference"], threads=1).create_session()
        for arrays in runs:
            where = f"at {[array.shape for array in arrays]}"
            for actual, expected in zip(run(session, arrays), run(oracle, arrays), strict=True):
                assert_close(actual, expected, tolerance, 1, where)
            assert may_decline or get_accelerators(session) == {self.name}, where

    def assert_layer_matches(self, layer, storage, tolerance=None, may_decline=False):
        rng = np.random.default_rng(0)
        runs = [[random_array(rng, storage.activations, shape)] for shape in layer.shapes]
        self.assert_matches(layer.build(rng, storage), runs, tolerance or storage.tolerance, may_decline)

    def assert_resizes_never_read_weights(self, layer, storage, directory, packs_per_session=False):
        """Zeroing the weights in the model's memory changes whatever reads them again."""
        rng = np.random.default_rng(0)
        content, path = layer.build(rng, storage), directory / "model.tflite"
        path.write_bytes(content)
        model = tenon.Model(path)
        runs = [[random_array(rng, storage.activations, shape)] for shape in layer.shapes]
        oracle, compiled = model.compile(accelerators=["reference"]).create_session(), self.compile(model)
        expected = [run(oracle, arrays)[0] for arrays in runs]

        sessions = [compiled.create_session(), compiled.create_session()]
        for session in sessions if packs_per_session else []:
            run(session, runs[0])

        weights = tenon.Interpreter(model_content=content).get_tensor(1).tobytes()
        zero_mapped_bytes(path, content, content.index(weights), len(weights))
        rereader = model.compile(accelerators=["reference"]).create_session()
        assert not np.array_equal(run(rereader, runs[0])[0], expected[0])

        for session in sessions:
            for arrays, output in zip(runs, expected, strict=True):
                assert_close(run(session, arrays)[0], output, storage.tolerance, 1, str(arrays[0].shape))
                assert get_accelerators(session) == {self.name}
