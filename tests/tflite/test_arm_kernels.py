"""Arm and RISC-V have kernels for each level. They run under QEMU, against the interpreter."""

import numpy as np
import pytest

import tensorkiln
from flat_model import ACTIVATIONS, SAME, Kind, layer_operands

LEVELS = {
    "aarch64": "qemu-aarch64 -cpu cortex-a53",
    "aarch64+dotprod": "qemu-aarch64 -cpu cortex-a76",
    "aarch64+i8mm": "qemu-aarch64 -cpu max",
    "armv7": "qemu-arm -cpu cortex-a8",
    "riscv64+v": "qemu-riscv64 -cpu rv64,v=true,vext_spec=v1.0",
}


def run_on(level, model, **options):
    runner = LEVELS[level].split()
    return tensorkiln.load(model.path, target=level, runner=runner, **options).run(model.feeds())


def assert_bytes_agree(model, level, **options):
    model.save()
    # The interpreter always rounds exactly. Generated C takes every step as the graph has it.
    for exact, oracle in [(False, "c"), (True, "reference")]:
        expected = tensorkiln.load(model.path, backend=oracle, exact=exact).run(model.feeds())
        np.testing.assert_equal(run_on(level, model, exact=exact, **options), expected, str(exact))


def add_layer(model, x, taps, outputs=None, stride=1, dilation=1, **options):
    """A depthwise layer, unless it has `outputs`."""
    options |= {"padding": SAME, "strideH": stride, "strideW": stride}
    options |= {"dilationHFactor": dilation, "dilationWFactor": dilation}
    if outputs is None:
        weights, bias, out = layer_operands(model, x, (1, *taps, x.shape[-1]), 3)
        model.op("DEPTHWISE_CONV_2D", x, weights, bias, out=out, depthMultiplier=1, **options)
    else:
        weights, bias, out = layer_operands(model, x, (outputs, *taps, x.shape[-1]), 0)
        model.op("CONV_2D", x, weights, bias, **{"out": out} | options)


@pytest.mark.parametrize("level", ["aarch64", "aarch64+dotprod", "armv7", "riscv64+v"])
def test_depthwise_layers(model, level):
    for taps, stride, dilation, channels in [
        ((3, 3), 1, 1, 16),
        ((3, 3), 2, 1, 17),
        ((5, 5), 1, 1, 12),
        ((2, 4), 3, 1, 2),
        ((4, 1), 1, 2, 7),
        ((9, 7), 2, 1, 8),
        ((1, 23), 1, 1, 11),
    ]:
        add_layer(
            model, model.input(2, 6, 11, channels, kind="qint8"), taps, None, stride, dilation
        )
    add_layer(model, model.input(1, 3, 8, 2, kind="qint8"), (3, 3))
    add_layer(model, model.input(1, 5, 4, 10, kind="quint8"), (3, 3))
    assert_bytes_agree(model, level)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("optimize", ["speed", "size"])
def test_convolutions(model, level, optimize):
    for taps, channels, outputs in [((1, 1), 45, 16), ((3, 3), 3, 23), ((3, 3), 16, 12)]:
        add_layer(model, model.input(1, 5, 7, channels, kind="qint8"), taps, outputs)
    # Its pixels are folded.
    add_layer(model, model.input(1, 3, 8, 3, kind="qint8"), (3, 3), 1)
    assert_bytes_agree(model, level, optimize=optimize)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
@pytest.mark.parametrize("level", ["aarch64+dotprod", "armv7"])
def test_results_saturate_at_both_ends(model, dtype, level):
    x = model.input(1, 1, 9, 8, kind="q" + dtype)
    lowest = int(np.iinfo(dtype).min)
    for zero_point, activation in [(0, "NONE"), (0, "RELU6"), (100, "NONE"), (255, "NONE")]:
        options = {"fusedActivationFunction": getattr(ACTIVATIONS, activation)}
        add_layer(
            model, x, (1, 1), 28, out=Kind(dtype, x.kind.scale / 4, lowest + zero_point), **options
        )
    assert_bytes_agree(model, level)


@pytest.mark.parametrize("level", ["aarch64", "riscv64+v"])
def test_every_entry_of_a_table_is_found(model, level):
    x = model.feed(np.resize(np.arange(-128, 128), (1, 256 + 45)), Kind("int8", 1 / 64))
    model.op("TANH", x, out=Kind("int8", 1 / 128))
    assert_bytes_agree(model, level)


@pytest.mark.parametrize("level", ["aarch64", "armv7", "riscv64+v"])
def test_bounds_keep_nan(model, level):
    values = np.resize([np.nan, -np.inf, -1, 0, 3, 7, np.inf], 35)
    model.op("RELU6", model.feed(values, "float32"))
    model.save()
    (result,) = run_on(level, model).values()
    np.testing.assert_array_equal(result, np.clip(values, 0, 6))


@pytest.mark.parametrize(("cpu", "is_rounded"), [("cortex-a53", 0), ("cortex-a76", 0), ("max", 1)])
def test_one_library_takes_bfloat16_where_it_can(model, cpu, is_rounded):
    for taps, channels, outputs in [((1, 1), 45, 16), ((3, 3), 3, 23), ((2, 2), 16, 1)]:
        add_layer(model, model.input(1, 5, 7, channels), taps, outputs)
    expected = tensorkiln.load(model.save(), backend="reference").run(model.feeds())
    options = {"target": "aarch64,aarch64+dotprod,aarch64+bf16", "precision": "bfloat16"}
    options |= {"runner": ["qemu-aarch64", "-cpu", cpu], "choices": {"staged": 1}}
    for name, result in tensorkiln.load(model.path, **options).run(model.feeds()).items():
        error = np.abs(result - expected[name]).max() / np.abs(expected[name]).max()
        assert 1e-4 < error < 1e-2 if is_rounded else error < 1e-5
