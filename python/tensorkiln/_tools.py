"""The command line's `compile`, `convert` and `verify` as functions."""

from __future__ import annotations

import os
import pathlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._options import Keywords, Names, Path, make_options
from ._sources import Source, open_model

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
    signature: str | None = None,
    outputs: Names | None = None,
    **keywords: Unpack[Keywords],
) -> None:
    """Writes a TensorFlow model as a float TFLite file of builtin ops.

    The options are those of `load`, except that all signatures are kept unless one is chosen.
    Raises `Error`, naming the cause, for what TFLite cannot express.
    """
    open_model(path, make_options(signature, outputs, False, keywords)).convert(os.fsencode(output))
