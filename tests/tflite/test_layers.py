"""Convolutions, dense layers, pools, resizing, reductions and normalisations."""

import numpy as np
import pytest

from flat_model import (
    ACTIVATIONS,
    ORDINARY,
    QUANTIZED,
    SAME,
    VALID,
    Kind,
    kind_of,
    layer_operands,
    schema,
)

KINDS = ("float32", *QUANTIZED)
RELU = {"fusedActivationFunction": ACTIVATIONS.RELU}
WINDOWS = [
    {"padding": SAME, "strideH": 1, "strideW": 1},
    {"padding": SAME, "strideH": 2, "strideW": 3, **RELU},
    {"padding": VALID, "strideH": 1, "strideW": 2},
]
DILATED = {**WINDOWS[0], "dilationHFactor": 2, "dilationWFactor": 3}


def add_layer(model, op, x, shape, axis=0, operands=None, **options):
    weights, bias, out = layer_operands(model, x, shape, axis, **operands or {})
    return model.op(op, x, weights, bias, out=out, **options)


def add_convolutions(model, x, **operands):
    for window in [*WINDOWS, DILATED]:
        add_layer(model, "CONV_2D", x, (5, 3, 2, 6), 0, operands, **window)
        for multiplier in [1, 2]:
            shape = (1, 3, 3, 6 * multiplier)
            options = {"depthMultiplier": multiplier, **window}
            add_layer(model, "DEPTHWISE_CONV_2D", x, shape, 3, operands, **options)
    add_layer(model, "CONV_2D", x, (6, 1, 3, 2), 0, operands, **WINDOWS[0])


@pytest.mark.parametrize("kind", KINDS)
def test_convolutions(model, kind):
    add_convolutions(model, model.input(2, 7, 9, 6, kind=kind))
    model.check()


def test_convolutions_with_int4_weights(model):
    add_convolutions(model, model.input(1, 5, 8, 6, kind="qint8"), dtype="int4")
    model.check()


def test_hybrid_convolutions(model):
    x = model.input(2, 7, 9, 6, low=-0.5, high=2)
    add_convolutions(model, x, dtype="int8")
    for window in WINDOWS:
        operands = {"dtype": "int8", "per_channel": False}
        add_layer(model, "CONV_2D", x, (5, 3, 2, 6), 0, operands, **window)
    model.check()


def test_int16_layers_with_32_bit_sums(model):
    narrow = {"quantizedBiasType": schema.TensorType.INT32}
    x = model.input(1, 5, 4, 6, kind="qint16")
    add_layer(model, "CONV_2D", x, (5, 2, 2, 6), 0, {"bias_dtype": "int32"}, **WINDOWS[0], **narrow)
    add_layer(model, "FULLY_CONNECTED", x, (7, 6), 0, {"bias_dtype": "int32"}, **narrow)
    model.check()


@pytest.mark.parametrize(
    ("kind", "dtype"), [*((kind, None) for kind in KINDS), ("float32", "int8")]
)
def test_transpose_conv(model, kind, dtype):
    x = model.input(2, 3, 4, 5, kind=kind)
    for window, size in zip(WINDOWS, [(3, 4), (5, 12), (5, 9)], strict=True):
        weights, bias, out = layer_operands(model, x, (6, 3, 3, 5), 0, dtype=dtype)
        model.op("TRANSPOSE_CONV", [2, *size, 6], weights, x, bias, out=out, **window)
    model.op("TRANSPOSE_CONV", model.feed([2, *size, 6]), weights, x, out=out, **window)
    model.check()


def test_3d_convolutions(model):
    x = model.input(2, 4, 5, 6, 3)
    window = {"padding": SAME, "strideD": 2, "strideH": 1, "strideW": 3}
    add_layer(model, "CONV_3D", x, (2, 3, 2, 3, 4), 4, **window, **RELU)
    dilated = {**window, "padding": VALID, "dilationDFactor": 2, "dilationWFactor": 3}
    model.op("CONV_3D", x, model.weights(2, 3, 2, 3, 4), **dilated)
    weights, bias, out = layer_operands(model, x, (3, 2, 3, 4, 3), 3)
    model.op("CONV_3D_TRANSPOSE", [2, 8, 5, 17, 4], weights, x, bias, out=out, **window)
    model.check()


