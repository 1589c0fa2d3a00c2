"""Times the same calls through each of Tenon's interfaces, and through LiteRT's Python one, on one thread.

A call copies an image in, runs and gets the outputs. `varying` goes back and forth between two heights.
Times are the median microseconds. Run `tools/dev build` first.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tenon
from ai_edge_litert import interpreter as litert
from model_inputs import Array

ROOT = Path(__file__).resolve().parents[2]
SIZES = [(16, 16), (240, 320), (1088, 1920)]
SECONDS = 0.3

Call = Callable[[Array], object]
Times = dict[str, tuple[float, float]]  # Steady and varying, by interface.


def measure_median(call: Call, images: list[Array]) -> float:
    times: list[float] = []
    image_cycle, start = itertools.cycle(images), time.perf_counter()
    while len(times) < len(images) + 2 or time.perf_counter() - start < SECONDS:
        image, begin = next(image_cycle), time.perf_counter()
        call(image)
        times.append(time.perf_counter() - begin)
    return statistics.median(times) * 1e6


def make_interpreter_call(runtime: Any, model: Path) -> Call:
    interpreter = runtime(model_path=str(model), num_threads=1)
    index = interpreter.get_input_details()[0]["index"]
    outputs = [detail["index"] for detail in interpreter.get_output_details()]
    shape = None

    def call(image: Array) -> object:
        nonlocal shape
        if image.shape != shape:
            shape = image.shape
            interpreter.resize_tensor_input(index, shape)
            interpreter.allocate_tensors()
        interpreter.set_tensor(index, image)
        interpreter.invoke()
        return [interpreter.get_tensor(output) for output in outputs]

    return call


def time_python(model: Path, name: str, images: list[Array]) -> Times:
    session = tenon.Model(model).compile(threads=1).create_session()
    calls: dict[str, Call] = {
        "Python, `Session.run`": lambda image: session.run({name: image}),
        "Python, `Interpreter`": make_interpreter_call(tenon.Interpreter, model),
        "LiteRT, `Interpreter`": make_interpreter_call(litert.Interpreter, model),
    }
    return {label: (measure_median(call, images[:1]), measure_median(call, images)) for label, call in calls.items()}


def run_command(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def time_native(model: Path, height: int, width: int) -> Times:
    lines = run_command(ROOT / "build/tests/native_calls", model, height, width, SECONDS).splitlines()
    return {label: (float(steady), float(varying)) for label, steady, varying in map(str.split, lines)}


def time_command(model: Path, name: str, images: list[Array]) -> Times:
    shapes = [f"--shape={name}={'x'.join(map(str, image.shape))}" for image in images]
    flags = ["--threads=1", f"--time-ms={SECONDS * 1e3:.0f}", "--json"]
    (result,) = json.loads(run_command(ROOT / "build/bin/tenon", "bench", model, *shapes, *flags))["results"]
    return {"`tenon bench`": (result["steady"]["p50_ms"] * 1e3, result["varying"]["p50_ms"] * 1e3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    default = ROOT / "docs/examples/detector.tflite"
    parser.add_argument("model", type=Path, nargs="?", default=default, help="with one input, float32 [1,h,w,3]")
    model = parser.parse_args().model
    name = tenon.Model(model).inspect().inputs[0].name
    columns = []
    for height, width in SIZES:
        images: list[Array] = [np.full((1, height + more, width, 3), 0.5, np.float32) for more in (0, 8)]
        native = time_native(model, height, width)
        columns.append(native | time_command(model, name, images) | time_python(model, name, images))
    print("| `steady` / `varying` |", " | ".join(f"{height}x{width}" for height, width in SIZES), "|")
    print("|---" * (1 + len(SIZES)) + "|")
    for label in columns[0]:
        print(f"| {label} |", " | ".join("{:,.1f} / {:,.1f}".format(*column[label]) for column in columns), "|")


if __name__ == "__main__":
    main()
