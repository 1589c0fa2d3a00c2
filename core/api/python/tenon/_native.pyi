import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from tenon._arrays import Array, Shape

__version__: str

_Path = str | os.PathLike[str]
_Shapes = Mapping[str, Sequence[int]]

class _ShapeOptions(TypedDict, total=False):
    signature: str | None
    declarations: Mapping[str, str] | None
    batched: bool | None
    custom_operators: Sequence[CustomOperator] | None
    extra_outputs: Sequence[int] | None
    variable_shapes: Mapping[int, Sequence[int]] | None
    max_memory_bytes: int | None
    max_nodes: int | None
    max_subgraph_depth: int | None
    max_expression_size: int | None
    max_loop_turns: int | None

class _Options(_ShapeOptions, total=False):
    accelerators: str | Sequence[_Path] | None
    plugin_options: Mapping[str, Mapping[str, str]] | None
    strict: bool | None
    excluded_operators: Sequence[str] | None
    excluded_nodes: Sequence[int] | None
    profile: _Path | None
    precision: Literal["exact", "default", "reduced"] | None
    threads: int | None
    kept_shapes: int | None
    compile_in_run: bool | None
    cache_dir: _Path | None
    cache_bytes: int | None
    isolate: bool | None
    isolation_deadline: float | None
    split_partitions: bool | None
    on_event: Callable[[Event], object] | None

class Quantization:
    """real = scale * (stored - zero_point)"""

    scales: list[float]
    zero_points: list[int]
    axis: int
    block_size: int

class TensorInfo:
    name: str
    index: int
    dtype: type[np.generic]
    shape: tuple[int | str, ...] | None
    """A dimension that is not known yet is the text of an expression. None while even the rank is unknown."""
    bytes: int | None
    quantization: Quantization | None

class Interface:
    inputs: list[TensorInfo]
    outputs: list[TensorInfo]
    symbols: dict[str, str]
    """Where each symbol in the shapes comes from."""

class Event:
    """Something that Tenon worked around."""

    kind: Literal["fallback", "note"]
    accelerator: str
    message: str

class Operand:
    """An input of a custom operator."""

    dtype: type[np.generic]
    shape: Shape
    value: Array | None
    """In `infer`, None unless it is a constant."""
    quantization: Quantization | None

class CustomOperator:
    """Both functions get the inputs and the node's stored options, and return one item for each output."""

    name: str
    def __init__(
        self,
        name: str,
        infer: Callable[[list[Operand], bytes], Sequence[Sequence[int]]],
        run: Callable[[list[Operand], bytes], Sequence[Any]] | None = None,
    ) -> None: ...

class Session:
    """Current shapes, buffers and variables. Calls from several threads are serialized; give each thread its own."""

    def run(self, inputs: Mapping[str, Any] | Mapping[int, Any] | Sequence[Any] | Array) -> dict[str, Array]:
        """Sets the inputs to NumPy or DLPack arrays, resizing them, and runs. The caller owns the outputs."""

    def _share_input(self, input: int, value: Any) -> None: ...
    def _take_output(self, output: int) -> Array: ...
    def describe(self) -> Interface:
        """The inputs and outputs, as far as they are known now."""

    def resize(self, shapes: _Shapes | Sequence[Sequence[int]]) -> None:
        """If it fails, the old shapes still run."""

    def input(self, input: str | int) -> Array:
        """A view of the session's own buffer, to fill before `invoke`. It is the tensor until its shape changes."""

    def set_input(self, input: str | int, value: Any) -> None: ...
    def invoke(self) -> None:
        """Runs on the session's own buffers, without the GIL."""

    def output(self, output: str | int, copy: bool = False) -> Array:
        """Unless it is a copy, it shows the result of each later run until its shape changes."""

    def bind_input(self, input: str | int, buffer: Array | None) -> None:
        """Uses the array's memory instead of the session's own, until None is bound. It does not resize."""

    def bind_output(self, output: str | int, buffer: Array | None) -> None:
        """As `bind_input`. One array may be bound as an input and as an output, for state that each run updates."""

    def cancel(self) -> None:
        """From any thread: stops the run in progress, which raises Error with the code "cancelled"."""

    def reset_variables(self) -> None:
        """Resets resource variables and variable tensors."""

    def reset_variable_tensors(self) -> None:
        """Resets only the variable tensors, which hold the state of fused recurrent layers."""

    def get_variable_tensor(self, tensor_index: int) -> Array:
        """A view of a variable tensor, by its index in the file. It is the tensor until the next run."""

    def set_variable_tensor(self, tensor_index: int, value: Any) -> None: ...
    def plan(self) -> dict[str, Any]:
        """Where the nodes run now, as `tenon plan --json` gives it."""

class CompiledModel:
    """Immutable, and safe to share among threads."""

    @property
    def interface(self) -> Interface: ...
    def create_session(self, share_variables_with: Session | None = None) -> Session: ...
    def prepare(self, shapes: _Shapes) -> None:
        """Compiles ahead, for devices that take fixed shapes, what a resize to these shapes would."""

class Model:
    """A .tflite, .circle or .litertlm file, verified."""

    def __init__(self, path: _Path) -> None: ...
    @staticmethod
    def from_bytes(content: bytes | bytearray | memoryview) -> Model: ...
    @property
    def signatures(self) -> list[str]: ...
    @property
    def metadata(self) -> dict[str, bytes]: ...
    def inspect(self, shapes: _Shapes | None = None, **options: Unpack[_ShapeOptions]) -> Interface:
        """The inputs and outputs, without loading a plugin or running anything."""

    def compile(self, **options: Unpack[_Options]) -> CompiledModel: ...
    def tune(
        self,
        output: _Path,
        samples: Sequence[dict[str, Any]] = (),
        seconds_per_candidate: float = 1.0,
        **options: Unpack[_Options],
    ) -> dict[str, Any]:
        """Measures placements, and saves the best for the option `profile`. Returns what `tenon tune --json` prints.

        A sample has an array for each input, or a tuple for a shape to fill with random data.
        """

def plugins() -> list[dict[str, Any]]:
    """As `tenon plugins --json` gives them."""

# The rest is for tenon.interpreter and tenon.compiled_model only.

class StoredTensor:
    name: str
    dtype: type[np.generic]
    type_name: str
    shape: Shape
    signature: Shape
    quantization: Quantization | None
    is_variable: bool
    is_constant: bool
    def copy_constant(self) -> Array | None: ...

class StoredGraph:
    inputs: list[int]
    outputs: list[int]
    tensor_count: int
    def get_tensor(self, index: int, /) -> StoredTensor: ...
    def list_nodes(self) -> list[tuple[str, list[int], list[int]]]: ...

def check_options(**options: Any) -> None: ...
def describe_signatures(model: Model, /) -> list[tuple[str, int, dict[str, int], dict[str, int]]]: ...
def count_subgraphs(model: Model, /) -> int: ...
def describe_subgraph(model: Model, index: int, /) -> StoredGraph: ...
