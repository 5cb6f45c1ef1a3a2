"""By default a quantised op gives what its real numbers do, even where TFLite's kernel does not.

The standard is NumPy, or TFLite's float kernel on the dequantised operands.
"""

from dataclasses import replace

import numpy as np
import pytest

import tensorkiln
from checks import BACKENDS, assert_close, random
from flat_model import (
    ACTIVATIONS,
    QUANTIZED,
    VALID,
    Kind,
    Model,
    Subgraph,
    Tensor,
    kind_of,
    layer_operands,
)

CURVES = {"TANH": np.tanh, "SIGN_BIT": np.signbit}
WINDOW = {"padding": VALID, "strideH": 1, "strideW": 1}
POOL = {"filterHeight": 2, "filterWidth": 2, **WINDOW}


def values_of(model, tensor):
    if tensor.feeds:
        return tensor.feeds[0]
    return model.buffers[tensor.record.buffer].data.view(tensor.kind.dtype).reshape(tensor.shape)


def real(model, tensor):
    values, kind = values_of(model, tensor), tensor.kind
    if kind.scale is None:
        return values
    shape = [-1 if axis == kind.axis else 1 for axis in range(values.ndim)]
    scale = np.float32(kind.scale).reshape(shape if np.ndim(kind.scale) else ())
    return (values.astype(np.float32) - kind.zero_point) * scale


def stored(values, kind):
    if kind.scale is None:
        return np.asarray(values, kind.dtype)
    limits = np.iinfo(kind.dtype)
    steps = np.round(np.float64(values) / np.float32(kind.scale)) + kind.zero_point
    return steps.clip(limits.min, limits.max).astype(kind.dtype)


class Meanings:
    """Adds ops to a model, and keeps what each result should be."""

    def __init__(self, model):
        self.model = model
        self.expected = {}

    def expect(self, result, values):
        self.expected[result.name] = (stored(values, result.kind), result.kind)

    def op(self, op, *inputs, out, curve=None, **options):
        """Expects what TFLite's float kernel gives, followed by the fused activation `curve`."""
        kinds = [kind_of(kind) for kind in (out if isinstance(out, list) else [out])]
        twin = Model(None)
        operands = [self.float_operand(twin, x) if isinstance(x, Tensor) else x for x in inputs]
        plain = [kind if kind.scale is None else "float32" for kind in kinds]
        twin.op(op, *operands, out=plain, **options)
        if curve:
            options["fusedActivationFunction"] = getattr(ACTIVATIONS, curve)
        results = self.model.op(op, *inputs, out=kinds, **options)
        for result, values in zip(results, twin.run_tflite()[0].values(), strict=True):
            self.expect(result, CURVES[curve](values) if curve else values)

    def float_operand(self, twin, x):
        values = real(self.model, x)
        return twin.constant(values, values.dtype.name)

    def check(self, steps=1, **options):
        self.model.save()
        for backend in BACKENDS:
            loaded = tensorkiln.load(self.model.path, backend=backend, **options)
            results = loaded.run(self.model.feeds())
            for name, (expected, kind) in self.expected.items():
                allowed = None if kind.scale is None else steps
                assert_close(results[name], expected, allowed, f"{name} on {backend}")


@pytest.fixture
def meanings(model):
    return Meanings(model)


