"""Weights of 2 and 4 bits, and scales by block, give their products and stay narrow."""

import json
import platform

import numpy as np
import pytest
from ml_dtypes import bfloat16

import guarded
import tensorkiln
from checks import assert_close, random
from flat_model import Kind
from narrow_models import Narrow, run_in_litert, write_decoder
from sample_models import EMULATE

WAYS = [{"backend": "reference"}, {"backend": "c"}, {"threads": 2, "choices": {"parallel": 1}}]
if platform.machine() == "x86_64":
    WAYS += [{"target": name} for name in ("x86-64", "x86-64-v2", "x86-64-v3")]
    WAYS += [{"target": f"model:{name}"} for name in ("x86-64-v4", "alderlake", "cascadelake")]
    ARM = ("aarch64", "cortex-a76", "neoverse-v2")
    WAYS += [{"target": name, "runner": ["qemu-aarch64"]} for name in ARM]
    WAYS += [{"target": "armv7", "runner": ["qemu-arm"]}]
    WAYS += [{"target": "riscv64+v", "runner": ["qemu-riscv64", "-cpu", "rv64,v=true"]}]
WAYS += [
    {"target": core, "runner": [str(EMULATE), core]} for core in ("cortex-m0plus", "cortex-m55")
]
every_way = pytest.mark.parametrize("way", WAYS, ids=lambda way: str(next(iter(way.values()))))


def on_a_grid(model, rows, depth):
    """An input that rounding to 8 bits leaves as it is, with a row that is nearly all largest."""
    x = model.input(rows, depth)
    steps = random(rows, depth, dtype=np.int32, low=-100, high=156)
    steps[0] = 155
    steps[:, :2] = [-100, 155]
    x.feeds = [np.float32(steps / 64)]
    return x


def assert_gives(model, expected, folder, kernels, tolerance=1e-4, **options):
    results = tensorkiln.load(model.save(), dump_ir=folder, **options).run(model.feeds())
    for tensor, wanted in zip(model.results(), expected, strict=True):
        assert_close(results[tensor.name], wanted, tolerance, tensor.name)
    assert (folder / "1-imported.txt").read_text().count("narrow_matmul") == kernels


@every_way
def test_dense_layers_of_every_form(model, way, tmp_path):
    expected = []

    def layer(rows, weights, *, is_dequantized=False):
        x = on_a_grid(model, rows, weights.integers.shape[1])
        stored = weights.add_to(model)
        stored = model.op("DEQUANTIZE", stored, out="float32") if is_dequantized else stored
        bias = random(len(weights.integers))
        model.op(
            "FULLY_CONNECTED",
            x,
            stored,
            model.constant(bias, "float32"),
            asymmetricQuantizeInputs=True,
        )
        expected.append(np.float32(x.feeds[0] @ weights.real.T + bias))

    layer(1, Narrow.draw("INT4", 37, 96, 32))
    layer(13, Narrow.draw("INT4", 70, 128, 64))
    layer(3, Narrow.draw("INT2", 16, 48, 16, scale_type="float32"))
    layer(9, Narrow.draw("INT2", 130, 512))
    layer(2, Narrow.draw("UINT4", 5, 64, 32, has_zero_points=True))
    layer(7, Narrow.draw("INT4", 130, 512, has_zero_points=True), is_dequantized=True)
    assert_gives(model, expected, tmp_path, 6, 5e-4, **way)


@pytest.mark.parametrize(("kind", "block"), [("INT4", 32), ("INT4", None), ("INT2", None)])
def test_a_dense_layer_rounds_its_input_as_litert_does(model, kind, block, tmp_path):
    matrix = Narrow.draw(kind, 256, 256, block)
    # LiteRT cuts the scales of blocks to bfloat16, so its quantiser writes only such.
    matrix.scales = matrix.scales.astype(bfloat16).astype(matrix.scales.dtype)
    weights = matrix.add_to(model)
    y = model.op(
        "FULLY_CONNECTED", model.input(5, 256), weights, None, asymmetricQuantizeInputs=True
    )
    assert_gives(model, [run_in_litert(model)[y.name]], tmp_path, 1, 5e-4)


@every_way
def test_an_integer_layer_is_exact(model, way, tmp_path):
    x = model.input(5, 512, kind=Kind("int8", 0.02, -7))
    weights = model.constant(random(131, 512, dtype=np.int32, low=-8, high=8), Kind("int4", 0.01))
    model.op("FULLY_CONNECTED", x, weights, None, out=Kind("int8", 0.05, 3))
    assert_gives(model, model.run_tflite()[0].values(), tmp_path, 1, 0, exact=True, **way)