@pytest.mark.parametrize("kind", KINDS)
def test_fully_connected(model, kind):
    x = model.input(2, 3, 20, kind=kind, open_axes=[0])
    for per_channel in [False, True]:
        operands = {"per_channel": per_channel}
        add_layer(model, "FULLY_CONNECTED", x, (9, 20), 0, operands, keepNumDims=True)
        add_layer(model, "FULLY_CONNECTED", x, (9, 60), 0, operands, **RELU)
    weights, _, out = layer_operands(model, x, (5, 20), 0)
    model.op("FULLY_CONNECTED", x, weights, None, out=out)
    computed = model.input(5, 20, kind=weights.kind)
    model.op("FULLY_CONNECTED", model.input(20, kind=x.kind), computed, out=out, keepNumDims=True)
    if kind == "qint8":
        add_layer(model, "FULLY_CONNECTED", x, (9, 20), 0, {"dtype": "int4"})
    model.check()


def test_fully_connected_with_shuffled_weights(model):
    x = model.input(4, 32, kind=Kind("uint8", 0.01, 128))
    weights = model.weights(8, 32, kind=Kind("uint8", 0.01, 128), low=0, high=128)
    bias = model.weights(8, kind=Kind("int32", 1e-4), low=-999, high=999)
    out = [Kind("int16", 2**-11), x.kind]
    result, workspace = model.op("FULLY_CONNECTED", x, weights, bias, out=out, weightsFormat=1)
    workspace.record.shape = [4, 32]
    model.outputs = [result]
    model.check()


@pytest.mark.parametrize("asymmetric", [False, True])
def test_hybrid_products(model, asymmetric):
    mode = {"asymmetricQuantizeInputs": asymmetric}
    x = model.input(2, 3, 20, low=-0.5, high=2)
    x.feeds[0][0, 1] = 0
    for dtype, per_channel in [("int8", False), ("int8", True), ("int4", True)]:
        operands = {"dtype": dtype, "per_channel": per_channel}
        add_layer(model, "FULLY_CONNECTED", x, (9, 20), 0, operands, **mode, **RELU)
    kind = Kind("int8", 0.01)
    for shape in [(20, 7), (2, 20, 7)]:
        model.op("BATCH_MATMUL", x, model.weights(*shape, kind=kind, low=-127, high=128), **mode)
    weights = model.weights(7, 3, kind=kind, low=-127, high=128)
    model.op("BATCH_MATMUL", x, weights, adjX=True, adjY=True, **mode)
    model.check()


@pytest.mark.parametrize("kind", ["float32", "qint8", "qint16"])
def test_batch_matmul(model, kind):
    for adj_x, adj_y in np.ndindex(2, 2):
        x = model.input(2, 1, *[(5, 9), (9, 5)][adj_x], kind=kind)
        y = model.input(3, *[(9, 4), (4, 9)][adj_y], kind=kind)
        model.op("BATCH_MATMUL", x, y, out=kind_of(kind, 20), adjX=adj_x, adjY=adj_y)
    model.check()
    if kind == "qint8":
        # TFLite ignores the zero points.
        model.op("BATCH_MATMUL", x, y, out="int32", adjX=adj_x, adjY=adj_y)
        model.check(default_mode=False)


@pytest.mark.parametrize("kind", KINDS)
def test_pools(model, kind):
    x = model.input(2, 7, 9, 5, kind=kind, open_axes=[1, 2])
    for op in ["AVERAGE_POOL_2D", "MAX_POOL_2D", *["L2_POOL_2D"] * (kind == "float32")]:
        for window in WINDOWS:
            model.op(op, x, filterHeight=2, filterWidth=3, **window)
        model.op(
            op, model.input(1, 3, 5, 2, kind=kind), filterHeight=90, filterWidth=8, **WINDOWS[1]
        )
    model.check()


def test_reduce_window(model):
    for function, kind in enumerate(["float32", "int32", "int8", "int64", "bool", "bool"], 1):
        window = [model.constant(values, "int64") for values in [[2, 3], [1, 2], [2, 1]]]
        start = model.constant(function != 6, kind)
        model.op(
            "REDUCE_WINDOW", model.input(5, 8, kind=kind), start, *window, reduceFunction=function
        )
    model.check()


@pytest.mark.parametrize("kind", KINDS)
def test_resize(model, kind):
    x = model.input(2, 5, 7, 3, kind=kind)
    for op in ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]:
        for options in [{}, {"alignCorners": True}, {"halfPixelCenters": True}]:
            model.op(op, x, [11, 4], **options)
            model.op(op, x, model.feed([1, 14]), **options)
    # By default, int16 results are finer than TFLite's.
    model.check(default_mode=kind != "qint16")


