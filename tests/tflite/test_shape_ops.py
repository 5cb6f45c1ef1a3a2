"""Ops that move elements or are steered by indices."""

import numpy as np
import pytest

import tensorkiln
from flat_model import QUANTIZED, Kind, kind_of, schema

COMMON = ("float32", "int32", "int64", *QUANTIZED)


@pytest.mark.parametrize("kind", [*COMMON, "bool"])
def test_reshaping(model, kind):
    x = model.input(2, 1, 3, 4, kind=kind, open_axes=[0])
    model.op("RESHAPE", x, [-1, 6])
    model.op("RESHAPE", x, newShape=[4, -1])
    model.op("RESHAPE", x, model.feed([3, -1]))
    model.op("RESHAPE", model.input(1, 1, kind=x.kind), newShape=[0])
    model.op("SQUEEZE", x)
    model.op("SQUEEZE", x, squeezeDims=[-3])
    model.op("EXPAND_DIMS", x, [-1])
    model.op("TRANSPOSE", x, [3, 0, -2, 1])
    model.op("REVERSE_V2", x, [2])
    model.op("BROADCAST_TO", x, model.feed([2, 2, 5, 3, 4]))
    model.op("RANK", x, out="int32")
    model.op("SHAPE", x, out="int32", outType=schema.TensorType.INT32)
    model.op("SHAPE", x, out="int64", outType=schema.TensorType.INT64)
    if kind != "qint16":
        model.op("TILE", x, [1, 2, 1, 3])
        model.op("TILE", x, model.feed([2, 1, 1, 1], "int64"))
    model.check()


@pytest.mark.parametrize("kind", COMMON)
def test_cutting_and_joining(model, kind):
    x = model.input(4, 6, 5, kind=kind)
    y = model.input(4, 6, 5, kind=x.kind)
    model.op("CONCATENATION", x, model.input(4, 2, 5, kind=x.kind), y, axis=-2)
    model.op("PACK", x, y, valuesCount=2, axis=-1)
    model.op("SPLIT_V", x, [1, -1, 2], 2, out=[x.kind] * 3, numSplits=3)
    if kind != "int64":
        model.op("UNPACK", x, out=[x.kind] * 5, num=5, axis=2)
        model.op("SPLIT", -2, x, out=[x.kind] * 3, numSplits=3)
    model.op("SLICE", x, [1, 0, 2], [2, -1, 3])
    model.op("SLICE", x, model.feed([1, 0, 2], "int64"), model.feed([2, -1, 1], "int64"))
    model.op("STRIDED_SLICE", x, [1, -1, 0], [3, 0, 9], [1, -2, 2], endMask=2, shrinkAxisMask=1)
    model.op("STRIDED_SLICE", x, [0, 0, 1], [0, 0, 4], [1, 1, 1], ellipsisMask=2, newAxisMask=1)
    model.op("STRIDED_SLICE", x, model.feed([1, -2, 2]), [2, 2, 3], [1, 1, 1], offset=True)
    model.check()


def test_concatenation_requantizes(model):
    parts = [model.input(3, 50, kind=kind_of("quint8", spread)) for spread in [1, 4, 9]]
    model.op("CONCATENATION", *parts, out=parts[1].kind, axis=0)
    model.check()


@pytest.mark.parametrize("kind", COMMON)
def test_padding_and_shuffles(model, kind):
    x = model.input(2, 4, 6, 4, kind=kind)
    amounts = [[0, 0], [1, 2], [3, 0], [0, 1]]
    model.op("PAD", x, amounts)
    model.op("PAD", x, model.feed(amounts, "int64"))
    model.op("PADV2", x, amounts, model.input(1, kind=x.kind))
    for mode in [0, 1]:
        model.op("MIRROR_PAD", x, amounts, mode=mode)
    model.op("SPACE_TO_BATCH_ND", x, [2, 3], [[1, 1], [0, 3]])
    model.op("BATCH_TO_SPACE_ND", x, [1, 2], [[0, 1], [2, 0]])
    model.op("DILATE", x, [1, 2, 3, 1], model.input(kind=x.kind))
    if kind != "qint16":
        model.op("SPACE_TO_DEPTH", x, blockSize=2)
        model.op("DEPTH_TO_SPACE", x, blockSize=2)
    model.check()


def test_making_tensors(model):
    for kind in ["float32", "int32", "int64"]:
        model.op("ZEROS_LIKE", model.input(2, 3, kind=kind))
        for limits in [[2, 11, 3], [5, -4, -2]]:
            model.op("RANGE", *[model.feed(limit, kind) for limit in limits])
    for kind in ["bool", "float16", "float32", "int32", "int64", "qint8", "qint16"]:
        value = model.input(kind=kind)
        model.op("FILL", model.feed([2, 3]), value, out=value.kind)
    for kind in ["bool", "float32", "int8", "int32", "int64", "uint8"]:
        on, off = model.feed(1, kind), model.feed(0, kind)
        model.op("ONE_HOT", model.feed([[0, 3], [-1, 1]]), 3, on, off, out=kind, axis=1)
    for kind in ["int32", "int64"]:
        model.op("BROADCAST_ARGS", model.feed([4, 1, 3], kind), model.feed([5, 1], kind))
    model.check()


