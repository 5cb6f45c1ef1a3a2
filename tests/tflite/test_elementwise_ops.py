import numpy as np
import pytest

import tensorkiln
from checks import assert_close
from flat_model import ACTIVATIONS, QUANTIZED, Kind, kind_of, schema

EIGHT_BIT = ("qint8", "quint8")


def every_value(model, kind, spread=8.0):
    """An input with every value of an 8-bit type, or a sample of a 16-bit one with both ends."""
    kind = kind_of(kind, spread)
    limits = np.iinfo(kind.dtype)
    count = 256 if limits.bits == 8 else 4099
    return model.feed(np.linspace(limits.min, limits.max, count).round(), kind)


def test_float_functions(model):
    x = model.input(3, 37, low=-8, high=8)
    for op in ["ABS", "COS", "ELU", "EXP", "HARD_SWISH", "LOGISTIC", "NEG", "SIGN", "SIN"]:
        model.op(op, x)
    for op in ["RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1", "SQUARE", "TANH"]:
        model.op(op, x)
    for op in ["LOG", "RSQRT", "SQRT"]:
        model.op(op, model.input(41, low=0.01, high=9))
    for op in ["CEIL", "FLOOR", "ROUND"]:
        model.op(op, model.feed(np.arange(-12, 12) / 4, "float32"))
    model.op("GELU", x)
    model.op("GELU", x, approximate=True)
    model.op("LEAKY_RELU", x, alpha=0.3)
    model.op("LEAKY_RELU", x, alpha=1.5)
    model.op("PRELU", x, model.weights(37))
    model.check()


def test_functions_of_other_plain_types(model):
    kinds = {"ABS": ["int16", "int32"], "NEG": ["int32", "int64"], "SIGN": ["float64", "int32"]}
    for op, names in {**kinds, "LOGICAL_NOT": ["bool"]}.items():
        for kind in names:
            model.op(op, model.input(19, kind=kind))
    for op in ["REAL", "IMAG", "COMPLEX_ABS"]:
        model.op(op, model.input(2, 7, kind="complex64"), out="float32")
    model.check()


@pytest.mark.parametrize("kind", QUANTIZED)
def test_quantized_functions(model, kind):
    takers = {
        "qint8": "ABS EXP GELU HARD_SWISH LOG RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1",
        "quint8": "GELU HARD_SWISH RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1",
        "qint16": "ABS EXP LOG RELU RELU6",
    }
    for spread in [1.5, 9, 30]:
        x = every_value(model, kind, spread)
        for op in takers[kind].split():
            model.op(op, x, out=kind_of(kind, spread * 0.8))
        for alpha in [0.2, -0.4, 1.7]:
            model.op("LEAKY_RELU", x, alpha=alpha, out=kind_of(kind, spread))
        if kind in EIGHT_BIT:
            model.op("GELU", x, approximate=True, out=kind_of(kind, spread))
    # By default, int16 results are finer than TFLite's.
    model.check(default_mode=kind != "qint16")


@pytest.mark.parametrize("kind", QUANTIZED)
def test_quantized_logistic_and_tanh(model, kind):
    dtype = kind[1:]
    lowest = int(np.iinfo(dtype).min)
    inputs = [every_value(model, kind, spread) for spread in [3, 16, 40]]
    if kind == "qint16":
        inputs += [every_value(model, Kind(dtype, 2.0**power)) for power in [-12, -11, -10]]
    for x in inputs:
        is_wide = kind == "qint16"
        model.op("LOGISTIC", x, out=Kind(dtype, 2**-15) if is_wide else Kind(dtype, 2**-8, lowest))
        model.op(
            "TANH", x, out=Kind(dtype, 2**-15) if is_wide else Kind(dtype, 2**-7, lowest + 128)
        )
    model.check()


def test_quantized_elu(model):
    model.op("ELU", every_value(model, "qint8"), out="qint8")
    model.check()


def test_quantized_rsqrt(model):
    for scale in [0.004, 0.3]:
        x = every_value(model, Kind("int8", scale, -128))
        model.op("RSQRT", x, out=Kind("int8", scale**-0.5 / 300, -128))
    x = model.input(999, kind=Kind("int16", 1e-3), low=0, high=32768)
    model.op("RSQRT", x, out=Kind("int16", 1e-4))
    # By default, int16 results are finer than TFLite's.
    model.check(default_mode=False)


def test_chains_of_lookups(model):
    x = every_value(model, "qint8")
    gate = model.op("LOGISTIC", x, out=Kind("int8", 2**-8, -128))
    swish = model.op("MUL", x, gate, out="qint8")
    shifted = model.op("ADD", swish, model.constant([17], "qint8"), out="qint8")
    model.op("QUANTIZE", model.op("HARD_SWISH", shifted, out="qint8"), out="quint8")
    model.op("MUL", model.input(256, kind="qint8"), gate, out="qint8")
    model.check(default_mode=False)