def test_plain_reductions(model):
    takers = {op: ["float32", "int32", "int64"] for op in ["MEAN", "SUM", "REDUCE_PROD"]}
    takers |= {op: ["float32", "int32", "int64", *QUANTIZED] for op in ["REDUCE_MAX", "REDUCE_MIN"]}
    for op, kinds in {**takers, "REDUCE_ALL": ["bool"], "REDUCE_ANY": ["bool"]}.items():
        for kind in kinds:
            x = model.input(2, 3, 4, kind=kind)
            model.op(op, x, [-1, 0, 2], keepDims=True)
            model.op(op, x, 1)
    model.op("SUM", model.input(3, 2), np.zeros(0))
    model.check()


@pytest.mark.parametrize("kind", QUANTIZED)
def test_quantized_reductions(model, kind):
    x = model.input(2, 7, 5, 9, kind=kind, open_axes=[1])
    for axes, keep in [([1, 2], True), ([3], False), ([0, 1, 2, 3], False)]:
        model.op("MEAN", x, axes, keepDims=keep)
        model.op("MEAN", x, axes, out=kind_of(kind, 1), keepDims=keep)
        if kind == "quint8":
            model.op("SUM", x, axes, out=kind_of(kind, 30), keepDims=keep)
    if kind == "qint16":
        model.op("SUM", model.input(3, 5, kind=x.kind, low=-999, high=999), [1])
    if kind != "quint8":
        factors = model.input(2, 9, 2, kind=kind)
        model.op("REDUCE_PROD", factors, [0, 2], out=kind, keepDims=True)
    model.check()


def test_int8_sum(model):
    # The reference kernel reads the bytes as unsigned. The ordinary one rescales in float.
    model.op("SUM", model.input(4, 7, 9, kind="qint8"), [1], out=kind_of("qint8", 20))
    model.check(resolver=ORDINARY, steps=1)


def test_cumsum(model):
    for kind in ["float32", "int32", "int64"]:
        for exclusive, reverse in np.ndindex(2, 2):
            x = model.input(3, 5, kind=kind)
            model.op("CUMSUM", x, -1 - reverse, exclusive=exclusive, reverse=reverse)
    model.check()


def test_top_k(model):
    for kind in ["float32", "int16", "int32", "int64", "qint8", "quint8"]:
        x = model.input(3, 30, kind=kind)
        model.op("TOPK_V2", x, 7, out=[x.kind, "int32"])
        model.op("TOPK_V2", x, model.feed(2), out=[x.kind, "int16"])
    model.check()


def test_float_normalizations(model):
    x = model.input(2, 3, 2, 11, low=-4, high=4)
    model.op("SOFTMAX", x, beta=1.0)
    model.op("SOFTMAX", x, beta=0.3)
    model.op("LOG_SOFTMAX", x)
    model.op("L2_NORMALIZATION", x)
    model.op("L2_NORMALIZATION", model.feed([[0, 0], [1e-8, 0]], "float32"))
    model.check()


def test_local_response_normalization(model):
    # The reference kernel's window lacks its last channel, unlike TensorFlow's and this one's.
    x = model.input(2, 3, 2, 11, low=-4, high=4)
    model.op("LOCAL_RESPONSE_NORMALIZATION", x, radius=2, bias=1.5, alpha=0.2, beta=0.75)
    model.check(resolver=ORDINARY)


@pytest.mark.parametrize("kind", QUANTIZED)
def test_quantized_normalizations(model, kind):
    dtype = kind[1:]
    lowest = int(np.iinfo(dtype).min)
    for spread, depth in [(1, 3), (8, 50), (60, 200)]:
        x = model.input(20, depth, kind=kind_of(kind, spread))
        if kind == "qint16":
            model.op("SOFTMAX", x, out=Kind(dtype, 2**-15), beta=0.8)
            continue
        model.op("SOFTMAX", x, out=Kind(dtype, 2**-8, lowest), beta=0.8)
        model.op("LOG_SOFTMAX", x, out=Kind(dtype, 2**-4, lowest + 255))
        model.op("L2_NORMALIZATION", x, out=Kind(dtype, 2**-7, lowest + 128))
        model.op("SOFTMAX", x, out=Kind("int16", 2**-16, -32768), beta=1.0)
    model.check()
