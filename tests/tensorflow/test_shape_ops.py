import numpy as np
import pytest
import tensorflow as tf
from tensorflow import raw_ops as raw

from differential import assert_fails_like_tensorflow, assert_matches_tensorflow, random
from element_types import (
    MOVABLE,
)


def test_shapes_with_unknown_batch():
    def function(x, y):
        sizes = [
            op(input=x, out_type=t) for op in (raw.Shape, raw.Size) for t in ("int32", "int64")
        ]
        return sizes, raw.ShapeN(input=[x, y]), raw.Rank(input=x)

    assert_matches_tensorflow(function, random(10, 8, 16), random(3), shapes=[(None, 8, 16), None])


@pytest.mark.parametrize("dtype", MOVABLE)
def test_reshapes(dtype):
    def function(x, shape):
        return (
            tf.reshape(x, [tf.shape(x)[0], -1]),
            tf.reshape(x, shape),
            tf.expand_dims(x, -2),
            tf.squeeze(x),
            tf.squeeze(x, [-1]),
            tf.ensure_shape(x, [4, 1, None, 1]),
            tf.broadcast_to(x, [2, 4, shape[0], 3, 2]),
            raw.ZerosLike(x=x),
            raw.OnesLike(x=x),
            tf.fill([2, shape[0]], x[0, 0, 0, 0]),
        )

    x = random(4, 1, 3, 1, dtype=dtype)
    assert_matches_tensorflow(function, x, np.int32([6, -1]), shapes=[[None, 1, 3, 1], [2]])


def test_reshape_to_another_size_fails():
    assert_fails_like_tensorflow(tf.reshape, random(6), np.int32([4, -1]), match="reshape")


def test_bitcast():
    def function(x):
        return [tf.bitcast(x, dtype) for dtype in (tf.int32, tf.uint8, tf.int64, tf.complex64)]

    assert_matches_tensorflow(function, random(3, 2), shapes=[[None, 2]])


def test_broadcast_args_and_empty():
    def function(first, second):
        shape = raw.BroadcastArgs(s0=first, s1=second)
        return shape, raw.Empty(shape=shape, dtype=tf.float32, init=True)

    assert_matches_tensorflow(function, np.int32([2, 1, 3, 1]), np.int32([4, 1, 0]))
    assert_fails_like_tensorflow(function, np.int32([2]), np.int32([3]), match="broadcast")


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
def test_range(dtype):
    def function(low, high, step):
        steps = [(low, high, step), (high, low, -step), (low, low, step), (high, low, -2)]
        return [raw.Range(start=a, limit=b, delta=c) for a, b, c in steps]

    assert_matches_tensorflow(function, dtype(-3.5), dtype(9), dtype(2.5))
    assert_fails_like_tensorflow(function, dtype(9), dtype(3), dtype(1), match="range")


@pytest.mark.parametrize("count", [1, 7])
def test_linear_space(count):
    assert_matches_tensorflow(
        lambda a, b, n: raw.LinSpace(start=a, stop=b, num=n), random(), random(), np.int32(count)
    )


def test_linear_space_starts_at_its_start_whatever_its_stop():
    assert_matches_tensorflow(
        lambda a, b: raw.LinSpace(start=a, stop=b, num=3), np.float32(2), np.float32(np.inf)
    )


def test_arithmetic_on_an_open_extent_may_wrap():
    def hashes(x):
        power = mixed = tf.shape(x, tf.int64)[0]
        for _ in range(70):
            power = power * power + 2
            mixed = mixed * 1000003 + 1
        return power, mixed

    assert_matches_tensorflow(hashes, random(3), shapes=[(None,)])
