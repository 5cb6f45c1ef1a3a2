"""The command line's `compile`, `convert` and `verify` as functions."""

from __future__ import annotations

import os
import pathlib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from . import _native
from ._model import Recipe
from ._options import Keywords, Names, Path, make_options
from ._sources import Source, open_model
from ._tensors import describe, index_inputs, to_array

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class CompileReport:
    """What `compile` wrote."""

    library: pathlib.Path
    header: pathlib.Path
    code_bytes: int
    weight_bytes: int
    arena_bytes: int


@dataclass(frozen=True)
class Comparison:
    """How an output compares with what it should be."""

    name: str
    agrees: bool
    error: float
    """The largest absolute error. Infinite if the types or the shapes differ."""
    allowed: float


class VerificationError(_native.Error):
    """`verify` found a difference. The message says where it starts, and how large it is."""

    outputs: tuple[Comparison, ...] = ()
    node: str | None = None
    """The first node of the model's file whose result is wrong, if one was found."""


def compile(
    path: Source,
    library: Path,
    *,
    signature: Names | None = None,
    outputs: Names | None = None,
    exact: bool = False,
    **keywords: Unpack[Keywords],
) -> CompileReport:
    """Writes a model as libNAME.so, libNAME.a or NAME.c, with NAME.h and NAMEConfig.cmake.

    NAME.dll and NAME.lib are for Windows, and libNAME.dylib is for macOS or iOS. NAME.wasm comes
    with NAME.mjs and NAME.d.mts instead.

    The options are those of `load`. Dimensions that `shapes` does not fix stay open. Given several
    signatures, the library holds them all, and they share their weights and variables.
    """
    model = open_model(path, make_options(signature, outputs, exact, keywords))
    header, *sizes = model.compile(os.fsencode(library))
    return CompileReport(pathlib.Path(library), pathlib.Path(os.fsdecode(header)), *sizes)


def convert(
    path: Source,
    output: Path,
    *,
    signature: Names | None = None,
    outputs: Names | None = None,
    **keywords: Unpack[Keywords],
) -> None:
    """Writes a TensorFlow model as a float TFLite file of builtin ops.

    The options are those of `load`, except that all signatures are kept unless one is chosen.
    Raises `Error`, naming the cause, for what TFLite cannot express. Warns if it leaves out one of
    the model's asserts.
    """
    model = open_model(path, make_options(signature, outputs, False, keywords))
    for note in model.convert(os.fsencode(output)):
        warnings.warn(note, stacklevel=2)


def verify(
    path: Source,
    arrays: Mapping[str, object] | Sequence[Mapping[str, object]] = (),
    expected: Mapping[str, object] | None = None,
    *,
    tolerance: float | None = None,
    threads: int = 1,
    signature: str | None = None,
    outputs: Names | None = None,
    exact: bool = False,
    backend: Literal["native", "reference", "c"] = "native",
    seed: int | None = None,
    **keywords: Unpack[Keywords],
) -> tuple[Comparison, ...]:
    """Checks the compiled model's outputs. Raises `VerificationError` if one is wrong.

    Args:
        path: The model. It and the other options are those of `load`.
        arrays: Inputs by name, or a list of those for runs that keep state. The rest are seeded.
        expected: The right outputs of the last run. Default: the reference interpreter's.
        tolerance: The error allowed, as a share of an output's largest magnitude. Default: 5e-4.
    """
    model = open_model(
        path, Recipe(threads, signature, outputs, exact, backend, keywords, seed).options()
    )

    def prepared(
        given: Mapping[str, object], tensors: list[_native.Tensor]
    ) -> dict[str, _native.Array]:
        known = index_inputs([describe(tensor) for tensor in tensors])
        return {name: to_array(value, known.get(name)) for name, value in given.items()}

    runs = [arrays] if isinstance(arrays, Mapping) else arrays
    results, node, explanation = _native.verify(
        model,
        [prepared(run, model.inputs()) for run in runs],
        None if expected is None else prepared(expected, model.outputs()),
        tolerance,
    )
    comparisons = tuple(Comparison(*result) for result in results)
    if explanation is not None:
        error = VerificationError(explanation)
        error.outputs, error.node = comparisons, node
        raise error
    return comparisons
