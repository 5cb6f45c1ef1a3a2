"""The heap and the partitions give one order, whatever the keys and the part that is wanted."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import random
from differential import trace
from native_runs import TARGETS


def rows_of_every_kind(count):
    rising = np.arange(count, dtype=np.float32)
    hill = np.minimum(rising, rising[::-1])
    return np.stack([random(count), np.round(3 * random(count)), rising, -rising, hill, 0 * hill])


@pytest.mark.parametrize(
    "options", [{}, {"threads": 2}, {"optimize": "size"}, {"backend": "c", "optimize": "speed"}]
)
def test_any_part_of_the_order(options, tmp_path):
    def function(x, k):
        return tf.math.top_k(x, k).indices, tf.raw_ops.NthElement(input=x, n=k - 1, reverse=True)

    shapes = [(6, None), ()]
    traced = trace(function, random(6, 1), np.int32(1), shapes=shapes)
    model = tensorkiln.load(
        traced.save(tmp_path / "model.pb"),
        outputs=traced.outputs,
        shapes=dict(zip(traced.inputs, shapes, strict=True)),
        **options,
    )
    for count in (1, 12, 13, 14, 100, 5000):
        x = rows_of_every_kind(count)
        order = np.argsort(-x, kind="stable")
        for k in {1, min(count, 30), (count + 1) // 2, count}:
            inputs = dict(zip(traced.inputs, [x, np.int32(k)], strict=True))
            indices, kth = model.run(inputs).values()
            np.testing.assert_array_equal(indices, order[:, :k])
            np.testing.assert_array_equal(kth, x[range(6), order[:, k - 1]])


@pytest.mark.parametrize("backend", ["native", "c"])
def test_unique_values_that_collide_in_the_hash_table(backend, tmp_path):
    inverse = pow(0x9E3779B97F4A7C15, -1, 2**64)
    mixed = np.array([number * inverse % 2**64 for number in range(2000)], np.uint64)
    keys = (mixed ^ (mixed >> 32)).view(np.int64)[random(5000, dtype=np.int32, low=0, high=2000)]
    traced = trace(tf.unique, keys)
    model = tensorkiln.load(
        traced.save(tmp_path / "model.pb"), outputs=traced.outputs, backend=backend
    )
    for result, wanted in zip(model(keys), tf.unique(keys), strict=True):
        np.testing.assert_array_equal(result, wanted)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint32])
def test_the_first_of_the_extremes_along_a_row(worker, dtype, target, tmp_path):
    shapes = [(None, None)]
    traced = trace(
        lambda x: [tf.argmax(x, 1), tf.argmin(x, 1)], np.zeros((1, 1), dtype), shapes=shapes
    )
    rows = [(100 + 20 * rows_of_every_kind(n) % 1000).astype(dtype) for n in (1, 15, 16, 17, 300)]
    if dtype == np.float32:
        rows.append(np.float32([[np.nan] * 40, [np.nan] * 33 + [1] * 7, [-np.inf] * 39 + [np.nan]]))
    path = traced.save(tmp_path / "model.pb")
    runs = [{"x0:0": x} for x in rows]
    for x, results in zip(
        rows,
        worker.run_each(path, runs, "native", outputs=traced.outputs, target=target),
        strict=True,
    ):
        np.testing.assert_array_equal(results[traced.outputs[0]], np.fmax(x, -np.inf).argmax(1))
        np.testing.assert_array_equal(results[traced.outputs[1]], np.fmin(x, np.inf).argmin(1))
