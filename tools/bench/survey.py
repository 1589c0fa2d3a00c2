"""Times recorded cases beside LiteRT, each at its smallest size and at a large one, and lists the worst ratios first.

A case is a directory with a model.tflite and, for each run N and input K, runN/inK.npy.
A call sets the inputs, runs and reads the outputs. A ratio above 1 favours Tenon.
"""

import argparse
import math
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt
import tenon
from ai_edge_litert import interpreter as litert

Arrays = list[npt.NDArray[Any]]
LARGE_ELEMENTS = 400_000
ROUNDS = 5
SECONDS_PER_ROUND = 0.004


class Row(NamedTuple):
    ratio: float
    name: str
    litert_seconds: float
    tenon_seconds: float


def count_elements(arrays: Arrays) -> int:
    return sum(array.size for array in arrays)


def load_recorded_inputs(case: Path) -> list[Arrays]:
    runs = [[np.load(run / f"in{k}.npy") for k in range(len(list(run.glob("in*.npy"))))] for run in case.glob("run*")]
    return sorted(runs, key=count_elements)


def enlarge_inputs(recorded_inputs: list[Arrays], max_factor: int) -> Iterator[Arrays]:
    """Tiles the largest inputs along the axes that differ among the runs; then along only the first of those.

    If no axis differs, tiles the height and width of images, and then the batch.
    """
    largest = recorded_inputs[-1]
    varying = [
        [
            axis
            for axis in range(array.ndim)
            if any(arrays[k].shape[axis] != array.shape[axis] for arrays in recorded_inputs)
        ]
        for k, array in enumerate(largest)
    ]
    factor = min(LARGE_ELEMENTS / max(count_elements(largest), 1), max_factor)
    choices = [varying, [axes[:1] for axes in varying]]
    if not any(varying):
        choices = [[[1, 2] if array.ndim == 4 else [] for array in largest], [[0][: array.ndim] for array in largest]]
    for chosen in filter(any, choices):
        times = round(factor ** (1 / max(map(len, chosen))))
        yield [
            np.tile(array, [max(times, 2) if axis in axes else 1 for axis in range(array.ndim)])
            for array, axes in zip(largest, chosen, strict=True)
        ]


def prepare(runtime: Any, model: Path, arrays: Arrays, threads: int) -> Callable[[], Arrays]:
    interpreter = runtime(model_path=str(model), num_threads=threads)
    inputs = [detail["index"] for detail in interpreter.get_input_details()]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]
    for index, array in zip(inputs, arrays, strict=True):
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()

    def call() -> Arrays:
        for index, array in zip(inputs, arrays, strict=True):
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    call()
    return call


def measure_seconds_per_call(call: Callable[[], Arrays]) -> float:
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS_PER_ROUND:
        call()
        calls += 1
    return elapsed / calls


def compare(name: str, model: Path, arrays: Arrays, threads: int) -> Row | None:
    """Returns None if either runtime rejects the shapes, which can happen for enlarged inputs."""
    try:
        calls = [prepare(runtime, model, arrays, threads) for runtime in (tenon.Interpreter, litert.Interpreter)]
    except (RuntimeError, ValueError):
        return None
    tenon_seconds, litert_seconds = np.min(
        [[measure_seconds_per_call(call) for call in calls] for _ in range(ROUNDS)], axis=0
    )
    return Row(litert_seconds / tenon_seconds, name, litert_seconds, tenon_seconds)


def measure_model(model: Path, threads: int, max_factor: int | None) -> Iterator[Row]:
    recorded_inputs, name = load_recorded_inputs(model.parent), model.parent.name
    larger = list(enlarge_inputs(recorded_inputs, max_factor)) if max_factor else recorded_inputs[1:][-1:]
    for size, choices in (("small", recorded_inputs), ("large", larger)):
        if row := next(filter(None, (compare(f"{name} {size}", model, arrays, threads) for arrays in choices)), None):
            yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", default="", help="a regular expression for the cases' names")
    parser.add_argument(
        "--enlarge",
        type=int,
        nargs="?",
        const=LARGE_ELEMENTS,
        metavar="MAX_FACTOR",
        help="make the large size by repeating the recorded inputs",
    )
    arguments = parser.parse_args()
    models = [
        each for each in arguments.directory.glob("*/model.tflite") if re.search(arguments.only, each.parent.name)
    ]
    rows = sorted(row for model in models for row in measure_model(model, arguments.threads, arguments.enlarge))
    for row in rows:
        litert_us, tenon_us = row.litert_seconds * 1e6, row.tenon_seconds * 1e6
        print(f"{row.name:44} LiteRT {litert_us:10.1f} us  Tenon {tenon_us:10.1f} us  {row.ratio:6.2f}x")
    mean = math.prod(row.ratio ** (1 / len(rows)) for row in rows)
    print(f"{len(rows)} rows: geometric mean {mean:.2f}x, worst {rows[0].ratio:.2f}x")


if __name__ == "__main__":
    main()
