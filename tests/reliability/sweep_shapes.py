"""Runs every model in the directories with boundary and invalid shapes, on each accelerator and on `reference`.

For each shape, every accelerator must match the reference's outputs, or fail like it with an error that names an input
or a node. Shapes are tried on the unmodified model, and with every dimension declared dynamic. The files in0.npy,
in1.npy... in a directory beside the model give the default shapes and values; without them, unknown dimensions are 32.
"""

import argparse
import math
import multiprocessing
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import numpy as np
import tenon

SMALL = (0, 1, 2, 3, 4, 6, 8)  # Includes one less than each common kernel size.
HUGE = (46341, 65536, 2**31 - 1)  # Their products overflow 32 and 64 bits.
INVALID = (-1, -(2**31), 2**31, 2**32 + 1, 2**63 - 1)
MEMORY_LIMIT = 256 << 20
ERROR_CAUSE_PATTERN = re.compile(r"input (\d+ )?'|\(node \d+\)")
FIXED_AXIS_PATTERN = re.compile(r"input '(?P<name>.*?)' is declared .*? axis (?P<axis>\d+) vary from (?P<extent>\d+)")


def generate_boundary_shapes(default_shapes):
    """Returns lists of input shapes with the same ranks as `default_shapes`."""

    def replace_extents(where, size):
        return tuple(
            tuple(size if where(i, axis, extent) else extent for axis, extent in enumerate(shape))
            for i, shape in enumerate(default_shapes)
        )

    cases = []
    for i, shape in enumerate(default_shapes):
        for axis, extent in enumerate(shape):
            groups = [
                lambda j, other, _, at=(i, axis): (j, other) == at,  # One axis alone, which may then mismatch.
                lambda _, other, size, at=(axis, extent): (other, size) == at,  # The same in every input.
                lambda _, other, __, at=axis: other in (at, at + 1),  # A height and a width.
            ]
            sizes = (*SMALL, extent - 1, extent + 1, *HUGE, *INVALID)
            cases += [replace_extents(group, size) for group in groups for size in sizes]
    for size in (*SMALL, *HUGE):
        cases.append(replace_extents(lambda *_: True, size))
        cases.append(tuple((0, *shape[1:]) if shape else () for shape in cases[-1]))
    return [default_shapes, *dict.fromkeys(cases), default_shapes]


def generate_other_ranks(default_shapes):
    for i, shape in enumerate(default_shapes):
        for other in dict.fromkeys([shape[1:], shape[:-1], (1, *shape), (*shape, 1), (), (1,) * 9]):
            yield (*default_shapes[:i], other, *default_shapes[i + 1 :])


def load_samples(path, inputs):
    directory = next((file.parent for file in sorted(path.parent.glob("*/in0.npy"))), None)
    if directory:
        return [np.load(directory / f"in{i}.npy") for i in range(len(inputs))]
    shapes = [[size if isinstance(size, int) else 32 for size in each.shape] for each in inputs]
    rng = np.random.default_rng(0)
    return [rng.uniform(0, 2, shape).astype(each.dtype) for shape, each in zip(shapes, inputs, strict=True)]


def describe_mismatch(actual, expected, tolerance):
    """Returns a description of the mismatch, or None if the relative RMS error is within `tolerance`."""
    if actual.shape != expected.shape:
        return f"shape {actual.shape}, expected {expected.shape}"
    rounding = 1 if expected.dtype.kind in "iu" else 1e-5
    actual, expected = actual.astype(np.complex128), expected.astype(np.complex128)
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return "different infinities or NaNs"
    error, scale = (
        np.linalg.norm(each[finite]) / math.sqrt(finite.size or 1) for each in (actual - expected, expected)
    )
    return None if error <= tolerance * scale + rounding else f"an error of {error:.3g} in values of about {scale:.3g}"


