"""A drop-in replacement for ai_edge_litert.compiled_model."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, TypedDict

from tenon import _native
from tenon._arrays import Shape, get_byte_count
from tenon._error import Error
from tenon._signature import BoundSubgraph, Port, Signature
from tenon._subgraph import Details, SubgraphTable, check_options
from tenon.environment import Environment, EnvironmentOptions, LogSeverity
from tenon.options import (
    AppleCoreAiOptions,
    CpuKernelMode,
    CpuOptions,
    GpuOptions,
    HardwareAccelerator,
    IntelOpenVinoOptions,
    Options,
    QualcommOptions,
)
from tenon.tensor_buffer import TensorBuffer

__all__ = [
    "AcceleratorDelegationMetrics",
    "AppleCoreAiOptions",
    "CompiledModel",
    "CpuKernelMode",
    "CpuOptions",
    "DelegationMetrics",
    "Environment",
    "EnvironmentOptions",
    "GpuOptions",
    "HardwareAccelerator",
    "IntelOpenVinoOptions",
    "Options",
    "QualcommOptions",
    "TensorBuffer",
]

_DEFAULT_SIGNATURE_KEY = "<placeholder signature>"  # LiteRT's key for a file that has no signatures.
_HOST_MEMORY_BUFFER_TYPE = 1
_HARDWARE_TYPES = {"gpu": HardwareAccelerator.GPU, "npu": HardwareAccelerator.NPU, "simulated": HardwareAccelerator.NPU}


class AcceleratorDelegationMetrics(TypedDict):
    accelerator_name: str
    hardware_type: int
    delegated_node_count: int
    partition_count: int


class DelegationMetrics(TypedDict):
    total_node_count: int
    accelerators: list[AcceleratorDelegationMetrics]


def _list_device_kinds() -> dict[str, str]:
    return {device["accelerator"]: device["kind"] for plugin in _native.plugins() for device in plugin["devices"]}


def _select_accelerators(options: Options) -> list[str]:
    """The real NPUs and GPUs that `options` allows, and then the CPU, for the nodes that they do not support."""
    flags = HardwareAccelerator(options.hardware_accelerators)
    kinds = [kind for kind in ("npu", "gpu") if _HARDWARE_TYPES[kind] in flags]
    devices = _list_device_kinds() if kinds else {}
    accelerators = [name for kind in kinds for name in devices if devices[name] == kind]
    if not accelerators and HardwareAccelerator.CPU not in flags:
        message = f"no device matches hardware_accelerators={flags!r}. Add HardwareAccelerator.CPU as a fallback."
        raise Error(message, "not_found")
    return [*accelerators, "reference" if options.cpu_options.kernel_mode == CpuKernelMode.REFERENCE else "xnnpack"]


def _convert_options(options: Options, environment: Environment, keywords: dict[str, Any]) -> dict[str, Any]:
    """Returns the options of Model.compile. `keywords` override those that LiteRT's classes imply."""
    _ = environment.capsule  # Raises if the environment is closed.
    implied: dict[str, Any] = {"cache_dir": environment.options.compiler_cache_dir or None}
    if "accelerators" not in keywords and "profile" not in keywords:
        implied["accelerators"] = _select_accelerators(options)
    if (environment.options.min_logger_severity or LogSeverity.VERBOSE) > LogSeverity.WARNING:
        implied["on_event"] = lambda event: None
    return check_options("CompiledModel", implied | keywords, max(options.cpu_options.num_threads, 1))


def _describe_requirements(port: Port, shape: Shape) -> Details:
    return {"buffer_size": get_byte_count(port.stored.type_name, shape), "supported_types": [_HOST_MEMORY_BUFFER_TYPE]}


