"""Depthwise layers by dots, folded pixels and tiles, against the interpreter."""

import numpy as np
import pytest

import guarded
import tensorkiln
from flat_model import SAME, layer_operands

MODEL = "model:sapphirerapids"


@pytest.fixture(scope="module")
def worker():
    with guarded.Worker() as started:
        yield started


def plan_of_exact_run(worker, model, folder, **choices):
    """Checks the model on this machine and on the software model, and gives the latter's plan."""
    model.save()
    expected = tensorkiln.load(model.path, backend="reference", exact=True).run(model.feeds())
    for target in ("host", MODEL):
        options = {"exact": True, "target": target, "choices": choices, "dump_ir": folder}
        results = worker.run(model.path, model.feeds(), "native", **options)
        np.testing.assert_equal(list(results.values()), list(expected.values()), target)
    return (folder / "3-plan.txt").read_text()


def add_layer(model, x, taps, outputs=None, stride=1, dilation=1):
    options = {"padding": SAME, "strideH": stride, "strideW": stride}
    options |= {"dilationHFactor": dilation, "dilationWFactor": dilation}
    channels = x.shape[-1]
    if outputs is None:
        weights, bias, out = layer_operands(model, x, (1, *taps, channels), 3)
        return model.op(
            "DEPTHWISE_CONV_2D", x, weights, bias, out=out, depthMultiplier=1, **options
        )
    weights, bias, out = layer_operands(model, x, (outputs, *taps, channels), 0)
    return model.op("CONV_2D", x, weights, bias, out=out, **options)


@pytest.mark.parametrize(
    ("taps", "stride", "dilation", "channels"),
    [
        ((3, 3), 1, 1, 32),
        ((3, 3), 2, 1, 17),
        ((5, 5), 1, 1, 9),
        ((2, 4), 3, 1, 16),
        ((3, 3), 1, 2, 40),
        ((2, 5), 2, 3, 11),
        ((1, 19), 1, 1, 20),
    ],
)
def test_depthwise_layers(worker, model, tmp_path, taps, stride, dilation, channels):
    add_layer(model, model.input(2, 6, 31, channels, kind="qint8"), taps, None, stride, dilation)
    plan = plan_of_exact_run(worker, model, tmp_path)
    (line,) = [line for line in plan.splitlines() if "depthwise " in line]
    assert "float32" not in line


@pytest.mark.parametrize(
    ("taps", "outputs", "stride", "folded"),
    [
        ((3, 3), 8, 2, "6,16]"),
        ((1, 1), 3, 1, "6,12]"),
        ((1, 1), 1, 2, "3,4]"),
        ((3, 3), None, 1, "6,12]"),
    ],
)
def test_narrow_pixels_are_folded(worker, model, tmp_path, taps, outputs, stride, folded):
    x = model.input(1, 5, 24, 3, kind="qint8")
    y = add_layer(model, x, taps, outputs, stride)
    # Padding keeps the rows apart in the printed plan.
    model.op("PAD", y, [[0, 0], [0, 0], [1, 1], [0, 0]])
    assert folded in plan_of_exact_run(worker, model, tmp_path, staged=0)


@pytest.mark.parametrize(
    ("taps", "channels", "outputs"), [((1, 1), 64, 32), ((3, 3), 3, 17), ((3, 3), 50, 70)]
)
def test_tiles(worker, model, tmp_path, taps, channels, outputs):
    add_layer(model, model.input(1, 7, 9, channels, kind="qint8"), taps, outputs)
    assert "conv_tiles" in plan_of_exact_run(worker, model, tmp_path, staged=1, parallel=1)
