"""Matches the arguments of a call to a model's inputs, where position alone will not do."""

from __future__ import annotations

import itertools
import keyword
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from ._native import Error
from ._tensors import STRING_KINDS, TensorInfo, lacks_type, to_numpy


def refuse_positions(reason: str, inputs: Sequence[TensorInfo]) -> Error:
    """The error for a call by position, which shows the call with names."""
    names = [info.name.removesuffix(":0") for info in inputs]
    if len(set(names)) == len(names) and all(map(_can_be_keyword, names)):
        arguments = ", ".join(f"{name}=..." for name in names)
    else:
        arguments = "**{" + ", ".join(f"{info.name!r}: ..." for info in inputs) + "}"
    return Error(f"{reason}\nhint: give them by name, as in model({arguments})")


def require_telling_types(values: Sequence[object], inputs: Sequence[TensorInfo]) -> None:
    """Where only types tell two inputs apart, they cannot both be lists, which take any type."""
    untyped = [
        (info, to_numpy(x)) for info, x in zip(inputs, values, strict=False) if lacks_type(x)
    ]
    for (a, for_a), (b, for_b) in itertools.combinations(untyped, 2):
        if _could_take(a, for_b) and _could_take(b, for_a):
            raise refuse_positions(
                f"the inputs cannot go by position: the file records no order, and the Python "
                f"values for '{a.name}' and '{b.name}' could be swapped unnoticed",
                inputs,
            )


def _could_take(info: TensorInfo, array: NDArray[Any]) -> bool:
    if (array.dtype.kind in STRING_KINDS) != (info.dtype == "string"):
        return False
    if array.dtype.kind == "f" and "int" in (info.dtype or "") and not info.quantization:
        return False
    return info.shape is None or (
        len(info.shape) == array.ndim
        and all(
            wanted in (None, size) for wanted, size in zip(info.shape, array.shape, strict=True)
        )
    )


def _can_be_keyword(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
