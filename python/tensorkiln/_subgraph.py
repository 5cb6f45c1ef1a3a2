"""The tensors of one subgraph of a TFLite file, by index, as `Interpreter` presents them."""

from __future__ import annotations

import collections
import operator
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._tensors import to_array, to_numpy


def _blank(shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
    return np.full(shape, b"", object) if dtype is np.bytes_ else np.zeros(shape, dtype)


class _Loan:
    """Lends an array's memory. It lives as long as any view that is made from it."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array
        self.__array_struct__ = array.__array_struct__


class Subgraph:
    """Holds the arrays at the two ends of a subgraph, and runs it once it has a session."""

    def __init__(self, file: _native.TfliteFile, index: int) -> None:
        self._file = file
        self._index = index
        self.size, self.inputs, self.outputs = file.subgraphs()[index]
        self.arrays: dict[int, NDArray[Any]] = {}
        """Empty until it is allocated. Each run replaces the outputs."""
        self._shapes = {i: tuple(file.details(index, i)["shape"].tolist()) for i in self.inputs}
        self._asked: dict[int, tuple[int, ...]] = {}
        """The shapes given to tensors other than inputs, which hold until it is allocated."""
        self._is_resized = False
        self._is_allocated = False
        self._inferred: dict[int, list[int] | None] = {}
        self._loans: set[weakref.ref[_Loan]] = set()
        self._model: _native.Model | None = None
        self._sources: tuple[int, ...] = ()
        self._targets: tuple[int, ...] = ()

    def attach(self, model: _native.Model, session: _native.Session) -> None:
        self._model, self._session = model, session
        self._sources, self._targets = self._file.ports(model)

    @property
    def is_attached(self) -> bool:
        return self._model is not None

    def with_inner_outputs(self, model: _native.Model) -> _native.Model:
        """Adds the results of all ops, as far as they are arrays and a name tells them apart."""
        tensors = [self._file.details(self._index, i) for i in range(self.size)]
        uses = collections.Counter(tensor["name"] for tensor in tensors)
        results = [tensors[i] for op in self._file.operators(self._index) for i in op[2] if i >= 0]
        names = [
            tensor["name"]
            for tensor in results
            if tensor["name"] and uses[tensor["name"]] == 1
            if tensor["dtype"] not in (np.object_, np.bytes_)
        ]
        return model.with_outputs([output[0] for output in model.outputs()] + names)

    def details(self, index: int) -> dict[str, Any]:
        details = self._file.details(self._index, self._checked(index))
        if (shape := self._current_shape(index)) is not None:
            details["shape"] = np.array(shape, np.int32)
        if details["shape_signature"].size == 0:
            details["shape_signature"] = details["shape"].copy()
        return details

    def resize(self, index: int, shape: tuple[int, ...], strict: bool = False) -> None:
        """As in TFLite, any tensor may be resized, but allocating infers all except the inputs."""
        if not 0 <= index < self.size:
            raise RuntimeError(f"Cannot resize tensor {index}: there are {self.size} tensors.")
        is_input = index in self._shapes
        if shape == (self._shapes[index] if is_input else tuple(self.details(index)["shape"])):
            return
        self.require_no_views()
        if not is_input and self._file.constant(self._index, index) is not None:
            raise RuntimeError(f"Cannot resize tensor {index}: it is a constant.")
        if min(shape, default=0) < 0:
            raise RuntimeError(f"Cannot resize tensor {index} to the shape {list(shape)}.")
        if strict:
            allowed = self.details(index)["shape_signature"].tolist()
            if len(shape) != len(allowed) or any(
                wanted not in (-1, size) for wanted, size in zip(allowed, shape, strict=True)
            ):
                raise RuntimeError(
                    f"Attempting to resize tensor {index} from {allowed} to {list(shape)}. "
                    "ResizeInputTensorStrict only allows mutating unknown dimensions identified "
                    "by -1."
                )
        (self._shapes if is_input else self._asked)[index] = shape
        self._is_resized, self._is_allocated = True, False
        self.arrays.clear()
        self._inferred.clear()

    def allocate(self) -> None:
        self.require_no_views()
        if self._is_allocated:
            return
        if self._model is None:
            raise RuntimeError("No signature of the model leads to its first subgraph.")
        self._model.prepare([self._shapes[i] for i in self._sources])
        for i, shape in self._shapes.items():
            self.arrays[i] = _blank(shape, self._file.details(self._index, i)["dtype"])
        if self._is_resized:
            self.reset_variable_tensors()
        self._asked.clear()
        self._is_allocated = True

    def reset_variable_tensors(self) -> None:
        """TFLite never resets resource variables."""
        if self.is_attached:
            self._session._reset_recurrent_state()

    def invoke(self) -> None:
        if self._loans or not self._is_allocated:
            self.require_no_views()
            raise RuntimeError(
                "Invoke called on model that is not ready. Run allocate_tensors() first"
            )
        self._session._run_on_table(self.arrays, self._sources, self._targets)

    def read(self, index: int) -> NDArray[Any]:
        """The tensor's own array, or else a copy of a constant that cannot be written."""
        if self._checked(index) in self.arrays:
            return self.arrays[index]
        if (constant := self._file.constant(self._index, index)) is not None:
            constant.flags.writeable = False
            return constant
        if not self._is_allocated:
            raise ValueError("Tensor data is null. Run allocate_tensors() first")
        if index not in self._targets:
            raise ValueError(
                f"Tensor data is null: the compiled model does not keep tensor {index}\n"
                "hint: experimental_preserve_all_tensors=True keeps the results of the ops"
            )
        details = self.details(index)
        return self.arrays.setdefault(index, _blank(details["shape"], details["dtype"]))

    def write(self, index: int, value: object) -> None:
        if _native.assign(self.arrays, index, value):
            return
        array, details = to_numpy(value), self.details(index)
        wanted, shape = np.dtype(details["dtype"]), details["shape"].tolist()
        if _type_name(wanted) == _type_name(array.dtype) == "STRING":
            array = to_array(value)
        elif array.dtype.newbyteorder("=") != wanted:
            raise ValueError(
                f"Cannot set tensor: Got value of type {_type_name(array.dtype)} but expected type "
                f"{_type_name(wanted)} for input {index}, name: {details['name']} "
            )
        mismatch = "Cannot set tensor: Dimension mismatch. Got {} but expected {} for {}input {}."
        if array.ndim != len(shape):
            raise ValueError(mismatch.format(array.ndim, len(shape), "", index))
        for axis, (given, size) in enumerate(zip(array.shape, shape, strict=True)):
            if given != size:
                raise ValueError(mismatch.format(given, size, f"dimension {axis} of ", index))
        if not self._is_allocated:
            raise ValueError(
                "Cannot set tensor: Tensor is unallocated. Try calling allocate_tensors() first"
            )
        if index not in self.inputs and index not in self._targets:
            raise ValueError(f"Cannot set tensor: {index} is not among the inputs, {self.inputs}.")
        self.read(index)[...] = array

    def view(self, index: int) -> NDArray[Any]:
        array = self.read(index)
        loan = _Loan(array)
        self._loans.add(weakref.ref(loan, self._loans.discard))
        return np.asarray(loan).view(array.dtype)

    def require_no_views(self) -> None:
        """A view that outlived a run would go on showing the results of the one before."""
        if self._loans:
            raise RuntimeError(
                "There is at least 1 reference to internal data in the interpreter: an array from "
                "tensor(), or a slice of one. Keep the function that tensor() returns instead."
            )

    def _checked(self, index: int) -> int:
        if not 0 <= operator.index(index) < self.size:
            raise ValueError(f"Invalid tensor index {index} exceeds max tensor index {self.size}")
        return int(index)

    def _current_shape(self, index: int) -> Sequence[int] | None:
        """None where the file's is the best that is known."""
        if index in self._shapes:
            return self._shapes[index]
        if index in self._asked:
            return self._asked[index]
        if index in self.arrays:
            return tuple(self.arrays[index].shape)
        if self._model is not None and self._is_allocated and index not in self._inferred:
            if index in self._targets:
                self._infer(self._model)
            elif self._is_resized:
                self._inferred = dict.fromkeys(range(self.size))
                self._infer(self.with_inner_outputs(self._model))
        return self._inferred.get(index)

    def _infer(self, model: _native.Model) -> None:
        sources, targets = self._file.ports(model)
        shapes = model.infer_shapes([self._shapes[i] for i in sources])
        self._inferred.update(zip(targets, shapes, strict=True))


def _type_name(dtype: np.dtype[Any]) -> str:
    return "STRING" if dtype.kind in "OSU" else dtype.name.upper()
