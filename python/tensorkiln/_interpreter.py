"""A stand-in for `tf.lite.Interpreter`."""

from __future__ import annotations

import enum
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._options import Path, make_options
from ._sources import open_model
from ._subgraph import Subgraph


class OpResolverType(enum.Enum):
    """TFLite's sets of kernels. BUILTIN_REF is as `exact=True`; the rest agree."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


class Interpreter:
    """Runs a TFLite file as compiled code, with the methods of `tf.lite.Interpreter`.

    As with that class, one thread may use it at a time.

    Args:
        model_path: The file.
        model_content: Its bytes, instead.
        experimental_delegates: Ignored with a warning: the whole model runs on the CPU.
        num_threads: How many threads a run uses. Default: 1.
        experimental_op_resolver_type: An `OpResolverType`, this package's or TensorFlow's.
        experimental_preserve_all_tensors: Lets `get_tensor` read the result of every op, at the
            cost of fusion.

    The other arguments tune delegates or how TFLite stores a model, and have no effect.
    """

    def __init__(
        self,
        model_path: Path | None = None,
        model_content: bytes | bytearray | memoryview | None = None,
        experimental_delegates: Sequence[object] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: enum.Enum = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        experimental_disable_delegate_clustering: bool = False,
        experimental_default_delegate_latest_features: bool = False,
        experimental_compress_quantization_zero_points: bool = False,
        experimental_disable_delegate_node_fusion: bool = False,
        experimental_force_delegate_node_profiling: bool = False,
    ) -> None:
        resolver = getattr(experimental_op_resolver_type, "name", None)
        if resolver not in OpResolverType.__members__:
            raise ValueError(
                f"Unrecognized passed in op resolver type: {experimental_op_resolver_type}"
            )
        if num_threads is not None and not isinstance(num_threads, int):
            raise ValueError("type of num_threads should be int")
        if num_threads is not None and num_threads < 1:
            raise ValueError("num_threads should >= 1")
        if model_path and model_content:
            raise ValueError("Can't both provide `model_path` and `model_content`")
        source = os.fsdecode(model_path) if model_path else model_content
        if not source:
            raise ValueError("`model_path` or `model_content` must be specified.")
        if experimental_delegates:
            warnings.warn("Tensorkiln ignores delegates, and runs on the CPU", stacklevel=2)

        options = make_options(None, None, resolver == "BUILTIN_REF", {})
        options.threads = int(num_threads or 1)
        try:
            self._model = open_model(source, options).resizable()
            self._file = _native.TfliteFile(self._model)
        except _native.Error as error:
            raise ValueError(str(error)) from None
        self._signatures = dict(sorted(self._file.signatures().items()))
        self._subgraphs = [Subgraph(self._file, i) for i in range(len(self._file.subgraphs()))]
        self._main = self._subgraphs[0]
        self._arrays = self._main.arrays

        keys = [key for key, (subgraph, _, _) in self._signatures.items() if subgraph == 0]
        model = self._model.for_signature(keys[0]) if keys else self._model
        is_main = bool(keys) or not self._signatures
        if experimental_preserve_all_tensors and is_main:
            model = self._main.with_inner_outputs(model)
        self._session = _native.Session(model)
        if is_main:
            self._main.attach(model, self._session)

    def allocate_tensors(self) -> None:
        """Compiles the model for the shapes of its inputs, or finds it in the cache."""
        self._main.allocate()

    def get_input_details(self) -> list[dict[str, Any]]:
        """The name, index, shape, shape_signature, dtype and quantisation of each input."""
        return [self._main.details(index) for index in self._main.inputs]

    def get_output_details(self) -> list[dict[str, Any]]:
        """The same for each output."""
        return [self._main.details(index) for index in self._main.outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[dict[str, Any]]:
        """The same for every tensor of a subgraph."""
        subgraph = self._subgraph(subgraph_index)
        return [subgraph.details(index) for index in range(subgraph.size)]

    def num_subgraphs(self) -> int:
        """The number of subgraphs in the file."""
        return len(self._subgraphs)

    def resize_tensor_input(
        self, input_index: int, tensor_size: ArrayLike, strict: bool = False
    ) -> None:
        """Changes the shape of an input. Call `allocate_tensors` afterwards.

        With `strict`, only the dimensions that are -1 in its shape_signature may change.
        """
        sizes = np.array(tensor_size, np.int32)
        if sizes.ndim != 1:
            raise ValueError(f"Shape should be 1D instead of {sizes.ndim}.")
        self._main.resize(input_index, tuple(sizes.tolist()), strict)

    def set_tensor(self, tensor_index: int, value: ArrayLike) -> None:
        """Copies a value of exactly the right type and shape into an input."""
        if not _native.assign(self._arrays, tensor_index, value):
            self._main.write(tensor_index, value)

    def invoke(self) -> None:
        """Runs the model, with the GIL released."""
        self._main.invoke()

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Any:
        """A copy of an output, an input or a constant. One of rank 0 is a NumPy scalar."""
        array = None if subgraph_index else self._arrays.get(tensor_index)
        if array is None:
            array = self._subgraph(subgraph_index).read(tensor_index)
        return _native.copy(array)

    def tensor(self, tensor_index: int) -> Callable[[], NDArray[Any]]:
        """A function that gives a view of the tensor. No view may be kept across `invoke`."""
        return lambda: self._main.view(tensor_index)

    def reset_all_variables(self) -> None:
        """Clears the state of recurrent ops. As in TFLite, resource variables keep their values."""
        self._main.reset_variable_tensors()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of the "inputs" and the "outputs" of each signature."""
        return {
            key: {side: list(indices) for side, indices in sides.items()}
            for key, sides in self._get_full_signature_list().items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """A function that runs a signature, or the only one. All of them share their variables."""
        if signature_key is None:
            if len(self._signatures) != 1:
                raise ValueError(
                    f"SignatureDef signature_key is None and model has {len(self._signatures)} "
                    "Signatures. None is only allowed when the model has 1 SignatureDef"
                )
            (signature_key,) = self._signatures
        if signature_key not in self._signatures:
            raise ValueError(
                f'Invalid signature_key provided: "{signature_key}". '
                f"The model has {list(self._signatures)}."
            )
        subgraph = self._subgraphs[self._signatures[signature_key][0]]
        if not subgraph.is_attached:
            model = self._model.for_signature(signature_key)
            subgraph.attach(model, _native.Session(self._session, signature_key))
        return SignatureRunner(subgraph, **self._get_full_signature_list()[signature_key])

    # TFLite marks the next two as private, but many programs call them.

    def _get_full_signature_list(self) -> dict[str, dict[str, dict[str, int]]]:
        return {
            key: {"inputs": dict(sorted(inputs.items())), "outputs": dict(sorted(outputs.items()))}
            for key, (_, inputs, outputs) in self._signatures.items()
        }

    def _get_ops_details(self) -> list[dict[str, Any]]:
        def types(indices: NDArray[np.int32]) -> list[type]:
            return [self._file.details(0, int(i))["dtype"] for i in indices if i >= 0]

        return [
            {
                "index": index,
                "op_name": name,
                "inputs": inputs,
                "outputs": outputs,
                "operand_types": types(inputs),
                "result_types": types(outputs),
            }
            for index, (name, inputs, outputs) in enumerate(self._file.operators(0))
        ]

    def _subgraph(self, index: int) -> Subgraph:
        if not 0 <= index < len(self._subgraphs):
            raise ValueError(
                f"Invalid subgraph index {index} exceeds max subgraph index {len(self._subgraphs)}"
            )
        return self._subgraphs[index]


class SignatureRunner:
    """One signature of a model, from `Interpreter.get_signature_runner`."""

    def __init__(self, subgraph: Subgraph, inputs: dict[str, int], outputs: dict[str, int]) -> None:
        self._subgraph = subgraph
        self._inputs = inputs
        self._outputs = outputs

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        """Runs on inputs by name, resizing and allocating as need be."""
        if len(inputs) != len(self._inputs):
            raise ValueError(
                "Invalid number of inputs provided for running a SignatureDef, "
                f"expected {len(self._inputs)} vs provided {len(inputs)}"
            )
        subgraph = self._subgraph
        for name, value in inputs.items():
            if name not in self._inputs:
                raise ValueError(f"Invalid Input name ({name}) for SignatureDef")
            subgraph.resize(self._inputs[name], tuple(np.shape(value)))
        subgraph.allocate()
        for name, value in inputs.items():
            subgraph.write(self._inputs[name], value)
        subgraph.invoke()
        return {name: _native.copy(subgraph.read(index)) for name, index in self._outputs.items()}

    def get_input_details(self) -> dict[str, dict[str, Any]]:
        """The details of each input, by name."""
        return {name: self._subgraph.details(index) for name, index in self._inputs.items()}

    def get_output_details(self) -> dict[str, dict[str, Any]]:
        """The details of each output, by name."""
        return {name: self._subgraph.details(index) for name, index in self._outputs.items()}
