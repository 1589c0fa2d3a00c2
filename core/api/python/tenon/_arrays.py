"""Allocates arrays that can be shared, and converts the rest: lists, strided arrays, and types that NumPy lacks."""

from __future__ import annotations

import importlib
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tenon._error import Error

if TYPE_CHECKING:
    import numpy.typing as npt

Array = np.ndarray[Any, np.dtype[Any]]
Shape = tuple[int, ...]

ALIGNMENT = 64
_PADDING = 64
_PACKED_BITS = {"int4": 4, "uint4": 4, "int2": 2}
_CONVERTIBLE_KINDS = {"b": "b", "i": "biu", "u": "biu", "c": "biufc"}
_NUMPY_SUBSTITUTES = {
    "int4": "int8",
    "uint4": "uint8",
    "int2": "int8",
    "string": "bytes",
    "resource": "object",
    "variant": "object",
}


def get_numpy_type(name: str) -> type[np.generic]:
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # Registers the name with NumPy.
    return np.dtype(_NUMPY_SUBSTITUTES.get(name, name)).type


def get_byte_count(type_name: str, shape: Shape) -> int:
    bit_count = _PACKED_BITS.get(type_name) or 8 * np.dtype(get_numpy_type(type_name)).itemsize
    return (math.prod(shape) * bit_count + 7) // 8


def allocate_array(shape: int | Sequence[int], dtype: npt.DTypeLike) -> Array:
    """Zeros, with the alignment and padding that let a session use them with no copy once they are bound."""
    byte_count = int(np.prod(shape)) * np.dtype(dtype).itemsize
    block = np.zeros(byte_count + ALIGNMENT + _PADDING, np.uint8)
    return np.ndarray(shape, dtype, block, offset=-block.ctypes.data % ALIGNMENT)


def _convert_numbers(numbers: Array, dtype: np.dtype[Any], name: str) -> Array:
    """Floats may be rounded. A number outside the range of `dtype` is an error."""
    with np.errstate(over="ignore"):
        converted = numbers.astype(dtype)
    overflows = converted != numbers if dtype.kind in "iu" else np.isfinite(converted) != np.isfinite(numbers)
    if overflows.any():
        raise Error(f"{name!r} has values that do not fit in {dtype.name}, such as {numbers[overflows][0]}")
    return converted


def _convert_integers(elements: Array, dtype: np.dtype[Any], name: str) -> Array:
    """Converts an object array of integers exactly. An integer outside the range of `dtype` is an error."""
    integers, limits = [int(element) for element in elements.flat], np.iinfo(dtype)
    for integer in integers:
        if not limits.min <= integer <= limits.max:
            raise Error(f"{name!r} has values that do not fit in {dtype.name}, such as {integer}")
    return np.array(integers, dtype).reshape(elements.shape)


def _as_array(value: Any, dtype: np.dtype[Any], name: str) -> Array:
    """Python numbers take the type. Arrays must have it, since a cast could hide a mistake."""
    only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    array = np.from_dlpack(value) if only_dlpack else np.asarray(value)
    if array.dtype.newbyteorder("=") == dtype:
        return array.astype(dtype, copy=False)
    if dtype.kind in "iu" and array.dtype.kind in "fO" and type(value) in (list, tuple, int):
        # NumPy promotes a mix of int64 and uint64 values to float64, and stores larger integers as objects.
        elements = np.asarray(value, dtype=object)
        if all(isinstance(element, int | np.integer) for element in elements.flat):
            return _convert_integers(elements, dtype, name)
    is_convertible = array.size == 0 or array.dtype.kind in _CONVERTIBLE_KINDS.get(dtype.kind, "biuf")
    if is_convertible and type(value) in (list, tuple, bool, int, float, complex):
        return _convert_numbers(array, dtype, name)
    raise Error(f"{name!r} is {array.dtype.name}; expected {dtype.name}. Convert it with astype.")


def _get_bit_shifts(type_name: str) -> Array:
    return np.arange(0, 8, _PACKED_BITS[type_name], dtype=np.uint8)


def pack(value: Any, type_name: str, name: str) -> tuple[Array, Shape]:
    """The value's bytes as Tenon stores them, and its shape."""
    array = _as_array(value, np.dtype(get_numpy_type(type_name)), name)
    raw = array.ravel().view(np.uint8)
    if type_name in _PACKED_BITS:
        shifts = _get_bit_shifts(type_name)
        fields = np.pad(raw & (2 ** _PACKED_BITS[type_name] - 1), (0, -raw.size % shifts.size))
        raw = np.bitwise_or.reduce(fields.reshape(-1, shifts.size) << shifts, axis=1)
        if not np.array_equal(unpack(raw, type_name, array.shape), array):
            raise Error(f"{name!r} has values that do not fit in {type_name}")
    return raw, array.shape


def unpack(raw: Array, type_name: str, shape: Shape) -> Array:
    dtype = get_numpy_type(type_name)
    if type_name == "bfloat16":
        return raw.view(dtype).reshape(shape)
    if type_name not in _PACKED_BITS:
        raise Error(f"a tensor of type {type_name} cannot be read as an array", "unsupported")
    # Moving each field to the top of its byte, and back, extends its sign.
    fields: Array = (raw[:, None] << _get_bit_shifts(type_name)[::-1]).view(dtype)
    return (fields >> (8 - _PACKED_BITS[type_name])).ravel()[: math.prod(shape)].reshape(shape)