@pytest.mark.parametrize("kind", QUANTIZED)
def test_comparisons_are_those_of_the_real_numbers(model, meanings, kind):
    for spread in [0.01, 4, 700, 1e6]:
        x = model.input(300, kind=kind_of(kind, spread))
        for y in [x, model.input(9, 1, kind=x.kind), model.input(9, 1, kind=kind_of(kind, spread))]:
            for op in ["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"]:
                meanings.op(op, x, y, out="bool")
    meanings.check()


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("kind", ["float32", *QUANTIZED])
def test_every_fused_activation_is_applied(model, meanings, kind, curve):
    # The output spans little more than the activation's range, which the sums exceed.
    settings = {"out": kind_of(kind, 3.5), "curve": curve}
    x = model.input(1, 4, 5, 3, kind=kind_of(kind, 8))
    y = model.input(1, 4, 5, 3, kind=kind_of(kind, 6), low=1, high=60)
    for op in ["ADD", "SUB", "MUL", "DIV"]:
        if op == "DIV" and y.kind.scale is not None:
            y = model.input(3, kind=replace(y.kind, zero_point=0), low=1, high=60)
        meanings.op(op, x, y, **settings)
    meanings.op("CONCATENATION", x, model.input(1, 2, 5, 3, kind=kind), axis=1, **settings)
    meanings.op("MAX_POOL_2D", x, **POOL, **settings)
    meanings.op("AVERAGE_POOL_2D", x, **POOL, **settings)
    if kind == "float32":
        meanings.op("L2_POOL_2D", x, **POOL, **settings)

    def operands(shape, axis):
        return layer_operands(model, x, shape, axis)[:2]

    meanings.op("FULLY_CONNECTED", x, *operands((7, 3), 0), **settings)
    meanings.op("CONV_2D", x, *operands((4, 2, 2, 3), 0), **WINDOW, **settings)
    depthwise = {"depthMultiplier": 1, **WINDOW}
    meanings.op("DEPTHWISE_CONV_2D", x, *operands((1, 2, 2, 3), 3), **depthwise, **settings)
    weights, bias = operands((4, 2, 2, 3), 0)
    meanings.op("TRANSPOSE_CONV", [1, 5, 6, 4], weights, x, bias, **WINDOW, **settings)
    meanings.check()


def test_a_fused_tanh_of_plain_integers_is_refused(model):
    x = model.input(4, kind="int32")
    model.op("ADD", x, x, fusedActivationFunction=ACTIVATIONS.TANH)
    with pytest.raises(tensorkiln.Error, match="fused TANH needs real numbers"):
        tensorkiln.load(model.save()).run(model.feeds())


@pytest.mark.parametrize("kind", QUANTIZED)
def test_ops_that_move_values_follow_each_scale(model, meanings, kind):
    x, y = (model.input(2, 4, 4, 4, kind=kind_of(kind, spread)) for spread in [9, 2])
    one = model.input(kind=kind_of(kind, 1))
    edges = [[0, 0], [1, 2], [0, 1], [0, 0]]
    out = kind_of(kind, 4)
    for op, inputs, options in [
        ("MAXIMUM", [x, y], {}),
        ("MINIMUM", [x, y], {}),
        ("SELECT_V2", [model.input(4, kind="bool"), x, y], {}),
        ("RESHAPE", [x, [8, 16]], {}),
        ("TRANSPOSE", [x, [3, 1, 0, 2]], {}),
        ("GATHER", [x, [1, 1, 0]], {}),
        ("PAD", [x, edges], {}),
        ("PADV2", [x, edges, one], {}),
        ("FILL", [[3], one], {}),
        ("ZEROS_LIKE", [x], {}),
        ("REDUCE_MAX", [y, [1]], {}),
        ("REDUCE_PROD", [y, [1]], {}),
        ("MAX_POOL_2D", [y], POOL),
        ("AVERAGE_POOL_2D", [x], POOL),
        ("RESIZE_BILINEAR", [x, [7, 5]], {}),
        ("RESIZE_NEAREST_NEIGHBOR", [x, [7, 5]], {}),
        ("MATRIX_DIAG", [x], {}),
        ("SCATTER_ND", [[[3], [0], [3]], model.input(3, 4, kind=y.kind), [5, 4]], {}),
        ("FLOOR_MOD", [x, model.feed([50], Kind(x.kind.dtype, 0.0173))], {}),
    ]:
        meanings.op(op, *inputs, out=out, **options)
    meanings.op("SPLIT", 1, x, out=[x.kind, out], numSplits=2)
    meanings.op("TOPK_V2", x, 2, out=[out, "int32"])
    meanings.check()


