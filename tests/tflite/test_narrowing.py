"""Quantised results are packed several vectors at a time, and looked up by shuffles."""

import platform

import numpy as np
import pytest

import tensorkiln
from flat_model import ACTIVATIONS, SAME, Kind, layer_operands

TARGETS = ["host", "x86-64-v2", "x86-64-v3"] if platform.machine() == "x86_64" else ["host"]
WINDOW = {"padding": SAME, "strideH": 1, "strideW": 1}


def assert_equals_generated_c(model):
    """Generated C computes each element on its own, with every step as the graph has it."""
    model.save()
    for exact in (False, True):
        expected = tensorkiln.load(model.path, backend="c", exact=exact).run(model.feeds())
        for target in TARGETS:
            results = tensorkiln.load(model.path, exact=exact, target=target).run(model.feeds())
            np.testing.assert_equal(results, expected, f"{target}, exact={exact}")


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("activation", [ACTIVATIONS.NONE, ACTIVATIONS.RELU, ACTIVATIONS.RELU6])
def test_layers_saturate_at_both_ends(model, dtype, activation):
    x = model.input(1, 5, 13, 6, kind="q" + dtype)
    middle = 0 if dtype == "int8" else 128
    # Each layer's reader wants another type.
    for op, shape, axis, zero_point in [
        ("CONV_2D", (24, 1, 1, 6), 0, -100),
        ("DEPTHWISE_CONV_2D", (1, 3, 3, 24), 3, 90),
        ("CONV_2D", (37, 1, 1, 24), 0, 0),
        ("CONV_2D", (16, 1, 1, 37), 0, 20),
    ]:
        weights, bias, out = layer_operands(model, x, shape, axis)
        options = {"fusedActivationFunction": activation, **WINDOW}
        options |= {"depthMultiplier": 1} if axis == 3 else {}
        # Scales that leave most results in range, and then few. The latter are outputs.
        kinds = [Kind(dtype, out.scale / shrink, middle + zero_point) for shrink in (1, 30)]
        x, _ = [model.op(op, x, weights, bias, out=kind, **options) for kind in kinds]
    model.op("ADD", x, model.input(1, 5, 13, 16, kind="q" + dtype), out="q" + dtype)
    assert_equals_generated_c(model)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_every_entry_of_a_table_is_found(model, dtype):
    limits = np.iinfo(dtype)
    kind = Kind(dtype, 1 / 64, int(limits.min) + 128)
    x = model.feed(np.resize(np.arange(limits.min, limits.max + 1), (1, 256 + 45)), kind)
    model.op("TANH", x, out=Kind(dtype, 1 / 128, kind.zero_point))
    model.check()
    assert_equals_generated_c(model)
