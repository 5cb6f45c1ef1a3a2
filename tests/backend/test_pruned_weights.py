"""Blocks of zero weights are skipped."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import assert_close, random
from differential import trace
from native_runs import TARGETS
from sample_models import write_tflite


def pruned(*shape, kept=0.2):
    """In blocks of 4 inputs by 32 outputs. The first 32 outputs have no weights at all."""
    *taps, depth, columns = shape
    mask = random(*taps, -(-depth // 4), -(-columns // 32), low=0) < kept
    mask[..., 0] = False
    return random(*shape) * mask.repeat(4, -2).repeat(32, -1)[..., :depth, :columns]


def is_sparse(folder):
    return " sparse " in (folder / "3-plan.txt").read_text()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("taps", [1, 3])
def test_floats_give_tensorflows_answer_for_bad_values_too(worker, tmp_path, target, taps):
    weights, bias = pruned(taps, taps, 70, 150), random(150)
    arrays = [random(1, 9, 11, 70) for _ in range(3)]
    arrays[1][0, 4, 4, 69], arrays[2][0, 0, 10, 3] = np.inf, np.nan
    traced = trace(lambda x: tf.nn.conv2d(x, weights, 1, "SAME") + bias, arrays[0])
    path = traced.save(tmp_path / "model.pb")
    options = {"target": target, "dump_ir": tmp_path, "choices": {"staged": 0}}
    results = worker.run_each(path, [{"x0:0": x} for x in arrays], "native", **options)
    assert is_sparse(tmp_path)
    for array, result in zip(arrays, results, strict=True):
        assert_close(*result.values(), traced.concrete(tf.constant(array)))


@pytest.mark.parametrize("target", TARGETS)
def test_integers_are_exact(tmp_path, target):
    weights = pruned(256, 160)
    path = write_tflite(tmp_path / "m.tflite", lambda x: x @ weights, (30, 256), np.int8)
    array = random(30, 256, dtype=np.int8, low=-128, high=127)
    options = {"target": target, "dump_ir": tmp_path, "choices": {"staged": 0}}
    result = tensorkiln.load(path, exact=True, **options)(array)
    assert is_sparse(tmp_path)
    assert_close(result, tensorkiln.load(path, exact=True, backend="reference")(array))


@pytest.mark.parametrize("kept", [0.1, 1])
def test_only_many_zeros_are_skipped_and_take_no_room(tmp_path, kept):
    weights = pruned(256, 1024, kept=kept)
    path = trace(lambda x: x @ weights, random(64, 256)).save(tmp_path / "model.pb")
    report = tensorkiln.compile(path, tmp_path / "libm.so", target="x86-64-v3", dump_ir=tmp_path)
    assert is_sparse(tmp_path) == (kept < 1)
    assert (report.weight_bytes < weights.nbytes / 4) == (kept < 1)
