"""The heap and the partitions give one order, whatever the keys and the part that is wanted."""

import numpy as np
import pytest
import tensorflow as tf

import tensorkiln
from checks import random
from differential import trace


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