def test_any_number_of_rows_between_guard_pages(model):
    weights = Narrow.draw("INT4", 21, 64, 32)
    x = model.input(1, 64, open_axes=[0])
    y = model.op("FULLY_CONNECTED", x, weights.add_to(model), None)
    runs = [{x.name: on_a_grid(model, rows, 64).feeds[0]} for rows in range(1, 20)]
    model.inputs = [x]
    with guarded.Worker() as worker:
        for inputs, result in zip(runs, worker.run_each(model.save(), runs, "native"), strict=True):
            assert_close(result[y.name], np.float32(inputs[x.name] @ weights.real.T), 5e-4)


def test_a_nan_or_an_infinity_stays_in_its_row(model):
    x = model.input(4, 64)
    x.feeds[0][1, 5], x.feeds[0][2, 40] = np.nan, np.inf
    y = model.op("FULLY_CONNECTED", x, Narrow.draw("INT4", 20, 64, 32).add_to(model), None)
    result = tensorkiln.load(model.save()).run(model.feeds())[y.name]
    assert np.isfinite(result).sum(1).tolist() == [20, 0, 0, 20]


@pytest.mark.parametrize(
    "table",
    [
        lambda: Narrow.draw("INT4", 37, 64, 32),
        lambda: Narrow.draw("INT2", 300, 256),
        lambda: Narrow.draw("UINT4", 37, 64, 16, has_zero_points=True),
        lambda: Narrow.draw("INT4", 37, 24, 8),
        lambda: Narrow.draw("INT8", 37, 64, 32),
    ],
)
def test_embeddings(model, table, backend):
    table = table()
    rows = len(table.integers)
    ids = model.feed([0, rows - 1, 17, 16, 1])
    model.op("EMBEDDING_LOOKUP", ids, table.add_to(model), out="float32")
    loaded = tensorkiln.load(model.save(), backend=backend)
    assert_close(loaded(ids.feeds[0]), np.float32(table.real[ids.feeds[0]]), 1e-6)
    for wrong in (-1, rows):
        with pytest.raises(tensorkiln.Error, match="out of range"):
            loaded(np.int32([0, 0, wrong, 0, 0]))


def test_other_ops_read_the_real_numbers(model, tmp_path):
    matrices = [Narrow.draw("INT2", 4, 12), Narrow.draw("UINT4", 4, 12, 4, has_zero_points=True)]
    x = model.input(4, 12)
    for matrix in matrices:
        model.op("MUL", x, model.op("DEQUANTIZE", matrix.add_to(model), out="float32"))
    assert_gives(model, [np.float32(x.feeds[0] * each.real) for each in matrices], tmp_path, 0)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("blockSize", 0, "cannot be in blocks of 0"),
        ("blockSize", 48, "cannot be in blocks of 48"),
        ("blockSize", 16, "needs 80 constant finite scales"),
        ("scales", 0, "needs 40 constant finite scales"),
        ("scales", 99, "refers to tensor 99"),
        ("zeroPoints", 2, "needs 40 constant integer zero points"),
    ],
)
def test_blocks_that_make_no_sense_are_refused(model, field, value, message):
    x = model.input(1, 64)
    weights = Narrow.draw("INT4", 20, 64, 32).add_to(model)
    setattr(weights.record.quantization.details, field, value)
    model.op("FULLY_CONNECTED", x, weights, None)
    with pytest.raises(tensorkiln.Error, match=message):
        tensorkiln.load(model.save()).run(model.feeds())


def test_signatures_levels_and_a_tied_embedding_share_one_copy(model, tmp_path):
    path = write_decoder(model, words=4096, width=128)
    levels = "x86-64-v2,x86-64-v4" if platform.machine() == "x86_64" else "aarch64,aarch64+dotprod"
    report = tensorkiln.compile(
        path, tmp_path / "libchat.so", signature=["decode", "prefill_8"], target=levels
    )
    stored = (4096 + 4 * 128) * 128 * (1 / 2 + 2 / 32)
    assert stored < report.weight_bytes < 1.15 * stored


def test_the_tools_take_such_a_model(model, kiln):
    path = write_decoder(model, words=4096, width=128)
    kiln("verify", path, "--signature", "decode", "--bind", "tokens=3", "--bind", "input_pos=2")
    kiln("convert", path, "--signature", "decode", "-o", "widened.tflite")
    report = json.loads(kiln("inspect", path, "--signature", "decode", "--json").stdout)
    weights = (4096 + 4 * 128 + 24) * 128
    assert weights <= report["parameters"] < 1.02 * weights
