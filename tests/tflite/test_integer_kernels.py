"""The shortcuts that quantised convolutions take change no bit of their results."""

import platform

import numpy as np
import pytest

import tensorkiln
from checks import random
from flat_model import SAME, VALID, Kind, layer_operands

# Without instructions for products of bytes, operands are widened to 16 bits.
TARGETS = ["x86-64-v2", "x86-64-v3"] if platform.machine() == "x86_64" else ["aarch64"]


def plan_after_check(model, target, folder):
    (expected,) = model.run_tflite()
    options = {"exact": True, "target": target, "choices": {"winograd": 2}, "dump_ir": folder}
    for name, result in tensorkiln.load(model.save(), **options).run(model.feeds()).items():
        np.testing.assert_array_equal(result, expected[name])
    return (folder / "3-plan.txt").read_text()


@pytest.mark.parametrize("target", TARGETS)
def test_winograd_on_odd_sizes_and_channels(model, target, tmp_path):
    layers = [((1, 7, 9, 1), 3, SAME), ((2, 6, 5, 35), 17, VALID), ((1, 1, 4, 16), 40, SAME)]
    for kind in [Kind("int8", 0.02, -128), Kind("uint8", 0.02, 200)]:
        for shape, outputs, padding in layers:
            x = model.input(*shape, kind=kind)
            weights, bias, out = layer_operands(model, x, (outputs, 3, 3, shape[3]), 0)
            model.op("CONV_2D", x, weights, bias, out=out, padding=padding, strideH=1, strideW=1)
    assert plan_after_check(model, target, tmp_path).count("winograd2") == 6


@pytest.mark.parametrize(("channels", "is_used"), [(1841, True), (1842, False)])
def test_winograd_on_the_largest_sums(model, channels, is_used, tmp_path):
    """Four times 9 * 255 * 127 * channels fits 32 bits up to 1841 channels."""
    x = model.feed(np.full((1, 4, 4, channels), 127), Kind("int8", 1.0, -128))
    values = np.full((2, 3, 3, channels), 127) * np.reshape([1, -1], (2, 1, 1, 1))
    weights = model.constant(values, Kind("int8", 1.0))
    bias = model.constant(np.zeros(2), Kind("int32", 1.0))
    out = Kind("int8", 2.0**23)
    model.op("CONV_2D", x, weights, bias, out=out, padding=SAME, strideH=1, strideW=1)
    assert ("winograd2" in plan_after_check(model, TARGETS[-1], tmp_path)) == is_used


@pytest.mark.parametrize(("dtype", "target"), [("int8", "cascadelake"), ("uint8", "cortex-a76")])
def test_a_residual_is_stored_with_the_sign_that_dots_take(model, dtype, target, tmp_path):
    def pointwise(x):
        values = random(8, 1, 1, 8, dtype=np.int32, low=-127, high=128)
        zero_point = 128 if dtype == "uint8" else 0
        weights = model.constant(values + zero_point, Kind(dtype, 0.01, zero_point))
        bias = model.weights(8, kind=Kind("int32", 0.01 * x.kind.scale), low=-500, high=500)
        out = Kind(dtype, 2 * x.kind.scale, 100)
        return model.op("CONV_2D", x, weights, bias, out=out, padding=SAME, strideH=1, strideW=1)

    residual = pointwise(model.input(1, 5, 5, 8, kind=Kind(dtype, 0.02, 3)))
    model.op("ADD", residual, pointwise(residual), out=Kind(dtype, 0.2, 50))
    model.check()
    tensorkiln.compile(model.path, tmp_path / "libmodel.so", target=target, dump_ir=tmp_path)
    # Only the model's input needs a kernel to flip it.
    assert (tmp_path / "3-plan.txt").read_text().count("\n  map") == 1
