"""Converts public models with real weights, using Google's PyTorch converter. Needs about 4 GiB of memory."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

# A language model's quantization recipe for the generative API, or None for the converter's `export_hf` command.
LANGUAGE_MODELS = {"smollm2_int8": "dynamic_int8", "smollm2_int4": "dynamic_int4_block32", "smollm2_hf": None}
# httpcore2 2.19.0 raises OverflowError when HF_HUB_ETAG_TIMEOUT is very large.
REQUIREMENTS = [
    *("litert-torch==0.10.0", "timm==1.1.0", "transformers==5.27.1"),
    *("huggingface_hub==2.9.0", "httpx2==2.18.5", "httpcore2==2.18.5"),
]


def get_model_path(directory: Path, name: str) -> Path:
    return directory / ("llm" if name in LANGUAGE_MODELS else "static") / f"{name}.tflite"


def run_command(*command: str | Path, environment: dict[str, str] | None = None) -> None:
    subprocess.run(command, env=os.environ | (environment or {}), stdout=sys.stderr, check=True)


def install_converter(directory: Path) -> Path:
    """Returns the interpreter of a virtual environment that has the converter."""
    python, uv = directory / "bin" / "python", directory / "bin" / "uv"
    if (directory / "complete").exists():
        return python
    print(f"Installing {REQUIREMENTS[0]} into {directory}", file=sys.stderr)
    run_command(sys.executable, "-m", "venv", directory)
    run_command(python, "-m", "pip", "install", "--quiet", "uv")
    run_command(uv, "pip", "install", "--quiet", "--python", python, *REQUIREMENTS)
    # litert-torch 0.10.0 does not import with `kernels` installed, and two of its modules import TensorFlow needlessly.
    run_command(uv, "pip", "uninstall", "--quiet", "--python", python, "kernels")
    old, new = (f"from {name} import schema_py_generated" for name in ("tensorflow.lite.python", "ai_edge_litert"))
    for module in directory.glob("lib/*/site-packages/litert_torch/**/*.py"):
        if old in (source := module.read_text()):
            module.unlink()  # It may be a hard link into uv's cache.
            module.write_text(source.replace(old, new))
    (directory / "complete").touch()
    return python


def convert_missing_models(directory: Path, converter_directory: Path, names: list[str]) -> None:
    for name in names:
        path = get_model_path(directory, name)
        if path.exists():
            continue
        python, script = install_converter(converter_directory), Path(__file__).with_name("export_model.py")
        print(f"Converting {name} into {path}", file=sys.stderr)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory) as temporary:
            output = Path(temporary, path.name)
            run_command(python, script, output, environment={"USE_HUB_KERNELS": "0", "TMPDIR": temporary})
            output.rename(path)
