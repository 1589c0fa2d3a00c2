"""One subgraph as LiteRT presents it: tensors by index, and shapes that are recorded first and applied later."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenon import _native
from tenon._arrays import Array, Shape
from tenon._error import Error

Details = dict[str, Any]


def _matches_pattern(shape: Shape, pattern: Shape) -> bool:
    return len(shape) == len(pattern) and all(
        expected in (-1, size) for size, expected in zip(shape, pattern, strict=True)
    )


def _widen_pattern(pattern: Shape, shape: Shape) -> Shape:
    """Returns `pattern`, with -1 wherever `shape` differs from it."""
    if len(shape) != len(pattern):
        return (-1,) * len(shape)
    return tuple(expected if expected == size else -1 for size, expected in zip(shape, pattern, strict=True))


def _get_extents(tensor: _native.TensorInfo, fallback_shape: Shape) -> Shape:
    shape = tensor.shape
    if shape is None:
        return (-1,) * len(fallback_shape)
    return tuple(size if isinstance(size, int) else -1 for size in shape)


def _describe_quantization(quantization: _native.Quantization | None) -> Details:
    scales, zero_points = (quantization.scales, quantization.zero_points) if quantization else ([], [])
    return {
        "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": np.array(zero_points, np.int32),
            "quantized_dimension": quantization.axis if quantization else 0,
            "block_size": quantization.block_size if quantization else 0,
        },
    }


class Variables:
    """What a model's subgraphs share: the newest of their sessions, which all hold the same variables."""

    session: _native.Session | None = None


