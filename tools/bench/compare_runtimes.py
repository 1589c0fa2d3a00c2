"""Times runtimes through the same Interpreter calls. They run alternately, each in its own process.

first    import the runtime, open the file, size it and get the first result
steady   set inputs, run and read outputs at one shape
varying  the same, with a resize before every call; the shapes come from the seed, with no warm-up
MB       growth of the process's peak resident memory
"""

import importlib
import multiprocessing
import re
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from model_inputs import DYNAMIC, EXPORTED, STATIC, Array, Inputs

Metrics = dict[str, float]
T = TypeVar("T")

CALLS = 24
MODULES = {"tenon": "tenon", "litert": "ai_edge_litert.interpreter", "openvino": "openvino_adapter"}


def read_peak_megabytes() -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def call_in_new_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def keep_minimums(minimums: Metrics, metrics: Metrics) -> None:
    minimums.update({key: min(value, minimums.get(key, value)) for key, value in metrics.items()})


def measure(runtime: str, model: Path, seed: int, options: dict[str, Any]) -> tuple[Metrics, list[Array]]:
    make, rng = (DYNAMIC | STATIC | EXPORTED)[model.stem], np.random.default_rng(seed)
    middle = [make(rng, 0.5) for _ in range(2)]
    sizes = rng.permutation((np.arange(CALLS) + rng.uniform(0, 0.5)) / CALLS)
    varying_inputs = [make(rng, u) for u in sizes] if model.stem in DYNAMIC else []
    checked: list[Array] = []

    before, start = read_peak_megabytes(), time.perf_counter()
    it = importlib.import_module(MODULES[runtime]).Interpreter(model_path=str(model), **options)
    slots = {re.sub(r"^serving_default_|:0$", "", d["name"]): d["index"] for d in it.get_input_details()}
    outputs = [d["index"] for d in it.get_output_details()]

    def call(inputs: Inputs, resize: bool) -> list[Array]:
        if resize:
            for name, array in inputs.items():
                it.resize_tensor_input(slots[name], array.shape)
            it.allocate_tensors()
        for name, array in inputs.items():
            it.set_tensor(slots[name], array)
        it.invoke()
        return [it.get_tensor(index) for index in outputs]

    def measure_milliseconds(series: list[Inputs], resize: bool) -> list[float]:
        times = []
        for inputs in series:
            begin = time.perf_counter()
            result = call(inputs, resize)
            times.append((time.perf_counter() - begin) * 1e3)
        checked.extend(result)
        return times

    call(middle[0], True)
    metrics = {"first": (time.perf_counter() - start) * 1e3}
    metrics["steady"] = float(np.median(measure_milliseconds(middle * (CALLS // 2), False)))
    if varying_inputs:
        metrics["varying"] = float(np.mean(measure_milliseconds(varying_inputs, True)))
    metrics["MB"] = read_peak_megabytes() - before
    return metrics, checked


def outputs_match(name: str, actual: list[Any], expected: list[Any], reduced: bool) -> bool:
    """Compares by relative error in norm; LiteRT's own int8 kernel sets differ by 2% here."""
    tolerance = 5e-2 if reduced or name.endswith(("int8", "drq", "decoder")) else 1e-4
    if name == "two_stage":  # boxes with near-equal scores may be reordered
        actual, expected = ([np.sort(a, axis=0) for a in side] for side in (actual, expected))
    return all(
        a.shape == b.shape and np.linalg.norm(a - b) <= tolerance * np.linalg.norm(b)
        for a, b in zip(actual, expected, strict=True)
    )


def compare_runtimes(
    model: Path, runtime_options: dict[str, dict[str, Any]], seed: int, rounds: int
) -> dict[str, Metrics]:
    """Returns the minimum of each metric for each runtime. Omits OpenVINO if it cannot run the model."""
    best: dict[str, Metrics] = {runtime: {} for runtime in runtime_options}
    outputs = {}
    for _ in range(rounds):
        for runtime, minimums in list(best.items()):
            try:
                metrics, outputs[runtime] = call_in_new_process(measure, runtime, model, seed, runtime_options[runtime])
            except RuntimeError as error:
                if runtime != "openvino":
                    raise
                print(f"{model.stem}: OpenVINO is left out: {' '.join(str(error).split())[-100:]}", file=sys.stderr)
                del best[runtime]
                continue
            keep_minimums(minimums, metrics)
    for runtime, actual_outputs in outputs.items():
        if not outputs_match(
            model.stem, actual_outputs, outputs["litert"], runtime_options[runtime].get("precision") == "reduced"
        ):
            print(f"{model.stem}: {runtime} and litert give different outputs", file=sys.stderr)
            if runtime == "tenon":
                raise SystemExit(1)
    return best
