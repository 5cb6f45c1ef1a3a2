"""The command line's `quantize` as a function."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from ._options import Keywords, Names, Path, make_options
from ._sources import Source, open_model
from ._tensors import TensorInfo, describe, index_inputs, to_array

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class QuantizedOutput:
    """How an output of the written file compares with the float model's."""

    name: str
    error: float
    """Root-mean-square, as a share of the peak, on samples that calibration did not use."""
    agreement: float | None
    """For the scores of classes, the share of those samples whose top class has not changed."""


@dataclass(frozen=True)
class QuantizedLayer:
    """An op of the written file."""

    name: str
    op: str
    arithmetic: str
    weights: str | None
    kept_wide: bool
    """Whether `max_error` has made it wider than the scheme would."""
    error: float | None
    """An estimate of the outputs' error if the scheme were applied to this op alone."""


@dataclass(frozen=True)
class QuantizeReport:
    """What `quantize` wrote. The times are for one run on this machine."""

    outputs: tuple[QuantizedOutput, ...]
    layers: tuple[QuantizedLayer, ...]
    scheme: str
    bytes_before: int
    bytes_after: int
    seconds_before: float
    seconds_after: float
    calibration_samples: int
    judging_samples: int


def quantize(
    path: Source,
    output: Path,
    data: Path | Iterable[object] | None = None,
    *,
    scheme: Literal["int8", "16x8", "dynamic", "float16", "int4"] | None = None,
    max_error: float | None = None,
    wide: Literal["float", "int16"] = "float",
    integer_io: bool = False,
    measure_layers: bool = False,
    threads: int = 1,
    signature: Names | None = None,
    outputs: Names | None = None,
    **keywords: Unpack[Keywords],
) -> QuantizeReport:
    """Writes a float model as a quantised TFLite file.

    Args:
        path: The model. It and the other options are those of `convert`.
        output: The file to write. If this raises, nothing is written.
        data: A .npz, a .npy or a folder, or any iterable of samples, which is read once. A sample
            is an array, a list or tuple with an array for each input, or a mapping by name. A
            mapping in place of the iterable holds each input's samples along a new first axis.
        scheme: Default: "int8" with data, and "dynamic" without.
        max_error: Bounds each output's root-mean-square error. 0.01 is 1% of its peak.
        wide: What the layers take that would pass that bound.
        integer_io: Makes the inputs and outputs integers too.
        measure_layers: Fills in each layer's error even where the bound does not need it.
    """
    if wide not in ("float", "int16"):
        raise _native.Error(f"wide is {wide!r}; expected 'float' or 'int16'")
    options = make_options(signature, outputs, False, keywords)
    options.threads = threads
    model = open_model(path, options)
    source: Any = None
    if isinstance(data, (str, bytes, os.PathLike)):
        source = os.fsencode(data)
    elif data is not None:
        source = partial(next, _prepared(data, [describe(each) for each in model.inputs()]), None)
    results, layers, *figures = _native.quantize(
        model,
        os.fsencode(output),
        source,
        scheme,
        max_error,
        wide == "int16",
        integer_io,
        measure_layers,
    )
    return QuantizeReport(
        tuple(QuantizedOutput(*result) for result in results),
        tuple(QuantizedLayer(*layer) for layer in layers),
        *figures,
    )


def _prepared(data: Iterable[Any], inputs: list[TensorInfo]) -> Iterator[dict[str, _native.Array]]:
    known = index_inputs(inputs)
    for number, sample in enumerate(_rows(data) if isinstance(data, Mapping) else data):
        try:
            named = _by_name(sample, [info.name for info in inputs])
            yield {name: to_array(value, known.get(name)) for name, value in named.items()}
        except _native.Error as error:
            raise _native.Error(f"cannot use sample {number}: {error}") from None


def _rows(columns: Mapping[str, Any]) -> Iterator[dict[str, object]]:
    counts = {name: len(column) for name, column in columns.items()}
    if len(set(counts.values())) > 1:
        raise _native.Error(f"the inputs have different numbers of samples: {counts}")
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def _by_name(sample: object, names: list[str]) -> Mapping[str, object]:
    """A list of arrays is what a representative dataset of TensorFlow's converter yields."""
    if isinstance(sample, Mapping):
        return sample
    if isinstance(sample, (list, tuple)) and (
        len(names) > 1 or all(hasattr(each, "shape") and each.shape for each in sample)
    ):
        if len(sample) == len(names):
            return dict(zip(names, sample, strict=True))
        raise _native.Error(f"it has {len(sample)} arrays, but the model's inputs are {names}")
    if len(names) != 1:
        raise _native.Error(f"it is one array, but the model's inputs are {names}")
    return {names[0]: sample}