class Subgraph:
    """Compiles when first needed, and again only for a shape that the file does not allow."""

    def __init__(
        self, model: _native.Model, index: int, options: dict[str, Any], variables: Variables, preserve_all: bool
    ) -> None:
        self.graph = _native.describe_subgraph(model, index)
        self._model, self._options, self._variables = model, options, variables
        self._is_entry_point = index == 0 or options["signature"] is not None
        outputs = self.graph.outputs
        if preserve_all:
            computed = {tensor for _, _, results in self.graph.list_nodes() for tensor in results if tensor >= 0}
            extra = [i for i in sorted(computed - set(outputs)) if self.graph.get_tensor(i).dtype is not np.object_]
            self._options = options | {"extra_outputs": extra}
            outputs += extra
        self._input_positions = {tensor: position for position, tensor in enumerate(self.graph.inputs)}
        self._output_positions = {tensor: position for position, tensor in enumerate(outputs)}

        inputs = [self.graph.get_tensor(tensor) for tensor in self.graph.inputs]
        self._variable_tensors = {i for i in range(self.graph.tensor_count) if self.graph.get_tensor(i).is_variable}
        self._variable_shapes: dict[int, Shape] = {}  # Those that differ from the stored shapes.
        self._compiled_variable_shapes: dict[int, Shape] = {}
        self._resized: dict[int, Shape] = {}  # The tensors that have been resized since the last allocation.
        self._shapes = [tensor.shape for tensor in inputs]
        self._patterns = [tensor.signature for tensor in inputs]  # Those that `_compiled` takes.
        self._compiled: _native.CompiledModel | None = None
        self._inferred: list[_native.TensorInfo] | None = None
        self._session: _native.Session | None = None
        self.allocated: _native.Session | None = None  # The session, while it has the recorded shapes.

    def resize(self, tensor: int, shape: Shape, strict: bool) -> None:
        """As in LiteRT, any tensor but a constant may be resized. Allocation overrides the shape of a computed one."""
        position = self._input_positions.get(tensor)
        if position is None and not 0 <= tensor < self.graph.tensor_count:
            raise RuntimeError(f"Invalid tensor index {tensor}; the subgraph has {self.graph.tensor_count} tensors.")
        if strict and not _matches_pattern(shape, signature := self.graph.get_tensor(tensor).signature):
            raise RuntimeError(
                f"Attempting to resize tensor {tensor} to {list(shape)}. With strict=True, only the dimensions that"
                f" are -1 in its signature, {list(signature)}, may change."
            )
        if shape == self.get_shape(tensor):
            return
        if position is not None:
            self._shapes[position] = shape
        elif tensor in self._variable_tensors:
            self._variable_shapes[tensor] = shape
            if shape == self.graph.get_tensor(tensor).shape:
                del self._variable_shapes[tensor]
        elif self.graph.get_tensor(tensor).is_constant:
            raise RuntimeError(f"Attempting to resize a fixed-size tensor: tensor {tensor} is a constant.")
        self._resized[tensor] = shape
        self.allocated = None

    def get_shape(self, tensor: int) -> Shape:
        """The tensor's current shape, as far as it is known without compiling."""
        if tensor in self._input_positions:
            return self._shapes[self._input_positions[tensor]]
        if tensor in self._resized:
            return self._resized[tensor]
        shape = self._variable_shapes.get(tensor, self._get_stored_tensor(tensor).shape)
        if self.allocated is not None and tensor in self._output_positions:
            return _get_extents(self.allocated.describe().outputs[self._output_positions[tensor]], shape)
        return shape

    def allocate(self) -> _native.Session:
        if self.allocated is not None:
            return self.allocated
        patterns, compiled = self.compile()
        session = self._session if compiled is self._compiled else None
        if session is None:
            session = compiled.create_session(self._variables.session)
        session.resize(self._shapes)
        # Only now, so that a rejected shape changes no state.
        if session is not self._session:
            self._copy_unresized_inputs(session)
            self._patterns, self._compiled, self._inferred = patterns, compiled, compiled.interface.outputs
            self._compiled_variable_shapes = dict(self._variable_shapes)
            self._session = self._variables.session = session
        session.reset_variable_tensors()  # As in LiteRT, which keeps resource variables.
        self._resized.clear()
        self.allocated = session
        return session

    def _copy_unresized_inputs(self, new_session: _native.Session) -> None:
        if self._session is None:
            return
        for tensor, position in self._input_positions.items():
            if tensor not in self._resized and self.graph.get_tensor(tensor).dtype is not np.object_:
                new_session.set_input(position, self._session.input(position))

    def compile(self) -> tuple[list[Shape], _native.CompiledModel]:
        """A model that takes the recorded shapes, and its patterns."""
        has_variable_shapes = self._variable_shapes == self._compiled_variable_shapes
        if has_variable_shapes and all(map(_matches_pattern, self._shapes, self._patterns)):
            if self._compiled is None:
                self._compiled = self._model.compile(**self._options)
            return self._patterns, self._compiled
        patterns = list(map(_widen_pattern, self._patterns, self._shapes))
        try:
            return patterns, self._compile_patterns(patterns)
        except Error:
            # A graph that refuses an open axis may still take these shapes, as a RESHAPE takes [3,4] for [2,6].
            return list(self._shapes), self._compile_patterns(self._shapes)

    def _compile_patterns(self, patterns: list[Shape]) -> _native.CompiledModel:
        declarations = {
            name: str(list(pattern)) for name, pattern in zip(self._get_input_names(), patterns, strict=True)
        }
        return self._model.compile(**self._options, declarations=declarations, variable_shapes=self._variable_shapes)

    def _get_input_names(self) -> list[str]:
        """What declarations call the inputs."""
        if self._compiled is not None:
            return [tensor.name for tensor in self._compiled.interface.inputs]
        names = [self.graph.get_tensor(tensor).name for tensor in self.graph.inputs]
        if len(set(names)) == len(names):
            return names  # Without inspecting, which fails if the stored shapes are invalid.
        return [tensor.name for tensor in self._model.inspect(**self._options).inputs]

    def _infer_outputs(self) -> list[_native.TensorInfo]:
        """Empty if nothing can be inferred; allocate() will then say why."""
        if self._inferred is None:
            self._inferred = []
            try:
                self._compiled = self._model.compile(**self._options) if self._compiled is None else self._compiled
                self._inferred = self._compiled.interface.outputs
            except Error:
                pass
        return self._inferred

    def _get_stored_tensor(self, tensor: int) -> _native.StoredTensor:
        if not 0 <= tensor < self.graph.tensor_count:
            raise ValueError(f"Invalid tensor index {tensor} exceeds max tensor index {self.graph.tensor_count}")
        return self.graph.get_tensor(tensor)

    def get_details(self, tensors: list[int]) -> list[Details]:
        has_outputs = self._is_entry_point and any(tensor in self._output_positions for tensor in tensors)
        inferred = self._infer_outputs() if has_outputs else []
        current = self.allocated.describe().outputs if has_outputs and self.allocated else []
        return [self._describe_tensor(tensor, inferred, current) for tensor in tensors]

    def _describe_tensor(
        self, tensor: int, inferred: list[_native.TensorInfo], current: list[_native.TensorInfo]
    ) -> Details:
        stored = self._get_stored_tensor(tensor)
        shape, signature = stored.shape, stored.signature
        if tensor in self._input_positions or tensor in self._variable_tensors:
            shape = self.get_shape(tensor)
        elif inferred and tensor in self._output_positions:
            position = self._output_positions[tensor]
            signature = _get_extents(inferred[position], shape)
            if current:
                shape = _get_extents(current[position], shape)
            elif not _matches_pattern(shape, signature):
                shape = signature
        return {
            "name": stored.name,
            "index": tensor,
            "shape": np.array(self._resized.get(tensor, shape), np.int32),
            "shape_signature": np.array(signature, np.int32),
            "dtype": stored.dtype,
            **_describe_quantization(stored.quantization),
            "sparsity_parameters": {},
        }

    def _get_session(self, tensor: int) -> _native.Session | None:
        """The session that holds the tensor. A resize deallocates only the resized tensor."""
        return None if tensor in self._resized else self._session

    def write(self, tensor: int, value: Any, share: bool = False) -> None:
        """With `share`, an input that has the value's shape uses an earlier output's memory instead of a copy."""
        position = self._input_positions.get(tensor)
        if position is None and tensor not in self._variable_tensors:
            raise ValueError(
                f"Cannot set tensor: {self._get_stored_tensor(tensor).name!r} is not an input or a variable tensor."
            )
        session = self.allocated or self._get_session(tensor)
        if session is None:
            raise ValueError("Cannot set tensor: Tensor is unallocated. Try calling allocate_tensors() first")
        try:
            if position is None:
                session.set_variable_tensor(tensor, value)
            elif share:
                session._share_input(position, value)
            else:
                session.set_input(position, value)
        except Error as error:
            raise ValueError(
                f"Cannot set tensor: {self._describe_mismatch(tensor, np.asarray(value)) or error}"
            ) from None

    def _describe_mismatch(self, tensor: int, array: Array) -> str | None:
        """Uses LiteRT's wording, which apps match."""
        stored, shape = self._get_stored_tensor(tensor), self.get_shape(tensor)
        if array.dtype.newbyteorder("=") != stored.dtype:
            return (
                f"Got value of type {array.dtype.name.upper()} but expected type"
                f" {np.dtype(stored.dtype).name.upper()} for input {tensor}, name: {stored.name}"
            )
        if array.shape != shape:
            return (
                f"Dimension mismatch. Got {list(array.shape)} but expected {list(shape)} for input {tensor}. To change"
                " its shape, call resize_tensor_input() and allocate_tensors()."
            )
        return None

    def invoke(self) -> None:
        if self.allocated is None:
            raise RuntimeError("Invoke called on model that is not ready. Call allocate_tensors() first.")
        self.allocated.invoke()

    def reset_variable_tensors(self) -> None:
        if self._session is not None:
            self._session.reset_variable_tensors()

    def read(self, tensor: int, copy: bool) -> Any:
        """As in LiteRT, a tensor of rank 0 is a NumPy scalar."""
        array = self._read_array(tensor, copy)
        return array if array.ndim else array[()]

    def take(self, tensor: int) -> Any:
        """Returns a result of the last run that no later run writes to. An output is transferred, not copied."""
        if self.allocated is None or tensor not in self._output_positions or tensor in self._variable_tensors:
            return self.read(tensor, copy=True)
        array = self.allocated._take_output(self._output_positions[tensor])
        return array if array.ndim else array[()]

    def _read_array(self, tensor: int, copy: bool) -> Array:
        session = self.allocated or self._get_session(tensor)
        if session is not None:
            try:
                if tensor in self._input_positions:
                    view = session.input(self._input_positions[tensor])
                    return view.copy() if copy else view
                if tensor in self._variable_tensors:
                    view = session.get_variable_tensor(tensor)
                    return view.copy() if copy else view
                if tensor in self._output_positions:
                    return session.output(self._output_positions[tensor], copy)
            except Error as error:
                raise ValueError(str(error)) from None
        constant = self._get_stored_tensor(tensor).copy_constant()
        if constant is not None:
            return constant
        if self.allocated is None:
            raise ValueError("Tensor data is null. Run allocate_tensors() first")
        raise ValueError(f"Tensor data is null. To keep tensor {tensor}, pass experimental_preserve_all_tensors=True.")