def test_a_stored_zero_is_not_taken_for_zero(model, meanings):
    x = model.feed([[5, 0, -7], [0, 5, 5]], Kind("int8", 0.1, 5))
    meanings.op("MATRIX_DIAG", x, out=x.kind)
    meanings.op("WHERE", x, out="int64")
    products = model.op("BATCH_MATMUL", x, x, out="int32", adjY=True)
    meanings.expect(products, (x.feeds[0] - 5).astype(int) @ (x.feeds[0] - 5).T)
    meanings.check()


@pytest.mark.parametrize("kind", QUANTIZED)
def test_outputs_may_have_any_scale(model, meanings, kind):
    x = model.input(3, 20, kind=kind_of(kind, 6))
    out = replace(kind_of(kind, 9), zero_point=110 if kind == "quint8" else -20)
    meanings.op("SOFTMAX", x, out=out, beta=1.0)
    for op in ["LOG_SOFTMAX", "L2_NORMALIZATION", "LOGISTIC", "TANH", "EXP", "GELU"]:
        meanings.op(op, x, out=out)
    meanings.op("MUL", x, x, out=Kind("int8", 0.1, -100))
    meanings.check()


@pytest.mark.parametrize("kind", QUANTIZED)
def test_a_far_finer_output_saturates(model, meanings, kind):
    x, y = (model.input(9, 30, kind=kind_of(kind, spread)) for spread in [3000, 4])
    out = kind_of(kind, 0.02)
    for op in ["ABS", "NEG", "RELU", "HARD_SWISH", "ELU", "GELU"]:
        meanings.op(op, x, out=out)
    for op in ["ADD", "SUB", "MUL", "PRELU", "SQUARED_DIFFERENCE"]:
        meanings.op(op, x, y, out=out)
    meanings.op("SUM", x, [1], out=out)
    meanings.check()


def test_int16_functions_follow_a_steep_curve(model, meanings):
    x = model.feed(np.arange(1, 600), Kind("int16", 1e-3))
    for op in ["LOG", "RSQRT", "SQRT"]:
        meanings.op(op, x, out=Kind("int16", 1e-3))
    below = model.feed([-5, 0], x.kind)
    for op, edge in [("LOG", -np.inf), ("RSQRT", np.inf), ("SQRT", 0)]:
        meanings.expect(model.op(op, below), [edge, edge])
    meanings.check()


@pytest.mark.parametrize("kind", QUANTIZED)
def test_a_large_resize_does_not_drift(model, meanings, kind):
    x = model.input(1, 8, 3, 2, kind=kind)
    meanings.op("RESIZE_BILINEAR", x, [500, 3], out=x.kind)
    meanings.check()


def test_scales_near_a_power_of_two_are_not_rounded_to_it(model, meanings):
    x = model.input(300, kind=Kind("int16", 2**-12 * 1.0005))
    meanings.op("ADD", x, model.input(300, kind=Kind("int16", 2**-15)), out=Kind("int16", 2**-12))
    meanings.check()


def test_long_sums_do_not_overflow(model, meanings):
    loud = model.feed(np.full((1, 300, 300, 1), 30000), Kind("int16", 1e-4))
    meanings.expect(model.op("MEAN", loud, [1, 2]), [[3]])
    whole = {"filterHeight": 300, "filterWidth": 300, **WINDOW}
    meanings.expect(model.op("AVERAGE_POOL_2D", loud, **whole), [[[[3]]]])

    flat = model.feed(np.full((1, 40000), 127), Kind("int8", 0.05, -128))
    meanings.op("LOG_SOFTMAX", flat, out=Kind("int8", 1 / 16, 127))
    meanings.op("L2_NORMALIZATION", flat, out=Kind("int8", 1 / 128))

    row = model.feed(np.full((1, 1000), 30000), Kind("int16", 1e-4))
    weights = model.constant(np.full((2, 1000), 120), Kind("int8", 1e-3))
    bias = model.constant([5, -5], Kind("int32", 1e-7))
    meanings.op("FULLY_CONNECTED", row, weights, bias, out=Kind("int16", 0.02))

    row = model.input(4, 500, kind=Kind("int8", 1))
    weights = model.weights(3, 500, kind=Kind("int8", 1))
    meanings.op("FULLY_CONNECTED", row, weights, None, out=Kind("int8", 1e-5))
    meanings.check()


