"""A drop-in replacement for ai_edge_litert.tensor_buffer."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tenon._arrays import ALIGNMENT, Array, Shape, allocate_array, get_byte_count

if TYPE_CHECKING:
    import numpy.typing as npt

_LITERT_TYPE_NAMES = {
    *("float32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"),
    *("int64", "int32", "int8", "uint8", "bool"),
}


class Storage:
    """A tensor's bytes, in memory that a session can use in place. Compares by identity."""

    def __init__(self, type_name: str, shape: Shape, data: Array | None = None) -> None:
        self.type_name, self.shape = type_name, shape
        self.data = allocate_array(get_byte_count(type_name, shape), np.uint8) if data is None else data
        self.is_resizable = False  # Set for an output whose size depends on data. Each run replaces its contents.


@functools.cache  # Reading dtype.name takes longer than writing a small tensor.
def _check_dtype(dtype: np.dtype[Any], own_type_name: str | None = None) -> None:
    """Accepts LiteRT's types and the buffer's own, so that NumPy's default, float64, is not reinterpreted."""
    if not dtype.isnative or (dtype.name not in _LITERT_TYPE_NAMES and dtype.name != own_type_name):
        raise ValueError(f"Unsupported dtype: {dtype}")


def _check_array(array: Array, own_type_name: str | None = None) -> None:
    if not isinstance(array, np.ndarray):
        raise ValueError(f"data_array must be a NumPy array, not {type(array).__name__}")
    _check_dtype(array.dtype, own_type_name)


def _get_bytes(array: Array) -> Array:
    """A view if `array` is C-contiguous, and otherwise a copy."""
    return np.asarray(array).ravel().view(np.uint8)


class TensorBuffer:
    """Memory for an input or an output. One buffer may be both, and may be passed to several signatures or models."""

    def __init__(self, capsule: Storage, environment: object = None) -> None:
        self._storage: Storage | None = capsule

    @classmethod
    def create_from_host_memory(cls, data_array: Array) -> Self:
        """Shares the array's memory. An array that is read-only, or not aligned to 64 bytes, is copied."""
        _check_array(data_array)
        if not data_array.flags.c_contiguous:
            raise ValueError("data_array must be C-contiguous for zero-copy host-memory binding")
        is_shared = data_array.flags.writeable and data_array.ctypes.data % ALIGNMENT == 0
        buffer = cls(Storage(data_array.dtype.name, data_array.shape, _get_bytes(data_array) if is_shared else None))
        if not is_shared:
            buffer.write(data_array)
        return buffer

    @property
    def capsule(self) -> Storage:
        """An opaque handle. Raises ValueError after `destroy`."""
        if self._storage is None:
            raise ValueError("TensorBuffer has been destroyed")
        return self._storage

    def write(self, data_array: Array) -> None:
        """Copies the array's bytes to the start of the buffer."""
        _check_array(data_array, self._get_storage().type_name)
        self._get_prefix(data_array.nbytes, "data_array")[:] = _get_bytes(data_array)

    def read(self, num_elements: int, output_dtype: npt.DTypeLike) -> Array:
        """Returns a copy of the first `num_elements` elements, as a one-dimensional array."""
        try:
            dtype = np.dtype(output_dtype)
        except TypeError:
            raise ValueError(f"Unsupported dtype: {output_dtype}") from None
        _check_dtype(dtype, self._get_storage().type_name)
        result = np.empty(num_elements, dtype)
        _get_bytes(result)[:] = self._get_prefix(result.nbytes, "the requested array")
        return result

    def get_tensor_details(self) -> dict[str, Any]:
        storage = self._get_storage()
        return {"dtype": storage.type_name, "shape": list(storage.shape)}

    def destroy(self) -> None:
        """The memory is freed once no model is bound to it."""
        self._storage = None

    def _get_storage(self) -> Storage:
        if self._storage is None:
            raise RuntimeError("TensorBuffer has been destroyed")  # LiteRT's ValueError is for `capsule` only.
        return self._storage

    def _get_prefix(self, byte_count: int, description: str) -> Array:
        data = self._get_storage().data
        if byte_count > data.size:
            raise RuntimeError(f"{description} is larger than the tensor buffer: {byte_count} bytes, not {data.size}")
        return data[:byte_count]
