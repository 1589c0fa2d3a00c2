"""Benchmarks Tenon against LiteRT and OpenVINO, and prints a table for each thread count.

The first run installs OpenVINO, and what writes the selected models: TensorFlow for those with random weights, and
Google's PyTorch converter for those with real ones, which it downloads. All of it goes into the user's cache.
Times are milliseconds. A ratio is the baseline runtime's metric divided by Tenon's, so above 1 favours Tenon.
"""

import argparse
import itertools
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import report
from compare_language_models import APIS, Workload, compare_language_model
from compare_runtimes import compare_runtimes
from exported_models import LANGUAGE_MODELS, convert_missing_models, get_model_path
from model_inputs import DYNAMIC, EXPORTED, STATIC

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon" / "bench"
TENSORFLOW = ["tensorflow-cpu==2.22.1" if os.uname().machine == "x86_64" else "tensorflow==2.22.1"]
OPENVINO = ["openvino==2026.5.1", "--no-deps"]
MAX_CONTEXT_LENGTH = 1256  # The smallest cache has 1280 positions, and 24 tokens are decoded.
GROUPS = {"generated": [*DYNAMIC, *STATIC], "pytorch": list(EXPORTED), "language": list(LANGUAGE_MODELS)}


def install(requirement: list[str]) -> Path:
    """Returns the import directory. Each package has its own, because they require different NumPy versions."""
    directory = CACHE / requirement[0]
    if not (directory / "complete").exists():
        print(f"Installing {requirement[0]} into {directory}", file=sys.stderr)
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-qU", "--no-compile", "--target", directory, *requirement],
            check=True,
        )
        (directory / "complete").touch()
    return directory


def write_missing_models(directory: Path, names: list[str]) -> None:
    if missing := [name for name in names if not (directory / f"{name}.tflite").exists()]:
        environment = os.environ | {"PYTHONPATH": str(install(TENSORFLOW)), "TF_CPP_MIN_LOG_LEVEL": "3"}
        script = Path(__file__).with_name("make_models.py")
        subprocess.run([sys.executable, script, directory, *missing], env=environment, stdout=sys.stderr, check=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/dev bench", description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        choices=[*GROUPS, *itertools.chain(*GROUPS.values())],
        default=list(GROUPS),
        metavar="MODEL",
        help="models or groups of them; "
        + "; ".join(f"{group}: {', '.join(names)}" for group, names in GROUPS.items()),
    )
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--seed", type=int, default=0, help="chooses the shapes and inputs")
    parser.add_argument("--rounds", type=int, default=3, help="each metric is the minimum over this many rounds")
    parser.add_argument("--precision", choices=("exact", "default", "reduced"), default="default")
    parser.add_argument("--cache-dir", help="Tenon's compile cache; it is warm from the second round")
    parser.add_argument("--no-openvino", action="store_true")
    parser.add_argument(
        "--models", type=Path, default=CACHE / "models", help="the model directory; missing models are generated"
    )
    parser.add_argument(
        "--exported-models", type=Path, default=CACHE.parent / "real", help="the same, for PyTorch and language models"
    )
    parser.add_argument("--api", choices=APIS, default="compiled_model", help="for language models")
    parser.add_argument("--context", type=int, default=256, help="cache positions to fill before decoding")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios to LiteRT in")
    arguments = parser.parse_args()
    if min(arguments.rounds, *arguments.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    if not 1 <= arguments.context <= MAX_CONTEXT_LENGTH:
        parser.error(f"--context must be from 1 to {MAX_CONTEXT_LENGTH}")
    arguments.only = [name for choice in arguments.only for name in GROUPS.get(choice, [choice])]
    return arguments


def main() -> None:
    arguments = parse_arguments()
    generated = [name for name in arguments.only if name in GROUPS["generated"]]
    exported = [name for name in arguments.only if name not in generated]
    write_missing_models(arguments.models, generated)
    convert_missing_models(arguments.exported_models.resolve(), CACHE / "converter", exported)
    paths = {name: arguments.models / f"{name}.tflite" for name in generated}
    paths |= {name: get_model_path(arguments.exported_models, name) for name in exported}
    language_paths = {name: paths.pop(name) for name in LANGUAGE_MODELS if name in paths}
    workload = Workload(arguments.api, arguments.context, arguments.seed)
    options: dict[str, dict[str, Any]] = {"litert": {}, "tenon": {"precision": arguments.precision}}
    if arguments.cache_dir:
        options["tenon"]["cache_dir"] = arguments.cache_dir
    if paths and not arguments.no_openvino:
        sys.path.append(str(install(OPENVINO)))
        options["openvino"] = {"precision": arguments.precision}

    print(f"{report.describe_processor()}; precision {arguments.precision}; seed {arguments.seed}")
    results = {}
    for threads in arguments.threads:
        runtime_options = {runtime: keywords | {"num_threads": threads} for runtime, keywords in options.items()}
        model_results = {
            name: compare_runtimes(path, runtime_options, arguments.seed, arguments.rounds)
            for name, path in paths.items()
        }
        language_results = {
            name: compare_language_model(path, runtime_options, workload, arguments.rounds)
            for name, path in language_paths.items()
        }
        tables = [report.format_table(each) for each in (model_results, language_results) if each]
        print(f"\nThreads: {threads}", *tables, sep="\n\n", flush=True)
        results[threads] = model_results | language_results
    if arguments.chart:
        arguments.chart.write_text(report.draw_chart(results))


if __name__ == "__main__":
    main()