@pytest.mark.parametrize("depth", [57, 58, 516, 517])
def test_sums_of_16_bits_around_the_limit_of_32(model, meanings, depth):
    """516 weights of 127, or nine taps of 57, are the most that cannot overflow."""
    image = model.feed(np.full((1, 6, 6, depth), -32768), Kind("int16", 1e-4))
    bias = model.constant(np.zeros(16), Kind("int64", 1e-7))
    for side in (1, 3) if depth < 100 else (1,):
        weights = model.constant(np.full((16, side, side, depth), 127), Kind("int8", 1e-3))
        meanings.op("CONV_2D", image, weights, bias, out=Kind("int16", 0.02), **WINDOW)
    meanings.check()


def test_an_open_mean_rounds_as_a_fixed_one(model):
    x = model.input(1, 2, 2, 200, kind="qint8", open_axes=[1, 2])
    model.op("MEAN", x, [1, 2])
    fixed = tensorkiln.load(model.save())(x.feeds[0])
    assert_close(
        tensorkiln.load(model.path, shapes={x.name: [1, None, None, 200]})(x.feeds[0]), fixed
    )


def test_weights_and_biases_keep_their_own_encodings(model, meanings):
    x = model.input(4, 9, kind="qint8")
    weights = model.weights(5, 9, kind=Kind("int8", 0.004))
    bias = model.weights(5, kind=Kind("int32", 0.01), low=-99, high=99)
    meanings.op("FULLY_CONNECTED", x, weights, bias, out=kind_of("qint8", 8))

    offset = model.weights(5, 9, kind=Kind("uint8", 0.004, 121))
    meanings.op("FULLY_CONNECTED", model.input(4, 9), offset, None, out="float32")
    meanings.op("EMBEDDING_LOOKUP", model.feed([4, 0, 2]), offset, out="float32")
    meanings.check()


def test_values_keep_their_meaning_between_subgraphs(model, meanings):
    x = model.input(30, kind=Kind("int8", 0.01, 3))
    out = Kind("int8", 0.04, -9)
    branch = Subgraph(model)
    branch.op("ABS", branch.input(30, kind=Kind("int8", 0.02, 0)))
    choice = {"thenSubgraphIndex": branch.index, "elseSubgraphIndex": branch.index}
    result = model.op("IF", model.input(kind="bool"), x, out=out, **choice)
    meanings.expect(result, np.abs(real(model, x)))

    condition, body = Subgraph(model), Subgraph(model)
    condition.input(30, kind=x.kind)
    condition.op("LESS", condition.input(kind="int32"), 3, out="bool")
    body.op("NEG", body.input(30, kind=Kind("int8", 0.02, 0)), out=Kind("int8", 0.02, 20))
    body.op("ADD", body.input(kind="int32"), 1)
    parts = {"condSubgraphIndex": condition.index, "bodySubgraphIndex": body.index}
    results = model.op("WHILE", x, model.feed(0), out=[out, "int32"], **parts)
    meanings.expect(results[0], -real(model, x))
    meanings.check()


