"""Writes docs/supported-ops.md from the importers' own tables. Needs the tensorkiln package."""

from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import tensorkiln

PAGE = Path(__file__).parent.parent / "docs" / "supported-ops.md"

TEMPLATE = """\
# Supported operations

Tensorkiln imports {tensorflow_count} TensorFlow ops and {tflite_count} TFLite ops. It looks only at
the nodes that the requested outputs need, and reports all unsupported ones at once. To get past
one, feed the tensor after it with `--input`, or ask for the tensor before it with `--output`.

This page is generated: after adding an op, run
`PYTHONPATH=build/python .venv/bin/python scripts/list_supported_ops.py`.

## TensorFlow

{tensorflow_table}

| Topic | Rule |
|---|---|
| Element types | float16, bfloat16, float32, float64, signed and unsigned integers of 8 to 64 \
bits, bool, complex64 and [strings](strings.md). \
Quantised types such as quint8 are read as the integers that store them. \
complex128 is refused. |
| complex64 | Taken by the FFTs, by ops that only move elements, by the four basic operations, \
sums, products, matrix products, equality, `Exp`, `Log`, `Sqrt` and `Sign`. \
Other functions refuse it. |
| Layouts | `NCHW` and `NCDHW` work wherever an op has `data_format`. `NCHW_VECT_C` is refused. |
| Run-time operands | Sizes, offsets, paddings and counts may be computed. Axes, permutations, \
strides, block shapes and diagonal numbers must be constants or follow from the inputs, in which \
case `run` specialises on them and `compile` needs `--bind`. |
| `Squeeze` without axes | Drops the extents that are known to be 1. A run in which an open extent \
is 1 fails. |
| `BroadcastGradientArgs` | Never lists an open axis. A run in which one is broadcast fails. |
| Sparse and ragged tensors | A sparse tensor's rank must be fixed. A ragged tensor that is \
encoded as a variant may pass through lists and control flow, but is an input or output only \
[as its parts](strings.md#records). \
`SparseBincount` passes over negative values in a matrix, which TensorFlow 2.19 counts in the row \
before. |
| `CTCBeamSearchDecoder` | Prefixes that tie within rounding may be ordered or pruned differently. \
A step's time grows with the square of the beam's width, which may be 32,768 at most. NaN, and \
minus infinity for the blank, fail the run. |
| `ExtractGlimpse` | Its noise has TensorFlow's distribution, but not its values. |
| Decompositions and solvers | Take real matrices. `Lu` has TensorFlow's pivots, and `Qr` its \
signs. `Svd` and `SelfAdjointEigV2` have its order of values, but the sign of each vector, and the \
basis where values are equal or a full matrix is completed, are free and may differ. |
| Bad matrices | `Cholesky` of an indefinite matrix, `TridiagonalSolve` of a singular one, and \
`Svd` or `SelfAdjointEigV2` of an infinite one give NaN, as does `Svd` of a NaN. A run fails on a \
zero pivot in `Lu` or `BandedTriangularSolve`, a NaN in `SelfAdjointEigV2`, and a deficient rank \
in a fast `MatrixSolveLs`. Without `fast`, singular values decide the rank, where TensorFlow uses \
pivots. `perturb_singular` replaces only pivots that are zero. `MatrixSquareRoot` fails the run \
on an eigenvalue that is zero or negative, where TensorFlow gives NaN or, for some zeros, a root. \
`Lu` hands a NaN on. |
| Special functions | Computed in float64, with TensorFlow's values at poles and outside their \
domains. Where TensorFlow is inexact they give the true value: `Igamma`, `Igammac` and `Betainc` \
of large parameters, `Zeta` and `Polygamma` in float32 below -9, the Fresnel integrals beyond \
36,974, `Dawsn` below -1e9 and `BesselY1` at zero. |
| Failures | An index out of range, an integer division by zero and a failed `Assert` or \
`CheckNumerics` fail the run, as on TensorFlow's CPU kernels. \
`bad_indices_policy=IGNORE` is refused. |

## TFLite

{tflite_table}

## Keras

These are the layers of [Keras and TensorFlow.js models](keras.md). A `TensorFlowOpLayer` may hold
any TensorFlow op on plain tensors.

{keras_table}

| Functions | Names |
|---|---|
| Activations | {activations} |
| `keras.ops`, by the class that a file names | {keras_ops} |
| `tf`, in a `TFOpLambda` | {functions} |
"""


def table(ops: Iterable[str]) -> str:
    rows = [
        f"| {letter} | {', '.join(f'`{op}`' for op in group)} |"
        for letter, group in groupby(sorted(ops, key=str.upper), lambda op: op[0].upper())
    ]
    return "\n".join(["| | Ops |", "|---|---|", *rows])


def within(package: str, names: Iterable[str]) -> str:
    return ", ".join(
        f"`{name.removeprefix(package)}`" for name in names if name.startswith(package)
    )


def render() -> str:
    tensorflow_ops = tensorkiln.supported_tensorflow_ops()
    tflite_ops = tensorkiln.supported_tflite_ops()
    keras = tensorkiln.supported_keras_layers()
    return TEMPLATE.format(
        keras_table=table(name for name in keras if "." not in name),
        activations=within("keras.activations.", keras),
        keras_ops=within("keras.ops.", keras),
        functions=within("tf.", keras),
        tensorflow_count=len(tensorflow_ops),
        tensorflow_table=table(tensorflow_ops),
        tflite_count=len(tflite_ops),
        tflite_table=table(tflite_ops),
    )


if __name__ == "__main__":
    PAGE.write_text(render())