class CompiledModel:
    """Runs a model's signatures on TensorBuffers. Each signature is compiled when it is first needed.

    `from_file` and `from_buffer` take LiteRT's arguments, and the options of Model.compile, such as `precision`.
    Use a model, and the buffers that it is running on, from one thread at a time.
    """

    def __init__(self, table: SubgraphTable, environment: Environment) -> None:
        self._environment = environment
        stored: Mapping[str, tuple[int, Mapping[str, int] | None, Mapping[str, int] | None]]
        stored = table.signatures or {_DEFAULT_SIGNATURE_KEY: (0, None, None)}
        bound = {index: BoundSubgraph(table.get_subgraph(index)) for index, _, _ in stored.values()}
        self._signatures = {key: Signature(key, bound[index], i, o) for key, (index, i, o) in stored.items()}

    @classmethod
    def from_file(
        cls,
        model_path: str | os.PathLike[str],
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
        **keywords: Any,
    ) -> Self:
        return cls._create(_native.Model(model_path), hardware_accel, environment, options, keywords)

    @classmethod
    def from_buffer(
        cls,
        model_data: bytes,
        hardware_accel: HardwareAccelerator | None = None,
        environment: Environment | None = None,
        options: Options | None = None,
        **keywords: Any,
    ) -> Self:
        return cls._create(_native.Model.from_bytes(model_data), hardware_accel, environment, options, keywords)

    @classmethod
    def _create(
        cls,
        model: _native.Model,
        hardware_accel: HardwareAccelerator | None,
        environment: Environment | None,
        options: Options | None,
        keywords: dict[str, Any],
    ) -> Self:
        if options is not None and hardware_accel is not None:
            raise ValueError("Pass either options or hardware_accel, not both.")
        options = options or Options(HardwareAccelerator.CPU if hardware_accel is None else hardware_accel)
        environment = environment or Environment.create()
        return cls(SubgraphTable(model, _convert_options(options, environment, keywords)), environment)

    def close(self) -> None:
        """Frees the model and its sessions. Buffers stay valid. As in LiteRT, later calls raise AttributeError."""
        vars(self).pop("_signatures", None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def environment(self) -> Environment:
        return self._environment

    def _get_by_key(self, key: str) -> Signature:
        """An empty key means the first signature."""
        if key in self._signatures:
            return self._signatures[key]
        if key == "":
            return self._get_by_index(0)
        raise Error(f"Signature not found: {key!r}. The signatures are: {list(self._signatures)}.")

    def _get_by_index(self, index: int) -> Signature:
        if not 0 <= index < len(self._signatures):
            raise Error(f"signature index {index} is out of range: the model has {len(self._signatures)}")
        return list(self._signatures.values())[index]

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """Signatures are in the file's order, and their inputs and outputs in the subgraph's."""
        return {
            key: {"inputs": list(signature.inputs.names), "outputs": list(signature.outputs.names)}
            for key, signature in self._signatures.items()
        }

    def get_signature_by_index(self, index: int) -> dict[str, Any]:
        key = self._get_by_index(index).key
        return {"key": key, **self.get_signature_list()[key]}

    def get_num_signatures(self) -> int:
        return len(self._signatures)

    def get_signature_index(self, key: str) -> int:
        """Returns -1 for an unknown key."""
        try:
            return list(self._signatures).index(self._get_by_key(key).key)
        except Error:
            return -1

    def get_input_tensor_details(self, signature_key: str) -> dict[str, Details]:
        return self._get_by_key(signature_key).describe_inputs()

    def get_output_tensor_details(self, signature_key: str) -> dict[str, Details]:
        """Each `shape` follows the inputs' shapes, with -1 only where it depends on data not yet run."""
        return self._get_by_key(signature_key).describe_outputs()

    def get_input_buffer_requirements(self, input_index: int, signature_index: int = 0) -> Details:
        signature = self._get_by_index(signature_index)
        port = signature.inputs.get_by_index(input_index)
        return _describe_requirements(port, signature.get_input_shape(port))

    def get_output_buffer_requirements(self, output_index: int, signature_index: int = 0) -> Details:
        signature = self._get_by_index(signature_index)
        port = signature.outputs.get_by_index(output_index)
        return _describe_requirements(port, signature.get_output_buffer_shape(port))

    def create_input_buffer_by_name(self, signature_key: str, input_name: str) -> TensorBuffer:
        signature = self._get_by_key(signature_key)
        return TensorBuffer(signature.create_input_storage(signature.inputs.get_by_name(input_name)))

    def create_output_buffer_by_name(self, signature_key: str, output_name: str) -> TensorBuffer:
        """If the output's size depends on data, each run gives the buffer the size of its result."""
        signature = self._get_by_key(signature_key)
        return TensorBuffer(signature.create_output_storage(signature.outputs.get_by_name(output_name)))

    def create_input_buffers(self, signature_index: int) -> list[TensorBuffer]:
        signature = self._get_by_index(signature_index)
        return [TensorBuffer(signature.create_input_storage(port)) for port in signature.inputs.ports]

    def create_output_buffers(self, signature_index: int) -> list[TensorBuffer]:
        signature = self._get_by_index(signature_index)
        return [TensorBuffer(signature.create_output_storage(port)) for port in signature.outputs.ports]

    def resize_input_tensor(
        self, input_index: int, dims: Iterable[int], signature_index: int = 0, strict: bool = True
    ) -> None:
        """With `strict`, only the dimensions that the file marks as dynamic may change."""
        signature, shape = self._get_by_index(signature_index), tuple(map(operator.index, dims))
        port = signature.inputs.get_by_index(input_index)
        if min(shape, default=0) < 0:
            raise Error(f"dims for input {port.name!r} are {list(shape)}; expected no negative dimension")
        signature.bound.resize(port, shape, strict)

    def resize_input_tensor_by_name(
        self, signature_key: str, input_name: str, dims: Iterable[int], strict: bool = True
    ) -> None:
        if signature_key not in self._signatures:
            raise ValueError(f"Unknown signature: {signature_key}. The signatures are: {list(self._signatures)}.")
        names = self._signatures[signature_key].inputs.names
        if input_name not in names:
            raise ValueError(f"Unknown input '{input_name}' for signature '{signature_key}'. The inputs are: {names}.")
        self.resize_input_tensor(names.index(input_name), dims, self.get_signature_index(signature_key), strict)

    def run_by_name(
        self, signature_key: str, input_map: Mapping[str, TensorBuffer], output_map: Mapping[str, TensorBuffer]
    ) -> None:
        """An input that is left out keeps the buffer of the previous run. Unknown names are ignored."""
        signature = self._get_by_key(signature_key)
        inputs = [input_map[name].capsule if name in input_map else None for name in signature.inputs.names]
        try:
            outputs = [output_map[name].capsule for name in signature.outputs.names]
        except KeyError as error:
            raise Error(f"output_map has no buffer for output {error}; a run needs every output") from None
        signature.run(inputs, outputs)

    def run_by_index(
        self, signature_index: int, input_buffers: Sequence[TensorBuffer], output_buffers: Sequence[TensorBuffer]
    ) -> None:
        """An input's dynamic dimensions follow the shape of its buffer. Releases the GIL."""
        inputs, outputs = [buffer.capsule for buffer in input_buffers], [buffer.capsule for buffer in output_buffers]
        self._get_by_index(signature_index).run(inputs, outputs)

    def _list_subgraphs(self) -> list[BoundSubgraph]:
        return list(dict.fromkeys(signature.bound for signature in self._signatures.values()))

    def _list_partitions(self) -> list[tuple[BoundSubgraph, dict[str, Any]]]:
        return [(bound, partition) for bound in self._list_subgraphs() for partition in bound.list_partitions()]

    def is_fully_accelerated(self) -> bool:
        """Whether no node runs on the accelerator `reference`."""
        return all(partition["accelerator"] != "reference" for _, partition in self._list_partitions())

    def is_non_cpu_fully_accelerated(self) -> bool:
        types = {metrics["hardware_type"] for metrics in self.get_delegation_metrics()["accelerators"]}
        return self.is_fully_accelerated() and bool(types) and HardwareAccelerator.CPU not in types

    def get_delegation_metrics(self) -> DelegationMetrics:
        """Counts the nodes of the signatures' own subgraphs, by the accelerator that runs them."""
        partitions: dict[str, list[set[tuple[BoundSubgraph, int]]]] = {}
        for bound, partition in self._list_partitions():
            if not partition["scope"] and partition["accelerator"] not in ("reference", "core"):
                nodes = {(bound, index) for node in partition["nodes"] for index in node["source"]}
                partitions.setdefault(partition["accelerator"], []).append(nodes)
        kinds = _list_device_kinds()
        return {
            "total_node_count": sum(len(bound.subgraph.graph.list_nodes()) for bound in self._list_subgraphs()),
            "accelerators": [
                {
                    "accelerator_name": name,
                    "hardware_type": int(_HARDWARE_TYPES.get(kinds.get(name, "cpu"), HardwareAccelerator.CPU)),
                    "delegated_node_count": len(set().union(*node_sets)),
                    "partition_count": len(node_sets),
                }
                for name, node_sets in partitions.items()
            ],
        }
