"""One signature as ai_edge_litert.compiled_model presents it: named ports, and the buffers that are bound to them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tenon import _native
from tenon._arrays import Array, Shape, get_byte_count, pack
from tenon._error import Error
from tenon._subgraph import Details, Subgraph
from tenon.tensor_buffer import Storage


@dataclass(frozen=True, eq=False)
class Port:
    name: str
    position: int  # Among the subgraph's inputs or outputs.
    tensor: int
    stored: _native.StoredTensor


def _list_ports(graph: _native.StoredGraph, tensors: list[int], named: Mapping[str, int] | None) -> list[Port]:
    """In the subgraph's order, as in LiteRT. Without a signature, a port has its tensor's name."""
    names: dict[int, list[str]] = {}
    for name, tensor in [(graph.get_tensor(t).name, t) for t in tensors] if named is None else named.items():
        names.setdefault(tensor, []).append(name)
    return [
        Port(names[tensor].pop(0), position, tensor, graph.get_tensor(tensor))
        for position, tensor in enumerate(tensors)
        if names.get(tensor)
    ]


class Ports:
    """The inputs or the outputs of a signature."""

    def __init__(self, kind: str, ports: list[Port]) -> None:
        self.kind, self.ports = kind, ports
        self.names = [port.name for port in ports]
        self._by_name = {port.name: port for port in reversed(ports)}

    def get_by_name(self, name: str) -> Port:
        if name not in self._by_name:
            raise Error(f"there is no {self.kind} {name!r}. The {self.kind}s are: {self.names}.")
        return self._by_name[name]

    def get_by_index(self, index: int) -> Port:
        if not 0 <= index < len(self.ports):
            raise Error(f"{self.kind} index {index} is out of range: the signature has {len(self.ports)}")
        return self.ports[index]


class BoundSubgraph:
    """A subgraph, and the memory that its session is bound to. Signatures that name one subgraph share this."""

    def __init__(self, subgraph: Subgraph) -> None:
        self.subgraph = subgraph
        self._is_resized = False
        self.bound_arguments: object = None  # Those of the last run, unless a shape has changed since.
        self._session: _native.Session | None = None
        self._input_data: dict[int, Array] = {}  # By position.
        self._output_data: dict[int, Array | None] = {}
        self._output_shapes: list[Shape] | None = None
        self._data_dependent_outputs: set[int] = set()

    def resize(self, port: Port, shape: Shape, strict: bool) -> None:
        self.subgraph.resize(port.tensor, shape, strict)
        self._is_resized, self.bound_arguments = True, None
        if self._session is not None and self._input_data.pop(port.position, None) is not None:
            self._session.bind_input(port.position, None)

    def allocate(self) -> _native.Session:
        """Applies the recorded shapes."""
        session = self.subgraph.allocated
        if session is None:
            session = self.subgraph.allocate()
            if session is not self._session:
                self._session, self._input_data, self._output_data = session, {}, {}
            self._output_shapes = None
            outputs = session.describe().outputs
            self._data_dependent_outputs |= {i for i, output in enumerate(outputs) if output.bytes is None}
        return session

    def get_output_shape(self, port: Port) -> Shape:
        """An extent that depends on data is -1 until a run."""
        try:
            self.allocate()
        except Error as error:
            if self._is_resized or error.code != "invalid_input":
                raise
            return port.stored.shape  # A file with dynamic dimensions often stores shapes at which it cannot run.
        if self._output_shapes is None:
            details = self.subgraph.get_details(self.subgraph.graph.outputs)
            self._output_shapes = [tuple(detail["shape"].tolist()) for detail in details]
        return self._output_shapes[port.position]

    def is_data_dependent(self, port: Port) -> bool:
        """Call it after `get_output_shape`."""
        return port.position in self._data_dependent_outputs

    def list_partitions(self) -> list[Details]:
        """As in `tenon plan --json`. Needs no valid shapes."""
        session = self._session or self.subgraph.compile()[1].create_session()
        partitions: list[Details] = session.plan()["partitions"]
        return partitions

    def bind(self, inputs: Iterable[tuple[Port, Storage]], outputs: Iterable[tuple[Port, Storage]]) -> None:
        """Binds only what has changed. A resizable output stays in the session's own memory."""
        session = self.allocate()
        for port, storage in inputs:
            if self._input_data.get(port.position) is not storage.data:
                session.bind_input(port.position, storage.data)
                self._input_data[port.position] = storage.data
        for port, storage in outputs:
            data = None if storage.is_resizable else storage.data
            if self._output_data.get(port.position) is not data:
                session.bind_output(port.position, data)
                self._output_data[port.position] = data

    def invoke(self) -> None:
        if self._data_dependent_outputs:
            self._output_shapes = None
        self.subgraph.invoke()


