"""Runs clang-tidy, skipping each unit that has passed before with the same contents, headers and configuration."""

import functools
import hashlib
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BUILD = Path("build")
GCC_ONLY_FLAGS = ["-fvect-cost-model=dynamic", "-fpeel-loops"]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon" / "tidy"


def read_units() -> dict[Path, set[Path]]:
    """Each translation unit, with the project's files that it included when it was last compiled."""
    root, units = Path.cwd(), {}
    compiled = {Path(entry["file"]) for entry in json.loads((BUILD / "compile_commands.json").read_text())}
    for record in subprocess.check_output(["ninja", "-C", str(BUILD), "-t", "deps"], text=True).split("\n\n"):
        paths = [Path(os.path.normpath(root / BUILD / line.strip())) for line in record.splitlines()[1:]]
        if paths and paths[0] in compiled and paths[0].is_relative_to(root):
            units[paths[0]] = {path.relative_to(root) for path in paths if path.is_relative_to(root)}
    return units


@functools.cache
def compute_digest(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes() if file.exists() else b"").digest()


def check_unit(command: list[str], unit: Path, inputs: set[Path]) -> bool:
    digests = b"".join(compute_digest(file) for file in sorted(inputs | {Path(".clang-tidy")}))
    record = PASSED / hashlib.sha256(" ".join(command).encode() + digests).hexdigest()
    if record.exists():
        return True
    removed = [f"--removed-arg={flag}" for flag in GCC_ONLY_FLAGS]
    result = subprocess.run([*command, *removed, str(unit)], capture_output=True, text=True, check=False)
    if result.returncode == 0:
        record.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def check(files: list[Path]) -> bool:
    """Checks every unit that includes one of `files`."""
    PASSED.mkdir(parents=True, exist_ok=True)
    # Clang does not find the headers of a GCC outside /usr by itself.
    gcc_directory = Path(subprocess.check_output(["g++", "-print-libgcc-file-name"], text=True)).parent
    # Compiler warnings are GCC's job.
    command = ["clang-tidy-22", "-p", str(BUILD), "--quiet", "--extra-arg=-w"]
    command.append(f"--extra-arg=--gcc-install-dir={gcc_directory}")
    units = {unit: inputs for unit, inputs in read_units().items() if not inputs.isdisjoint(files)}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(functools.partial(check_unit, command), units, units.values())))
