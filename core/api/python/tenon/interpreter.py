"""A drop-in replacement for ai_edge_litert.interpreter."""

from __future__ import annotations

import enum
import functools
import operator
import os
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tenon import _native
from tenon._arrays import Array
from tenon._error import Error
from tenon._subgraph import Details, SubgraphTable, check_options

_NO_DELEGATES = "Tenon takes plugins, not delegates: pass accelerators=[NAME or PATH] to Interpreter."


class OpResolverType(enum.Enum):
    """BUILTIN_REF chooses the accelerator `reference`; the others leave the choice to Tenon."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class _DelegateError(ValueError, OSError):
    """LiteRT raises OSError for a library that does not load, and ValueError for a delegate that does not start."""


class Delegate:
    """Always fails to load, so that an app takes its normal fallback path."""

    def __init__(self, library: str, options: dict[str, Any] | None = None) -> None:
        raise _DelegateError(f"Failed to load delegate from {library}\n{_NO_DELEGATES}")


def load_delegate(library: str, options: dict[str, Any] | None = None) -> Delegate:
    return Delegate(library, options)


def _open_model(path: str | os.PathLike[str] | None, content: bytes | None) -> _native.Model:
    if path and content:
        raise ValueError("Can't both provide `model_path` and `model_content`")
    try:
        if path:
            return _native.Model(path)
        if content:
            return _native.Model.from_bytes(content)
    except Error as error:
        raise ValueError(str(error)) from None
    raise ValueError("`model_path` or `model_content` must be specified.")


class SignatureRunner:
    """Runs one of a model's signatures: `runner(x=array)` resizes as needed and returns the outputs by name."""

    def __init__(self, interpreter: Interpreter | None = None, signature_key: str | None = None) -> None:
        if interpreter is None:
            raise ValueError("None interpreter provided.")
        if signature_key is None or signature_key not in interpreter._signatures:
            known = list(interpreter._signatures)
            raise ValueError(f'Invalid signature_key provided: "{signature_key}". The model has {known}.')
        # Tools such as quantizers read these private attributes of LiteRT's class.
        self._interpreter, self._signature_key = interpreter, signature_key
        self._subgraph_index, self._inputs, outputs = interpreter._signatures[signature_key]
        self._outputs = outputs.items()
        self._subgraph = interpreter._table.get_subgraph(self._subgraph_index)

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        if inputs.keys() != self._inputs.keys():
            raise ValueError(f"Invalid inputs for SignatureDef: expected {list(self._inputs)}, got {list(inputs)}")
        subgraph = self._subgraph
        for name, value in inputs.items():
            subgraph.resize(self._inputs[name], np.shape(value), strict=False)
        subgraph.allocate()
        for name, value in inputs.items():
            subgraph.write(self._inputs[name], value, share=True)
        subgraph.invoke()
        return {name: subgraph.take(tensor) for name, tensor in self._outputs}

    def get_input_details(self) -> dict[str, Details]:
        return self._get_details(self._inputs)

    def get_output_details(self) -> dict[str, Details]:
        return self._get_details(dict(self._outputs))

    def _get_details(self, tensors: dict[str, int]) -> dict[str, Details]:
        return dict(zip(tensors, self._subgraph.get_details(list(tensors.values())), strict=True))