class Signature:
    def __init__(
        self, key: str, bound: BoundSubgraph, inputs: Mapping[str, int] | None, outputs: Mapping[str, int] | None
    ) -> None:
        graph = bound.subgraph.graph
        self.key, self.bound = key, bound
        self.inputs = Ports("input", _list_ports(graph, graph.inputs, inputs))
        self.outputs = Ports("output", _list_ports(graph, graph.outputs, outputs))
        self._input_storages: dict[Port, Storage] = {}
        self._resizable_outputs: list[tuple[Port, Storage]] = []

    def get_input_shape(self, port: Port) -> Shape:
        return self.bound.subgraph.get_shape(port.tensor)

    def describe_inputs(self) -> dict[str, Details]:
        return {port.name: _describe_port(port, self.get_input_shape(port)) for port in self.inputs.ports}

    def describe_outputs(self) -> dict[str, Details]:
        return {port.name: _describe_port(port, self.bound.get_output_shape(port)) for port in self.outputs.ports}

    def get_output_buffer_shape(self, port: Port) -> Shape:
        return tuple(max(extent, 0) for extent in self.bound.get_output_shape(port))

    def create_input_storage(self, port: Port) -> Storage:
        return Storage(port.stored.type_name, self.get_input_shape(port))

    def create_output_storage(self, port: Port) -> Storage:
        storage = Storage(port.stored.type_name, self.get_output_buffer_shape(port))
        storage.is_resizable = self.bound.is_data_dependent(port)
        return storage

    def run(self, inputs: Sequence[Storage | None], outputs: Sequence[Storage]) -> None:
        """An input of None keeps the buffer of the previous run."""
        arguments = (self.key, inputs, outputs)
        if arguments != self.bound.bound_arguments:
            self.bound.bound_arguments = None
            self._bind(inputs, outputs)
            # A run replaces the shape and the memory of a resizable buffer.
            if not any(storage.is_resizable for storage in self._input_storages.values()):
                self.bound.bound_arguments = arguments
        self.bound.invoke()
        for port, storage in self._resizable_outputs:
            output = self.bound.subgraph.read(port.tensor, copy=True)
            storage.data, storage.shape = pack(output, port.stored.type_name, port.name)

    def _bind(self, inputs: Sequence[Storage | None], outputs: Sequence[Storage]) -> None:
        for ports, storages in (self.inputs, inputs), (self.outputs, outputs):
            if len(storages) != len(ports.ports):
                raise Error(f"got {len(storages)} {ports.kind} buffers; expected {len(ports.ports)}: {ports.names}")
        for port, passed in zip(self.inputs.ports, inputs, strict=True):
            storage = passed or self._input_storages.get(port)
            if storage is None:
                raise Error(f"input {port.name!r} has no buffer. The inputs are: {self.inputs.names}.")
            if storage.shape != self.get_input_shape(port):
                self._resize_to_buffer(port, storage)
            self._input_storages[port] = storage
        output_storages = list(zip(self.outputs.ports, outputs, strict=True))
        self.bound.bind(self._input_storages.items(), output_storages)
        self._resizable_outputs = [(port, storage) for port, storage in output_storages if storage.is_resizable]

    def _resize_to_buffer(self, port: Port, storage: Storage) -> None:
        try:
            self.bound.resize(port, storage.shape, strict=True)
        except RuntimeError:
            shape = self.get_input_shape(port)
            raise Error(
                f"the buffer for input {port.name!r} has shape {list(storage.shape)}; expected {list(shape)}"
                f" ({get_byte_count(port.stored.type_name, shape)} bytes). Only the dimensions that are -1 in"
                f" {list(port.stored.signature)} follow the buffer; for others, call resize_input_tensor(strict=False)."
            ) from None


def _describe_port(port: Port, shape: Shape) -> Details:
    return {"name": port.stored.name, "index": port.tensor, "dtype": port.stored.type_name, "shape": list(shape)}