@pytest.mark.parametrize("curve", ["RELU", "TANH"])
def test_an_integer_svdf_applies_its_activation(model, meanings, curve):
    x = model.input(3, 6, kind=Kind("int8", 0.01))
    features = model.weights(8, 6, kind=Kind("int8", 0.005))
    time = model.weights(8, 2, kind=Kind("int16", 3e-5))
    state = model.variable(3, 16, kind=Kind("int16", 2e-3))
    options = {"rank": 1, "fusedActivationFunction": getattr(ACTIVATIONS, curve)}
    y = model.op("SVDF", x, features, time, None, state, out=Kind("int8", 0.02), **options)
    sums = real(model, x) @ real(model, features).T * real(model, time)[:, -1]
    meanings.expect(y, np.tanh(sums) if curve == "TANH" else sums.clip(0))
    meanings.check()


@pytest.mark.filterwarnings("ignore:quantised the input")
@pytest.mark.parametrize("exact", [False, True])
def test_int4_saturates(model, backend, exact):
    values = random(2, 50, low=-9, high=9)
    x = model.feed(values, "float32")
    scales = np.float32([[0.25], [0.5]])
    wide = model.feed(np.arange(-30, 30), Kind("int8", 0.25))
    narrow = model.input(2, 50, kind=Kind("int8", 0.25))
    narrow.record.type = model.tensor("int4").record.type
    narrow.feeds = [values]
    expected = {}
    for source, kind, wanted in [
        (x, Kind("int4", 0.25), np.round(values / 0.25).clip(-8, 7) * 0.25),
        (x, Kind("int4", scales.ravel()), np.round(values / scales).clip(-8, 7) * scales),
        (wide, Kind("int4", 0.25), wide.feeds[0].clip(-8, 7) * 0.25),
        (narrow, None, np.round(values / 0.25).clip(-8, 7) * 0.25),
    ]:
        quantized = source if kind is None else model.op("QUANTIZE", source, out=kind)
        expected[model.op("DEQUANTIZE", quantized, out="float32").name] = np.float32(wanted)
    results = tensorkiln.load(model.save(), backend=backend, exact=exact).run(model.feeds())
    for name, wanted in expected.items():
        assert_close(results[name], wanted, label=name)


def test_verify_agrees_with_the_default(model, kiln):
    x, y = (model.input(200, kind=Kind("int8", 2)) for _ in "xy")
    model.op("GREATER", x, y, out="bool")
    model.op("ADD", x, y, out=Kind("int8", 0.01), fusedActivationFunction=ACTIVATIONS.TANH)
    kiln("verify", model.save())


def test_a_variable_may_be_written_and_read_at_different_scales(model, meanings):
    x = model.input(50, kind=Kind("int8", 0.02, 9))
    variable = model.op("VAR_HANDLE", out="resource", sharedName="kept", container="")
    model.op("ASSIGN_VARIABLE", variable, x, out=[])
    for kind in [Kind("int8", 0.03, -20), Kind("int8", 0.05, 4)]:
        meanings.expect(model.op("READ_VARIABLE", variable, out=kind), real(model, x))
    meanings.check()


def test_a_sum_of_very_many_bytes_does_not_wrap(model, meanings):
    x = model.feed(np.full((1, 70_000), 127), Kind("int8", 0.01, -128))
    weights = model.constant(np.full((2, 70_000), 127), Kind("int8", 0.01))
    y = model.op("FULLY_CONNECTED", x, weights, None, out=Kind("int8", 2000.0))
    meanings.expect(y, real(model, x) @ real(model, weights).T)
    meanings.check()


@pytest.mark.parametrize("kind", ["float32", "qint8"])
def test_l2_normalization_applies_its_activation(model, meanings, kind):
    x = model.input(3, 9, kind=kind)
    out = Kind("int8", 1 / 128) if kind == "qint8" else kind
    y = model.op("L2_NORMALIZATION", x, out=out, fusedActivationFunction=ACTIVATIONS.RELU)
    values = real(model, x)
    meanings.expect(y, np.maximum(values / np.linalg.norm(values, axis=1, keepdims=True), 0))
    meanings.check()
