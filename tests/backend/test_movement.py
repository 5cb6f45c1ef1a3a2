"""Transposes by squares, gathers within other kernels, and extents that may be 0."""

import numpy as np
import pytest
import tensorflow as tf

from checks import assert_close, random
from differential import trace
from guarded import StatusError
from native_runs import TARGETS


def assert_matches(worker, folder, function, arrays, declared=None, backend="native", **options):
    """Gives the plan."""
    traced = trace(function, *arrays, shapes=declared)
    inputs = dict(zip(traced.inputs, arrays, strict=True))
    path = traced.save(folder / "model.pb")
    results = worker.run(path, inputs, backend, outputs=traced.outputs, dump_ir=folder, **options)
    expected = tf.nest.flatten(traced.concrete(*map(tf.constant, arrays)))
    for name, wanted in zip(traced.outputs, expected, strict=True):
        assert_close(results[name], wanted.numpy(), label=name)
    return (folder / "3-plan.txt").read_text()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("is_open", [False, True])
def test_transposes_of_every_width_and_remainder(worker, tmp_path, target, is_open):
    arrays = [
        random(2, 17, 150),
        random(1, 3, 1500),
        random(70, 2, 65, dtype=np.int8),
        random(16, 3, 33, dtype=np.float64),
        random(40, 1, 19, dtype=bool),
        random(1, 131, 20, dtype=np.float16),
    ]

    def turn(*arrays):
        turned = [tf.transpose(x, order) for x in arrays for order in ([0, 2, 1], [2, 1, 0])]
        return [*turned, turned[0] * 2 + 1]

    declared = [(None, None, None)] * len(arrays) if is_open else None
    assert_matches(worker, tmp_path, turn, arrays, declared, target=target)


def blend_rows(x, first, second):
    return tf.gather(x, first, axis=1) - 2 * tf.gather(x, second, axis=1)


def blend_in_batches(x, first, second):
    return tf.gather(x, first, batch_dims=1) * tf.gather(x, second, batch_dims=1)


def sum_over_picks(x, first, _):
    return tf.reduce_sum(tf.abs(tf.gather(x, first, axis=1)), 2)


def sum_within_picks(x, first, _):
    return tf.reduce_max(tf.gather(x, first, axis=1), 3)


@pytest.mark.parametrize("backend", ["native", "c"])
@pytest.mark.parametrize("width", [1, 3, 70])
@pytest.mark.parametrize(
    "function", [blend_rows, blend_in_batches, sum_over_picks, sum_within_picks]
)
def test_a_gather_within_another_kernel(worker, tmp_path, function, width, backend):
    arrays = [random(4, 9, width), *(random(4, 21, dtype=np.int32, low=0, high=9) for _ in "ab")]
    plan = assert_matches(worker, tmp_path, function, arrays, backend=backend)
    assert width == 1 or plan.count(" -> ") == 1
    arrays[1][3, 20] = 9
    with pytest.raises(StatusError, match="an index is out of range"):
        assert_matches(worker, tmp_path, function, arrays, backend=backend)


def attend(past, token):
    keys = tf.concat([past, token], 0)
    return tf.nn.softmax(tf.matmul(token, keys, transpose_b=True)) @ keys, past * 2


@pytest.mark.parametrize("backend", ["native", "c"])
def test_a_library_takes_an_empty_axis_that_was_declared(worker, tmp_path, backend):
    def run(length, dimension):
        arrays = [random(length, 8), random(1, 8)]
        shapes = {"x0:0": (dimension, 8)}
        assert_matches(
            worker, tmp_path, attend, arrays, [(None, 8), (1, 8)], backend, shapes=shapes
        )

    for length, dimension in [(0, "past:0.."), (3, "past:0.."), (0, "past:0..4")]:
        run(length, dimension)
    with pytest.raises(StatusError, match="extent 5 along axis 0, but 0 to 4 is expected"):
        run(5, "past:0..4")
    with pytest.raises(StatusError, match="extent 0 along axis 0, but 1 to 4 is expected"):
        run(0, "past:4")
