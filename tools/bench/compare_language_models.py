"""Times a language model on each runtime, through the same calls and on the same tokens.

With `compiled_model`, each cache buffer is both an input and an output, which is LiteRT's fastest way. With
`interpreter`, each call's cache outputs are the next call's inputs.

decode   the median call for one token, after `context_length` positions
prefill  the median call for one chunk, while filling those positions
first    import the runtime, open the file, run one prefill call and get the first logits
MB       the process's peak resident memory
"""

import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from compare_runtimes import Metrics, call_in_new_process, keep_minimums, read_peak_megabytes
from model_inputs import Array, Inputs

PACKAGES = {"litert": "ai_edge_litert", "tenon": "tenon"}
DECODE_STEP_COUNT = 24
MAX_RELATIVE_ERROR = 0.2  # The runtimes round quantized activations differently.

Details = dict[str, dict[str, Any]]  # By input name.
RunSignature = Callable[[str, Inputs], Array | None]  # Returns the logits of `decode`.


@dataclass(frozen=True)
class Workload:
    api: str
    context_length: int
    seed: int


def allocate_caches(details: Details) -> Inputs:
    return {name: np.zeros(d["shape"], d["dtype"]) for name, d in details.items() if name.startswith("kv_cache")}


def open_interpreter(api: Any, path: Path, options: dict[str, Any]) -> tuple[dict[str, Details], RunSignature]:
    interpreter = api.Interpreter(str(path), **options)
    runners = {key: interpreter.get_signature_runner(key) for key in interpreter.get_signature_list()}
    details = {key: runner.get_input_details() for key, runner in runners.items()}
    caches = allocate_caches(details["decode"])

    def run_signature(key: str, feed: Inputs) -> Array | None:
        outputs: Inputs = runners[key](**feed, **caches)
        caches.update({name: outputs[name] for name in caches})
        return outputs.get("logits")

    return details, run_signature


def open_compiled_model(api: Any, path: Path, options: dict[str, Any]) -> tuple[dict[str, Details], RunSignature]:
    keywords = dict(options)
    cpu_options = api.CpuOptions(num_threads=keywords.pop("num_threads"))
    model = api.CompiledModel.from_file(str(path), options=api.Options(cpu_options=cpu_options), **keywords)
    signatures = model.get_signature_list()
    details = {key: model.get_input_tensor_details(key) for key in signatures}
    caches = {}
    for name, zeros in allocate_caches(details["decode"]).items():
        caches[name] = model.create_input_buffer_by_name("decode", name)
        caches[name].write(zeros)
    inputs, outputs = (
        {key: {name: caches.get(name) or create(key, name) for name in signatures[key][side]} for key in signatures}
        for side, create in (
            ("inputs", model.create_input_buffer_by_name),
            ("outputs", model.create_output_buffer_by_name),
        )
    )
    vocabulary_size = model.get_output_tensor_details("decode")["logits"]["shape"][-1]

    def run_signature(key: str, feed: Inputs) -> Array | None:
        for name, array in feed.items():
            inputs[key][name].write(array)
        model.run_by_name(key, inputs[key], outputs[key])
        return outputs[key]["logits"].read(vocabulary_size, np.float32) if key == "decode" else None

    return details, run_signature


APIS = {"compiled_model": open_compiled_model, "interpreter": open_interpreter}


def make_feed(details: Details, tokens: Array, first_position: int) -> Inputs:
    """The tokens repeat, so that any number of positions can be filled."""
    positions = first_position + np.arange(details["tokens"]["shape"][1], dtype=np.int32)
    feed = {"tokens": tokens[None, positions % len(tokens)], "input_pos": positions}
    if mask := details.get("mask"):
        is_visible = (np.arange(mask["shape"][-1]) <= positions[:, None])[None, None]
        is_boolean = np.dtype(mask["dtype"]) == np.bool_
        feed["mask"] = is_visible if is_boolean else np.where(is_visible, 0, -1e30).astype(np.float32)
    return feed


def measure(runtime: str, path: Path, workload: Workload, options: dict[str, Any]) -> tuple[Metrics, Array]:
    tokens = np.random.default_rng(workload.seed).integers(200, 4000, 13, dtype=np.int32)
    logits = []

    start = time.perf_counter()
    api = importlib.import_module(f"{PACKAGES[runtime]}.{workload.api}")
    details, run_signature = APIS[workload.api](api, path, options)
    prefill_key = next(key for key in details if key.startswith("prefill"))
    chunk_length = int(details[prefill_key]["tokens"]["shape"][1])

    def measure_median_milliseconds(key: str, first_positions: range) -> float:
        times = []
        for first_position in first_positions:
            feed, begin = make_feed(details[key], tokens, first_position), time.perf_counter()
            result = run_signature(key, feed)
            times.append((time.perf_counter() - begin) * 1e3)
            if result is not None:
                logits.append(result.ravel())
        return float(np.median(times))

    measure_median_milliseconds(prefill_key, range(1))
    measure_median_milliseconds("decode", range(chunk_length, chunk_length + 1))
    metrics, length = {"first": (time.perf_counter() - start) * 1e3}, workload.context_length
    metrics["prefill"] = measure_median_milliseconds(prefill_key, range(0, length, chunk_length))
    metrics["decode"] = measure_median_milliseconds("decode", range(length, length + DECODE_STEP_COUNT))
    return metrics | {"MB": read_peak_megabytes()}, np.concatenate(logits)


def compare_language_model(
    path: Path, runtime_options: dict[str, dict[str, Any]], workload: Workload, rounds: int
) -> dict[str, Metrics]:
    """Returns the minimum of each metric for LiteRT and Tenon. Exits if their logits disagree."""
    best: dict[str, Metrics] = {runtime: {} for runtime in PACKAGES}
    logits: dict[str, Any] = {}
    for _ in range(rounds):
        for runtime, minimums in best.items():
            metrics, logits[runtime] = call_in_new_process(measure, runtime, path, workload, runtime_options[runtime])
            keep_minimums(minimums, metrics)
    error = np.linalg.norm(logits["tenon"] - logits["litert"]) / np.linalg.norm(logits["litert"])
    if not error <= MAX_RELATIVE_ERROR:
        raise SystemExit(f"{path.stem}: the logits differ from LiteRT's by {error:.3f}; at most {MAX_RELATIVE_ERROR}")
    return best