PLAIN_BINARY = {
    "ADD": "float32 int16 int32 int64",
    "ATAN2": "float32 float64",
    "BITWISE_XOR": "int8 int16 int32 uint8 uint16 uint32",
    "LOGICAL_AND": "bool",
    "LOGICAL_OR": "bool",
    "MAXIMUM": "float32 int8 int16 int32 int64 uint8",
    "MINIMUM": "float32 int8 int16 int32 int64 uint8",
    "MUL": "float32 int16 int32 int64 uint32 complex64",
    "SQUARED_DIFFERENCE": "float32 int32",
    "STABLEHLO_ADD": "float32 int32",
    "STABLEHLO_MAXIMUM": "float32 int32",
    "STABLEHLO_MINIMUM": "float32 int32",
    "STABLEHLO_MULTIPLY": "float32 int32",
    "SUB": "float32 int32 int64",
}


def test_plain_binary_ops(model):
    for op, kinds in PLAIN_BINARY.items():
        other = (2, 3, 9) if op.startswith(("ATAN2", "STABLEHLO")) else (3, 1)
        for kind in kinds.split():
            model.op(op, model.input(2, 3, 9, kind=kind), model.input(*other, kind=kind))
    for kind in ["float32", "int32"]:
        model.op("ADD_N", *[model.input(2, 5, kind=kind) for _ in range(4)])
        exponents = model.input(5, kind=kind, low=0, high=4)
        model.op("POW", model.input(3, 5, kind=kind, low=1, high=6), exponents)
    for kind in PLAIN_BINARY["BITWISE_XOR"].split():
        counts = model.input(9, kind=kind, low=0, high=40)
        model.op("RIGHT_SHIFT", model.input(3, 9, kind=kind, high=100), counts)
    model.check()


def test_division(model):
    floors = "float32 int8 int16 int32"
    takers = {"DIV": "float32 int32", "FLOOR_DIV": floors, "FLOOR_MOD": floors + " int64"}
    for op, kinds in takers.items():
        for kind in kinds.split():
            x = model.input(7, 4, kind=kind, low=-90, high=90)
            model.op(op, x, model.feed([3, -4, 7, -1], kind))
    model.op("FLOOR_DIV", model.feed([1, 3], "float32"), model.feed([0.1, 0.3], "float32"))
    model.check()


@pytest.mark.parametrize("activation", ["RELU", "RELU6", "RELU_N1_TO_1", "TANH"])
def test_fused_activations(model, activation):
    fused = {"fusedActivationFunction": getattr(ACTIVATIONS, activation)}
    for kind in ["float32", "int32", "qint8"]:
        x, y = (model.input(40, kind=kind_of(kind, 20)) for _ in range(2))
        for op in ["ADD", "SUB", "MUL"]:
            model.op(op, x, y, out=kind_of(kind, 20), **fused)
    model.op("DIV", model.input(40), model.input(40), **fused)
    model.check(default_mode=activation != "TANH")


@pytest.mark.parametrize("kind", QUANTIZED)
def test_quantized_binary_ops(model, kind):
    x = model.input(5, 7, 11, kind=kind)
    for y in [model.input(5, 7, 11, kind=kind), model.input(7, 1, kind=kind_of(kind, 0.3))]:
        for op in ["ADD", "SUB", "MUL"]:
            model.op(op, x, y, out=kind_of(kind, 6))
        if kind == "qint8":
            model.op("SQUARED_DIFFERENCE", x, y, out=kind_of(kind, 20))
        if kind in EIGHT_BIT:
            model.op("PRELU", x, y, out=kind)
    for op in ["MAXIMUM", "MINIMUM"]:
        model.op(op, x, model.input(11, kind=x.kind))
    model.check()


def test_the_default_mode_rounds_positive_ties_as_tflite_does(model, backend):
    x, halved = every_value(model, Kind("int8", 0.013, -128)), Kind("int8", 0.026, -128)
    model.op("RELU", x, out=halved)
    model.op("ADD", x, model.input(256, kind=x.kind), out=halved)
    results = tensorkiln.load(model.save(), backend=backend).run(model.feeds())
    for name, expected in model.run_tflite()[0].items():
        assert_close(results[name], expected, label=name)


def test_int16_arithmetic_with_fixed_scales(model):
    x, y = (model.input(300, kind=Kind("int16", 2.0**power)) for power in [-12, -15])
    for op in ["ADD", "SUB"]:
        model.op(op, x, y, potScaleInt16=True)
        model.op(op, y, x, out=x.kind, potScaleInt16=True)
        model.op(op, x, y, potScaleInt16=False)
    for out in [Kind("int8", 2**-7), Kind("uint8", 2**-7, 128)]:
        model.op("MUL", y, model.input(300, kind=y.kind), out=out)
    model.check()


