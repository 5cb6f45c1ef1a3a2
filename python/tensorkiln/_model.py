"""Loading, running and compiling models."""

from __future__ import annotations

import os
import pathlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import ArrayLike, NDArray

from . import _native
from ._options import Keywords, Names, Path, choose, make_options
from ._tensors import TensorInfo, describe, to_array

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Model(_native.Session):
    """A model from `load`, with the state and memory of one session.

    Call it with its inputs in order: one output comes back bare, and several as a tuple.

    The first run with each set of shapes compiles the model for them, or finds it in the cache.
    Any thread may call it: runs release the GIL and take turns. For runs in parallel, give each
    thread a `clone`.
    """

    def __init__(self, model: _native.Model) -> None:
        super().__init__(model)
        self._model = model
        self._inputs = tuple(describe(tensor) for tensor in model.inputs())
        self._inputs_by_key: dict[int | str, TensorInfo] = {
            key: info
            for position, info in enumerate(self._inputs)
            for key in (position, info.name.removesuffix(":0"))
        }
        self._inputs_by_key |= {info.name: info for info in self._inputs}

    @property
    def inputs(self) -> tuple[TensorInfo, ...]:
        """The inputs, in the order in which a call takes them."""
        return self._inputs

    @property
    def outputs(self) -> tuple[TensorInfo, ...]:
        """The outputs, in the order in which a call returns them."""
        return tuple(describe(tensor) for tensor in self._model.outputs())

    @property
    def signatures(self) -> tuple[str, ...]:
        """The keys of all the signatures in the file."""
        return tuple(self._model.signatures())

    @property
    def ops(self) -> dict[str, int]:
        """How many nodes of each of the file's ops the outputs need."""
        return self._model.ops()

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """Runs on inputs by name, and returns the outputs by name.

        Any tensor may be fed, which cuts the graph there.
        """
        return self._run_named(dict(inputs))

    def reset(self) -> None:
        """Returns all state to its initial value."""
        self._reset()

    def clone(self) -> Model:
        """A model that shares this one's code and weights, with fresh state of its own."""
        return Model(self._model)

    def _to_array(self, value: object, key: int | str) -> NDArray[Any]:
        """The session calls this for an input, by position or name, that is not a dense array."""
        return to_array(value, self._inputs_by_key.get(key))


@dataclass(frozen=True)
class CompileReport:
    """What `compile` wrote."""

    library: pathlib.Path
    header: pathlib.Path
    code_bytes: int
    weight_bytes: int
    arena_bytes: int


def load(
    path: Path,
    threads: int = 1,
    signature: str | None = None,
    outputs: Names | None = None,
    exact: bool = False,
    *,
    backend: Literal["native", "reference", "c"] = "native",
    **keywords: Unpack[Keywords],
) -> Model:
    """Opens a TFLite file, a GraphDef or a SavedModel. Raises `Error` if it is refused.

    Args:
        path: The file or folder. The format is told from the content.
        threads: How many threads a run uses.
        signature: Default: `serving_default`, or the only one.
        outputs: The tensors to compute, inner ones included. Default: the model's own.
        exact: Quantised arithmetic bit for bit as in TFLite's reference kernels.
        backend: "reference" interprets the model with plain loops, and "c" builds the
            generated C with the system's compiler.
        inputs: Inner tensors that will be fed. The graph is cut there.
        tags: The SavedModel's tags. Default: `serve`.
        shapes: For example {"x": (1, 224, 224, 3)}. None, "batch" or "batch:64" keeps a dimension
            open, so that one compilation serves every size.
        bind: Inputs that become constants, for example {"is_training": False}.
        target: The CPU to compile for. Default: "host".
        runner: The words of a command that runs the target's code, such as ["qemu-aarch64"].
        optimize: "speed", or "size" to keep weights as they are stored, which is the default for C.
        no_heap: Refuse a model whose memory has no bound.
        max_arena: Refuse a model whose arena cannot be brought down to this many bytes.
        dump_ir: A folder that receives the IR after each stage.
    """
    options = make_options(signature, outputs, exact, keywords)
    options.threads = threads
    options.backend = choose(_native.Backend, backend)
    return Model(_native.load(os.fsencode(path), options))


def compile(
    path: Path,
    library: Path,
    *,
    signature: str | None = None,
    outputs: Names | None = None,
    exact: bool = False,
    **keywords: Unpack[Keywords],
) -> CompileReport:
    """Writes a model as libNAME.so, libNAME.a or NAME.c, with NAME.h and NAMEConfig.cmake.

    The options are those of `load`. Dimensions that `shapes` does not fix stay open.
    """
    model = _native.load(os.fsencode(path), make_options(signature, outputs, exact, keywords))
    header, *sizes = model.compile(os.fsencode(library))
    return CompileReport(pathlib.Path(library), pathlib.Path(os.fsdecode(header)), *sizes)