class Interpreter:
    """Takes LiteRT's arguments, and the options of Model.compile, such as `accelerators`, `precision` and `cache_dir`.

    The `experimental_` switches that tune LiteRT's delegates change no result, and are ignored.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
        **options: Any,
    ) -> None:
        if experimental_delegates:
            raise ValueError(_NO_DELEGATES)
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads should be an int >= 1, not {num_threads!r}")
        # By name, so that LiteRT's own enumeration is accepted.
        resolver = getattr(experimental_op_resolver_type, "name", None)
        if resolver not in OpResolverType.__members__:
            raise ValueError(f"Unrecognized passed in op resolver type: {experimental_op_resolver_type}")
        if resolver == "BUILTIN_REF":
            options.setdefault("accelerators", ["reference"])
        options = check_options("Interpreter", options, num_threads or 1)

        self.experimental_compress_quantization_zero_points = experimental_compress_quantization_zero_points
        self._table = SubgraphTable(_open_model(model_path, model_content), options, experimental_preserve_all_tensors)
        self._signatures = {
            key: (index, dict(sorted(inputs.items())), dict(sorted(outputs.items())))
            for key, (index, inputs, outputs) in self._table.signatures.items()
        }
        self._main = self._table.get_subgraph(0)
        self._views: list[weakref.ref[Array]] = []

    def _safe_to_run(self) -> bool:
        return all(view() is None for view in self._views)

    def _ensure_safe(self) -> None:
        """A view that outlived this call would be safe to touch, but might no longer be the tensor."""
        if not self._safe_to_run():
            raise RuntimeError(
                "There is at least 1 reference to internal data in the interpreter in the form of a numpy array or"
                " slice. Keep the function that tensor() returns, not its result."
            )
        self._views.clear()

    def resize_tensor_input(self, input_index: int, tensor_size: Iterable[int], strict: bool = False) -> None:
        """Records a shape, for allocate_tensors to apply."""
        if self._views:
            self._ensure_safe()
        shape = np.array(tensor_size, np.int32)
        if shape.ndim != 1:
            raise ValueError(f"Shape should be 1D instead of {shape.ndim}.")
        self._main.resize(operator.index(input_index), tuple(shape.tolist()), strict)

    def allocate_tensors(self) -> None:
        if self._views:
            self._ensure_safe()
        self._main.allocate()

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copies the value into an input or a variable tensor."""
        self._main.write(tensor_index, value)

    def invoke(self) -> None:
        if self._views:
            self._ensure_safe()
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Any:
        """A copy of an input, an output, a variable tensor or a constant."""
        return (self._table.get_subgraph(subgraph_index) if subgraph_index else self._main).read(tensor_index, True)

    def tensor(self, tensor_index: int) -> Callable[[], Any]:
        """A function that gives a view of the tensor. Drop each view before the next resize, allocation or run."""

        def view() -> Any:
            array = self._main.read(tensor_index, copy=False)
            if isinstance(array, np.ndarray):
                self._views = [*(live for live in self._views if live() is not None), weakref.ref(array)]
            return array

        return view

    def reset_all_variables(self) -> None:
        """As in LiteRT, resets the variable tensors of every subgraph. Resource variables keep their values."""
        for subgraph in self._table.subgraphs.values():
            subgraph.reset_variable_tensors()

    def get_input_details(self) -> list[Details]:
        return self._main.get_details(self._main.graph.inputs)

    def get_output_details(self) -> list[Details]:
        """After allocate_tensors, each `shape` is right, with -1 only where it depends on data not yet run."""
        return self._main.get_details(self._main.graph.outputs)

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        subgraph = self._table.get_subgraph(subgraph_index)
        return subgraph.get_details(list(range(subgraph.graph.tensor_count)))

    def num_subgraphs(self) -> int:
        return _native.count_subgraphs(self._table.model)

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {kind: list(tensors) for kind, tensors in ports.items()}
            for key, ports in self._get_full_signature_list().items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        if signature_key is None:
            if len(self._signatures) != 1:
                raise ValueError(f"signature_key may be None only if there is one; there are {list(self._signatures)}")
            (signature_key,) = self._signatures
        return SignatureRunner(self, signature_key)

    # LiteRT's names for these are private, but many tools call them.

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {key: {"inputs": dict(i), "outputs": dict(o)} for key, (_, i, o) in self._signatures.items()}

    def _get_tensor_details(self, tensor_index: int, subgraph_index: int = 0) -> Details:
        return self._table.get_subgraph(int(subgraph_index)).get_details([int(tensor_index)])[0]

    def _get_op_details(self, op_index: int) -> Details:
        graph = self._main.graph
        if not 0 <= op_index < len(self._nodes):
            raise ValueError(f"Invalid node index {op_index}; the main subgraph has {len(self._nodes)} nodes.")
        op, inputs, outputs = self._nodes[op_index]
        return {
            "index": int(op_index),
            "op_name": op,
            "inputs": np.array(inputs, np.int32),
            "outputs": np.array(outputs, np.int32),
            "operand_types": [graph.get_tensor(tensor).dtype for tensor in inputs if tensor >= 0],
            "result_types": [graph.get_tensor(tensor).dtype for tensor in outputs if tensor >= 0],
        }

    def _get_ops_details(self) -> list[Details]:
        return [self._get_op_details(index) for index in range(len(self._nodes))]

    @functools.cached_property
    def _nodes(self) -> list[tuple[str, list[int], list[int]]]:
        return self._main.graph.list_nodes()


class InterpreterWithCustomOps(Interpreter):
    """Each item of `custom_op_registerers` must be a tenon.CustomOperator, since LiteRT's kernels cannot be loaded."""

    def __init__(self, custom_op_registerers: Sequence[object] | None = None, **kwargs: Any) -> None:
        operators = list(custom_op_registerers or [])
        for registerer in operators:
            if not isinstance(registerer, _native.CustomOperator):
                raise ValueError(
                    f"custom_op_registerers holds {registerer!r}; expected a tenon.CustomOperator. Tenon cannot load"
                    " LiteRT's kernels: omit the registerer if Tenon has the operator, or pass a CustomOperator."
                )
        kwargs["custom_operators"] = [*operators, *(kwargs.get("custom_operators") or [])]
        super().__init__(**kwargs)
