"""Products on the tile unit and in bfloat16, on the software model and on this machine."""

import subprocess

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random
from differential import trace
from native_runs import MODEL

STAGED = {"target": MODEL, "choices": {"staged": 1, "parallel": 1}}
LARGEST = np.finfo(np.float32).max


def dense(*shape):
    weights, bias = random(*shape), random(shape[-1])
    return lambda x: tf.matmul(x, weights) + bias


def conv(*shape, **options):
    weights = random(*shape)
    return lambda x: tf.nn.convolution(x, weights, padding="SAME", **options)


LAYERS = {
    "one element": ((1, 1), lambda: dense(1, 1)),
    "whole tiles": ((32, 64), lambda: dense(64, 32)),
    "just past them": ((33, 65), lambda: dense(65, 33)),
    "just short of them": ((47, 31), lambda: dense(31, 47)),
    "several blocks": ((300, 130), lambda: dense(130, 20)),
    "a batch of matrices": ((3, 17, 40), lambda: dense(3, 40, 18)),
    "a first layer": ((2, 9, 11, 3), lambda: conv(3, 3, 3, 24, strides=2)),
    "dilated": ((1, 7, 8, 20), lambda: conv(2, 3, 20, 50, dilations=2)),
    "grouped": ((1, 6, 5, 12), lambda: conv(3, 3, 4, 51)),
}


def error_of(result, expected):
    return np.abs(result - expected).max() / np.abs(expected).max()


def save(layer, array, folder):
    traced = trace(layer, array, shapes=[(None, *array.shape[1:])])
    return traced.save(folder / "model.pb"), lambda x: traced.concrete(tf.constant(x)).numpy()


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(
    ("options", "kind", "errors"),
    [
        ({}, "_tiles", (0, 2e-5)),
        ({"precision": "bfloat16"}, "_bfloat16_tiles", (1e-5, 1e-2)),
        ({"precision": "bfloat16", "target": "model:znver4"}, "_bfloat16 ", (1e-5, 1e-2)),
    ],
)
def test_layers_stay_within_their_memory_and_their_error(
    worker, tmp_path, name, options, kind, errors
):
    shape, make_layer = LAYERS[name]
    array = random(*shape)
    path, tensorflow = save(make_layer(), array, tmp_path)
    options = STAGED | options | {"shapes": {"x0": shape}, "dump_ir": tmp_path}
    (result,) = worker.run(path, {"x0": array}, "native", **options).values()
    assert kind in (tmp_path / "3-plan.txt").read_text()
    assert errors[0] <= error_of(result, tensorflow(array)) < errors[1]


@pytest.mark.parametrize("target", [MODEL, "host"])
def test_any_number_of_rows_and_threads_gives_the_same_results(tmp_path, target):
    array = random(150, 70)
    path, tensorflow = save(dense(70, 100), array, tmp_path)
    options = STAGED | {"target": target, "shapes": {"x0": (None, 70)}}
    alone, team = (tensorkiln.load(path, threads=threads, **options) for threads in (1, 3))
    for rows in (1, 16, 17, 32, 33, 150):
        assert_close(alone(array[:rows]), tensorflow(array[:rows]))
        np.testing.assert_array_equal(team(array[:rows]), alone(array[:rows]))


@pytest.mark.parametrize("target", [MODEL, "host"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, LARGEST, -LARGEST, 1e30, 1e9])
def test_values_that_do_not_split_give_tensorflows_answer(tmp_path, target, value):
    weights = random(3, 3, 13, 40) / 2
    # These have no low part, and those no parts at all.
    weights[..., :5], weights[..., 5:8] = 0.25, 0
    array = random(1, 9, 9, 13)
    array[0, 2, 3, 12] = array[0, 8, 8, 0] = value
    path, tensorflow = save(lambda x: tf.nn.conv2d(x, weights, 1, "SAME"), array, tmp_path)
    result = tensorkiln.load(
        path, **STAGED | {"target": target, "choices": {"staged": 1, "winograd": 0}}
    )(array)
    assert_close(result, tensorflow(array))


@pytest.mark.parametrize(("inputs", "weights"), [(1e-36, 1e5), (1e20, 1e-36), (1e-30, 1e38)])
def test_tiny_and_huge_operands_keep_their_precision(tmp_path, inputs, weights):
    array = random(20, 3, low=0.5) * np.float32(inputs)
    matrix = random(3, 20, low=0.5) * np.float32(weights)
    path, tensorflow = save(lambda x: tf.matmul(x, matrix), array, tmp_path)
    assert error_of(tensorkiln.load(path, **STAGED)(array), tensorflow(array)) < 2e-5


def in_a_loop(x):
    return tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, tf.math.log(y * y + 2)), (0, x))[
        1
    ]


@pytest.mark.parametrize(
    ("reader", "is_staged"),
    [
        (lambda x: tf.math.log(tf.square(x) + 1e-9), False),
        (lambda x: tf.abs(x) ** 0.3, False),
        (lambda x: tf.cast(x, tf.int32), False),
        (in_a_loop, False),
        (lambda x: x**3, True),
        (lambda x: tf.math.log(tf.nn.softmax(x) + 1e-9), True),
    ],
)
def test_products_before_an_op_that_magnifies_errors_stay_in_float32(tmp_path, reader, is_staged):
    first, second = dense(64, 64), dense(64, 64)
    path, _ = save(lambda x: reader(second(first(x))), random(64, 64), tmp_path)
    tensorkiln.compile(path, tmp_path / "libm.so", dump_ir=tmp_path, **STAGED)
    assert (tmp_path / "3-plan.txt").read_text().count("_tiles") == 2 * is_staged


def test_bfloat16_changes_nothing_without_its_instructions(tmp_path):
    array = random(64, 128)
    path, _ = save(dense(128, 64), array, tmp_path)
    results = [
        tensorkiln.load(path, target="model:cascadelake", precision=precision)(array)
        for precision in ("float32", "bfloat16")
    ]
    np.testing.assert_array_equal(*results)


def test_verify_reports_the_error_of_bfloat16(kiln, tmp_path):
    path, _ = save(dense(128, 64), random(64, 128), tmp_path)
    words = ["verify", path, "--shape", "x0=64,128", "--target", MODEL]
    kiln(*words)
    done = kiln(*words, "--precision", "bfloat16", status=1)
    assert "--tolerance 0.05" in done.stdout + done.stderr
    kiln(*words, "--precision", "bfloat16", "--tolerance", 0.05)


@pytest.mark.parametrize(
    ("options", "rows", "mnemonics", "levels"),
    [
        ({}, 128, ["ldtilecfg", "tileloadd", "tdpbf16ps", "tilestored", "tilerelease"], 2),
        ({}, 1, ["vfmadd"], 1),
        ({"target": "znver4", "precision": "bfloat16"}, 128, ["vcvtneps2bf16", "vdpbf16ps"], 1),
    ],
)
def test_a_library_with_tiles_has_a_level_without_them(tmp_path, options, rows, mnemonics, levels):
    path, _ = save(dense(256, 256), random(rows, 256), tmp_path)
    options = {"target": "sapphirerapids", "shapes": {"x0": (rows, 256)}} | options
    tensorkiln.compile(path, tmp_path / "libmodel.so", dump_ir=tmp_path, **options)
    code = subprocess.check_output(["llvm-objdump-19", "-d", tmp_path / "libmodel.so"], text=True)
    assert [mnemonic for mnemonic in mnemonics if mnemonic not in code] == []
    plans = (tmp_path / "3-plan.txt").read_text().split("plan arena=")[1:]
    assert len(plans) == levels
    assert "_tiles" not in plans[-1]