class Sweep:
    def __init__(self, path, accelerators, max_elements):
        self.model, self.accelerators, self.max_elements = tenon.Model(path), accelerators, max_elements
        self.inputs = self.model.inspect().inputs
        self.samples = load_samples(path, self.inputs)
        # One step of rounding in an early layer grows through the later ones.
        tensors = tenon.Interpreter(model_path=str(path), accelerators=["reference"]).get_tensor_details()
        self.tolerance = 0.1 if any(each["quantization_parameters"]["scales"].size for each in tensors) else 1e-3
        self.counts, self.failures = Counter(), []

    def run(self):
        default_shapes = tuple(sample.shape for sample in self.samples)
        self.compare(None, [*generate_other_ranks(default_shapes), *generate_boundary_shapes(default_shapes)])
        self.compare(default_shapes, generate_boundary_shapes(default_shapes))
        for shapes in generate_other_ranks(default_shapes):
            self.compare(shapes, [shapes])

    def compare(self, dynamic_shapes, cases):
        declarations = self.declare_open_axes(dynamic_shapes or ())
        sessions = {name: self.create_session(name, declarations) for name in ["reference", *self.accelerators]}
        for shapes in cases:
            outcomes = {name: self.run_shapes(session, shapes) for name, session in sessions.items()}
            expected = outcomes.pop("reference")
            self.counts["refused" if isinstance(expected, tenon.Error) else "ran" if expected[1] else "sized"] += 1
            for name, actual in outcomes.items():
                if failure := self.describe_failure(actual, expected):
                    self.failures.append(f"{name}, {list(map(list, shapes))}: {failure}")

    def declare_open_axes(self, shapes):
        """Opens every axis of `shapes`, except those that the graph fixes."""
        axes = {each.name: ["_"] * len(shape) for each, shape in zip(self.inputs, shapes, strict=False)}
        while True:
            declarations = {name: f"[{','.join(entries)}]" for name, entries in axes.items()}
            try:
                self.model.inspect(declarations=declarations)
            except tenon.Error as error:
                if (fixed := FIXED_AXIS_PATTERN.match(str(error))) and fixed["name"] in axes:
                    axes[fixed["name"]][int(fixed["axis"])] = fixed["extent"]
                    continue
            return declarations

    def create_session(self, accelerator, declarations):
        options = {"declarations": declarations, "max_memory_bytes": MEMORY_LIMIT, "threads": 1}
        try:
            compiled = self.model.compile(accelerators=[accelerator], on_event=self.count_event, **options)
            return compiled.create_session()
        except tenon.Error as error:
            return error

    def count_event(self, event):
        self.counts[f"{event.kind}s from {event.accelerator}"] += 1

    def run_shapes(self, session, shapes):
        """Returns an error, or the output shapes and, for inputs of at most `max_elements`, the output values."""
        if isinstance(session, tenon.Error):
            return session
        try:
            session.resize(shapes)
            output_shapes = [each.shape for each in session.describe().outputs]
            if sum(map(math.prod, shapes)) > self.max_elements:
                return output_shapes, []
            session.reset_variables()
            arrays = {i: np.resize(self.samples[i], shape) for i, shape in enumerate(shapes)}
            return output_shapes, list(session.run(arrays).values())
        except tenon.Error as error:
            return error

    def describe_failure(self, actual, expected):
        errors = [each for each in (actual, expected) if isinstance(each, tenon.Error)]
        for error in errors:
            if error.code == "internal" or not ERROR_CAUSE_PATTERN.search(str(error)):
                return f"the error does not name its cause: {error}"
        if len(errors) == 1 and "memory_bytes" in str(errors[0]):
            self.counts["fit the memory limit on one side only"] += 1
        elif len(errors) == 1:
            return f"only {'reference' if errors[0] is expected else 'the accelerator'} fails: {errors[0]}"
        if errors:
            return None
        for index, pair in enumerate(zip(actual[1], expected[1], strict=True)):
            if mismatch := describe_mismatch(*pair, self.tolerance):
                return f"output {index} has {mismatch}"
        return None


def sweep(path, accelerators, max_elements=200_000):
    """Returns the number of shapes with each outcome, and the list of failures."""
    shape_sweep = Sweep(path, accelerators, max_elements)
    with np.errstate(invalid="ignore"):
        shape_sweep.run()
    return shape_sweep.counts, shape_sweep.failures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--accelerators", default="xnnpack")
    parser.add_argument(
        "--most-elements", dest="max_elements", type=int, default=200_000, help="larger inputs are sized, but not run"
    )
    arguments = parser.parse_args()
    paths = [p for each in arguments.directories for p in sorted(each.rglob("*")) if p.suffix in {".tflite", ".circle"}]
    totals, failed, pool = Counter(), 0, None
    for path in paths:
        pool = pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            counts, failures = pool.submit(
                sweep, path, arguments.accelerators.split(","), arguments.max_elements
            ).result()
        except BrokenProcessPool:
            counts, failures, pool = {}, ["the worker process crashed"], None
        totals.update(counts)
        failed += bool(failures)
        if failures:
            print(f"{path}: {len(failures)} failures", *failures[:4], sep="\n  ", flush=True)
    print(f"{len(paths) - failed} of {len(paths)} models passed. Shapes:", *(f"{n} {k};" for k, n in totals.items()))
    return 1 if failed or not paths else 0


if __name__ == "__main__":
    sys.exit(main())