def test_quantized_division(model):
    # For smaller dividends TFLite shifts by more than 31 bits, and its results are noise.
    x = model.feed([*range(120), *range(137, 256)], Kind("uint8", 0.03, 128))
    y = model.feed([[1], [64], [99], [101], [103], [170], [255]], Kind("uint8", 0.05, 100))
    model.op("DIV", x, y, out=Kind("uint8", 0.04, 120))
    model.check()


def test_comparisons(model):
    for op in ["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"]:
        kinds = ["float32", "int32", "int64", *["bool"] * (op in ["EQUAL", "NOT_EQUAL"])]
        for kind in kinds + ["int16"] * (op in ["EQUAL", "GREATER_EQUAL", "LESS"]):
            x = model.input(4, 9, kind=kind)
            model.op(op, x, model.input(9, kind=kind), out="bool")
            model.op(op, x, x, out="bool")
        for kind in EIGHT_BIT:
            # The second spread gives scales above 1, where TFLite compares only signs.
            for spread in [1, 700]:
                y = model.input(5, 1, kind=kind_of(kind, spread))
                model.op(op, every_value(model, kind, spread), y, out="bool")
    model.check()


def test_select(model):
    for kind in ["bool", "float32", "int16", "int32", "int64", "uint32", "qint8", "quint8"]:
        x = model.input(4, 5, kind=kind)
        y = model.input(4, 5, kind=x.kind)
        for shape in [(4, 5), (4,), ()]:
            model.op("SELECT", model.input(*shape, kind="bool"), x, y, out=x.kind)
        model.op("SELECT_V2", model.input(3, 1, 5, kind="bool"), x, y, out=x.kind)
    model.check()


def test_cast(model):
    kinds = "bool int8 int16 int32 int64 uint8 uint16 uint32 float16 float32 float64 complex64"
    for source in kinds.split():
        x = model.feed([0, 1, 2.5, 7, 100], source)
        for target in kinds.split():
            model.op("CAST", x, out=target)
    model.op("CAST", model.constant([[-8, 7, 3], [0, -1, 1]], "int4"), out="float32")
    model.check()


def test_bitcast(model):
    model.op("BITCAST", model.input(3, 2), out="int32")
    model.op("BITCAST", model.input(3, kind="uint32"), out="int16")
    model.op("BITCAST", model.input(3, 2, kind="int16"), out="uint32")
    model.check()


def test_quantize_and_dequantize(model):
    ties = model.feed(np.arange(-300, 300) / 8, "float32")
    for kind in QUANTIZED:
        model.op("QUANTIZE", model.input(200, low=-3, high=3), out=kind)
        model.op("QUANTIZE", ties, out=Kind(kind[1:], 0.25, 0 if kind == "qint16" else 9))
        x = every_value(model, kind)
        model.op("DEQUANTIZE", x, out="float32")
        for target in {"qint16": ["qint8", "qint16"]}.get(kind, EIGHT_BIT):
            model.op("QUANTIZE", x, out=target)
    model.op("QUANTIZE", every_value(model, Kind("int8", 0.1, -5)), out=Kind("uint8", 0.1, 123))
    model.op("QUANTIZE", every_value(model, "qint16"), out=Kind("int32", 1e-5))
    wide = model.input(99, kind=Kind("int32", 1e-5), low=-(10**6), high=10**6)
    model.op("QUANTIZE", wide, out="qint8")
    model.op("DEQUANTIZE", model.input(17, kind="float16"), out="float32")
    model.check()


def test_quantize_and_dequantize_along_an_axis(model):
    for dtype in ["int8", "uint8"]:
        kind = Kind(dtype, [0.01, 0.02, 0.005], 7, axis=1)
        model.op("QUANTIZE", model.input(2, 3, 5), out=kind)
        model.op("DEQUANTIZE", model.input(2, 3, 5, kind=kind), out="float32")
    model.op("DEQUANTIZE", model.constant([[-8, 7], [3, 0]], Kind("int4", 0.5)), out="float32")
    model.check()


def test_fake_quant(model):
    x = model.input(200, low=-3, high=3)
    model.op("FAKE_QUANT", x, min=-1.3, max=2.0, numBits=8)
    model.op("FAKE_QUANT", x, min=0.0, max=1.0, numBits=3)
    model.check()


def test_bucketize(model):
    for kind in ["float32", "float64", "int32", "int64"]:
        x = model.feed([[-7, -2, 0], [1, 3, 9]], kind)
        model.op("BUCKETIZE", x, out="int32", boundaries=[-2.0, 0.5, 3.0])
    model.check()


def test_arg_max_and_arg_min(model):
    for op in ["ARG_MAX", "ARG_MIN"]:
        for kind in ["bool", "float32", "int32", "qint8", "quint8"]:
            x = model.input(3, 4, 19, kind=kind)
            model.op(op, x, [-1], out="int32", outputType=schema.TensorType.INT32)
            model.op(op, x, 1, out="int64", outputType=schema.TensorType.INT64)
    model.check()