@pytest.mark.parametrize("kind", [*COMMON, "bool"])
def test_gathering(model, kind):
    x = model.input(2, 5, 3, kind=kind)
    for index_kind in ["int16", "int32", "int64"]:
        indices = model.feed([[4, 0], [1, 1]], index_kind)
        model.op("GATHER", x, indices, axis=1)
        model.op("GATHER", x, indices, axis=-2, batchDims=-1)
        model.op("GATHER_ND", x, model.feed([[1, 4], [0, 2], [1, 0]], index_kind))
    model.check()


def test_scattering(model):
    indices = model.feed([[1, 0], [2, 3], [0, 1]])
    for kind in ["bool", "float32", "int8", "int32", "int64", "uint8"]:
        repeated = model.feed([[2], [0], [2]])
        model.op("SCATTER_ND", repeated, model.input(3, 2, kind=kind), [4, 2], out=kind)
        if kind != "bool":
            values, fill = model.input(3, kind=kind), model.input(kind=kind)
            model.op("SPARSE_TO_DENSE", indices, [3, 4], values, fill, out=kind)
    for kind in ["bool", "float32", "int8", "int32", "int64"]:
        x, update = model.input(4, 5, kind=kind), model.input(2, 3, kind=kind)
        for starts in [[1, 1], [-3, 9]]:
            model.op("DYNAMIC_UPDATE_SLICE", x, update, model.feed(starts))
    model.check()


def test_segments(model):
    for kind in ["float32", "int32"]:
        x = model.input(5, 3, kind=kind)
        model.op("SEGMENT_SUM", x, model.feed([0, 0, 1, 2, 2]))
        for name in ["MAX", "MIN", "PROD", "SUM"]:
            model.op(f"UNSORTED_SEGMENT_{name}", x, model.feed([2, 0, -1, 2, 0]), 4)
    model.check()


def test_searching(model):
    for kind in ["bool", "float32", "int8", "int32", "int64", "uint8", "uint32"]:
        model.op("WHERE", model.feed([[0, 2, 1], [1, 0, 0]], kind), out="int64")
    for kind in ["float32", "int8", "int16", "int32", "int64", "uint8"]:
        x = model.feed([5, 1, 5, 7, 1, 0], kind)
        model.op("UNIQUE", x, out=[kind, "int32"])
        model.op("UNIQUE", x, out=[kind, "int64"], idxOutType=schema.TensorType.INT64)
    for kind in ["float32", "int32"]:
        wanted, keys = model.feed([9, -4, 3, 100, -50, 11]), [-4, 0, 3, 8, 11]
        model.op(
            "HASHTABLE_LOOKUP", wanted, keys, model.weights(5, 2, kind=kind), out=[kind, "uint8"]
        )
    model.check()


def test_arithmetic_on_an_open_extent_wraps(model):
    extents = model.op("SHAPE", model.input(5000, 3, open_axes=[0]), out="int32", outType=2)
    mixed = model.op("MUL", extents, 1664525)
    model.op("FLOOR_MOD", mixed, 97)
    model.op("LESS", mixed, 0, out="bool")
    model.op("CAST", mixed, out="int64")
    model.check()


def test_squeeze_without_axes_refuses_an_open_extent_of_one(model, backend):
    x = model.input(2, 1, 3, open_axes=[0])
    model.op("SQUEEZE", x)
    model.check()
    loaded = tensorkiln.load(model.path, backend=backend, shapes={x.name: [None, 1, 3]})
    with pytest.raises(tensorkiln.Error, match="squeeze without axes"):
        loaded(x.feeds[0][:1])


def test_diagonals_and_sequences(model):
    for kind in ["float32", "int32", "int64", "qint8", "quint8"]:
        diagonal = model.input(2, 3, kind=kind)
        model.op("MATRIX_DIAG", diagonal)
        model.op("MATRIX_SET_DIAG", model.input(2, 3, 4, kind=diagonal.kind), diagonal)
    for kind in ["float32", "int16", "int32", "int64", "uint8"]:
        x = model.input(5, 3, 2, kind=kind)
        model.op("REVERSE_SEQUENCE", x, model.feed([5, 0, 3]), seqDim=0, batchDim=1)
    # TFLite fills a diagonal matrix with a stored zero.
    model.check(default_mode=False)


def test_embedding_lookup(model):
    ids = model.feed([3, 0, 3, 1])
    model.op("EMBEDDING_LOOKUP", ids, model.weights(4, 2, 3), out="float32")
    for scale in [0.1, [0.1, 0.2, 0.3, 0.4]]:
        for dtype in ["int4", "int8", "uint8"]:
            values = np.arange(24).reshape(4, 6) % 15 - 7
            table = model.constant(
                values.astype(np.int8).view(dtype.replace("4", "8")), Kind(dtype, scale)
            )
            model.op("EMBEDDING_LOOKUP", ids, table, out="float32")
    table = model.weights(4, 5, kind=Kind("int8", 0.1))
    model.op("EMBEDDING_LOOKUP", ids, table, out=table.kind)
    model.check()


def test_sparse_embedding_lookup(model):
    ids, positions = (
        model.feed([1, 3, 0, 2]),
        model.feed([[0, 0, 0], [0, 0, 2], [1, 0, 1], [2, 1, 0]]),
    )
    weights, table = model.input(4, low=0.5, high=2), model.weights(4, 3, 2)
    for combiner in range(3):
        operands = [ids, positions, [3, 2, 4], weights, table]
        model.op("EMBEDDING_LOOKUP_SPARSE", *operands, out="float32", combiner=combiner)
    model.check()