class SubgraphTable:
    """A model's signatures, and its subgraphs, each made when first needed. They share variables."""

    def __init__(self, model: _native.Model, options: dict[str, Any], preserve_all: bool = False) -> None:
        self.model = model
        self.signatures = {key: (index, i, o) for key, index, i, o in _native.describe_signatures(model)}
        self.subgraphs: dict[int, Subgraph] = {}
        self._options, self._preserve_all, self._variables = options, preserve_all, Variables()

    def get_subgraph(self, index: int) -> Subgraph:
        if index not in self.subgraphs:
            if not 0 <= index < (subgraph_count := _native.count_subgraphs(self.model)):
                raise ValueError(f"subgraph_index is out of range: {index} of {subgraph_count} subgraphs.")
            keys = [key for key, (subgraph, _, _) in self.signatures.items() if subgraph == index]
            options = self._options | {"signature": keys[0] if keys else None}
            self.subgraphs[index] = Subgraph(self.model, index, options, self._variables, self._preserve_all)
        return self.subgraphs[index]


def check_options(class_name: str, options: dict[str, Any], thread_count: int) -> dict[str, Any]:
    """Returns the options for a SubgraphTable, from the keywords that the app passed to `class_name`."""
    if reserved := options.keys() & {"threads", "signature", "declarations", "extra_outputs", "variable_shapes"}:
        raise TypeError(f"{class_name} sets {sorted(reserved)} itself; to choose them, use tenon.Model.")
    options = options | {"threads": thread_count}
    _native.check_options(**options)
    return options
