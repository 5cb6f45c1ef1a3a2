"""Descriptions of tensors, and the passage of arrays to and from the native module."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native

_PLAIN_TYPES = frozenset(
    np.dtype(code)
    for code in ("?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8")
)
STRING_KINDS = "OSTU"


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero point), for the whole tensor or each index along `axis`."""

    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int


@dataclass(frozen=True)
class TensorInfo:
    """An input or output, as far as the file and the options declare it."""

    name: str
    dtype: str | None
    """NumPy's name for the type, or "string". It is always known for an input."""
    shape: tuple[int | None, ...] | None
    """None stands for an open dimension, or for the whole shape if the rank is unknown."""
    quantization: Quantization | None


def describe(tensor: _native.Tensor) -> TensorInfo:
    name, dtype, sizes, steps = tensor
    shape = None if sizes is None else tuple(None if size < 0 else size for size in sizes)
    quantization = steps and Quantization(tuple(steps[0]), tuple(steps[1]), steps[2])
    return TensorInfo(name, dtype, shape, quantization)


def index_inputs(inputs: Sequence[TensorInfo]) -> dict[str, TensorInfo]:
    """Each input under its name, with and without a final ":0"."""
    known = {info.name.removesuffix(":0"): info for info in inputs}
    return known | {info.name: info for info in inputs}


def lacks_type(value: object) -> bool:
    """Whether it is one of Python's own numbers or lists."""
    return not hasattr(value, "dtype") and not hasattr(value, "__dlpack__")


def to_array(value: object, info: TensorInfo | None = None) -> NDArray[Any]:
    """Copies only what is not contiguous. Python's own numbers take the type of their input."""
    if info is not None and info.dtype == "string":
        return _to_strings(value, f"the input '{info.name}'")
    array = to_numpy(value)
    if info is None and array.dtype.kind in STRING_KINDS:
        return _to_strings(value, "an array")
    if info is not None and lacks_type(value):
        array = _give_type(array, info)
    array = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    if array.dtype not in _PLAIN_TYPES and array.dtype.name != "bfloat16":
        subject = f"the input '{info.name}'" if info else "an array"
        raise _native.Error(
            f"{subject} has the wrong type: expected bool, integers, floats or complex64, "
            f"but got {array.dtype}"
        )
    return array


def _to_strings(value: object, subject: str) -> NDArray[Any]:
    """Objects that are bytes or str. NumPy's own strings would drop a final NUL from Python's."""
    array = np.asarray(value if lacks_type(value) else np.asarray(value), object, order="C")
    for index, element in enumerate(array.flat):
        if isinstance(element, bytes) or (isinstance(element, str) and element.isascii()):
            continue
        if not isinstance(element, str):
            raise _native.Error(
                f"{subject} has the wrong type: expected str or bytes, in lists of one length, "
                f"but element {index} is {type(element).__name__}"
            )
        try:
            element.encode()
        except UnicodeEncodeError as error:
            raise _native.Error(f"{subject}, element {index}: {error}") from None
    return array


def to_numpy(value: Any) -> NDArray[Any]:
    """Views another library's tensor through DLPack where it can, and converts it otherwise."""
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        try:
            return np.from_dlpack(value)
        except (BufferError, RuntimeError, TypeError):
            # DLPack fails for bfloat16 and for memory on a device, which the library may convert.
            if not hasattr(value, "__array__"):
                raise
    return np.asarray(value)


def _give_type(array: NDArray[Any], info: TensorInfo) -> NDArray[Any]:
    """Leaves the array as it is unless the input's type can stand for its values."""
    if info.dtype is None or info.dtype == "bfloat16":
        return array
    wanted = np.dtype(info.dtype)
    if wanted.kind in "fc" and np.can_cast(array.dtype, wanted, "same_kind"):
        return array.astype(wanted)
    if array.dtype.kind in "bi" and np.array_equal(array.astype(wanted), array):
        return array.astype(wanted)
    return array
