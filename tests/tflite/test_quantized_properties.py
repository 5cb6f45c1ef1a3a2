"""Random quantised layers equal TFLite 2.19's reference kernels bit for bit under `exact`."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import checks
from flat_model import SAME, VALID, Kind, Model, layer_operands

sizes = st.integers(1, 9)
channels = st.sampled_from([1, 2, 3, 7, 8, 17, 32, 35])
small = st.integers(1, 3)
activations = st.integers(0, 3)


def near(draw, scale, octaves):
    return scale * 2 ** draw(st.floats(-octaves, octaves))


def draw_kind(draw, dtype, scale=0.02, octaves=9):
    limits = np.iinfo(dtype)
    ends = st.sampled_from([limits.min, limits.max])
    zero_point = 0 if dtype == "int16" else draw(ends | st.integers(limits.min, limits.max))
    return Kind(dtype, near(draw, scale, octaves), zero_point)


def draw_window(draw, x, dilated=True):
    """The taps and the options of a window that fits the image `x`."""
    taps, dilations = [draw(st.integers(1, 4)) for _ in "hw"], [draw(small) for _ in "hw"]
    spans = [(n - 1) * (d if dilated else 1) + 1 for n, d in zip(taps, dilations, strict=True)]
    fits = spans[0] <= x.shape[1] and spans[1] <= x.shape[2]
    options = {"padding": draw(st.sampled_from([SAME, VALID])) if fits else SAME}
    options |= {"strideH": draw(small), "strideW": draw(small)}
    options["fusedActivationFunction"] = draw(activations)
    if dilated:
        options |= {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}
    return taps, options


def add_weighted(draw, model, op, x, shape, axis, **options):
    weights, bias, out = layer_operands(model, x, shape, axis, draw(st.booleans()))
    out = draw_kind(draw, out.dtype, out.scale, 7)
    model.op(op, x, weights, bias, out=out, **options)


def conv(draw, model, x):
    taps, options = draw_window(draw, x)
    add_weighted(draw, model, "CONV_2D", x, (draw(channels), *taps, x.shape[3]), 0, **options)


def depthwise(draw, model, x):
    taps, options = draw_window(draw, x)
    options["depthMultiplier"] = draw(small)
    shape = (1, *taps, x.shape[3] * options["depthMultiplier"])
    add_weighted(draw, model, "DEPTHWISE_CONV_2D", x, shape, 3, **options)


def dense(draw, model, x):
    shape = (draw(channels), int(np.prod(x.shape[draw(small) :])))
    fused = {"fusedActivationFunction": draw(activations)}
    add_weighted(draw, model, "FULLY_CONNECTED", x, shape, 0, **fused)


def other_operand(draw, model, x):
    shape = [n if draw(st.booleans()) else 1 for n in x.shape]
    return model.input(*shape, kind=draw_kind(draw, x.kind.dtype, x.kind.scale, 6))


def add(draw, model, x):
    y = other_operand(draw, model, x)
    out = draw_kind(draw, x.kind.dtype, max(x.kind.scale, y.kind.scale), 5)
    op = draw(st.sampled_from(["ADD", "SUB"]))
    model.op(op, x, y, out=out, fusedActivationFunction=draw(activations), potScaleInt16=False)


def mul(draw, model, x):
    y = other_operand(draw, model, x)
    scale = x.kind.scale * y.kind.scale * np.iinfo(x.kind.dtype).max
    out = draw_kind(draw, x.kind.dtype, scale, 8)
    model.op("MUL", x, y, out=out, fusedActivationFunction=draw(activations))


def mean(draw, model, x):
    axes = draw(st.lists(st.integers(0, 3), min_size=1, max_size=3))
    out = draw_kind(draw, x.kind.dtype, x.kind.scale, 4)
    model.op("MEAN", x, axes, out=out, keepDims=draw(st.booleans()))


def pool(draw, model, x):
    taps, options = draw_window(draw, x, dilated=False)
    for op in ["AVERAGE_POOL_2D", "MAX_POOL_2D"]:
        model.op(op, x, filterHeight=taps[0], filterWidth=taps[1], **options)


def resize(draw, model, x):
    options = draw(st.sampled_from([{}, {"alignCorners": True}, {"halfPixelCenters": True}]))
    size = [draw(st.integers(1, 20)) for _ in "hw"]
    for op in ["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"]:
        model.op(op, x, size, **options)


def softmax(draw, model, x):
    lowest = int(np.iinfo(x.kind.dtype).min)
    is_wide = x.kind.dtype == "int16"
    x = model.input(*x.shape, kind=replace(x.kind, scale=x.kind.scale / (256 if is_wide else 1)))
    out = Kind("int16", 2**-15) if is_wide else Kind(x.kind.dtype, 2**-8, lowest)
    model.op("SOFTMAX", x, out=out, beta=near(draw, 1, 2))


@pytest.mark.parametrize("layer", [conv, depthwise, dense, add, mul, mean, pool, resize, softmax])
@settings(max_examples=8)
@given(data=st.data())
def test_layers_are_exact(layer, data):
    checks.reseed()
    draw = data.draw
    model = Model(Path(tempfile.mkdtemp()) / "model.tflite")
    for dtype in ["int8", "uint8", "int16"]:
        shape = (draw(st.integers(1, 2)), draw(sizes), draw(sizes), draw(channels))
        layer(draw, model, model.input(*shape, kind=draw_kind(draw, dtype)))
    # By default, a resize samples more finely than TFLite's.
    model.check(default_mode=layer is not resize)
